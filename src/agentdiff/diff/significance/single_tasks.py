"""The tests of one label or number in one task."""

from functools import cached_property

import numpy as np

from agentdiff.diff.features.readings import is_prose
from agentdiff.diff.significance import levels
from agentdiff.diff.significance.cells import Tested, least_by
from agentdiff.diff.significance.evidence import Evidence
from agentdiff.diff.significance.levels import Hit
from agentdiff.diff.significance.steady import quiet_cells, steady_chances, volatile_cells
from agentdiff.diff.stats.arrays import Bools, Floats, Ints, distinct, sizes_of, starts_of
from agentdiff.diff.stats.permutation import TIE, Maximum, count_sums, rank_sums, step_up

# Large enough to tell two tails apart, and too small to change any p-value.
_TIE_BREAK = 10 * (TIE - 1)


class SingleTasks:
    """Tails are ranked by weights that depend on no run's side, so they steer power and keep the 5%."""

    def __init__(self, evidence: Evidence) -> None:
        self.evidence = evidence
        labels, ranks = evidence.labels, evidence.ranks
        self.volatile = volatile_cells(evidence)
        kinds = np.unique([variable.kind for variable in evidence.variables], return_inverse=True)[1]
        self.kind: Ints = kinds[labels.cells.variable]
        """A number for the kind of each label's cell."""
        self._label_tasks, self._variable_tasks = _prevalence(evidence)
        self._distinct, self.weights = least_by(labels.cells.signature, self._label_weights())
        self._ranked = np.unique(ranks.cells.signature, return_index=True)[1]
        # The numbers of a run mostly measure one thing, its length, so a task's numbers share the weight of
        # one label. At least two share it, which puts a number behind the label that explains it.
        self._rank_weight = float(max(len(self._ranked) / max(len(distinct(ranks.cells.task)), 1), 2))
        self.maximum = Maximum(
            [
                (labels.sums, self._distinct, self.weights[self._distinct]),
                (ranks.sums, self._ranked, np.full(len(self._ranked), self._rank_weight)),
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
                (counts, np.arange(len(totals)), self.weights[self._distinct]),
                (ranks, 0 * self._ranked, np.full(len(self._ranked), self._rank_weight)),
            ]
        )

    def hits(self) -> list[Hit]:
        """Those that are at least suspected."""
        ranks = self.evidence.ranks
        chance, steady = self._chance, self._steady
        beyond_chance = self.clean_splits & (np.minimum(chance, steady) <= levels.FEW_RUNS_SUSPECTED * TIE)
        suspected = (self._p <= levels.SUSPECTED) | beyond_chance | quiet_cells(self.evidence, self.volatile)
        strength = self._tails(ranks, self._rank_weight) * self._rank_weight
        p = np.minimum(self.maximum(strength) * levels.CONFIRMED / levels.PARTIAL_CHANGE, 1)
        return [*self.label_hits(suspected), *self._as_hits(ranks, p <= levels.SUSPECTED, p, strength)]

    def label_hits(self, kept: Bools) -> list[Hit]:
        return self._as_hits(self.evidence.labels, kept, self._p, self._strength)

    @cached_property
    def clean_splits(self) -> Bools:
        """What every run of one side does and none of the other, in too few runs for a small p-value."""
        return self._may_split & ~self.evidence.labels.cells.unsteady

    @property
    def expected_clean_splits(self) -> float:
        """How many of `clean_splits` chance alone gives."""
        labels = self.evidence.labels
        cells, ends = labels.cells, np.exp(labels.sums.log_floors)
        total = cells.base + cells.head
        chance = ends[:, 0] * (total == cells.n_base) + ends[:, 1] * (total == cells.n_head)
        return float(chance[self._may_split].sum())

    @cached_property
    def _may_split(self) -> Bools:
        """The cells in which a clean split would mean something: not values that are always changing."""
        evidence, cells = self.evidence, self.evidence.labels.cells
        fewest = np.minimum(cells.n_base, cells.n_head)
        in_task, total = evidence.layout.sizes[:, cells.task].min(axis=0), cells.base + cells.head
        # A clean split among some of a task's runs is one of many such subsets.
        able = (in_task < levels.ENOUGH_REPEATS) & (fewest >= in_task.clip(max=3))
        able &= (total == cells.n_base) | (total == cells.n_head)
        places = distinct((evidence.counts.variable << 32) + evidence.counts.task)
        seen = np.bincount(places >> 32)
        for at in np.flatnonzero(able).tolist():
            variable = evidence.variables[cells.variable[at]]
            if variable.aspect in ("value", "meaning") and variable.kind != "model":
                restless = self._variable_tasks[at] > max(2, seen[cells.variable[at]] / 2)
                common = self._label_tasks[at] > 1 or is_prose(variable.labels[cells.code[at]])
                scant = fewest[at] < 3
                able[at] = not (restless and (common or scant)) and not (self.volatile[at] and scant)
        return np.asarray(able)

    @cached_property
    def _strength(self) -> Floats:
        return self._tails(self.evidence.labels, self.weights) * self.weights

    @cached_property
    def _chance(self) -> Floats:
        """The share of results this clear that chance explains, among all kinds and within the cell's own.

        Without the second, a prompt that changed in every task would vouch for an unlucky outcome in one.
        """
        labels, strength = self.evidence.labels, self._strength
        chance = step_up(self.maximum, strength, self._distinct)
        for kind in distinct(self.kind[chance < 1]).tolist():
            own = np.flatnonzero(self.kind == kind)
            once = np.unique(labels.cells.signature[own], return_index=True)[1]
            within = Maximum([(labels.sums, own[once], self.weights[own[once]])])
            chance[own] = np.maximum(chance[own], step_up(within, strength[own], once))
        return chance

    @cached_property
    def _steady(self) -> Floats:
        return steady_chances(self.evidence, self.volatile)

    @cached_property
    def _p(self) -> Floats:
        total = ~self.evidence.labels.cells.unsteady
        share = np.where(total, levels.SINGLE_TASKS, levels.PARTIAL_CHANGE)
        p = np.minimum(self._chance * levels.CONFIRMED / share, 1)
        # The steady rule confirms or does not. A larger bound only says how far a suspect is from that.
        enough = self._steady <= levels.SINGLE_TASKS * TIE
        return np.minimum(p, self._steady * np.where(enough, 1, levels.CONFIRMED / levels.SINGLE_TASKS))

    def _label_weights(self) -> Floats:
        """Among equal tails, what varies in fewer tasks comes first, being less like the usual noise."""
        cells, variables = self.evidence.labels.cells, self.evidence.variables
        is_gap = np.array([variable.aspect == "number" for variable in variables], dtype=bool)[cells.variable]
        in_kind = np.bincount(self.kind)[self.kind]
        keys = np.stack([is_gap, self._label_tasks * self._variable_tasks, in_kind], axis=1)
        order = np.lexsort(keys.T[::-1])
        place = np.zeros(len(order))
        place[order[1:]] = np.diff(keys[order], axis=0).any(axis=1).cumsum()
        return 1 + _TIE_BREAK * place

    def _tails(self, tested: Tested, weights: Floats | float) -> Floats:
        """Each cell's tail. Where it could matter, allowing for runs that are not independent."""
        evidence, cells, tails = self.evidence, tested.cells, tested.sums.tail.copy()
        if evidence.layout.cluster is not None or evidence.layout.repeats_share_tasks:
            for at in np.flatnonzero(tails * weights <= levels.SUSPECTED).tolist():
                found = evidence.dependent_tail(cells.variable[at], cells.code[at], cells.task[at : at + 1])
                tails[at] = max(tails[at], found)
        return tails

    def _as_hits(self, tested: Tested, kept: Bools, p: Floats, strength: Floats) -> list[Hit]:
        cells, source = tested.cells, np.array(self.evidence.source, dtype=np.int64)
        columns = (p, strength, cells.code, cells.task, source[cells.variable], tested.sums.excess > 0)
        return list(map(Hit._make, zip(*(column[kept].tolist() for column in columns), strict=True)))


def _prevalence(evidence: Evidence) -> tuple[Ints, Ints]:
    """For each label's cell, in how many tasks the label varies, and in how many its variable does."""
    cells = evidence.labels.cells
    sizes = sizes_of(starts_of(cells.test), len(cells))
    by_variable = np.bincount(distinct((cells.variable << 32) + cells.task) >> 32)
    return np.repeat(sizes, sizes), by_variable[cells.variable]
