"""How far a number, a count or a share moved, in one task or with the same weight for each of many."""

import math
from dataclasses import dataclass

import numpy as np

from agentdiff.diff.features.layout import Layout
from agentdiff.diff.features.metrics import Metric
from agentdiff.diff.features.variables import Variable
from agentdiff.diff.report import Size
from agentdiff.diff.stats.arrays import Floats, Ints, quantiles, sizes_of, starts_of
from agentdiff.diff.stats.dependence import RepeatSpread
from agentdiff.diff.stats.intervals import share_difference, student, variance_of_difference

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
        self.by_mean = variable.kind in ("score", "measure")
        self.typical = self.mean if self.by_mean else self.median
        self._logarithmic = variable.kind != "score" and bool(values.min() > 0)
        scaled = np.log(values) if self._logarithmic else values
        centers = np.add.reduceat(scaled, starts) / sizes
        self._squares = table(np.add.reduceat((scaled - np.repeat(centers, sizes)) ** 2, starts)).sum(axis=0)
        self._layout = layout
        self.known = self.runs.min(axis=0) > 0
        """The tasks that have it on both sides."""

    def noise(self) -> float | None:
        """The standard deviation within a task, as a share of the value."""
        freedom = (self.runs - 1).clip(0).sum()
        return math.sqrt(self._squares.sum() / freedom) if freedom and self._logarithmic else None

    def shift(self, tasks: Ints, repeats: RepeatSpread | None = None) -> Shift | None:
        """With `repeats`, the interval allows for their disagreement."""
        tasks = tasks[self.known[tasks]]
        if not len(tasks):
            return None
        weights = self._layout.weights(self.runs[:, tasks])
        before, after = (self.typical[:, tasks] @ weights).tolist()
        half = self._half_width(tasks, weights, repeats)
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

    def _half_width(self, tasks: Ints, weights: Floats, repeats: RepeatSpread | None) -> float | None:
        runs, typical = self.runs[:, tasks], self.typical[:, tasks]
        # A median of three or more varies more than their mean. Of one or two, it is their mean.
        error = np.where((runs < 3) | self.by_mean, 1, _MEDIAN_ERROR**2)
        variances = error * self._squares[tasks] / (runs.sum(axis=0) - 2).clip(1)
        if self._logarithmic:
            # In a ratio of two totals, each task counts by its share of the total.
            typical = typical / (typical @ weights)[:, None]
            variances = variances * typical**2
        return half_width(*variance_of_difference(typical, variances, runs, weights), repeats)


def half_width(variance: float, freedom: int, repeats: RepeatSpread | None) -> float | None:
    """Half of a 95% interval, widened where the repeats disagree. None if the runs show no noise."""
    if repeats and repeats.inflation > 1:
        variance, freedom = (
            variance * repeats.inflation,
            min(freedom, int(repeats.freedom_above(repeats.within))),
        )
    return student(freedom) * math.sqrt(variance) if freedom else None


def mean_shift(
    layout: Layout, events: Ints, observed: Ints, tasks: Ints, repeats: RepeatSpread | None
) -> Shift:
    """The mean number of `events` in a run, which is a share of runs if none has two. Each event is a run."""
    size = len(layout.runs)
    slot, values = (
        (layout.is_head * len(layout.names) + layout.task)[observed],
        np.bincount(events, minlength=size)[observed],
    )
    runs, sums, squares = (
        np.bincount(slot, values**power, 2 * len(layout.names)).reshape(2, -1)[:, tasks]
        for power in (0, 1, 2)
    )
    known = runs.min(axis=0) > 0
    runs, sums, squares = runs[:, known].astype(np.int64), sums[:, known], squares[:, known]
    weights, means, is_share = layout.weights(runs), sums / runs, values.max(initial=0) <= 1
    # A weighted mean of ones may round to just above one.
    before, after = (means @ weights).round(12).tolist()
    n_base, n_head = runs.sum(axis=1).tolist()
    low: float | None
    high: float | None
    if is_share and len(weights) == 1 and repeats is None:
        low, high = share_difference(int(sums[0, 0]), n_base, int(sums[1, 0]), n_head)
    else:
        variances = (squares - sums * means).clip(0) / (runs - 1).clip(1)
        variance, freedom = variance_of_difference(means, variances, runs, weights)
        # Runs that all agree do not prove that the next one will, so each side gets one more that differs.
        half = half_width(
            variance + float((weights @ (weights / runs**2).T).sum() / len(weights)), freedom, repeats
        )
        limit = 1 if is_share else math.inf
        low, high = (
            (None, None)
            if half is None
            else (max(after - before - half, -limit), min(after - before + half, limit))
        )
    change = Size(scale="share" if is_share else "absolute", estimate=after - before, low=low, high=high)
    return Shift(before, after, (n_base, n_head), change)
