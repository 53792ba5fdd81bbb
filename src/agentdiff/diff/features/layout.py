"""Which runs may be compared with which: those of one task, or of one agent when no task repeats."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from os.path import commonprefix

import numpy as np

from agentdiff.diff.report import Matching
from agentdiff.diff.stats.arrays import Bools, Floats, Ints, distinct
from agentdiff.diff.stats.intervals import task_weights
from agentdiff.model.errors import AgentdiffError
from agentdiff.model.run import Run
from agentdiff.model.selection import values_of
from agentdiff.model.settings import Settings

# Fewer prompts than this that do not match are more likely an edited suite than live traffic.
_LEAST_TRAFFIC = 30


@dataclass(frozen=True, kw_only=True)
class Layout:
    """The runs of the matched tasks, task by task and base first. Elsewhere a run is its index here."""

    runs: list[Run]
    task: Ints
    is_head: Bools
    cluster: Ints | None
    repeat: Ints | None = None
    """Runs of one process share a number. None if no two runs are known to come from one process."""
    names: list[str]
    matching: Matching
    private: list[str]
    """The names, matched or not, that are users' data."""
    quarantined: list[str | None]
    """For each task, the reason."""

    @cached_property
    def sizes(self) -> Ints:
        """The runs of each side in each task."""
        return self.count(np.arange(len(self.runs)))

    @cached_property
    def active(self) -> Bools:
        """The tasks that count in a test across tasks."""
        return np.array([reason is None for reason in self.quarantined], dtype=bool)

    @cached_property
    def independent_sizes(self) -> Ints:
        """Like `sizes`, but a cluster counts once and a quarantined task not at all."""
        runs = np.arange(len(self.runs))
        if self.cluster is not None:
            runs = np.unique((2 * self.task + self.is_head) * len(runs) + self.cluster, return_index=True)[1]
        return self.count(runs)[:, self.active]

    @cached_property
    def places(self) -> list[str]:
        """Texts that stand for where or at which commit some run ran, and so differ between the sides."""
        workspaces = sorted({run.workspace.rstrip("/") for run in self.runs if run.workspace})
        commits = {run.ref for run in self.runs if run.ref and len(run.ref) >= 40}
        return [*commits, *([commonprefix(workspaces)] if workspaces else [])]  # noqa: RUF071

    @cached_property
    def repeats_share_tasks(self) -> bool:
        """Whether some process ran a task more than once, although its side has other processes too."""
        if self.repeat is None or self.repeat.max() < 2:
            return False
        return len(distinct(self.repeat * len(self.names) + self.task)) < len(self.task)

    def weights(self, runs: Ints) -> Floats:
        """Each task's part in a figure across tasks, given the runs that say something in it, by side.

        Tasks weigh the same however often they ran, since those that are rerun were picked for moving.
        Unpaired groups are not picked, and weigh as much as their traffic.
        """
        weights = task_weights(*runs) if self.matching.unpaired else (runs.min(axis=0) > 0).astype(float)
        return weights / (weights.sum() or 1)

    def count(self, runs: Ints) -> Ints:
        """How many of `runs` are on each side of each task, as two rows."""
        slots = self.is_head[runs] * len(self.names) + self.task[runs]
        return np.bincount(slots, minlength=2 * len(self.names)).reshape(2, -1)


def lay_out(base: Sequence[Run], head: Sequence[Run], settings: Settings) -> Layout:
    for key in settings.attributes:
        if not any(values_of(run, key) for side in (base, head) for run in side):
            raise AgentdiffError(f"no run has the attribute '{key}', so runs cannot be grouped by it")
    unpaired = settings.unpaired or _is_traffic(base, head)
    groups: dict[str, tuple[list[Run], list[Run]]] = defaultdict(lambda: ([], []))
    private: dict[str, None] = {}
    for side, runs in enumerate((base, head)):
        for run in runs:
            if unpaired and settings.quarantined and settings.quarantine_of(run.task) is not None:
                continue
            name = group_name(run, unpaired, settings.stratify)
            if settings.stratify or (run.task_source == "prompt" and not unpaired):
                private[name] = None
            groups[name][side].append(run)
    names = sorted(name for name, sides in groups.items() if all(sides))
    runs = [run for name in names for side in groups[name] for run in side]
    sizes = [len(side) for name in names for side in groups[name]]
    slot = np.repeat(np.arange(len(sizes)), np.array(sizes, dtype=np.int64))
    return Layout(
        runs=runs,
        task=slot // 2,
        is_head=slot % 2 == 1,
        cluster=_clusters(runs, settings.cluster_by) if settings.cluster_by else None,
        repeat=_repeats(runs, slot % 2),
        names=names,
        matching=Matching(
            matched=len(names),
            total=len(groups),
            base_only=tuple(sorted(name for name, sides in groups.items() if not sides[1])),
            head_only=tuple(sorted(name for name, sides in groups.items() if not sides[0])),
            unpaired=unpaired,
            stratified_by=tuple(settings.stratify),
        ),
        private=sorted(private),
        quarantined=[settings.quarantine_of(name if unpaired else groups[name][0][0].task) for name in names],
    )


def group_name(run: Run, unpaired: bool, stratify: Sequence[str]) -> str:
    """The `TaskSummary.task` that a run belongs to. A report's `matching` has both settings."""
    name = (run.agent or "all runs") if unpaired else run.task
    return f"{name} [{', '.join(f'{key}={_value(run, key)}' for key in stratify)}]" if stratify else name


def _is_traffic(base: Sequence[Run], head: Sequence[Run]) -> bool:
    """Whether tasks are named after prompts that hardly ever come twice."""
    if min(len(base), len(head)) < _LEAST_TRAFFIC:
        return False
    seen = Counter(run.task for side in (base, head) for run in side if run.task_source == "prompt")
    return sum(count == 1 for count in seen.values()) >= 0.9 * (len(base) + len(head))


def _value(run: Run, key: str) -> str:
    return "+".join(values_of(run, key))


def _repeats(runs: list[Run], sides: Ints) -> Ints | None:
    """A run without a repeat is a process of its own."""
    numbers: dict[tuple[int, str | int], int] = {}
    keys = (
        (side, run.repeat or index)
        for index, (run, side) in enumerate(zip(runs, sides.tolist(), strict=True))
    )
    found = [numbers.setdefault(key, len(numbers)) for key in keys]
    return np.array(found, dtype=np.int64) if len(numbers) < len(runs) else None


def _clusters(runs: list[Run], key: str) -> Ints:
    """A run without the attribute is a cluster of its own."""
    numbers: dict[str | int, int] = {}
    found = [numbers.setdefault(_value(run, key) or index, len(numbers)) for index, run in enumerate(runs)]
    return np.array(found, dtype=np.int64)
