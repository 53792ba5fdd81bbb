"""What a repeat executes. The runner owns checkouts, processes and the collector; a harness owns the rest."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from msgspec.structs import replace

from agentdiff.model.run import Run
from agentdiff_collector.records import Record


@dataclass(frozen=True, kw_only=True)
class RepeatContext:
    """One execution of the harness at one ref."""

    root: Path
    """The checkout. It is reset before every repeat, so a harness may write into it."""
    app_dir: Path
    """The working directory, inside the checkout."""
    scratch: Path
    """An empty directory outside the checkout, for this repeat alone."""
    ref: str
    repeat: str
    tasks: tuple[str, ...] = ()
    """Patterns for `tasks.is_selected`. Empty means every task."""
    max_concurrency: int | None = None
    python: str
    """The interpreter that has this ref's dependencies."""
    env: Mapping[str, str]
    """The child's whole environment, before the harness changes it."""

    def tag(self, record: Record) -> Record:
        """`record`, as if this repeat had exported it."""
        tags = {
            "agentdiff.ref": self.ref,
            "agentdiff.repeat": self.repeat,
            "agentdiff.workspace": str(self.root),
        }
        return replace(record, origin=replace(record.origin, resource=record.origin.resource | tags))


@dataclass(frozen=True, kw_only=True)
class Invocation:
    command: Sequence[str]
    env: Mapping[str, str | None] = field(default_factory=dict)
    """Variables to add. None removes one."""

    def environment(self, this: RepeatContext) -> dict[str, str]:
        return {name: value for name, value in {**this.env, **self.env}.items() if value is not None}


@dataclass(frozen=True, kw_only=True)
class Finished:
    """A repeat whose process ended by itself."""

    exit_status: int
    stdout: Path
    stderr: Path
    runs: Sequence[Run]
    """The runs that this repeat exported."""


@dataclass(frozen=True, kw_only=True)
class Outcome:
    """What a harness makes of a finished repeat."""

    records: Sequence[Record] = ()
    """Results, or spans read from files, to store. The runner tags their resource with the ref and repeat."""
    notes: Sequence[str] = ()
    """Lines for the report's validity section. They are published, so they hold no values from traces."""
    crashed: bool | None = None
    """Whether the harness broke, as opposed to evals failing. None leaves that to the runner."""


class Harness(Protocol):
    @property
    def identity(self) -> str:
        """Everything besides the commit that decides what is run. It is part of the cache key."""

    @property
    def evaluator_paths(self) -> Sequence[str]:
        """Globs, relative to the app directory, of the files that do the measuring."""

    @property
    def runs_tasks_concurrently(self) -> bool:
        """Whether it applies `max_concurrency` itself. If not, the runner overlaps whole repeats."""

    def prepare(self, this: RepeatContext) -> Invocation:
        """The process to start in `this.app_dir`."""

    def finish(self, this: RepeatContext, finished: Finished) -> Outcome:
        """Join outcomes to the runs. The checkout is still as the process left it."""
