"""The runs behind a report, by task and by key, and the paths that they took. Few of them are ever built."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from agentdiff.diff.align.tree import tree_of, walk
from agentdiff.diff.features.layout import group_names
from agentdiff.diff.report import Matching
from agentdiff.diff.stats.arrays import Ints, joined
from agentdiff.model.run import Run, Step
from agentdiff.model.summaries import outline_digest
from agentdiff.model.table import RunTable

Path = tuple[str, ...]


def path_of(run: Run) -> tuple[str, ...]:
    """The tools and subagents in order. Parallel ones have no order, so they are sorted by name."""
    steps = run.steps
    if any(step.parallel is not None for step in steps):
        steps = [node.step for node in walk(tree_of(run))]
    return tuple([step.name for step in steps if step.kind != "llm" and not _repeats_its_tool(step, run)])


def _repeats_its_tool(step: Step, run: Run) -> bool:
    """Whether a subagent ran inside a tool call of its own name. The two are one step of a path."""
    caller = run.steps[step.parent] if step.kind == "agent" and step.parent is not None else None
    return caller is not None and (caller.kind, caller.name) == ("tool", step.name)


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
        self._outlines = self.table.numbers(outline_digest)
        self._paths: dict[float, Path] = {}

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
        """For each group, the path of each of its runs. Only one run of each outline is built."""
        runs = np.sort(joined(list(groups)))
        outlines, firsts = np.unique(self._outlines[runs], return_index=True)
        new = np.array([outline not in self._paths for outline in outlines.tolist()], dtype=bool)
        found = self.table.take(runs[firsts[new]]).column(path_of).tolist()
        self._paths.update(zip(outlines[new].tolist(), found, strict=True))
        return [list(map(self._paths.__getitem__, self._outlines[group].tolist())) for group in groups]
