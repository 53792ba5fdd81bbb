"""A segment on disk: a folder with Parquet tables, and a note of the data files that they were made from."""

import shutil
import tempfile
import zlib
from collections.abc import Iterable, Mapping
from contextlib import suppress
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

import msgspec
import pyarrow as pa
import pyarrow.parquet as pq

from agentdiff_collector.store import DataFile

DRAFT_PREFIX = "draft-"

_ABOUT = "about.json"


class DamagedTable(Exception):
    """A table is not as it was written, or is gone. Its segment is derived again."""

    def __init__(self, segment: "Segment") -> None:
        super().__init__(f"the derived tables in {segment.folder} cannot be read")
        self.segment = segment


class About(msgspec.Struct, frozen=True):
    files: dict[str, int]
    """The size of each data file, by its key."""
    is_partial: bool
    """Whether it holds only the runs that reach across other segments."""
    checksums: dict[str, int]


class ColumnFooter(NamedTuple):
    """What a file's footer says of one column."""

    size: int
    """In bytes, before compression. A value that repeats counts once in each row group."""
    nulls: int | None = None
    constant: str | bool | None = None
    """The text or boolean that every row has, if they all have the same."""

    @classmethod
    def of(cls, chunks: list[pq.ColumnChunkMetaData]) -> "ColumnFooter":
        size = sum(chunk.total_uncompressed_size for chunk in chunks)
        statistics = [chunk.statistics for chunk in chunks]
        if any(each is None for each in statistics):
            return cls(size)
        if nulls := sum(each.null_count for each in statistics):
            return cls(size, nulls)
        # The least and the greatest of some floats say nothing of a NaN among them.
        end, *others = {end for each in statistics for end in (each.min, each.max)}
        return cls(size, 0, end if isinstance(end, str | bool) and not others else None)


class Segment:
    """Once a table has been opened it stays readable, even if its folder is removed."""

    def __init__(self, folder: Path, about: About) -> None:
        self.folder, self.name, self.about = folder, folder.name, about
        self._contents: dict[str, tuple[pa.Buffer, pq.FileMetaData]] = {}
        self._footers: dict[tuple[str, str], ColumnFooter] = {}

    @classmethod
    def at(cls, folder: Path) -> "Segment | None":
        """None if there is no whole segment here."""
        with suppress(OSError, ValueError):
            return cls(folder, msgspec.json.decode((folder / _ABOUT).read_bytes(), type=About))
        return None

    @classmethod
    def write(
        cls, folder: Path, files: Iterable[DataFile], tables: Mapping[str, bytes], *, is_partial: bool
    ) -> "Segment":
        """The folder appears whole or not at all. If another process made it first, that one stays."""
        checksums = {name: zlib.crc32(content) for name, content in tables.items()}
        about = About({file.key: file.size for file in files}, is_partial, checksums)
        # `mkdir(parents=True)` would make the folders in between readable by everyone.
        for above in reversed(list(takewhile(lambda each: not each.exists(), folder.parents))):
            above.mkdir(mode=0o700, exist_ok=True)
        draft = Path(tempfile.mkdtemp(dir=folder.parent, prefix=DRAFT_PREFIX))
        try:
            contents = {f"{name}.parquet": content for name, content in tables.items()}
            for name, content in (contents | {_ABOUT: msgspec.json.encode(about)}).items():
                (draft / name).touch(0o600)
                (draft / name).write_bytes(content)
            if cls.at(folder) is None:
                shutil.rmtree(folder, ignore_errors=True)
            draft.rename(folder)
        except OSError:
            if (other := cls.at(folder)) is None:
                raise
            return other
        finally:
            shutil.rmtree(draft, ignore_errors=True)
        return cls(folder, about)

    def remove(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)

    def path(self, table: str) -> Path:
        return self.folder / f"{table}.parquet"

    @property
    def units(self) -> int:
        return sum(self.group_sizes("links"))

    def read(self, table: str, column: str) -> pa.ChunkedArray:
        return self.open(table).read([column], use_threads=False)[column]

    def group_sizes(self, table: str) -> list[int]:
        """The rows in each row group."""
        metadata = self._content(table)[1]
        return [metadata.row_group(group).num_rows for group in range(metadata.num_row_groups)]

    def footer(self, table: str, column: str) -> ColumnFooter:
        if (table, column) not in self._footers:
            metadata = self._content(table)[1]
            at = metadata.schema.names.index(column)
            chunks = [metadata.row_group(group).column(at) for group in range(metadata.num_row_groups)]
            self._footers[table, column] = ColumnFooter.of(chunks)
        return self._footers[table, column]

    def open(self, table: str, dictionary: str | None = None) -> pq.ParquetFile:
        """Raises `DamagedTable`. The column named by `dictionary` is read with each of its texts once."""
        mapped, metadata = self._content(table)
        source = pa.BufferReader(mapped)
        # Pages of the mapping would stay in this process's memory, so it is read only once the file is gone.
        with suppress(OSError):
            if (file := pa.OSFile(str(self.path(table)))).size() == mapped.size:
                source = file
        return pq.ParquetFile(source, metadata=metadata, read_dictionary=[dictionary] if dictionary else None)

    def _content(self, table: str) -> tuple[pa.Buffer, pq.FileMetaData]:
        if table not in self._contents:
            self._contents[table] = self._checked(table)
        return self._contents[table]

    def _checked(self, table: str) -> tuple[pa.Buffer, pq.FileMetaData]:
        checksum = 0
        with suppress(OSError), self.path(table).open("rb") as stream:
            while block := stream.read(2**20):
                checksum = zlib.crc32(block, checksum)
            if checksum == self.about.checksums.get(table):
                with pa.memory_map(str(self.path(table))) as mapped:
                    return mapped.read_buffer(), pq.read_metadata(stream)
        raise DamagedTable(self)
