"""Lays out two runs side by side as conversations: the rows before the fork, and those from it on."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import groupby, zip_longest

from agentdiff.diff.align import AlignedStep, Change, Options, align, subject_of, value_text
from agentdiff.model.run import Run, Step
from agentdiff.model.text import one_line

_WIDTH = 200
_MOST_CHANGES = 5
_DEEPEST = 6
_ROLES = {"llm": "assistant", "agent": "subagent", "other": "step"}


@dataclass(frozen=True)
class Cell:
    """What one of the two runs did in a row."""

    kind: str
    name: str
    depth: int
    failed: bool
    lines: list[tuple[str, bool]]
    """Each line of arguments or results, and whether it is what differs."""
    speech: str = ""
    """What the model wrote."""
    user: str = ""
    """What the user said just before."""

    @property
    def is_blank(self) -> bool:
        """Whether it is a request that only leads to the tool calls after it."""
        return self.kind == "assistant" and not (self.lines or self.speech or self.failed)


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


def first_prompt(run: Run) -> Mapping[int, str]:
    """A run itself holds only the first message of the user."""
    return {0: run.prompt} if run.prompt else {}


@dataclass(frozen=True)
class Telling:
    """How fully a conversation is told. The defaults suit a file, which holds many pairs and no spans."""

    user_messages: Callable[[Run], Mapping[int, str]] = first_prompt
    """For a run, what the user said just before some of its steps, by the step's index."""
    longest: int = 500
    """The characters shown of one message."""


def side_by_side(
    base: Run, head: Run, options: Options, *, show_values: bool, telling: Telling
) -> SideBySide:
    alignment = align(base, head, options)
    fork = alignment.fork_point
    reasons = {fork.row: fork.description if show_values else fork.description_without_values} if fork else {}
    said = [telling.user_messages(run) if show_values else {} for run in (base, head)]
    body = [
        PairRow(
            _cell(row, said[0], telling, is_head=False, show_values=show_values),
            _cell(row, said[1], telling, is_head=True, show_values=show_values),
            # Two runs seldom word anything alike, so talk is marked only where it is the fork.
            differs=row.forks and (row.kind != "llm" or number in reasons),
            fork=reasons.get(number),
        )
        for number, row in enumerate(alignment.steps)
    ]
    split = fork.row if fork else 0
    before, onward = (_with_shared_rows(_worth_showing(part)) for part in (body[:split], body[split:]))
    # What was said just before the fork stays in view with it.
    folded = len(before) - any(map(_is_talk, before[-1:]))
    return SideBySide(base, head, before[:folded], before[folded:] + onward, forks=fork is not None)


def _is_talk(row: PairRow) -> bool:
    return all(cell.kind == _ROLES["llm"] for cell in (row.base, row.head) if cell)


def _worth_showing(body: list[PairRow]) -> list[PairRow]:
    return [
        row
        for row in body
        if row.fork or any(cell and (cell.user or not cell.is_blank) for cell in (row.base, row.head))
    ]


def _with_shared_rows(body: list[PairRow]) -> list[PairRow]:
    """Steps that one run takes in place of the other's share their rows."""
    packed = []
    for alone, group in groupby(body, key=lambda row: row.base is None or row.head is None):
        gap = list(group)
        if alone:
            cells = zip_longest(
                *(_merged(filter(None, side)) for side in ([r.base for r in gap], [r.head for r in gap]))
            )
            gap = [PairRow(base, head, True, row.fork) for (base, head), row in zip(cells, gap, strict=False)]
        packed += gap
    return packed


def _merged(cells: Iterable[Cell]) -> Iterator[Cell]:
    """A request without text gives its place, and the user's message before it, to the step that follows."""
    waiting = None
    for cell in cells:
        if waiting and cell.user:
            yield waiting
        elif waiting:
            cell = replace(cell, user=waiting.user)
        waiting = cell if cell.is_blank else None
        if waiting is None:
            yield cell
    if waiting:
        yield waiting


def _cell(
    row: AlignedStep, said: Mapping[int, str], telling: Telling, *, is_head: bool, show_values: bool
) -> Cell | None:
    step, index = (row.candidate_step, row.index_b) if is_head else (row.baseline_step, row.index_a)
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
    speaks = show_values and row.kind in ("llm", "answer") and not step.is_error
    if show_values and not speaks:
        lines += [(one_line(text, max(_WIDTH, telling.longest // 4)), False) for text in _values(step)]
    return Cell(
        _ROLES.get(row.kind, row.kind),
        "" if row.kind == "llm" else step.name,
        min(row.depth, _DEEPEST),
        step.is_error,
        lines,
        speech=one_line(step.output or "", telling.longest) if speaks else "",
        user="" if index is None else one_line(said.get(index, ""), telling.longest),
    )


def _matters(change: Change) -> bool:
    return not change.incidental and change.similarity < Options.fork_threshold


def _values(step: Step) -> Iterator[str]:
    if step.arguments is not None:
        yield json.dumps(step.arguments, ensure_ascii=False, default=str)
    if result := step.error or step.output:
        yield f"→ {result}"
