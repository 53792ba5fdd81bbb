"""Finds the behaviours that go with the new failures, by statistical debugging (Liblit and others, 2005).

Behaviours are ranked by how much more often failing runs show them than passing ones. The best is taken, its
failures are set aside, and the search starts again. Among hundreds of behaviours one always looks good, so
the best counts only if it beats the best that is found when the outcomes are shuffled.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from agentdiff.diff.causes.behaviours import Baseline, Behaviour, Role, every_behaviour
from agentdiff.diff.significance.evidence import Evidence
from agentdiff.diff.stats.arrays import Bools, Floats, Ints, positions_in, spread, starts_of

_ROLES: tuple[Role, ...] = ("action", "result")
_LEVEL = 0.05
_SHUFFLES = 400
_LEAST_RISE = 0.3
"""How much more often the runs with a behaviour must fail than those without it."""
_LEAST_RISE_OVER_BASE = 0.5
"""The same, when nearly all of head's runs show it and only base's can be held against them."""
_LEAST_RATIO, _MANY_TASKS = 3, 5
"""A smaller rise counts if it is this steep, in so many tasks that they did not just break side by side."""
_FEWEST_TO_CONTRAST = 5
_NEARLY_ALL = 0.9
# A tail is multiplied by its behaviour's weight. Findings are few, and values and counts are very many.
_WEIGHT_OF_FINDING, _WEIGHT_OF_CALL, _WEIGHT_OF_DETAIL = 1, 2, 16
# These bound the search. What it finds is then counted over all runs.
_MOST_RUNS, _MOST_BASE_RUNS_OF_TASK, _MOST_BEHAVIOURS, _MOST_LINKS, _MOST_RIVALS = 1000, 20, 1000, 8, 12


class Outcomes:
    """The tasks that base passed, which are those where most of its runs did, and how head does in them."""

    def __init__(self, evidence: Evidence) -> None:
        self.layout = layout = evidence.layout
        passes, judged = evidence.outcomes
        in_passed_task = ((2 * passes[0] > judged[0]) & layout.active)[layout.task]
        passed, failed = np.zeros((2, len(layout.runs)), dtype=bool)
        if evidence.passed is not None:
            variable = evidence.variables[evidence.passed]
            failed[variable.observed] = True
            passed[variable.runs], failed[variable.runs] = True, False
        self.failing: Bools = failed & in_passed_task & layout.is_head
        self.passing: Bools = passed & in_passed_task & layout.is_head
        self.usual: Bools = ~layout.is_head & (passed | ~in_passed_task)
        """Base's runs that say what is usual: the passing ones, where there are enough of them."""
        in_base = (passed | failed) & in_passed_task & ~layout.is_head
        self.failure_rate_of_base = float(failed[in_base].sum() / max(in_base.sum(), 1))


@dataclass(frozen=True)
class Link:
    behaviours: list[Behaviour]
    """The best, then others that nearly all of the same failing runs show, and that go with failing too."""
    failures: Ints
    """Without those of earlier links."""
    skipped_reads: list[Behaviour]
    """What nearly all of head's runs no longer look up. With none that do, no link can be shown for these."""


def links_to_failures(
    evidence: Evidence, outcomes: Outcomes, tested: Sequence[Behaviour], *, pass_rate_fell: bool
) -> list[Link]:
    """`tested` are the behaviours of findings. Any other is looked for only if the pass rate may have fallen,
    since an unchanged agent has failures too, and they have their reasons."""
    tested = [each for each in tested if each.role in _ROLES]
    if not outcomes.failing.any() or not (tested or pass_rate_fell):
        return []
    search = _Search(evidence, outcomes, tested, everything=pass_rate_fell)
    links = list(search.links())
    return links or (list(search.links_against_base()) if pass_rate_fell else [])


class _Search:
    def __init__(
        self, evidence: Evidence, outcomes: Outcomes, tested: Sequence[Behaviour], *, everything: bool
    ) -> None:
        layout, self._outcomes = evidence.layout, outcomes
        self._whole = Baseline(layout, outcomes.usual, outcomes.failing | outcomes.passing)
        sides = [spread(np.flatnonzero(side), _MOST_RUNS) for side in (outcomes.failing, outcomes.passing)]
        self._runs = np.sort(np.concatenate(sides))
        self._failed = outcomes.failing[self._runs]
        # Each sampled run stands for this many.
        self._stands_for = np.where(
            self._failed,
            outcomes.failing.sum() / len(sides[0]),
            outcomes.passing.sum() / max(len(sides[1]), 1),
        )
        sample = self._baseline_of_sample()
        found = {
            (id(each.variable), each.way): each
            for each in (every_behaviour(evidence, sample, _ROLES) if everything else ())
        }
        for each in tested:
            found[id(each.variable), each.way] = _judged_by(sample, each)
        behaviours = list(found.values())
        shows = np.array([np.isin(self._runs, each.runs) for each in behaviours], dtype=bool)
        shows = shows.reshape(-1, len(self._runs))
        able = np.flatnonzero(
            [len(each.runs) and (bool(each.tested) or self._recurs(each)) for each in behaviours]
        )
        weights = np.array(list(map(_weight, behaviours)))
        able = able[np.lexsort((-shows[able].sum(axis=1), weights[able]))[:_MOST_BEHAVIOURS]]
        self._behaviours, self._shows, self._weights = (
            [behaviours[at] for at in able],
            shows[able],
            weights[able],
        )
        self._tested = {(id(each.variable), each.way): each for each in tested}

    def links(self) -> Iterator[Link]:
        left, unexplained = np.ones(len(self._runs), dtype=bool), self._outcomes.failing.copy()
        generator = np.random.default_rng(0)
        confirmed = np.array([each.confirmed for each in self._behaviours], dtype=bool)
        for _ in range(_MOST_LINKS):
            failed, shows = self._failed[left], self._shows[:, left]
            if not len(shows) or not failed.any() or failed.all():
                return
            shuffled = generator.permuted(np.tile(failed, (_SHUFFLES, 1)), axis=1)
            tails = _tails(shows, np.vstack([failed, shuffled])) * self._weights[:, None]
            by_chance = np.sort(tails[:, 1:].min(axis=0))[int(_LEVEL * _SHUFFLES) - 1]
            beating = (tails[:, 0] < by_chance * (1 - 1e-6)) & self._matters(left)
            if not beating.any():
                return
            # Once a link stands, a confirmed change needs only to go with the same failures to be part of it.
            able = np.flatnonzero(beating | (confirmed & (tails[:, 0] <= _LEVEL)))
            ranked = able[np.lexsort((tails[able, 0], ~beating[able]))]
            yield (link := self._link(ranked, left, unexplained))
            unexplained[link.failures] = False
            left &= ~(self._shows[ranked[0]] & self._failed)

    def _matters(self, left: Bools) -> Bools:
        """For each behaviour, whether its runs fail so much more often that it is worth naming."""
        layout, failed, shows = self._whole.layout, self._failed[left], self._shows[:, left]
        with_it, without = (_rate(rows, failed, self._stands_for[left]) for rows in (shows, ~shows))
        tasks = (self._runs if layout.matching.unpaired else layout.task[self._runs])[left][failed]
        spans = np.logical_or.reduceat(shows[:, failed], starts_of(tasks), axis=1).sum(axis=1)
        is_widespread = (with_it >= _LEAST_RATIO * without) & (spans >= _MANY_TASKS)
        return np.asarray((with_it - without >= _LEAST_RISE) | is_widespread)

    def links_against_base(self) -> Iterator[Link]:
        """When all of head's runs changed, none is left to show that they would have passed otherwise."""
        rates = _rate(self._shows, self._failed, self._stands_for)
        able = np.array([bool(each.tested) for each in self._behaviours], dtype=bool)
        able &= rates - self._outcomes.failure_rate_of_base >= _LEAST_RISE_OVER_BASE
        able &= (~self._shows).sum(axis=1) < _FEWEST_TO_CONTRAST
        able &= self._shows[:, self._failed].mean(axis=1) >= _NEARLY_ALL
        if len(found := np.flatnonzero(able)):
            # A behaviour that the few passing runs lack is better than one that they share.
            yield self._link(
                found[rates[found] == rates[found].max()], np.ones_like(self._failed), self._outcomes.failing
            )

    def _link(self, ranked: Ints, left: Bools, unexplained: Bools) -> Link:
        explained = self._shows[ranked[0]] & self._failed & left
        rivals = ranked[self._shows[ranked][:, explained].mean(axis=1) >= _NEARLY_ALL][:_MOST_RIVALS]
        behaviours = [
            _judged_by(self._whole, self._tested.get((id(each.variable), each.way), each))
            for each in map(self._behaviours.__getitem__, rivals.tolist())
        ]
        failures = behaviours[0].runs[unexplained[behaviours[0].runs]]
        everywhere = np.flatnonzero((~self._shows).sum(axis=1) < _FEWEST_TO_CONTRAST).tolist()
        reads = [
            self._tested.get((id(each.variable), each.way))
            for each in map(self._behaviours.__getitem__, everywhere)
        ]
        return Link(
            behaviours,
            failures,
            [
                each
                for each in reads
                if each
                and each.confirmed
                and each.way == "lost"
                and each.is_a_read
                and each.share_of(failures) >= _NEARLY_ALL
            ],
        )

    def _recurs(self, behaviour: Behaviour) -> bool:
        """Whether it is more than one observation. Runs of one task that all do the same count as one."""
        tasks = self._whole.layout.task
        own = tasks[behaviour.runs]
        return bool(own[0] != own[-1] or 1 < len(own) < np.count_nonzero(tasks[self._runs] == own[0]))

    def _baseline_of_sample(self) -> Baseline:
        layout, usual = self._whole.layout, np.flatnonzero(self._outcomes.usual)
        usual = usual[positions_in(starts_of(layout.task[usual]), len(usual)) < _MOST_BASE_RUNS_OF_TASK]
        masks = np.zeros((2, len(layout.runs)), dtype=bool)
        masks[0, usual[np.isin(layout.task[usual], layout.task[self._runs])]] = masks[1, self._runs] = True
        return Baseline(layout, *masks)


def _judged_by(baseline: Baseline, behaviour: Behaviour) -> Behaviour:
    """The same behaviour, with the runs that `baseline` judges to show it."""
    runs = baseline.departures(behaviour.variable).get(behaviour.way)
    return replace(behaviour, runs=behaviour.runs[baseline.judged[behaviour.runs]] if runs is None else runs)


def _weight(behaviour: Behaviour) -> int:
    if behaviour.tested:
        return _WEIGHT_OF_FINDING
    is_plain = behaviour.variable.aspect in ("calls", "errors", "loop", "ending") and not behaviour.is_detail
    return _WEIGHT_OF_CALL if is_plain else _WEIGHT_OF_DETAIL


def _rate(shows: Bools, failed: Bools, weights: Floats) -> Floats:
    """For each row of `shows`, the share of its runs that fail."""
    return np.asarray((shows @ (weights * failed)) / (shows @ weights).clip(1e-9))


def _tails(shows: Bools, outcomes: Bools) -> Floats:
    """Fisher's one-sided tail for each behaviour under each row of outcomes, which all fail equally often."""
    runs, failures = shows.shape[1], int(outcomes[0].sum())
    log_factorial = np.array([math.lgamma(number + 1) for number in range(runs + 1)])

    def log_ways(total: Ints | int, chosen: Ints) -> Floats:
        possible = (chosen >= 0) & (chosen <= total)
        ways = (
            log_factorial[total]
            - log_factorial[chosen * possible]
            - log_factorial[(total - chosen) * possible]
        )
        return np.where(possible, ways, -np.inf)

    sizes, size = np.unique(shows.sum(axis=1), return_inverse=True)
    counts = np.arange(failures + 1)
    chances = np.exp(
        log_ways(failures, counts)
        + log_ways(runs - failures, sizes[:, None] - counts)
        - log_ways(runs, sizes)[:, None]
    )
    table = chances[:, ::-1].cumsum(axis=1)[:, ::-1]
    return np.asarray(
        table[size[:, None], (shows.astype(np.float32) @ outcomes.T.astype(np.float32)).astype(int)]
    )
