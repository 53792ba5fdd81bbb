"""The lines by which two prompts, or two other texts, differ."""

import re

from rapidfuzz.distance import Indel

from agentdiff.diff.report import DiffLine
from agentdiff.model.values import is_clipped
from agentdiff_collector.masks import masked

_SENTENCE_END = re.compile(r"(?<=[^\d\s][.!?])\s+(?=[A-Z])")


def lines_of(text: str) -> list[str]:
    """Without blank ones. Each sentence counts as a line, since prompts often have a paragraph on one."""
    return [part for line in text.splitlines() for part in _SENTENCE_END.split(line.strip()) if part]


def line_diff(before: str, after: str) -> list[DiffLine]:
    """Removed lines come before those added in their place. A date or a generated id is no difference."""
    old, new = lines_of(before), lines_of(after)
    found: list[DiffLine] = []
    stretch: list[DiffLine] = []
    for block in Indel.opcodes(list(map(_compared, old)), list(map(_compared, new))):
        if block.tag == "equal":
            found, stretch = found + sorted(stretch, key=_added_last), []
        else:
            stretch += [DiffLine(sign="-", text=line) for line in old[block.src_start : block.src_end]]
            stretch += [DiffLine(sign="+", text=line) for line in new[block.dest_start : block.dest_end]]
    return found + sorted(stretch, key=_added_last)


def swap(old: str | None, new: str | None) -> tuple[DiffLine, ...]:
    """One line in place of another. Either may be missing."""
    removed = () if old is None else (DiffLine(sign="-", text=old),)
    return removed if new is None else (*removed, DiffLine(sign="+", text=new))


def _compared(line: str) -> str:
    """The digest at the end of a clipped text looks like a generated id, but stands for the rest of it."""
    return line if is_clipped(line) else masked(line)


def _added_last(line: DiffLine) -> bool:
    return line.sign == "+"
