"""The runs behind a report, by task and by key, and the paths that they took. Few of them are ever built."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import islice

import numpy as np

from agentdiff.diff.features.layout import group_names
from agentdiff.diff.report import Matching
from agentdiff.diff.stats.arrays import Ints, joined
from agentdiff.model.paths import path_of
from agentdiff.model.run import Run
from agentdiff.model.table import RunTable

Path = tuple[str, ...]


class TaskRuns:
    """One side's runs. A run is known by its index in `table`."""

    def __init__(
        self, runs: Sequence[Run], matching: Matching, labels: Mapping[str, str] | None = None
    ) -> None:
        """`labels` are what the report calls the tasks whose names it hides."""
        self.table = RunTable.of(runs)
        names = group_names(self.table, matching.unpaired, matching.stratified_by)
        self.tasks = names.map(lambda name: labels.get(name, name)) if labels else names
        self._by_task = {task: rows.astype(np.int64) for task, rows in self.tasks.groups()}

    def of_task(self, task: str) -> Ints:
        return self._by_task.get(task, np.zeros(0, dtype=np.int64))

    def of_tasks(self, tasks: Iterable[str]) -> Ints:
        return joined(list(map(self.of_task, tasks)))

    def by_key(self, keys: Iterable[str]) -> dict[str, int]:
        """Those of `keys` that are there."""
        found = np.flatnonzero(self.table.among("key", set(keys)))
        return dict(zip(self.table.take(found).column("key").tolist(), found.tolist(), strict=True))

    def built(self, runs: Iterable[int]) -> dict[int, Run]:
        wanted = sorted(set(runs))
        return dict(zip(wanted, self.table.take(np.array(wanted, dtype=np.int64)), strict=True))

    def paths(self, groups: Sequence[Ints]) -> list[list[Path]]:
        """For each group, the path of each of its runs."""
        taken = iter(self.table.take(joined(list(groups))).column(path_of).tolist())
        return [list(islice(taken, len(group))) for group in groups]
