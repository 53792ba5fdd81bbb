"""A number summarized on each side of each task, and how far it moved."""

import math
from dataclasses import dataclass

import numpy as np

from agentdiff.diff.features.layout import Layout
from agentdiff.diff.features.metrics import Metric
from agentdiff.diff.features.variables import Variable
from agentdiff.diff.report import Size
from agentdiff.diff.stats.arrays import Floats, Ints, quantiles, sizes_of, starts_of
from agentdiff.diff.stats.intervals import student, task_weights

# The standard error of a median over that of a mean, for normal noise.
_MEDIAN_ERROR = math.sqrt(math.pi / 2)


@dataclass(frozen=True)
class Shift:
    """The typical values of some tasks, weighted alike on both sides."""

    before: float
    after: float
    runs: tuple[int, int]
    size: Size

    @property
    def rising(self) -> bool:
        return self.after > self.before

    def matters(self, margin: float, floor: float, drift: float) -> bool:
        """Whether it is large enough to care about, in either direction, and clearly more than `drift`."""
        change = abs(self.after - self.before)
        if not change or change < max(floor, margin * min(abs(self.before), abs(self.after))):
            return False
        if not drift or self.size.scale != "relative" or self.size.high is None:
            return True
        # The tests only show that it is not zero. Half as much again as the interval allows for many tasks.
        half_width = math.log((1 + self.size.high) * self.before / self.after)
        return abs(math.log(self.after / self.before)) - 1.5 * half_width >= math.log1p(drift)


class Profile:
    """Each array has a row for base and one for head, and a column for each task."""

    def __init__(self, layout: Layout, variable: Variable) -> None:
        assert variable.numbers is not None and variable.metric is not None
        self.metric: Metric = variable.metric
        tasks = len(layout.names)
        slot = layout.is_head[variable.observed] * tasks + layout.task[variable.observed]
        order = np.lexsort((variable.numbers, slot))
        slot, values = slot[order], variable.numbers[order]
        starts = starts_of(slot)
        sizes = sizes_of(starts, len(slot))

        def table(found: Floats) -> Floats:
            full = np.zeros(2 * tasks)
            full[slot[starts]] = found
            return full.reshape(2, -1)

        self.runs = layout.count(variable.observed)
        self.mean = table(np.add.reduceat(values, starts) / sizes)
        self.min, self.median, self.p95, self.max = (
            table(quantiles(values, starts, sizes, share)) for share in (0, 0.5, 0.95, 1)
        )
        # Scores and counts of lines take few values, so their medians move in jumps or not at all.
        self._by_mean = variable.kind in ("score", "measure")
        self.typical = self.mean if self._by_mean else self.median
        self._logarithmic = variable.kind != "score" and bool(values.min() > 0)
        scaled = np.log(values) if self._logarithmic else values
        centers = np.add.reduceat(scaled, starts) / sizes
        self._centers = table(centers)
        self._squares = table(np.add.reduceat((scaled - np.repeat(centers, sizes)) ** 2, starts)).sum(axis=0)
        self.weights = task_weights(*self.runs)

    def noise(self) -> float | None:
        """The standard deviation within a task, as a share of the value."""
        freedom = (self.runs - 1).clip(0).sum()
        return math.sqrt(self._squares.sum() / freedom) if freedom and self._logarithmic else None

    def shift(self, tasks: Ints) -> Shift | None:
        tasks = tasks[self.weights[tasks] > 0]
        if not len(tasks):
            return None
        weights = self.weights[tasks]
        before, after = (self.typical[:, tasks] @ weights / weights.sum()).tolist()
        half = self._half_width(tasks)
        if self._logarithmic:
            ratio = after / before
            ends = (
                [None, None] if half is None else [ratio * math.exp(min(s * half, 50)) - 1 for s in (-1, 1)]
            )
            size = Size(scale="relative", estimate=ratio - 1, low=ends[0], high=ends[1])
        else:
            ends = [None, None] if half is None else [after - before + sign * half for sign in (-1, 1)]
            size = Size(scale="absolute", estimate=after - before, low=ends[0], high=ends[1])
        n_base, n_head = self.runs[:, tasks].sum(axis=1).tolist()
        return Shift(before, after, (n_base, n_head), size)

    def _half_width(self, tasks: Ints) -> float | None:
        weights = self.weights[tasks]
        if freedom := int(self.runs[:, tasks].sum()) - 2 * len(tasks):
            variance = self._squares[tasks].sum() / freedom * (1 if self._by_mean else _MEDIAN_ERROR**2)
        elif freedom := len(tasks) - 1:
            # With one run a side, the only measure of noise is how the tasks disagree.
            variance = np.var(self._centers[1, tasks] - self._centers[0, tasks], ddof=1) / 2
        else:
            return None
        return student(freedom) * math.sqrt(variance / weights.sum())
