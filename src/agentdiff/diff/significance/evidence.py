"""Everything measured in one comparison, ready to be tested."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from agentdiff.diff.features.layout import Layout
from agentdiff.diff.features.variables import Variable
from agentdiff.diff.significance.cells import Ranking, Tested, count_labels, weigh_labels
from agentdiff.diff.significance.shifts import Profile
from agentdiff.diff.stats.arrays import Floats, Ints
from agentdiff.diff.stats.dependence import RepeatSpread, clustered_tail, repeat_spread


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
            if variable.metric and variable.numbers is not None and variable.tool is None
        }

    @cached_property
    def passed(self) -> int | None:
        """The variable of the outcomes, if any run has one."""
        return next((at for at, variable in enumerate(self.variables) if variable.aspect == "passed"), None)

    @cached_property
    def outcomes(self) -> tuple[Ints, Ints]:
        """Runs that passed, and runs with an outcome, by side and task."""
        if self.passed is None:
            return 0 * self.layout.sizes, 0 * self.layout.sizes
        variable = self.variables[self.passed]
        return self.layout.count(variable.runs), self.layout.count(variable.observed)

    @cached_property
    def active(self) -> Ints:
        """The tasks that count in a test across tasks."""
        return np.flatnonzero(self.layout.active)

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
        return max(tail, self.dependent_tail(variable, code, tasks)), rising

    def dependent_tail(self, number: int, code: int, tasks: Ints) -> float:
        """What dependence within a repeat or a cluster leaves of a tail. Zero if there is none."""
        layout, spread = self.layout, self.repeat_spread(number, code, tasks)
        tail = spread.tail if spread else 0.0
        if layout.cluster is None:
            return tail
        runs, scores = self._scores(number, code, tasks)
        if not len(runs):
            return 1.0
        ranks = np.searchsorted(np.sort(scores), scores).astype(float)
        return max(tail, clustered_tail(ranks, layout.is_head[runs], layout.task[runs], layout.cluster[runs]))

    def repeat_spread(self, number: int, code: int, tasks: Ints) -> RepeatSpread | None:
        """How one label or number varies between the repeats of a side. None if that cannot be seen."""
        layout = self.layout
        if layout.repeat is None:
            return None
        runs, scores = self._scores(number, code, tasks)
        if not len(runs):
            return None
        return repeat_spread(scores, layout.is_head[runs], layout.task[runs], layout.repeat[runs])

    def _scores(self, number: int, code: int, tasks: Ints) -> tuple[Ints, Floats]:
        """The observed runs of `tasks`, and for each its number or whether it has the label."""
        variable = self.variables[number]
        kept = np.isin(self.layout.task[variable.observed], tasks)
        runs = variable.observed[kept]
        if variable.numbers is None:
            return runs, np.isin(runs, variable.holders(code)).astype(float)
        # Ranks would make a steady 1% between two repeats look as large as a tenfold change between sides.
        numbers = variable.numbers[kept]
        return runs, np.log(numbers) if (numbers > 0).all() else numbers
