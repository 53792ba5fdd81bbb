"""Lays out two runs side by side for HTML: the rows before the fork, and those from it on."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby, zip_longest

from agentdiff.diff.align import AlignedStep, Change, Options, align, subject_of, value_text
from agentdiff.model.run import Run, Step
from agentdiff.model.text import one_line

_WIDTH = 200
_MOST_CHANGES = 5
_DEEPEST = 6


@dataclass(frozen=True)
class Cell:
    """What one of the two runs did in a row."""

    kind: str
    name: str
    depth: int
    failed: bool
    lines: list[tuple[str, bool]]
    """Each text, and whether it is what differs."""


@dataclass(frozen=True)
class PairRow:
    base: Cell | None
    head: Cell | None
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


def side_by_side(base: Run, head: Run, options: Options, *, show_values: bool) -> SideBySide:
    alignment = align(base, head, options)
    fork = alignment.fork_point
    reasons = {fork.row: fork.description if show_values else fork.description_without_values} if fork else {}
    body = [
        PairRow(
            _cell(row, row.baseline_step, is_head=False, show_values=show_values),
            _cell(row, row.candidate_step, is_head=True, show_values=show_values),
            differs=row.forks,
            fork=reasons.get(number),
        )
        for number, row in enumerate(alignment.steps)
    ]
    split = fork.row if fork else 0
    return SideBySide(base, head, body[:split], _with_shared_rows(body[split:]), forks=fork is not None)


def _with_shared_rows(body: list[PairRow]) -> list[PairRow]:
    """Steps that one run takes in place of the other's share their rows."""
    packed = []
    for alone, group in groupby(body, key=lambda row: row.base is None or row.head is None):
        gap = list(group)
        if alone:
            cells = zip_longest(
                *(filter(None, side) for side in ([r.base for r in gap], [r.head for r in gap]))
            )
            gap = [PairRow(base, head, True, row.fork) for (base, head), row in zip(cells, gap, strict=False)]
        packed += gap
    return packed


def _cell(row: AlignedStep, step: Step | None, *, is_head: bool, show_values: bool) -> Cell | None:
    if step is None:
        return None
    changes = [change for change in row.changes if row.forks and _matters(change)][:_MOST_CHANGES]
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
    return Cell(kind, step.name, min(row.depth, _DEEPEST), step.is_error, lines)


def _matters(change: Change) -> bool:
    return not change.incidental and change.similarity < Options.fork_threshold


def _values(step: Step) -> Iterator[str]:
    if step.arguments is not None:
        yield json.dumps(step.arguments, ensure_ascii=False, default=str)
    if result := step.error or step.output:
        yield f"→ {result}"
