"""One file, as a format's reader sees it: its entries, the files around it, and what was left out."""

import io
import re
import shutil
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import IO, Any, TextIO

from agentdiff.importers.files.archive import MAGIC, Archive
from agentdiff.importers.files.json_stream import Entry, JsonStream
from agentdiff_collector.errors import InvalidInput
from agentdiff_collector.files.compression import decompressed
from agentdiff_collector.files.text import as_text_stream

_COMPRESSED = (".gz", ".zst")
_NO_FILE_NS = time.time_ns()
"""One time for all data that is in no file, so that the same data gives the same run."""
_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")


@dataclass
class Batch:
    """What the files that one command reads share."""

    parts: dict[str, list["Source"]] = field(default_factory=dict)
    """The files that belong to another file's run, by the key that their format gives that run."""
    used: set[Path] = field(default_factory=set)
    """The files and folders that were read as part of another file."""
    dropped: Counter[str] = field(default_factory=Counter)
    """How many of each thing were left out, by its description."""
    damage: list[str] = field(default_factory=list)
    """For each file that could not be read to its end, where it ends and why."""
    skipped: list[Path] = field(default_factory=list)
    """The files in no known format that lay among another tool's."""
    shared: dict[str, Any] = field(default_factory=dict)
    """What a format has worked out once for all the files."""

    def has_used(self, path: Path) -> bool:
        return bool(self.used) and not self.used.isdisjoint([path.absolute(), *path.absolute().parents])


class Source:
    def __init__(self, path: Path, batch: Batch, text: str | None = None) -> None:
        """With `text`, that is the content, and `path` only names it."""
        self.path, self.batch, self._text = path, batch, text
        self.is_damaged = False

    @property
    def name(self) -> str:
        """The file's name without a suffix for compression."""
        return self.path.stem if self.path.suffix in _COMPRESSED else self.path.name

    @cached_property
    def saved_ns(self) -> int:
        """When it was written, which stands in for the times that a format does not keep."""
        return _NO_FILE_NS if self._text is not None else self.path.stat().st_mtime_ns

    def entries(self, *lists: str) -> Iterator[Entry]:
        """See `JsonStream.entries`."""
        with self._open_text() as text:
            stream = JsonStream(text)
            yield from stream.entries(lists)
        if stream.damage:
            self.report_damage(stream.damage)

    def objects(self, *lists: str) -> Iterator[dict[str, Any]]:
        """The entries that are objects. Any other is counted as left out."""
        for _, entry in self.entries(*lists):
            if isinstance(entry, dict):
                yield entry
            else:
                self.drop("entries that are not JSON objects")

    def whole(self) -> list[Any]:
        """Every entry, for a format that cannot use part of a file. Raises `InvalidInput` at any damage."""
        with self._open_text() as text:
            stream = JsonStream(text)
            entries = [entry for _, entry in stream.entries()]
        if stream.damage:
            raise InvalidInput(stream.damage)
        return entries

    def head(self, size: int) -> str:
        """The first `size` characters, or as many as can be read."""
        pieces: list[str] = []
        with suppress(InvalidInput, UnicodeError), self._open_text(errors="replace") as text:
            while len(pieces) * 1024 < size and (piece := text.read(1024)):
                pieces.append(piece)
        return "".join(pieces)

    def opening(self, size: int) -> Any:
        """As much of the first JSON value as lies in the first `size` characters, or None."""
        from pydantic_core import from_json

        head = _SURROGATE.sub(r"\\u00", self.head(size))
        while head:
            try:
                return from_json(head, allow_partial=True)
            except ValueError:
                # What comes before the damage may be enough to know the format by.
                head = head[: len(head) // 2]
        return None

    @property
    def is_archive(self) -> bool:
        return self.path.is_file() and self.head(len(MAGIC)).startswith(MAGIC.decode())

    @contextmanager
    def archive(self) -> Iterator[Archive]:
        size = self.path.stat().st_size
        with self.path.open("rb") as file, tempfile.TemporaryFile() as unpacked:
            seekable: IO[bytes] = file
            if file.read(len(MAGIC)) != MAGIC:
                file.seek(0)
                try:
                    shutil.copyfileobj(decompressed(file), seekable := unpacked)
                except InvalidInput as error:
                    self.report_damage(str(error))
            yield Archive(seekable, size)

    def beside(self, path: Path) -> "Source | None":
        """The file at `path`, plain or compressed, as a part of this one. None if there is no such file."""
        for suffix in ("", *_COMPRESSED) if self._text is None else ():
            with suppress(OSError, ValueError):
                if (found := path.with_name(path.name + suffix)).is_file():
                    self.batch.used.add(found.absolute())
                    return Source(found, self.batch)
        return None

    def drop(self, what: str, count: int = 1) -> None:
        """Count things that were left out. `what` is in the plural."""
        if count:
            self.batch.dropped[what] += count

    def report_damage(self, problem: str) -> None:
        if not self.is_damaged:
            self.batch.damage.append(f"{self.path}{',' if problem.startswith('line') else ':'} {problem}")
        self.is_damaged = True

    @contextmanager
    def _open_text(self, errors: str = "strict") -> Iterator[TextIO]:
        if self._text is not None:
            yield io.StringIO(self._text)
            return
        with self.path.open("rb") as file:
            yield as_text_stream(io.BufferedReader(decompressed(file)), errors)
