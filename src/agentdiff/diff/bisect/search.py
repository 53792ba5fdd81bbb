"""A Bayesian search for the candidate that brought a change, from noisy scores.

A score describes one whole repeat, because the runs of one process are not independent. It is near 0 for the
old behaviour and near 1 for the new. A repeat "shows the change" if its score is in the upper of two
clusters. Versions without the guilty candidate show it at one unknown rate, and versions with it at a higher
one. Both rates are integrated out over a grid.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from agentdiff.diff.stats.arrays import Bools, Floats, Ints

CONFIDENCE = 0.98
"""Stopping at exactly 95% is right in 95% on average over all rates. The extra points cover the worst."""
MOST_REPEATS = 400
"""A search that has not settled by then is following something that no single candidate explains."""

_RATES = np.array([0.005, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.995])
# "Never" and "always" are the most common rates of a behaviour, so they get the most weight.
_RATE_PRIOR = np.array([3, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 3]) / 17
_PAIR_PRIOR = np.outer(_RATE_PRIOR, _RATE_PRIOR) * (_RATES - _RATES[:, None] > 0.15)
_PAIR_PRIOR /= _PAIR_PRIOR.sum()
_SHOWN, _NOT_SHOWN = np.log(_RATES), np.log1p(-_RATES)
_ODDS_TO_REPRODUCE, _ODDS_TO_GIVE_UP = 12, 0.02

Observe = Callable[[int], float | None]
"""Runs a version once and gives its score, or None if that version does not run."""


@dataclass(frozen=True)
class Known:
    """The scores of versions that are known to be without the change, and with it."""

    good: tuple[float, ...] = ()
    bad: tuple[float, ...] = ()

    @property
    def cut(self) -> float:
        """A repeat with a higher score shows the change."""
        return threshold([*self.good, *self.bad])

    def odds_of_a_change(self) -> float:
        """How much better "bad shows it more often" explains the scores than the best common rate does."""
        cut = self.cut
        good, bad = (
            _likelihoods(np.array([sum(score > cut for score in side)]), np.array([len(side)]))[0][0]
            for side in (self.good, self.bad)
        )
        return float(good @ _PAIR_PRIOR @ bad / max((good * bad).max(), 1e-300))

    @property
    def differ(self) -> bool:
        return self.odds_of_a_change() >= _ODDS_TO_REPRODUCE


def reproduce(known: Known, observe: Observe, most: int) -> Known:
    """Run good (version 0) and bad (1) in turn until they plainly differ or agree, or each has `most` scores.

    Such odds may be looked at after every repeat, which a p-value may not.
    """
    while _ODDS_TO_GIVE_UP < known.odds_of_a_change() < _ODDS_TO_REPRODUCE and len(known.bad) < most:
        # The order alternates, so that whatever drifts with time falls on both alike.
        scores = {version: observe(version) for version in ((1, 0) if len(known.bad) % 2 else (0, 1))}
        if (good := scores[0]) is None or (bad := scores[1]) is None:
            break
        known = Known((*known.good, good), (*known.bad, bad))
    return known


def threshold(scores: Sequence[float]) -> float:
    """The cut that best divides scores into two clusters (Otsu's method). It ignores where each came from."""
    ordered = np.sort(scores)
    if len(ordered) < 2 or ordered[0] == ordered[-1]:
        return 0.5
    below = np.arange(1, len(ordered))
    apart = np.cumsum(ordered - ordered.mean())[:-1] ** 2 / (below * below[::-1])
    at = int(np.argmax(apart * (ordered[1:] > ordered[:-1])))
    return float(ordered[at] + ordered[at + 1]) / 2


class Search:
    """`contains[version, candidate]` says whether a version that can be run has that candidate in it."""

    def __init__(self, contains: Bools, known: Known, prior: Floats | None = None) -> None:
        self._contains, self._known = contains, known
        self._weights = contains.astype(np.float32)
        self._prior = np.ones(contains.shape[1]) if prior is None else prior
        self._versions: list[int] = []
        self._scores: list[float] = []
        self.runnable = np.ones(len(contains), dtype=bool)
        self._update()

    def record(self, version: int, score: float | None) -> None:
        """A version without a score is not tried again, and says nothing for or against any candidate."""
        if score is None:
            self.runnable[version] = False
        else:
            self._versions.append(version)
            self._scores.append(score)
            self._update()

    def run(self, observe: Observe) -> bool:
        """Observe until the leading candidates are probable enough. Returns whether that happened."""
        while self.probabilities[self.leaders()].sum() < CONFIDENCE:
            if len(self._scores) >= MOST_REPEATS or self.has_faded:
                return False
            version = self.most_informative()
            self.record(version, observe(version))
        return True

    def leaders(self) -> Ints:
        """The most probable candidate, and those that no version which still runs can tell from it."""
        rows = self._contains[self.runnable]
        return np.flatnonzero((rows == rows[:, self.probabilities.argmax(), None]).all(axis=0))

    def most_informative(self) -> int:
        """The version whose next score has the most mutual information with the guilty candidate."""
        shown = self._averaged(self._good_rate, self._bad_rate)
        gain = _entropy(shown) - self._averaged(_entropy(self._good_rate), _entropy(self._bad_rate))
        splits = self._contains.any(axis=1) & ~self._contains.all(axis=1)
        return int(np.argmax(np.where(self.runnable & splits, gain, -1)))

    def learned(self) -> Known:
        """What is known of the two rates, if the most probable candidate is the guilty one."""
        is_bad, scores = self._contains[self._versions, self.probabilities.argmax()], np.array(self._scores)
        return Known(
            (*self._known.good, *scores[~is_bad].tolist()), (*self._known.bad, *scores[is_bad].tolist())
        )

    def _averaged(self, without: Floats, within: Floats) -> Floats:
        """For each version, the mean over candidates of one value or the other, by whether it has them."""
        extra = (self.probabilities * (within - without)).astype(np.float32)
        return np.asarray(self.probabilities @ without + (self._weights @ extra).astype(float))

    def _update(self) -> None:
        known = self._known
        self.cut = cut = threshold([*known.good, *known.bad, *self._scores])
        shows, inside = np.array(self._scores) > cut, self._contains[self._versions]
        repeats, shown = inside.sum(axis=0), inside[shows].sum(axis=0)
        good, good_scale = _likelihoods(
            sum(score > cut for score in known.good) + shows.sum() - shown,
            len(known.good) + len(shows) - repeats,
        )
        bad, bad_scale = _likelihoods(
            sum(score > cut for score in known.bad) + shown, len(known.bad) + repeats
        )
        by_good_rate, by_bad_rate = good * (bad @ _PAIR_PRIOR.T), bad * (good @ _PAIR_PRIOR)
        evidence, scale = by_good_rate.sum(axis=1) + 1e-300, good_scale + bad_scale
        weights = self._prior * evidence * np.exp(scale - scale.max())
        self.probabilities: Floats = weights / weights.sum()
        everywhere = len(known.good) + len(known.bad) + len(shows)
        total = sum(score > cut for score in (*known.good, *known.bad)) + shows.sum()
        alike, alike_scale = _likelihoods(np.array([total]), np.array([everywhere]))
        log_odds = np.log(weights.sum() / self._prior.sum() / alike.max())
        self.has_faded = bool(log_odds + scale.max() - alike_scale[0] < np.log(_ODDS_TO_GIVE_UP))
        """Whether the scores now say that no version differs from any other."""
        self._good_rate: Floats = by_good_rate @ _RATES / evidence
        self._bad_rate: Floats = by_bad_rate @ _RATES / evidence


def hinted(probabilities: Floats) -> Floats:
    """A prior that gives weaker evidence a fifth of the weight, so that the search can overrule it."""
    return (probabilities + 4 / len(probabilities)) / 5


def chain(length: int) -> Bools:
    """`Search.contains` for a straight line, in which each version has every candidate up to its own."""
    return np.tri(length, dtype=bool)


def _likelihoods(shown: Ints, repeats: Ints) -> tuple[Floats, Floats]:
    """A row for each count and a column for each rate, scaled to at most 1, and the log of each scale."""
    logs = shown[:, None] * _SHOWN + (repeats - shown)[:, None] * _NOT_SHOWN
    scale = logs.max(axis=1)
    return np.exp(logs - scale[:, None]), scale


def _entropy(rates: Floats) -> Floats:
    rates = rates.clip(1e-9, 1 - 1e-9)
    return np.asarray(-rates * np.log(rates) - (1 - rates) * np.log1p(-rates))
