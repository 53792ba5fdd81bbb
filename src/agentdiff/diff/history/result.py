"""A history, ready to render. Field names are those of `agentdiff history --format json`."""

from typing import Literal

from msgspec import Struct

from agentdiff.diff.report import Direction, Kind, Note, Unit


class Point(Struct, kw_only=True, frozen=True):
    """One ref, or one period of a ref. Its figures are means for a run, in which tasks weigh the same."""

    ref: str
    name: str
    """What a person calls it: a short hash, a label or a date."""
    subject: str | None = None
    branches: tuple[str, ...] = ()
    since: str | None = None
    until: str | None = None
    runs: int = 0
    tasks: int = 0
    pass_rate: float | None = None
    input_tokens: float | None = None
    output_tokens: float | None = None
    cost_usd: float | None = None
    p50_ms: float | None = None
    p95_ms: float | None = None


class Series(Struct, kw_only=True, frozen=True):
    """One figure at every point. None stands where no run reported it."""

    name: str
    kind: Kind
    label: str
    unit: Unit
    values: tuple[float | None, ...]
    intervals: tuple[tuple[float, float] | None, ...]
    """At 95%."""
    outliers: tuple[int, ...] = ()
    """The points that stand apart from their neighbours without starting a lasting change."""


class Change(Struct, kw_only=True, frozen=True):
    """A figure that moved and stayed."""

    ref: str
    """The first that shows it."""
    point: int
    """The index of that ref or period."""
    kind: Kind
    subject: str
    series: str
    summary: str
    direction: Direction
    gradual: bool
    before: float
    after: float
    """Means over the points at the old level and at the new one, on the tasks that both have."""
    base: int
    head: int
    """The indices of the two points to compare: the last at the old level and the first at the new."""
    p_value: float
    """Adjusted for every place and every series."""


class TaskCell(Struct, kw_only=True, frozen=True):
    runs: int
    passed: int | None
    judged: int
    """The runs that have an outcome."""
    cost_usd: float | None


class TaskRow(Struct, kw_only=True, frozen=True):
    task: str
    cells: tuple[TaskCell | None, ...]
    """One for each point. None where the task did not run."""
    is_private: bool = False
    """The name comes from a prompt, and so is users' data."""


class History(Struct, kw_only=True, frozen=True):
    schema_version: int = 1
    order: Literal["commits", "time", "none"]
    """With `none`, the refs stand side by side, and no change is looked for."""
    summary: str
    refs: tuple[Point, ...]
    """Oldest first."""
    changes: tuple[Change, ...] = ()
    series: tuple[Series, ...] = ()
    tasks: tuple[TaskRow, ...] = ()
    validity: tuple[Note, ...] = ()
