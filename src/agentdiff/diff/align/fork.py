"""Finds the fork, which is the first step at which two runs really differ, and says how they differ."""

from collections.abc import Sequence
from itertools import takewhile

from msgspec import Struct
from msgspec.structs import replace

from agentdiff.diff.align.rows import AlignedStep
from agentdiff.diff.align.similarity import DOUBTFUL
from agentdiff.diff.align.wording import describe
from agentdiff.model.errors import AgentdiffError
from agentdiff.model.run import NumberedStep, Step


class ForkPoint(Struct, kw_only=True, frozen=True):
    row: int
    """The index in `Alignment.steps`."""
    step_a: int | None
    step_b: int | None
    """The number of the step that each run takes from here. None for a run that has ended."""
    index_a: int | None
    index_b: int | None
    """The indices in `Run.steps` of the steps that differ. None on the side that lacks one."""
    similarity: float
    description: str
    description_without_values: str
    chosen: bool = False
    """It is at a step that was asked for, and the runs may differ earlier too."""


def fork_of(rows: Sequence[AlignedStep], *, actions_first: bool = False) -> ForkPoint | None:
    """One more model request changes nothing by itself, so it is the fork only if nothing else is."""
    forking = [position for position, row in enumerate(rows) if row.forks]
    is_minor = _is_text_or_result if actions_first else _is_lone_request
    position = next((at for at in forking if not is_minor(rows[at])), min(forking, default=None))
    if position is None:
        return None
    return _fork_in_step(rows[position], position) if rows[position].changes else _fork_at_gap(rows, position)


def fork_at(
    rows: list[AlignedStep], index_a: int | None, index_b: int | None, *, otherwise: ForkPoint | None
) -> tuple[list[AlignedStep], ForkPoint | None]:
    """The fork at a given step, or at the first difference after it, and the rows that it points into."""
    side, index = ("baseline", index_a) if index_b is None else ("candidate", index_b)
    indices = [row.index_a if index_b is None else row.index_b for row in rows]
    if index is None or index not in indices:
        raise AgentdiffError(f"the {side} has no step {(index or 0) + 1}")
    position = next((at for at in range(indices.index(index), len(rows)) if rows[at].forks), None)
    if position is None:
        return rows, otherwise
    row = rows[position]
    if row.changes:
        return rows, replace(_fork_in_step(row, position), chosen=True)
    # Within a gap the two runs' steps have no order, so what the other run does instead goes after the fork.
    gap = list(takewhile(lambda other: other.status in ("added", "removed"), reversed(rows[:position])))[::-1]
    own = [other for other in gap if other.status == row.status]
    instead = [other for other in gap if other.status != row.status]
    rows = [*rows[: position - len(gap)], *own, row, *instead, *rows[position + 1 :]]
    return rows, replace(_fork_at_gap(rows, position - len(instead)), chosen=True)


def _is_lone_request(row: AlignedStep) -> bool:
    return row.kind == "llm" and row.status in ("added", "removed")


def _is_text_or_result(row: AlignedStep) -> bool:
    parts = {change.part for change in row.changes if change.similarity < DOUBTFUL}
    return row.kind == "llm" or parts == {"result"}


def _fork_in_step(row: AlignedStep, position: int) -> ForkPoint:
    # What was asked comes before what was returned, and explains it.
    real = [change for change in row.changes if not change.incidental]
    cause = min(
        real, key=lambda change: (change.part != "arguments" or change.similarity > 0.5, change.similarity)
    )
    at_result = cause.part in ("result", "error")
    verb = {"arguments": "is given other arguments: ", "result": "returns something else: "}.get(
        cause.part, ""
    )
    subject = row.label if verb or cause.part == "error" else f"{row.label}:"
    shown, hidden = (describe(cause, show_values=show) for show in (True, False))
    if cause.part == "result":
        # The verb has named the part already.
        shown, hidden = shown.removeprefix("result").lstrip(": "), ""
    return ForkPoint(
        row=position,
        step_a=(at_result and _result_number(row.baseline_step)) or row.step_a,
        step_b=(at_result and _result_number(row.candidate_step)) or row.step_b,
        index_a=row.index_a,
        index_b=row.index_b,
        similarity=row.similarity,
        description=f"{subject} {verb}{shown}",
        description_without_values=f"{subject} {verb}{hidden}".removesuffix(": "),
    )


def _result_number(step: Step | None) -> int | None:
    return step.result_number if isinstance(step, NumberedStep) else None


def _fork_at_gap(rows: Sequence[AlignedStep], position: int) -> ForkPoint:
    row, later = rows[position], rows[position:]
    gap = takewhile(lambda other: other.status in ("added", "removed"), later)
    instead = next(
        (other for other in gap if other.status != row.status and not _is_lone_request(other)), None
    )
    from_here = [row, instead, *later] if instead else later
    sides = {one.status: one for one in (row, instead) if one}
    description = _describe_gap(rows, position, instead)
    return ForkPoint(
        row=position,
        step_a=next((other.step_a for other in from_here if other.step_a is not None), None),
        step_b=next((other.step_b for other in from_here if other.step_b is not None), None),
        index_a=sides["removed"].index_a if "removed" in sides else None,
        index_b=sides["added"].index_b if "added" in sides else None,
        similarity=0.0,
        description=description,
        description_without_values=description,
    )


def _describe_gap(rows: Sequence[AlignedStep], position: int, instead: AlignedStep | None) -> str:
    row = rows[position]
    step = row.candidate_step or row.baseline_step
    assert step is not None
    opposite = "removed" if row.status == "added" else "added"
    later = [other for other in rows[position + 1 :] if other.kind != "llm"]
    if row.kind != "llm" and any(other.status == opposite and _same_call(other, step) for other in later):
        crossed = next(
            (other for other in later if other.status != row.status and other.name != row.name), row
        )
        return f"{row.label} now comes {'before' if row.status == 'added' else 'after'} {crossed.label}"
    if instead is not None:
        old, new = (row, instead) if row.status == "removed" else (instead, row)
        return f"{old.label} is replaced by {new.label}"
    if row.status == "removed":
        return f"{row.label} is left out"
    if step.is_error:
        return f"{row.label} is added, and fails"
    repeats = row.kind != "llm" and any(
        other.candidate_step and _same_call(other, step) for other in rows[:position]
    )
    return f"{row.label} is repeated" if repeats else f"{row.label} is added"


def _same_call(row: AlignedStep, step: Step) -> bool:
    own = row.candidate_step or row.baseline_step
    return own is not None and (own.kind, own.name, own.arguments) == (step.kind, step.name, step.arguments)
