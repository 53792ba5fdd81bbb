"""Averages one number by point and task. A point is a ref or a period, and each task has the same weight."""

from functools import cached_property

import numpy as np

from agentdiff.diff.stats.arrays import Floats, Ints
from agentdiff.diff.stats.intervals import student, wilson

_ROUNDS_OF_FITTING = 40


class Cells:
    """A cell holds the runs of one task at one point. Runs whose value is NaN are left out."""

    def __init__(self, values: Floats, point: Ints, task: Ints, points: int) -> None:
        self._known = known = ~np.isnan(values)
        self.values, self._run_point, self._points = values[known], point[known], points
        width = int(task.max(initial=0)) + 1
        keys, self._cell = np.unique(self._run_point * width + task[known], return_inverse=True)
        self.point, self.task = np.divmod(keys, width)
        self.sizes = np.bincount(self._cell)
        self.means = np.bincount(self._cell, self.values) / self.sizes
        self.runs = np.bincount(self._run_point, minlength=points)
        self._tasks = np.bincount(self.point, minlength=points)

    @cached_property
    def weights(self) -> Floats:
        """Each run's part in the mean of its point."""
        return np.asarray(1 / (self.sizes[self._cell] * self._tasks[self._run_point]))

    @cached_property
    def point_means(self) -> Floats:
        return self._by_point(self.means)

    def runs_at(self, point: int) -> tuple[Floats, Floats]:
        """The values and the weights of one point's runs."""
        own = self._run_point == point
        return self.values[own], self.weights[own]

    def levels(self) -> tuple[Floats, Floats]:
        """Each point's mean without the effects of its tasks, and the variance of that.

        A hard task that joins the suite lowers the mean, but not this level.
        """
        levels, counts = np.zeros(self._points), np.bincount(self.task).clip(1)
        for _ in range(_ROUNDS_OF_FITTING):
            effects = np.bincount(self.task, self.means - levels[self.point]) / counts
            previous, levels = levels, self._by_point(self.means - effects[self.task])
            if np.nanmax(np.abs(levels - previous)) < 1e-6:
                break
        errors = self.values - (effects[self.task] + levels[self.point])[self._cell]
        freedom = len(errors) - np.count_nonzero(self.runs) - len(np.unique(self.task)) + 1
        return levels, errors @ errors / max(freedom, 1) * self._squared_weights

    def intervals(self, repeat: Ints, *, is_share: bool) -> list[tuple[float, float] | None]:
        """A 95% interval for each mean. It is wider where repeats disagree more than independent runs do."""
        sizes = self.sizes[self._cell]
        # A task's only run shows no noise of its own, so its distance from the other tasks stands in.
        centres = np.where(sizes > 1, self.means[self._cell], self.point_means[self._run_point])
        peers = np.where(sizes > 1, sizes, self.runs[self._run_point])
        errors = self.weights * (self.values - centres) * np.sqrt(peers / (peers - 1).clip(1))
        independent = np.bincount(self._run_point, errors**2, self._points)
        keys, group = np.unique(repeat[self._known] * self._points + self._run_point, return_inverse=True)
        shared = np.bincount(keys % self._points, np.bincount(group, errors) ** 2, self._points)
        found: list[tuple[float, float] | None] = []
        for at, mean in enumerate(self.point_means.tolist()):
            variance = max(independent[at], shared[at])
            if is_share and self.runs[at]:
                runs = 1 / self._squared_weights[at]
                runs = min(runs, mean * (1 - mean) / shared[at]) if shared[at] > 1e-12 else runs
                found.append(wilson(min(mean, 1) * runs, runs))
            elif self.runs[at] > 1:
                half = student(int(self.runs[at]) - 1) * variance**0.5
                found.append((mean - half, mean + half))
            else:
                found.append(None)
        return found

    @cached_property
    def _squared_weights(self) -> Floats:
        return np.bincount(self._run_point, self.weights**2, self._points).astype(float)

    def _by_point(self, of_cells: Floats) -> Floats:
        return np.bincount(self.point, of_cells, self._points) / np.where(self._tasks, self._tasks, np.nan)
