"""The tests, in five families that share the 5%. Each gives p-values adjusted for all five."""

import math
from collections import defaultdict
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from agentdiff.diff.features.readings import is_prose
from agentdiff.diff.significance.cells import Cells, Tested, least_by, signature
from agentdiff.diff.significance.evidence import Evidence
from agentdiff.diff.significance.steady import steady_chances, volatile_cells
from agentdiff.diff.stats.arrays import Bools, Floats, Ints, distinct, sizes_of, starts_of
from agentdiff.diff.stats.permutation import TIE, Maximum, at_least, count_sums, rank_sums

CONFIRMED = 0.05
SUSPECTED = 0.10
PARTIAL_FACTOR = 2
"""A change in only some of a task's runs gets half the share, which a total one needs at four repeats."""
_ENOUGH_REPEATS = 5
_STRIKING_TAIL = 1 / 250
# Factors on a tail. They depend on no run's side, so they steer power and leave the 5% as it is.
_WEIGHTS = {"order": 1.5, "output": 2.0}
_GAP_WEIGHT = 3.0
_RANK_WEIGHT = 20.0


@dataclass(frozen=True)
class Shares:
    """Each family's part of the 5%. The 0.004 left over is for a second look, at fresh runs."""

    single_tasks: float = 1 / 32
    pass_rate: float = 0.008
    across_tasks: float = 0.003
    metrics: float = 0.00275
    tasks_moved: float = 0.001


class Hit(NamedTuple):
    """A test that is at least suspected."""

    p: float
    strength: float
    """The weighted tail, which still ranks hits whose `p` is 1."""
    code: int
    task: int | None
    """None for a test across tasks."""
    variable: int
    rising: bool


class Families:
    def __init__(self, evidence: Evidence, shares: Shares) -> None:
        self.evidence, self.shares = evidence, shares
        labels, ranks = evidence.labels, evidence.ranks
        self.volatile = volatile_cells(evidence)
        self._label_tasks, self._variable_tasks = _prevalence(labels.cells, len(evidence.layout.names))
        self._kind = self._kinds()[labels.cells.variable]
        self._distinct, self._weights = least_by(labels.cells.signature, self._label_weights())
        self._ranked = np.unique(ranks.cells.signature, return_index=True)[1]
        self.maximum = Maximum(
            [
                (labels.sums, self._distinct, self._weights[self._distinct]),
                (ranks.sums, self._ranked, np.full(len(self._ranked), _RANK_WEIGHT)),
            ]
        )

    def maximum_at(self, repeats: int) -> Maximum:
        """What `maximum` would be for an agent as flaky as this one, with `repeats` on each side."""
        cells = self.evidence.labels.cells
        rates = ((cells.base + cells.head) / (cells.n_base + cells.n_head))[self._distinct]
        totals = np.random.default_rng(0).binomial(2 * repeats, rates)
        sizes = np.full(len(totals), repeats)
        counts = count_sums(sizes, sizes, totals // 2, totals - totals // 2)
        untied = np.arange(2.0 * repeats)
        ranks = rank_sums(untied, untied < repeats, np.zeros(1, dtype=np.int64))
        return Maximum(
            [
                (counts, np.arange(len(totals)), self._weights[self._distinct]),
                (ranks, 0 * self._ranked, np.full(len(self._ranked), _RANK_WEIGHT)),
            ]
        )

    def hits(self) -> list[Hit]:
        labels, ranks = self.evidence.labels, self.evidence.ranks
        strength, p = self._single_tasks(labels, self._weights)
        steady = steady_chances(self.evidence, self.volatile)
        p = np.minimum(p, np.where(steady <= self.shares.single_tasks * TIE, steady, 1))
        p = np.minimum(p, self._tasks_moved())
        rank_strength, rank_p = self._single_tasks(ranks, np.full(len(ranks.cells), _RANK_WEIGHT))
        return sorted(
            [
                *self._as_hits(labels, (p <= SUSPECTED) | self._total_but_few(), p, strength),
                *self._as_hits(ranks, rank_p <= SUSPECTED, rank_p, rank_strength),
                *self._across_tasks(),
            ],
            key=_strongest_first,
        )

    def _kinds(self) -> Ints:
        numbers: dict[str, int] = {}
        return np.array(
            [numbers.setdefault(v.kind, len(numbers)) for v in self.evidence.variables], dtype=np.int64
        )

    def _label_weights(self) -> Floats:
        """What varies in many tasks is likelier to be noise, and gives way to what varies only here."""
        by_variable = [
            _GAP_WEIGHT if variable.aspect == "number" else _WEIGHTS.get(variable.kind, 1.0)
            for variable in self.evidence.variables
        ]
        in_kind = np.bincount(self._kind)[self._kind]
        common = (self._label_tasks * self._variable_tasks) ** 0.1 * in_kind**0.01
        return np.asarray(np.array(by_variable)[self.evidence.labels.cells.variable] * common)

    def _single_tasks(self, tested: Tested, weights: Floats) -> tuple[Floats, Floats]:
        cells, tails, scale = tested.cells, tested.sums.tail.copy(), CONFIRMED / self.shares.single_tasks
        if self.evidence.layout.cluster is not None:
            for at in np.flatnonzero(self.maximum(tails * weights) * scale <= SUSPECTED).tolist():
                found = self.evidence.clustered_tail(
                    cells.variable[at], cells.code[at], cells.task[at : at + 1]
                )
                tails[at] = max(tails[at], found)
        total = ~cells.unsteady & (cells.base + cells.head > 0)
        p = self.maximum(tails * weights) * scale * np.where(total, 1, PARTIAL_FACTOR)
        return tails * weights, np.minimum(p, 1)

    def _total_but_few(self) -> Bools:
        """Clean splits of so few runs that no p-value could be small, unless the value is always changing."""
        labels, variables = self.evidence.labels, self.evidence.variables
        cells, sizes = labels.cells, self.evidence.layout.sizes[:, labels.cells.task]
        fewest, in_task = np.minimum(cells.n_base, cells.n_head), sizes.min(axis=0)
        # A clean split among some of a task's runs is one of many such subsets.
        total = ~cells.unsteady & (in_task < _ENOUGH_REPEATS) & (fewest >= in_task.clip(max=3))
        seen = np.bincount(self.evidence.counts.variable[_first_in_task(self.evidence.counts)])
        for at in np.flatnonzero(total).tolist():
            variable = variables[cells.variable[at]]
            if variable.aspect in ("value", "meaning") and variable.kind != "model":
                restless = self._variable_tasks[at] > max(2, seen[cells.variable[at]] / 2)
                common = self._label_tasks[at] > 1 or is_prose(variable.labels[cells.code[at]])
                scant = fewest[at] < 3
                total[at] = not (restless and (common or scant)) and not (self.volatile[at] and scant)
        return np.asarray(total)

    def _as_hits(self, tested: Tested, kept: Bools, p: Floats, strength: Floats) -> list[Hit]:
        cells, source = tested.cells, np.array(self.evidence.source, dtype=np.int64)
        columns = (p, strength, cells.code, cells.task, source[cells.variable], tested.sums.excess > 0)
        return list(map(Hit._make, zip(*(column[kept].tolist() for column in columns), strict=True)))

    def _across_tasks(self) -> list[Hit]:
        """Each label or number summed over tasks, times Tarone's count of the tests that could do as well."""
        evidence, shares = self.evidence, self.shares
        floors: dict[str, dict[int, list[float]]] = defaultdict(dict)
        candidates = []
        for tested in (evidence.labels, evidence.ranks):
            cells = tested.cells
            own = np.array(evidence.source, dtype=np.int64)[cells.variable] == cells.variable
            kept = np.flatnonzero(evidence.layout.active[cells.task] & own)
            starts = starts_of(cells.test[kept])
            sizes = sizes_of(starts, len(kept))
            variable = cells.variable[kept[starts]]
            family = np.array([_family(v.kind, v.aspect) for v in evidence.variables])[variable]
            counted = np.flatnonzero((sizes > 1) | (family != "across_tasks"))
            floor = np.exp(np.add.reduceat(tested.sums.log_floors[kept], starts))
            sums = (np.add.reduceat(column[kept], starts) for column in (cells.pattern, cells.population))
            for name, key, ends in zip(
                *(column[counted].tolist() for column in (family, signature(*sums), floor)), strict=True
            ):
                floors[name][key] = ends
            rough = tested.sums.smooth_tails(kept, starts)[0]
            for at in counted[rough[counted] < 0.05].tolist():
                test = kept[starts[at] : starts[at] + sizes[at]]
                code = int(cells.code[test[0]])
                tail, rising = tested.sums.combined(test)
                tail = max(tail, evidence.clustered_tail(variable[at], code, cells.task[test]))
                candidates.append((str(family[at]), tail, code, int(variable[at]), rising))
        reachable = {name: np.sort(list(ends.values()), axis=None) for name, ends in floors.items()}
        hits = []
        for name, tail, code, number, rising in candidates:
            tests = max(int(np.searchsorted(reachable[name], max(tail * TIE, 1e-290), side="right")), 1)
            p = tail * tests * CONFIRMED / getattr(shares, name)
            # Two tasks of three repeats cannot give a metric a small p-value, however far it moves.
            if p <= SUSPECTED or (
                name == "metrics" and tail <= min(_STRIKING_TAIL, reachable[name][0] * TIE)
            ):
                hits.append(Hit(min(p, 1), tail, code, None, number, rising))
        return hits

    def _tasks_moved(self) -> Floats:
        """For a change that touches something different in each task: too many tasks hold a small tail."""
        labels, layout = self.evidence.labels, self.evidence.layout
        cells, p = labels.cells, np.ones(len(labels.cells))
        if layout.cluster is not None or not self.shares.tasks_moved or not len(cells):
            return p
        places, place = np.unique(self._kind * len(layout.names) + cells.task, return_inverse=True)
        once = np.zeros(len(cells), dtype=bool)
        once[np.unique(cells.signature + self._kind.astype(np.uint64), return_index=True)[1]] = True
        able = np.bincount(place, once & (labels.sums.log_floors.min(axis=1) <= math.log(0.05 * TIE)))
        best = np.array([1 / math.comb(min(a + b, 60), min(a, b, 30)) for a, b in layout.sizes.T.tolist()])
        threshold = np.maximum(0.05 / able.clip(1)[place], best[cells.task])
        chance = labels.sums.chance_of(threshold) * once * layout.active[cells.task]
        hit = (labels.sums.tail <= threshold * TIE) & layout.active[cells.task]
        chances = np.bincount(place, chance).clip(max=1)
        kinds = places // len(layout.names)
        floors = np.exp(np.bincount(kinds, np.log(np.where(chances > 0, chances, 1))))
        for kind in distinct(self._kind[hit]).tolist():
            mine = self._kind == kind
            moved = len(distinct(place[hit & mine]))
            tail = at_least(chances[(kinds == kind) & (chances > 0)], moved) if moved > 1 else 1.0
            adjusted = tail * max((floors <= tail * TIE).sum(), 1) * CONFIRMED / self.shares.tasks_moved
            if adjusted <= SUSPECTED:
                p[self._beyond_chance(hit & mine, np.where(mine & ~hit, chance, 0))] = adjusted
        return p

    def _beyond_chance(self, hit: Bools, missed: Floats) -> Ints:
        """The hits to name, given that too many tasks moved. Chances that missed say how many were luck."""
        cells = self.evidence.labels.cells
        luck = np.bincount(cells.variable, missed / (1 - missed.clip(max=0.5)))
        lucky = (luck > 0.05) & (luck > 0.05 * np.bincount(cells.variable, hit))
        named = np.flatnonzero(hit & ~lucky[cells.variable])
        if not len(named):
            return np.flatnonzero(hit & (cells.variable == np.bincount(cells.variable[hit]).argmax()))
        named = named[np.argsort(self.evidence.labels.sums.tail[named] * self._weights[named], kind="stable")]
        splits = list(dict.fromkeys(cells.signature[named].tolist()))
        kept = splits[: max(len(splits) - round(luck[~lucky].sum()), 1)]
        return named[np.isin(cells.signature[named], np.array(kept, dtype=np.uint64))]


def _strongest_first(hit: Hit) -> tuple[float, float, bool, int, int]:
    """A value that goes ties with the one that comes, but for rounding. The one that comes is reported."""
    p, strength = (round(math.log(max(chance, 1e-300)), 6) for chance in (hit.p, hit.strength))
    return p, strength, not hit.rising, hit.code, hit.variable


def _family(kind: str, aspect: str) -> str:
    if kind == "pass_rate":
        return "pass_rate"
    return "metrics" if aspect == "number" and kind != "argument" else "across_tasks"


def _first_in_task(cells: Cells) -> Ints:
    return np.unique((cells.variable << 32) + cells.task, return_index=True)[1]


def _prevalence(cells: Cells, tasks: int) -> tuple[Ints, Ints]:
    """For each cell, in how many tasks its label varies, and in how many its variable does."""
    sizes = sizes_of(starts_of(cells.test), len(cells))
    by_variable = np.bincount(distinct(cells.variable * tasks + cells.task) // max(tasks, 1))
    return np.repeat(sizes, sizes), by_variable[cells.variable]
