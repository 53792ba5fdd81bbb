"""Cuts an answer into pages of a few kilobytes, since all of it goes into the assistant's context."""

from collections.abc import Iterable, Sequence
from textwrap import wrap

from agentdiff.model.errors import AgentdiffError
from agentdiff.model.text import one_line

PAGE_BYTES = 5000

_LONGEST_LINE = 1000
_MOST_WARNINGS = 2


def pages_of(lines: Iterable[str]) -> list[str]:
    pages, size = [list[str]()], 0
    for line in lines:
        for part in [line] if len(line) <= _LONGEST_LINE else wrap(line, _LONGEST_LINE):
            if (size := size + len(part.encode()) + 1) > PAGE_BYTES:
                pages.append([])
                size = len(part.encode()) + 1
            pages[-1].append(part.rstrip())
    return ["\n".join(page) for page in pages]


def answer(lines: Iterable[str], page: int = 1, warnings: Sequence[str] = ()) -> str:
    """One page of `lines`. Every page begins with the warnings, which tell of data that could not be read."""
    pages = pages_of(lines)
    if page > len(pages):
        raise AgentdiffError(f"there is no page {page}. The last is {len(pages)}.")
    said = [f"warning: {one_line(warning, 300)}" for warning in warnings[:_MOST_WARNINGS]]
    if len(warnings) > _MOST_WARNINGS:
        said.append(f"warning: and {len(warnings) - _MOST_WARNINGS:,} more")
    onward = [f"Page {page} of {len(pages)}. Pass page={page + 1} for more."] if page < len(pages) else []
    return "\n".join([*said, pages[page - 1], *onward])
