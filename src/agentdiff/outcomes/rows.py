"""One line of a results file, whatever its format."""

from dataclasses import dataclass, field


@dataclass(frozen=True, kw_only=True)
class Row:
    place: str
    """Such as "line 4"."""
    names: tuple[str, ...] = ()
    """The ways in which a run might spell its task, the most exact first."""
    run_id: str | None = None
    """A run id, run key or trace id."""
    prompt: str | None = None
    passed: bool | None = None
    scores: dict[str, float] = field(default_factory=dict)
