"""One line of a results file, whatever its format."""

from dataclasses import dataclass, field, replace
from statistics import mean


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
    failed_checks: tuple[str, ...] = ()


def merged(rows: list[Row]) -> Row:
    """Several verdicts on one run: it passes if all say so, and a scorer that spoke twice gets its mean."""
    outcomes = [row.passed for row in rows if row.passed is not None]
    names = dict.fromkeys(name for row in rows for name in row.scores)
    scores = {name: mean(row.scores[name] for row in rows if name in row.scores) for name in names}
    failed_checks = tuple(check for row in rows for check in row.failed_checks)
    return replace(
        rows[0], passed=all(outcomes) if outcomes else None, scores=scores, failed_checks=failed_checks
    )
