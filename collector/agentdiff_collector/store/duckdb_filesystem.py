"""A bucket's data files as an fsspec filesystem, since DuckDB has no S3 client built in.

DuckDB asks for a file's size and footer many times in each query. Data files never change, so each is
asked for once.
"""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any
from weakref import WeakKeyDictionary

from fsspec.spec import AbstractBufferedFile, AbstractFileSystem
from pyarrow.fs import FileSystem

from agentdiff_collector.store.layout import DataFile
from agentdiff_collector.store.store import Store
from agentdiff_collector.store.volume import in_parallel

PROTOCOL = "agentdiff"

# Enough for a large file's footer, and for the whole of a file that holds a few batches.
_TAIL_BYTES = 2**16
_REMEMBERED_FILES = 2048


class _Object:
    def __init__(self, filesystem: FileSystem, path: str) -> None:
        self._source = filesystem.open_input_file(path)
        self.size: int = self._source.size()
        self._tail_start = max(0, self.size - _TAIL_BYTES)
        self._tail: bytes = self._source.read_at(self.size - self._tail_start, self._tail_start)

    def read(self, start: int, end: int) -> bytes:
        if start >= self._tail_start:
            return self._tail[start - self._tail_start : end - self._tail_start]
        return bytes(self._source.read_at(end - start, start))


class _File(AbstractBufferedFile):  # type: ignore[misc]
    def _fetch_range(self, start: int, end: int) -> bytes:
        return bytes(self.fs.fetch(self.path).read(start, end))


class DuckDBFileSystem(AbstractFileSystem):  # type: ignore[misc]
    """Knows a file as `agentdiff://` and its `DataFile.path`."""

    protocol, cachable = PROTOCOL, False

    def __init__(self, filesystem: FileSystem) -> None:
        super().__init__()
        self.fetch = lru_cache(_REMEMBERED_FILES)(lambda path: _Object(filesystem, path))

    def prefetch(self, files: Iterable[DataFile]) -> None:
        """Fetch side by side what the engine would ask for one file after another."""

        def attempt(file: DataFile) -> None:
            with suppress(FileNotFoundError):
                self.fetch(file.path)

        in_parallel(attempt, list(files)[:_REMEMBERED_FILES])

    @classmethod
    def _strip_protocol(cls, path: str) -> str:
        return path.removeprefix(f"{PROTOCOL}://")

    def glob(self, path: str, maxdepth: int | None = None, **_: Any) -> list[str]:
        """Files are always named one by one, so this only undoes `glob.escape`."""
        return [re.sub(r"\[([*?[])\]", r"\1", self._strip_protocol(path))]

    def info(self, path: str, **_: Any) -> dict[str, Any]:
        path = self._strip_protocol(path)
        return {"name": path, "type": "file", "size": self.fetch(path).size}

    def modified(self, path: str) -> datetime:
        return datetime.fromtimestamp(0, UTC)

    def _open(self, path: str, mode: str = "rb", **_: Any) -> _File:
        return _File(self, path, "rb", cache_type="none")


_filesystems: WeakKeyDictionary[Store, DuckDBFileSystem] = WeakKeyDictionary()


def duckdb_filesystem(store: Store) -> DuckDBFileSystem:
    """One for each `Store`, so that all its queries share what was fetched."""
    return _filesystems.setdefault(store, DuckDBFileSystem(store.filesystem))
