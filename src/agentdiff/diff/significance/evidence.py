"""Everything measured in one comparison, ready to be tested."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from agentdiff.diff.features.layout import Layout
from agentdiff.diff.features.variables import Variable
from agentdiff.diff.significance.cells import Ranking, Tested, count_labels, weigh_labels
from agentdiff.diff.significance.shifts import Profile
from agentdiff.diff.stats.arrays import Ints
from agentdiff.diff.stats.permutation import clustered_tail


class Evidence:
    """Elsewhere a variable is its index in `variables`."""

    def __init__(self, layout: Layout, variables: Sequence[Variable]) -> None:
        self.layout = layout
        ranking = Ranking(layout, variables)
        gaps = ranking.gaps()
        self.variables = [*variables, *gaps]
        self.source = [*range(len(variables)), *gaps.values()]
        """For each variable, the one that a detector gave: itself, or the number that it is a gap in."""
        self.counts = count_labels(layout, self.variables)
        """Every label's cells, constant ones too."""
        self.labels = weigh_labels(self.counts)
        self.ranks = ranking.tested()
        self._profiles: dict[int, Profile] = {}

    @cached_property
    def metrics(self) -> dict[str, int]:
        """The variables of the runs' own numbers, by the metric's name."""
        return {
            variable.metric.name: number
            for number, variable in enumerate(self.variables)
            if variable.metric and variable.numbers is not None and variable.kind != "argument"
        }

    @cached_property
    def outcomes(self) -> tuple[Ints, Ints]:
        """Passes, and runs with an outcome, by side and task."""
        for variable in self.variables:
            if variable.aspect == "passed":
                return self.layout.count(variable.runs), self.layout.count(variable.observed)
        return 0 * self.layout.sizes, 0 * self.layout.sizes

    def profile(self, variable: int) -> Profile:
        if variable not in self._profiles:
            self._profiles[variable] = Profile(self.layout, self.variables[variable])
        return self._profiles[variable]

    def tested(self, variable: int) -> Tested:
        return self.labels if self.variables[variable].numbers is None else self.ranks

    def tail(self, variable: int, code: int, tasks: Ints) -> tuple[float, bool]:
        """The unadjusted tail of one label or number over `tasks`, and whether head is the higher."""
        tested = self.tested(variable)
        cells = tested.cells.span(variable, code)
        tail, rising = tested.sums.combined(cells[np.isin(tested.cells.task[cells], tasks)])
        return max(tail, self.clustered_tail(variable, code, tasks)), rising

    def clustered_tail(self, number: int, code: int, tasks: Ints) -> float:
        """What dependence within clusters leaves of a tail. Without clusters, no limit."""
        layout, variable = self.layout, self.variables[number]
        if layout.cluster is None:
            return 0.0
        kept = np.isin(layout.task[variable.observed], tasks)
        runs = variable.observed[kept]
        if not len(runs):
            return 1.0
        if variable.numbers is None:
            scores = np.isin(runs, variable.holders(code)).astype(float)
        else:
            scores = np.searchsorted(np.sort(variable.numbers[kept]), variable.numbers[kept]).astype(float)
        return clustered_tail(scores, layout.is_head[runs], layout.task[runs], layout.cluster[runs])
