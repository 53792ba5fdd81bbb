"""The difference between two commits, split into parts of which any subset can be made into a commit.

Only objects are written, and no branch points at them. No working tree and no index of the user's is touched.
"""

import os
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import groupby
from pathlib import Path, PurePosixPath
from typing import Literal

from rapidfuzz import fuzz, process

from agentdiff.diff.bisect.result import Edit
from agentdiff.project.git import commit_entries, git
from agentdiff.runner.checkout.install import NODE_LOCKS, PYTHON_LOCKS

_ABSENT = "000000"
_HUNK = re.compile(r"^@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@", re.MULTILINE)
_GENERATED = {*PYTHON_LOCKS, *NODE_LOCKS} - {"requirements.txt"}
_ALIKE_PERCENT, _MOST_LINES_TO_PAIR = 60, 300


@dataclass(frozen=True)
class Entry:
    """A file as one commit has it."""

    path: str
    mode: str
    blob: str


@dataclass(frozen=True)
class Part:
    old: Entry
    new: Entry
    kind: Literal["lines", "file", "place"]
    """Some lines, the whole file, or just its name and mode."""
    removed: range = range(0)
    added: range = range(0)
    """Line numbers in the old and the new file, from 0."""

    # Empty ranges are all equal, wherever they start.
    def __hash__(self) -> int:
        return hash(self.position)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Part) and self.position == other.position

    @property
    def position(self) -> tuple[str, int, int, int, str]:
        return self.new.path, self.removed.start, self.added.start, len(self.removed), self.kind


Hunk = tuple[Part, ...]


class Patch:
    def __init__(self, repository: Path, old: str, new: str) -> None:
        self._repository, self._old, self._new = repository, old, new
        self._lines = cache(self._read_lines)
        self.hunks: list[Hunk] = [hunk for pair in self._files() for hunk in self._hunks(*pair)]
        """Each holds one part for each line."""

    @property
    def parts(self) -> list[Part]:
        return [part for hunk in self.hunks for part in hunk]

    def commit_with(self, parts: Collection[Part]) -> str:
        """The old commit with just these parts applied."""
        removed, written = [], []
        for _, group in groupby(
            sorted(parts, key=lambda part: part.position), key=lambda part: part.new.path
        ):
            own = list(group)
            old, new, kinds = own[0].old, own[0].new, {part.kind for part in own}
            place = new if kinds != {"lines"} or old.mode == _ABSENT else old
            edits = [(p.removed, self._slice(new, p.added)) for p in own if p.kind == "lines"]
            removed.append(old)
            written.append(
                Entry(place.path, place.mode, new.blob if "file" in kinds else self._edited(old, edits))
            )
        return self._commit(self._old, removed, written)

    def taken_out(self, parts: Collection[Part], later: "Patch") -> str | None:
        """The last commit of `later` without these parts. None if `later` changed the same lines again."""
        removed, written = [], []
        for _, group in groupby(
            sorted(parts, key=lambda part: part.position), key=lambda part: part.new.path
        ):
            own = list(group)
            old, new, kinds = own[0].old, own[0].new, {part.kind for part in own}
            now = later.entry_after(new)
            if now != new and (now.mode == _ABSENT or "file" in kinds):
                return None
            edits = []
            for part in (part for part in own if part.kind == "lines"):
                if (lines := later.lines_after(new, part.added)) is None:
                    return None
                edits.append((lines, self._slice(old, part.removed)))
            place = now if kinds == {"lines"} else old
            is_gone = old.mode == _ABSENT and now == new and len(edits) == len(self._lines(new))
            removed.append(now)
            blob = old.blob if "file" in kinds else self._edited(now, edits)
            written += [] if is_gone else [Entry(place.path, place.mode, blob)]
        return self._commit(later._new, removed, written)

    def edit_of(self, part: Part, later: "Patch") -> Edit:
        now = later.entry_after(part.new)
        if part.kind != "lines":
            return Edit(path=_readable(now.path), line=None, remark=_readable(_remark(part)))
        lines = later.lines_after(part.new, part.added)
        removed, added = self.texts_of(part)
        return Edit(
            path=_readable(now.path if lines is not None else part.new.path),
            line=(part.added if lines is None else lines).start + 1,
            removed=removed,
            added=added,
        )

    def texts_of(self, part: Part) -> tuple[tuple[str, ...], tuple[str, ...]]:
        removed, added = (
            tuple(_readable(line.rstrip("\r\n")) for line in self._slice(entry, lines))
            for entry, lines in ((part.old, part.removed), (part.new, part.added))
        )
        return removed, added

    def entry_after(self, entry: Entry) -> Entry:
        """What becomes of a file of the old commit."""
        return next((hunk[0].new for hunk in self.hunks if hunk[0].old.path == entry.path), entry)

    def lines_after(self, entry: Entry, lines: range) -> range | None:
        """Where some lines of the old commit end up, or None if they are changed."""
        shift = 0
        for part in (part for part in self.parts if part.old.path == entry.path and part.kind != "place"):
            if part.kind == "file" or (part.removed.start < lines.stop and lines.start < part.removed.stop):
                return None
            if part.removed.stop <= lines.start:
                shift += len(part.added) - len(part.removed)
        return range(lines.start + shift, lines.stop + shift)

    def _files(self) -> Iterator[tuple[Entry, Entry]]:
        fields = iter(self._git("diff-tree", "-r", "-z", "-M", self._old, self._new).split("\0")[:-1])
        for header in fields:
            old_mode, mode, old_blob, blob, status = header.removeprefix(":").split()
            old_path = next(fields)
            path = next(fields) if status.startswith("R") else old_path
            yield Entry(old_path, old_mode, old_blob), Entry(path, mode, blob)

    def _hunks(self, old: Entry, new: Entry) -> Iterator[Hunk]:
        spans = list(self._changed_lines(old, new)) if old.blob != new.blob else []
        if old.blob != new.blob and not spans:
            yield (Part(old, new, "file"),)
            return
        if old.mode != _ABSENT and (old.path, old.mode) != (new.path, new.mode):
            yield (Part(old, new, "place"),)
        for removed, added in spans:
            pairs = _paired(self._lines(old), self._lines(new), removed, added)
            yield tuple(Part(old, new, "lines", *pair) for pair in pairs)

    def _changed_lines(self, old: Entry, new: Entry) -> Iterator[tuple[range, range]]:
        """Nothing for a file that can only change as a whole: binary, generated, deleted, or a link."""
        is_plain = new.mode.startswith("100") and (old.mode == _ABSENT or old.mode.startswith("100"))
        if not is_plain or PurePosixPath(new.path).name in _GENERATED:
            return
        if old.mode == _ABSENT:
            if (lines := self._lines(new)) and not any("\0" in line for line in lines):
                yield range(0), range(len(lines))
            return
        plain = ("--no-ext-diff", "--no-textconv", "--no-color", "--inter-hunk-context=0")
        for found in _HUNK.finditer(self._git("diff", "-U0", *plain, old.blob, new.blob)):
            yield _span(found[1], found[2]), _span(found[3], found[4])

    def _read_lines(self, entry: Entry) -> list[str]:
        if entry.mode == _ABSENT:
            return []
        # This form ends in a newline of its own, so the file's last one is kept.
        content = self._git("cat-file", "--batch", stdin=f"{entry.blob}\n").partition("\n")[2]
        return re.findall(r"[^\n]*\n|[^\n]+", content)

    def _slice(self, entry: Entry, lines: range) -> list[str]:
        return self._lines(entry)[lines.start : lines.stop] if lines else []

    def _edited(self, entry: Entry, edits: Sequence[tuple[range, list[str]]]) -> str:
        """The blob of a file after edits that come in order."""
        if not edits:
            return entry.blob
        lines = list(self._lines(entry))
        for place, replacement in reversed(edits):
            lines[place.start : place.stop] = replacement
        content = "".join([*(line.removesuffix("\n") + "\n" for line in lines[:-1]), *lines[-1:]])
        return self._git("hash-object", "-w", "--stdin", stdin=content)

    def _commit(self, parent: str, removed: Sequence[Entry], written: Sequence[Entry]) -> str:
        entries = [(entry.path, _ABSENT, "0" * len(parent)) for entry in removed]
        entries += [(entry.path, entry.mode, entry.blob) for entry in written if entry.mode != _ABSENT]
        return commit_entries(parent, entries, self._repository)

    def _git(self, *arguments: str, stdin: str = "") -> str:
        return git(*arguments, cwd=self._repository, stdin=stdin)


def _span(start: str, length: str | None) -> range:
    """In a hunk's header, an empty span is numbered by the line before it."""
    size = 1 if length is None else int(length)
    first = int(start) - (size > 0)
    return range(first, first + size)


def _paired(old: list[str], new: list[str], removed: range, added: range) -> Iterator[tuple[range, range]]:
    """One part for each line. A reworded line is one part, so that its two versions never stand together."""
    if removed and added and max(len(removed), len(added)) <= _MOST_LINES_TO_PAIR:
        texts = ([_readable(lines[at]) for at in span] for lines, span in ((old, removed), (new, added)))
        alike = process.cdist(*texts, scorer=fuzz.ratio)
        if alike.max() >= _ALIKE_PERCENT:
            one, other = divmod(int(alike.argmax()), len(added))
            yield from _paired(old, new, removed[:one], added[:other])
            yield removed[one : one + 1], added[other : other + 1]
            yield from _paired(old, new, removed[one + 1 :], added[other + 1 :])
            return
    if len(removed) == len(added):
        yield from ((removed[at : at + 1], added[at : at + 1]) for at in range(len(added)))
    else:
        yield from ((removed[at : at + 1], range(added.start, added.start)) for at in range(len(removed)))
        yield from ((range(removed.stop, removed.stop), added[at : at + 1]) for at in range(len(added)))


def _remark(part: Part) -> str:
    if part.kind == "place":
        return f"renamed from {part.old.path}" if part.old.path != part.new.path else "its mode changed"
    return (
        "deleted"
        if part.new.mode == _ABSENT
        else "added"
        if part.old.mode == _ABSENT
        else "changed as a whole"
    )


def _readable(text: str) -> str:
    return os.fsencode(text).decode(errors="replace")
