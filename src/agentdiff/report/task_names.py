"""Shortens the names of tasks, and keeps the parts that tell each one from the others."""

import re
from bisect import bisect_left
from collections.abc import Sequence
from functools import cached_property
from itertools import accumulate, groupby

from agentdiff.diff import Report
from agentdiff.model import numbers

WIDTH = 40

_WORD = re.compile(r"[\W_]{0,4}[^\W_]{1,12}|[\W_]{1,4}")
_ALWAYS_WHOLE, _LONGEST = 25, 2000


class TaskNames:
    def __init__(self, names: Sequence[str]) -> None:
        self._names = names

    @classmethod
    def of(cls, report: Report) -> "TaskNames":
        matching = report.matching
        return cls([*(task.task for task in report.tasks), *matching.base_only, *matching.head_only])

    def short(self, name: str, width: int = WIDTH) -> str:
        """`name` in about `width` characters. It is longer only if that is needed to tell it apart."""
        if len(name) <= min(width, _ALWAYS_WHOLE):
            return name
        name = self._without_file(name)
        if len(name) <= width:
            return name
        words = _WORD.findall(name[:_LONGEST])
        sharing = [self._starting_with(start) for start in accumulate(words, initial="")]
        kept = {at for at in range(len(words)) if sharing[at + 1] < sharing[at]}
        for at in range(len(words)):
            if len(_elided(words, kept | {at})) > width and at not in kept:
                break
            kept.add(at)
        return _elided(words, kept)

    def some(self, names: Sequence[str], room: int = 100, most: int = 3) -> str:
        """`a, b and 4 more`, with as many names as fit `room`, and one at least."""
        short = [*map(self.short, names[:most]), *names[most:]]
        lists = (numbers.some(short, count) for count in range(most, 0, -1))
        return next((text for text in lists if len(text) <= room), numbers.some(short, 1))

    def _starting_with(self, start: str) -> int:
        return bisect_left(self._sorted, start + "\U0010ffff") - bisect_left(self._sorted, start)

    def _without_file(self, name: str) -> str:
        """The id of a test starts with its file, which says little unless two files have the same test."""
        return (name.partition("::")[2] or name) if self._files_are_needless else name

    @cached_property
    def _files_are_needless(self) -> bool:
        names = set(self._names)
        return len({name.partition("::")[2] or name for name in names}) == len(names)

    @cached_property
    def _sorted(self) -> list[str]:
        return sorted(map(self._without_file, self._names))


def _elided(words: Sequence[str], kept: set[int]) -> str:
    stretches = groupby(range(len(words)), kept.__contains__)
    return "".join("".join(words[at] for at in stretch) if keep else "…" for keep, stretch in stretches)
