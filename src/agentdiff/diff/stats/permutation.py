"""What head's sum of scores would be if a task's runs were dealt to the two sides at random.

The distributions are worked out, not sampled, so a result needs no seed and a tail has no sampling floor.
A *cell* is one feature in one task. A *tail* is the smaller of its two one-sided p-values.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from agentdiff.diff.stats.arrays import Bools, Floats, Ints, sizes_of, starts_of

# Past these sizes a distribution is smooth enough for its first three moments to describe it.
_MOST_OUTCOMES = 64
_MOST_RANKS = 24
_MOST_COMBINED_OUTCOMES = 1500
TIE = 1 + 1e-9
"""Probabilities that are equal on paper may differ by this factor."""


@dataclass(frozen=True)
class Sums:
    """Head's sum in each cell, beside its distribution under no change."""

    excess: Floats
    """The sum less its mean."""
    variance: Floats
    third: Floats
    """The third central moment."""
    scale: Floats
    """What one unit of the sum is worth when cells are added up."""
    row: Ints
    """The cell's row of `pmf`, or -1 if it is too large for one."""
    outcome: Ints
    """The column of `pmf` that was observed."""
    pmf: Floats

    @cached_property
    def outcome_tails(self) -> Floats:
        return np.asarray(np.minimum(self.pmf.cumsum(axis=1), self.pmf[:, ::-1].cumsum(axis=1)[:, ::-1]))

    @cached_property
    def tail(self) -> Floats:
        tail, exact = np.empty(len(self.row)), self.row >= 0
        tail[exact] = self.outcome_tails[self.row[exact], self.outcome[exact]]
        tail[~exact] = _smooth_tail(self.excess[~exact], self.variance[~exact], self.third[~exact], 1)
        return tail

    @cached_property
    def _last(self) -> Ints:
        return np.asarray(self.pmf.shape[1] - 1 - (self.pmf[:, ::-1] > 0).argmax(axis=1))

    @cached_property
    def log_floors(self) -> Floats:
        """The logarithm of the chance of each cell's lowest sum, and of its highest."""
        ends = np.stack([self.pmf[:, 0], self.pmf[np.arange(len(self.pmf)), self._last]], axis=1)
        return np.asarray(np.log(np.vstack([ends, [0.0, 0.0]]).clip(1e-300))[self.row])

    def chance_of(self, tails: Floats) -> Floats:
        """For each cell, the chance of a tail no larger than the one given for it."""
        chance, exact = np.minimum(2 * tails, 1), self.row >= 0
        rows = self.row[exact]
        chance[exact] = (self.pmf[rows] * (self.outcome_tails[rows] <= tails[exact, None] * TIE)).sum(axis=1)
        return chance

    def smooth_tails(self, cells: Ints, starts: Ints) -> tuple[Floats, Bools]:
        """The approximate tail of the total of each segment of `cells`, and whether head is the higher."""
        scale = self.scale[cells]
        excess, variance, third = (
            np.add.reduceat(moment[cells] * scale**power, starts)
            for power, moment in enumerate((self.excess, self.variance, self.third), 1)
        )
        return _smooth_tail(excess, variance, third, np.maximum.reduceat(scale, starts)), excess > 0

    def combined(self, cells: Ints) -> tuple[float, bool]:
        """The tail of the total of independent cells, and whether head is the higher."""
        if not len(cells):
            return 1.0, False
        rows = self.row[cells]
        if rows.min() < 0 or self._last[rows].sum() > _MOST_COMBINED_OUTCOMES:
            tails, rising = self.smooth_tails(cells, np.zeros(1, dtype=np.int64))
            return float(tails[0]), bool(rising[0])
        pmf = np.ones(1)
        for row in rows.tolist():
            pmf = np.convolve(pmf, self.pmf[row, : self._last[row] + 1])
        outcome = self.outcome[cells].sum()
        lower, upper = float(pmf[: outcome + 1].sum()), float(pmf[outcome:].sum())
        return min(lower, upper), upper < lower


def count_sums(n_base: Ints, n_head: Ints, base: Ints, head: Ints) -> Sums:
    """For a yes-or-no feature that `base` and `head` runs have: Fisher's exact test."""
    size, total = n_base + n_head, base + head
    least, most = np.maximum(0, total - n_base), np.minimum(total, n_head)
    exact = np.flatnonzero(most - least < _MOST_OUTCOMES)
    radix = int(size.max(initial=0)) + 1
    margins = (n_base[exact] * radix + n_head[exact]) * radix + total[exact]
    _, first, inverse = np.unique(margins, return_index=True, return_inverse=True)
    row = np.full(len(size), -1)
    row[exact] = inverse
    at = exact[first, None]
    log_factorial = np.concatenate([[0.0], np.log(np.arange(1, radix)).cumsum()])

    def log_choose(n: Ints, k: Ints) -> Floats:
        return np.asarray(log_factorial[n] - log_factorial[k] - log_factorial[n - k])

    outcomes = least[at] + np.arange((most - least)[exact].max(initial=0) + 1)
    drawn = np.minimum(outcomes, most[at])
    ways = log_choose(n_head[at], drawn) + log_choose(n_base[at], total[at] - drawn)
    pmf = np.exp(ways - log_choose(size[at], total[at])) * (outcomes <= most[at])
    share: Floats = total / size
    second = share * (1 - share)
    variance, third = _moments(n_base, n_head, second, second * (1 - 2 * share))
    return Sums(head - n_head * share, variance, third, np.ones(len(size)), row, head - least, pmf)


def rank_sums(ordered: Floats, is_head: Bools, starts: Ints) -> Sums:
    """For numbers, sorted within each cell: Wilcoxon's test, added up over tasks as van Elteren did."""
    size = sizes_of(starts, len(ordered))
    cell = np.repeat(np.arange(len(starts)), size)
    position = np.arange(len(ordered)) - starts[cell]
    untied = position == 0
    untied[starts_of(ordered)] = True
    ties = np.flatnonzero(untied)
    tied = sizes_of(ties, len(ordered))
    # Twice the mid-rank, which is a whole number.
    ranks = np.repeat(2 * position[ties] + tied - 1, tied)
    centered = (ranks - (size - 1)[cell]).astype(float)
    n_head = np.add.reduceat(is_head.astype(np.int64), starts)
    second, third = (np.add.reduceat(centered**power, starts) / size for power in (2, 3))

    exact = np.flatnonzero(size <= _MOST_RANKS)
    pattern = np.add.reduceat(untied * (1 << position.clip(max=_MOST_RANKS)), starts)
    shapes = ((pattern * 32 + size) * 32 + n_head)[exact]
    _, first, inverse = np.unique(shapes, return_index=True, return_inverse=True)
    nulls = [
        _rank_null(tuple(ranks[starts[at] : starts[at] + size[at]].tolist()), int(n_head[at]))
        for at in exact[first]
    ]
    pmf = np.zeros((len(nulls), max((len(null) for _, null in nulls), default=1)))
    for index, (_, null) in enumerate(nulls):
        pmf[index, : len(null)] = null
    row, outcome = np.full(len(size), -1), np.add.reduceat(ranks * is_head, starts)
    row[exact] = inverse
    outcome[exact] -= np.array([least for least, _ in nulls], dtype=np.int64)[inverse]
    excess = np.add.reduceat(centered * is_head, starts)
    return Sums(excess, *_moments(size - n_head, n_head, second, third), 1 / (size + 1), row, outcome, pmf)


class Maximum:
    """How many of a family of cells chance alone would make as extreme as a given weighted tail.

    That bounds the chance that any is, which is Westfall and Young's adjustment. A cell adds
    only the outcomes that it can reach, so constant and rare features cost nothing.
    """

    def __init__(self, parts: Sequence[tuple[Sums, Ints, Floats]]) -> None:
        """Each part is some sums, the distinct cells among them, and the factor on each one's tail."""
        levels, masses, self._slope = [np.zeros(1)], [np.zeros(1)], 0.0
        for sums, cells, weights in parts:
            rows = sums.row[cells]
            self._slope += float((2 / weights[rows < 0]).sum())
            kinds, counts = np.unique((rows + 1j * weights)[rows >= 0], return_counts=True)
            pmf = sums.pmf[kinds.real.astype(np.int64)]
            tails = sums.outcome_tails[kinds.real.astype(np.int64)]
            levels.append((tails * kinds.imag[:, None])[pmf > 0])
            masses.append((pmf * counts[:, None])[pmf > 0])
        level = np.concatenate(levels)
        order = level.argsort()
        self._levels, self._chances = level[order], np.concatenate(masses)[order].cumsum()

    def __call__(self, weighted: Floats) -> Floats:
        reached = np.searchsorted(self._levels, weighted * TIE, side="right")
        return np.asarray(self._chances[reached - 1] + self._slope * weighted)

    def spent(self, share: float) -> float:
        """How much of `share` the family can use. Few runs have few outcomes, which may leave most of it."""
        reached = np.searchsorted(self._chances, share * TIE, side="right")
        return share if self._slope else float(self._chances[reached - 1])


def step_up(maximum: Maximum, weighted: Floats, tests: Ints) -> Floats:
    """Benjamini and Hochberg's adjustment: of the `tests` as extreme as each cell, the share due to chance.

    When nothing changed, it is no likelier to fall below a level than `maximum` is. Unlike `maximum`, it does
    not hold one real change against another.
    """
    ordered = np.sort(weighted[tests])
    shares = maximum(ordered) / np.searchsorted(ordered, ordered * TIE, side="right")
    least = np.append(np.minimum.accumulate(shares[::-1])[::-1], np.inf)
    return np.asarray(np.minimum(least[np.searchsorted(ordered, weighted / TIE)], maximum(weighted)))


def log_dealings(sizes: Ints) -> float:
    """The logarithm of the number of ways to deal every task's runs to sides of these sizes."""
    return sum(math.lgamma(a + b + 1) - math.lgamma(a + 1) - math.lgamma(b + 1) for a, b in sizes.T.tolist())


def at_least(chances: Floats, hits: int) -> float:
    """The chance of `hits` or more among independent events."""
    fewer = np.zeros(hits + 1)
    fewer[0] = 1
    for chance in chances.tolist():
        moved = fewer[:-1] * chance
        fewer[:-1] -= moved
        fewer[1:] += moved
    return float(fewer[-1])


@lru_cache(maxsize=1024)
def clean_split_bound(n_base: int, n_head: int) -> float:
    """The largest chance, whatever the agent, that each side agrees with itself and not with the other."""
    share = np.linspace(0, 1, 1001)
    return float((share**n_base * (1 - share) ** n_head + share**n_head * (1 - share) ** n_base).max())


def _moments(n_base: Ints, n_head: Ints, second: Floats, third: Floats) -> tuple[Floats, Floats]:
    """Of the sum of `n_head` scores drawn without replacement, from the central moments of the scores."""
    size = n_base + n_head
    pairs = n_base * n_head / (size - 1).clip(1)
    return pairs * second, pairs * (n_base - n_head) / (size - 2).clip(1) * third


def _smooth_tail(excess: Floats, variance: Floats, third: Floats, step: Floats | int) -> Floats:
    """A normal tail, widened by Wilson and Hilferty's cube root on the side where the sum is skewed."""
    spread = np.sqrt(variance.clip(1e-12))
    z = (np.abs(excess) - step / 2).clip(0) / spread
    skew = (np.sign(excess) * third / spread**3).clip(1e-6)
    z = np.minimum(z, 6 / skew * (np.cbrt(1 + skew * z / 2) - 1) + skew / 6)
    return np.array([math.erfc(value) / 2 for value in (z / math.sqrt(2)).tolist()])


@lru_cache(maxsize=4096)
def _rank_null(ranks: tuple[int, ...], drawn: int) -> tuple[int, Floats]:
    """The least sum of `drawn` of the sorted `ranks`, and the chance of each sum from there up."""
    least, most = sum(ranks[:drawn]), sum(ranks[len(ranks) - drawn :])
    ways = np.zeros((drawn + 1, most + 1))
    ways[0, 0] = 1
    for rank in ranks:
        ways[1:, rank:] += ways[:-1, : most + 1 - rank].copy()
    return least, ways[drawn, least:] / math.comb(len(ranks), drawn)
