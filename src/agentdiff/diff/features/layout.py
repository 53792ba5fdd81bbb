"""Which runs may be compared with which: those of one task, or of one agent when no task repeats."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from os.path import commonprefix

import numpy as np

from agentdiff.diff.report import Matching
from agentdiff.diff.stats.arrays import Bools, Floats, Ints, distinct, starts_of
from agentdiff.diff.stats.intervals import task_weights
from agentdiff.model.errors import AgentdiffError
from agentdiff.model.run import Run
from agentdiff.model.selection import values_in
from agentdiff.model.settings import Settings
from agentdiff.model.table import Coded, Indices, RunTable

# Fewer prompts than this that do not match are more likely an edited suite than live traffic.
_LEAST_TRAFFIC = 30


@dataclass(frozen=True, kw_only=True)
class Layout:
    """The runs of the matched tasks, task by task and base first. Elsewhere a run is its index here."""

    runs: RunTable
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
        workspaces = sorted({place.rstrip("/") for place in self.runs.column("workspace").values if place})
        commits = {ref for ref in self.runs.column("ref").values if ref and len(ref) >= 40}
        return [*commits, *([commonprefix(workspaces)] if workspaces else [])]  # noqa: RUF071

    @cached_property
    def locations(self) -> Coded:
        """Each run's workspace and ref."""
        return self.runs.column("workspace").beside(self.runs.column("ref"))

    @cached_property
    def start_ns(self) -> Floats:
        return self.runs.numbers("start_ns")

    def keys(self, runs: Ints) -> tuple[str, ...]:
        return tuple(self.runs.take(runs).column("key").tolist())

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
    """Within each side of a task, the runs keep their order."""
    runs = RunTable.of(base) + head
    is_head = np.arange(len(runs)) >= len(base)
    for key in settings.attributes:
        if not any(values_in(runs, key).values):
            raise AgentdiffError(f"no run has the attribute '{key}', so runs cannot be grouped by it")
    tasks, from_prompt = runs.column("task"), runs.column("task_source").test("prompt".__eq__)
    unpaired = settings.unpaired or _is_traffic(tasks.codes[from_prompt], len(base), len(head))
    if unpaired and settings.quarantined:
        kept = tasks.test(lambda task: settings.quarantine_of(task) is None)
        runs, is_head = runs.take(kept), is_head[kept]
    groups = group_names(runs, unpaired, settings.stratify)
    private = groups.values if settings.stratify else [] if unpaired else groups.take(from_prompt).values
    in_base, in_head = (set(groups.take(side).values) for side in (~is_head, is_head))
    names = sorted(in_base & in_head)
    numbers = {name: number for number, name in enumerate(names)}
    slots = (
        2 * np.array([numbers.get(name, -1) for name in groups.values], dtype=np.int64)[groups.codes]
        + is_head
    )
    order = np.argsort(slots, kind="stable")[np.count_nonzero(slots < 0) :]
    matched, slots = runs.take(order), slots[order]
    own_tasks = names if unpaired else tasks.take(order[starts_of(slots // 2)]).tolist()
    return Layout(
        runs=matched,
        task=slots // 2,
        is_head=slots % 2 == 1,
        cluster=_numbered(_values(matched, settings.cluster_by), 0) if settings.cluster_by else None,
        repeat=_repeats(matched, slots % 2),
        names=names,
        matching=Matching(
            matched=len(names),
            total=len(groups.values),
            base_only=tuple(sorted(in_base - in_head)),
            head_only=tuple(sorted(in_head - in_base)),
            unpaired=unpaired,
            stratified_by=tuple(settings.stratify),
        ),
        private=sorted(private),
        quarantined=list(map(settings.quarantine_of, own_tasks)),
    )


def group_names(runs: RunTable, unpaired: bool, stratify: Sequence[str]) -> Coded:
    """The `TaskSummary.task` that each run belongs to. A report's `matching` has both settings."""
    names = runs.column("agent").map(lambda agent: agent or "all runs") if unpaired else runs.column("task")
    if not stratify:
        return names
    strata = names.map(lambda name: (name,))
    for key in stratify:
        strata = strata.beside(_values(runs, key).map(f"{key}=".__add__)).map(
            lambda pair: (*pair[0], pair[1])
        )
    return strata.map(lambda parts: f"{parts[0]} [{', '.join(parts[1:])}]")


def _is_traffic(prompts: Indices, base: int, head: int) -> bool:
    """Whether tasks are named after prompts that hardly ever come twice. The sides have so many runs."""
    once = int(np.count_nonzero(np.bincount(prompts) == 1))
    return min(base, head) >= _LEAST_TRAFFIC and once >= 0.9 * (base + head)


def _values(runs: RunTable, key: str) -> Coded:
    return values_in(runs, key).map("+".join)


def _repeats(runs: RunTable, sides: Ints) -> Ints | None:
    if not any((repeats := runs.column("repeat")).values):
        return None
    numbers = _numbered(repeats, sides)
    return numbers if numbers.max() + 1 < len(runs) else None


def _numbered(values: Coded, sides: Ints | int) -> Ints:
    """Runs with the same value and side share a number. A run without a value has a number of its own."""
    size, every = 2 * len(values.values), np.arange(len(values.codes))
    keys = np.where(values.test(bool), 2 * values.codes + sides, size + every)
    # Numbers go in the order of first appearance.
    _, firsts, inverse = np.unique(keys, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(firsts))[inverse]
