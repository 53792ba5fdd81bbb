"""Finds where a series changed for good, from one level for each ref.

A ref is one observation however many runs it has, since they share a night, a machine and a provider.
Short excursions are set aside first. The rest is split greedily into too many segments, and the splits that
could be chance are merged away. Steps in one direction that a ramp fits better become one gradual change.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import groupby, pairwise

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from agentdiff.diff.stats.arrays import Floats, Ints
from agentdiff.diff.stats.intervals import student_tail

FEWEST_POINTS = 4
"""A lasting change needs two points before it and two after."""

_LONGEST_EXCURSION = 3
_OUTLIER_DEVIATIONS = 3.5
_MOST_STRAYS_TOGETHER = 10
_WEIGHT_OF_STRAYS = 4
"""Outliers that come together are not counted as outliers, so their share is underestimated."""
_MOST_SPLITS = 24
_PRIOR_FREEDOM = 6
"""The noise within refs counts as this many refs in the estimate of the noise between them."""
_COST_OF_A_RAMP, _COST_OF_A_STEP = 7, 9
"""In units of squared error: how much better a ramp must fit than one step, and each further step."""
_RAMP_ENDS = 25


@dataclass(frozen=True, kw_only=True)
class Shift:
    before: Ints
    after: Ints
    """The points at the old level and at the new one. A gradual change has others between them."""
    first: int
    """The first point that has left the old level."""
    gradual: bool
    p_value: float
    """Adjusted for the places at which the series could have changed."""


def find_shifts(
    levels: Floats, variances: Floats, *, alpha: float, margin: float
) -> tuple[list[Shift], list[int]]:
    """The lasting changes of at least `margin`, and the points that are outliers. NaN is a missing level.

    `variances` are those that the noise within each point gives its level.
    """
    points = np.flatnonzero(~np.isnan(levels))
    if len(points) < 3:
        return [], []
    values, within = levels[points], variances[points] + (margin / 20) ** 2
    # Most neighbours have the same true level, so their median distance measures the noise.
    noise = (np.median(np.abs(np.diff(values))) / 0.954) ** 2 if len(points) > FEWEST_POINTS else 0
    total = within + max(noise - np.median(within), 0)
    distance = np.abs(values - _running_median(values))
    strays = (distance > _OUTLIER_DEVIATIONS * np.sqrt(total)) & (distance >= margin)
    kept = np.flatnonzero(~strays)
    fit = _Fit(kept, values[kept], 1 / total[kept], float(np.median(within / total)), float(strays.mean()))
    shifts = [
        replace(shift, before=points[shift.before], after=points[shift.after], first=int(points[shift.first]))
        for shift in fit.shifts(alpha, margin)
    ]
    return shifts, points[strays].tolist()


def _running_median(values: Floats) -> Floats:
    """It follows a step or a slope exactly and ignores a short excursion. The window narrows at each end."""
    medians, count = values.copy(), len(values)
    for reach in range(1, min(_LONGEST_EXCURSION, (count - 1) // 2) + 1):
        windows = np.sort(sliding_window_view(values, 2 * reach + 1), axis=1)
        medians[reach : count - reach] = windows[:, reach]
    medians[0], medians[-1] = medians[1], medians[-2]
    return medians


class _Fit:
    """Weighted least squares over segments. A segment runs from one bound up to the next."""

    def __init__(self, points: Ints, values: Floats, weights: Floats, least: float, strays: float) -> None:
        """`least` is the dispersion from the noise within points. `strays` is the outliers' share."""
        self._points, self._weights, self._least, self._strays = points, weights, least, strays
        self._values = values = values - np.median(values) if len(values) else values
        self._weight, self._sum, self._squares = (
            np.concatenate([[0], np.cumsum(weights * values**power)]) for power in range(3)
        )

    def shifts(self, alpha: float, margin: float) -> Iterator[Shift]:
        bounds = self._merged(self._split(), alpha)
        p_values, dispersion = self._p_values(bounds), self._dispersion(bounds)[0]
        means = [self._mean(*segment) for segment in pairwise(bounds)]
        for _, group in groupby(range(1, len(means)), key=lambda at: means[at] > means[at - 1]):
            steps = list(group)
            own = bounds[steps[0] - 1 : steps[-1] + 2]
            if ramp := self._ramp(own, dispersion):
                if abs(means[steps[-1]] - means[steps[0] - 1]) >= margin / 2:
                    p_value = min(p_values[at - 1] for at in steps)
                    yield from self._gradual(own[0], *ramp, own[-1], p_value, margin)
                continue
            for at in steps:
                if abs(means[at] - means[at - 1]) >= margin:
                    before, after = (self._points[bounds[side] : bounds[side + 1]] for side in (at - 1, at))
                    yield Shift(
                        before=before,
                        after=after,
                        first=int(after[0]),
                        gradual=False,
                        p_value=p_values[at - 1],
                    )

    def _gradual(
        self, start: int, left: int, right: int, end: int, p_value: float, margin: float
    ) -> Iterator[Shift]:
        # One point is too noisy to stand for a level, so each end takes at least a tenth of the stretch.
        least = max((end - start) // 10, 1)
        last_before, first_after = max(left + 1, start + least), min(right, end - least)
        if abs(self._mean(first_after, end) - self._mean(start, last_before)) >= margin:
            yield Shift(
                before=self._points[start:last_before],
                after=self._points[first_after:end],
                first=int(self._points[last_before]),
                gradual=True,
                p_value=p_value,
            )

    def _split(self) -> list[int]:
        bounds = [0, len(self._values)]
        best = {(0, bounds[1]): self._best_split(*bounds)}
        for _ in range(min(_MOST_SPLITS, 1 + len(self._values) // 5)):
            start, end = max(best, key=lambda segment: best[segment][0])
            gain, at = best.pop((start, end))
            if not gain:
                break
            bounds.append(at)
            best |= {segment: self._best_split(*segment) for segment in ((start, at), (at, end))}
        return sorted(bounds)

    def _merged(self, bounds: list[int], alpha: float) -> list[int]:
        while len(bounds) > 2:
            p_values = self._p_values(bounds)
            if max(p_values) <= alpha:
                break
            at = 1 + p_values.index(max(p_values))
            del bounds[at]
            for near in (at - 1, at):
                if 0 < near < len(bounds) - 1:
                    bounds[near] = self._best_split(bounds[near - 1], bounds[near + 1])[1]
        return bounds

    def _best_split(self, start: int, end: int) -> tuple[float, int]:
        """The most squared error that one split removes, and where. Each side has two points or more."""
        if end - start < FEWEST_POINTS:
            return 0, start
        places = slice(start + 2, end - 1)
        left, whole = self._weight[places] - self._weight[start], self._weight[end] - self._weight[start]
        excess = self._sum[places] - self._sum[start] - left * self._mean(start, end)
        gains = excess**2 * whole / (left * (whole - left))
        return float(gains.max()), start + 2 + int(gains.argmax())

    def _p_values(self, bounds: list[int]) -> list[float]:
        """For each inner bound. They are Bonferroni bounds, and may exceed 1."""
        dispersion, freedom = self._dispersion(bounds)
        places = max(len(self._values) - 3, 1)
        means = [self._mean(*segment) for segment in pairwise(bounds)]
        found = []
        for at, (start, middle, end) in enumerate(zip(bounds, bounds[1:], bounds[2:], strict=False)):
            gain = self._error(start, end) - self._error(start, middle) - self._error(middle, end)
            p_value = 2 * places * student_tail(math.sqrt(max(gain, 0) / dispersion), freedom)
            # A short segment between two higher or two lower ones did not last.
            is_excursion = any(
                0 < side < len(means) - 1
                and bounds[side + 1] - bounds[side] <= _LONGEST_EXCURSION
                and (means[side] > means[side - 1]) == (means[side] > means[side + 1])
                for side in (at, at + 1)
            )
            by_strays = max(self._chance_of_strays(start, middle), self._chance_of_strays(middle, end))
            found.append(max(p_value, by_strays) + is_excursion)
        return found

    def _chance_of_strays(self, start: int, end: int) -> float:
        """Where bad nights are common, some will come together and look like a segment."""
        places = 2 if start == 0 or end == len(self._values) else len(self._values)
        spanned = int(self._points[end - 1] - self._points[start]) + 1
        if end - start > _MOST_STRAYS_TOGETHER:
            return 0
        return _WEIGHT_OF_STRAYS * places * math.comb(spanned, end - start) * self._strays ** (end - start)

    def _dispersion(self, bounds: list[int]) -> tuple[float, int]:
        """The squared error of one point in units of its expected variance, and the degrees of freedom."""
        freedom = len(self._values) - len(bounds) + 1 + _PRIOR_FREEDOM
        error = sum(self._error(*segment) for segment in pairwise(bounds))
        return max((error + _PRIOR_FREEDOM) / freedom, self._least), freedom

    def _ramp(self, bounds: list[int], dispersion: float) -> tuple[int, int] | None:
        """The last point before a ramp and the first after it, if one fits better than the steps do."""
        start, end = bounds[0], bounds[-1]
        ends = np.unique(np.linspace(start, end - 1, _RAMP_ENDS).round().astype(np.int64))
        lefts, rights = (ends[at] for at in np.nonzero(ends - ends[:, None] >= len(bounds) + 1))
        if not len(lefts):
            return None
        weights, values = self._weights[start:end], self._values[start:end] - self._mean(start, end)
        shapes = ((np.arange(start, end) - lefts[:, None]) / (rights - lefts)[:, None]).clip(0, 1)
        shapes -= (shapes @ weights / weights.sum())[:, None]
        errors = self._error(start, end) - (shapes @ (weights * values)) ** 2 / (shapes**2 @ weights)
        # A straight line through the whole stretch has no ends to choose, so it costs nothing.
        errors += _COST_OF_A_RAMP * dispersion * (rights - lefts < end - 1 - start)
        of_steps = sum(self._error(*segment) for segment in pairwise(bounds))
        best = int(errors.argmin())
        is_better = errors[best] < of_steps + _COST_OF_A_STEP * dispersion * (len(bounds) - 3)
        return (int(lefts[best]), int(rights[best])) if is_better else None

    def _mean(self, start: int, end: int) -> float:
        return float((self._sum[end] - self._sum[start]) / (self._weight[end] - self._weight[start]))

    def _error(self, start: int, end: int) -> float:
        total = self._sum[end] - self._sum[start]
        return float(self._squares[end] - self._squares[start] - total * self._mean(start, end))
