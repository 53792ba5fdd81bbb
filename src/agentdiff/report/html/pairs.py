"""Two runs side by side, split at the fork."""

import json
from collections.abc import Iterator
from dataclasses import dataclass

from agentdiff.model import Run, Step
from agentdiff.terminal import one_line
from agentdiff.trajectory.alignment import Alignment
from agentdiff.trajectory.rows import AlignedStep
from agentdiff.trajectory.wording import subject_of, value_text

_WIDTH = 200
_MOST_CHANGES = 5
_DEEPEST = 6


@dataclass(frozen=True)
class Half:
    """One side of a row."""

    kind: str
    name: str
    depth: int
    failed: bool
    lines: list[tuple[str, bool]]
    """Each text, and whether it is what differs."""


@dataclass(frozen=True)
class PairRow:
    base: Half | None
    head: Half | None
    differs: bool
    fork: str | None
    """Why the runs part here, if they do."""


@dataclass(frozen=True)
class SideBySide:
    base: Run
    head: Run
    before: list[PairRow]
    onward: list[PairRow]
    forks: bool


def side_by_side(base: Run, head: Run, alignment: Alignment, *, show_values: bool) -> SideBySide:
    fork = alignment.fork_point
    reasons = {fork.row: fork.description if show_values else fork.description_without_values} if fork else {}
    body = [
        PairRow(
            _half(row, row.baseline_step, is_head=False, show_values=show_values),
            _half(row, row.candidate_step, is_head=True, show_values=show_values),
            differs=row.forks,
            fork=reasons.get(number),
        )
        for number, row in enumerate(alignment.steps)
    ]
    split = fork.row if fork else 0
    return SideBySide(base, head, body[:split], body[split:], forks=fork is not None)


def _half(row: AlignedStep, step: Step | None, *, is_head: bool, show_values: bool) -> Half | None:
    if step is None:
        return None
    changes = [change for change in row.changes if row.forks and not change.incidental][:_MOST_CHANGES]
    lines = []
    for change in changes:
        subject = subject_of(change, show_values=show_values)
        if not show_values:
            lines.append((f"{one_line(subject, _WIDTH)} differs", True))
        elif change.path:
            lines.append(
                (
                    f"{one_line(subject, _WIDTH)} = {value_text(change.after if is_head else change.before)}",
                    True,
                )
            )
    if show_values:
        lines += [(one_line(text, _WIDTH), False) for text in _values(step)]
    kind = {"llm": "model", "agent": "subagent", "other": "step"}.get(row.kind, row.kind)
    return Half(kind, step.name, min(row.depth, _DEEPEST), step.is_error, lines)


def _values(step: Step) -> Iterator[str]:
    if step.arguments is not None:
        yield json.dumps(step.arguments, ensure_ascii=False, default=str)
    if result := step.error or step.output:
        yield f"→ {result}"
