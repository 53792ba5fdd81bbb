"""One data file: writing it, and reading it in pieces of bounded size."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import msgspec
import pyarrow as pa
import pyarrow.parquet as pq

from agentdiff_collector.errors import StoreError
from agentdiff_collector.rows import SCHEMA
from agentdiff_collector.store.layout import FORMAT, DataFile, Entry, data_file, new_key
from agentdiff_collector.store.volume import Volume

ROW_GROUP_BYTES = 8 * 2**20
PIECE_BYTES = 2**20

_SMALL_BYTES = 2**18
_FORMAT_KEY = b"agentdiff.format"
_REPLACES_KEY = b"agentdiff.replaces"


class Damaged(StoreError):
    """A file's bytes are not what was written."""

    def __init__(self, file: DataFile, cause: object) -> None:
        self.file, self.cause = file, " ".join(str(cause).split())
        super().__init__(f"{file.path} is damaged: {self.cause}")

    def __reduce__(self) -> tuple[type["Damaged"], tuple[DataFile, str]]:
        return Damaged, (self.file, self.cause)


class Draft:
    """A file being written. Rows must come in the order of their `Key`, with no key twice."""

    def __init__(self, volume: Volume, partition: str, path: Path, writer: pq.ParquetWriter) -> None:
        self._volume, self._partition, self._path, self._writer = volume, partition, path, writer
        self._waiting: list[pa.Table] = []
        self._waiting_bytes = self._first_ns = self._last_ns = self.rows = 0

    @classmethod
    @contextmanager
    def open(cls, volume: Volume, partition: str) -> Iterator["Draft"]:
        with (
            volume.draft() as path,
            pa.OSFile(str(path), "wb") as sink,
            pq.ParquetWriter(
                sink,
                SCHEMA,
                compression="zstd",
                compression_level=1,
                use_dictionary=["name", "ref", "run_id", "resource", "scope"],
                write_statistics=["trace_id", "start_ns", "end_ns", "ref", "is_log", "facts_version"],
                write_page_checksum=True,
                # A page ends only between batches, and rows can be large.
                write_batch_size=64,
                store_schema=False,
            ) as writer,
        ):
            yield cls(volume, partition, path, writer)

    def write(self, table: pa.Table) -> None:
        if not table.num_rows:
            return
        starts = table["start_ns"].to_pylist()
        self._first_ns = min(self._first_ns, *starts) if self.rows else min(starts)
        self._last_ns = max(self._last_ns, *starts, *table["end_ns"].to_pylist())
        self.rows += table.num_rows
        self._waiting.append(table)
        self._waiting_bytes += table.get_total_buffer_size()
        if self._waiting_bytes >= ROW_GROUP_BYTES:
            self._flush()

    def _flush(self) -> None:
        if self._waiting:
            self._writer.write_table(pa.concat_tables(self._waiting))
        self._waiting, self._waiting_bytes = [], 0

    def publish(self, replaces: Sequence[DataFile] = (), *, merged: bool = True) -> DataFile:
        """Make the file durable and visible. From that moment those that it replaces are not read."""
        self._flush()
        names = msgspec.json.encode([file.name for file in replaces])
        self._writer.add_key_value_metadata({_FORMAT_KEY: str(FORMAT), _REPLACES_KEY: names})
        self._writer.close()
        key = new_key(
            self._partition,
            merged=merged,
            first_ns=self._first_ns,
            last_ns=self._last_ns,
            rows=self.rows,
        )
        status = self._path.stat()
        file = data_file(self._volume.root, Entry(key, status.st_size, status.st_mtime))
        assert file is not None
        self._volume.publish(self._path, key)
        return file


@contextmanager
def opened(volume: Volume, file: DataFile) -> Iterator[pq.ParquetFile]:
    """Raises `Damaged` for bad bytes, and `OSError` when the bytes could not be had."""
    try:
        with volume.filesystem.open_input_file(file.path) as source:
            # On a bucket each read is a request: take a small file in one, and a row group in few.
            small = file.size <= _SMALL_BYTES
            parquet = pq.ParquetFile(
                pa.BufferReader(source.read_buffer()) if small else source,
                page_checksum_verification=True,
                pre_buffer=not small and volume.remote,
            )
            if parquet.metadata.num_rows != file.rows:
                raise Damaged(file, f"it has {parquet.metadata.num_rows} rows and its name says {file.rows}")
            if not parquet.schema_arrow.equals(SCHEMA):
                raise Damaged(file, f"its columns are not those of store format {FORMAT}")
            yield parquet
    except (OSError, pa.ArrowException, UnicodeError) as error:
        # Arrow reports a failed checksum and a failed request alike, as a bare OSError.
        unreachable = getattr(error, "errno", None) or "AWS Error" in str(error)
        if unreachable or isinstance(error, FileNotFoundError | MemoryError):
            raise
        raise Damaged(file, error) from error


def replaced_by(volume: Volume, file: DataFile) -> list[str]:
    """The names of the files, in its own partition, that `file` replaces."""
    with opened(volume, file) as parquet:
        footer = parquet.metadata.metadata or {}
    try:
        return msgspec.json.decode(footer.get(_REPLACES_KEY, b""), type=list[str])
    except (msgspec.DecodeError, UnicodeError) as error:
        raise Damaged(file, f"its list of replaced files is unreadable ({error})") from error


def pieces(
    volume: Volume,
    file: DataFile,
    columns: Iterable[str] | None = None,
    *,
    piece_bytes: int = PIECE_BYTES,
    only: pa.ChunkedArray | None = None,
) -> Iterator[pa.Table]:
    """The file's rows in order, about `piece_bytes` at a time, checked against their checksums.

    `only` says of each row whether it is wanted. A row group is then read no further than its last such row.
    """
    names = SCHEMA.names if columns is None else list(columns)
    positions = list(map(SCHEMA.get_field_index, names))
    with opened(volume, file) as parquet:
        rows = 0
        for index in range(parquet.num_row_groups):
            group = parquet.metadata.row_group(index)
            count = 1 + sum(group.column(at).total_uncompressed_size for at in positions) // piece_bytes
            size, end = max(1, -(-group.num_rows // count)), rows + group.num_rows
            batches = parquet.iter_batches(size, [index], names, use_threads=False)
            while only is None or only[rows:end].combine_chunks().true_count:
                if (batch := next(batches, None)) is None:
                    break
                piece = pa.Table.from_batches([batch]).replace_schema_metadata(None)
                yield piece if only is None else piece.filter(only[rows : rows + len(piece)])
                rows += len(piece)
            else:
                rows = end
        if rows != file.rows:
            raise Damaged(file, f"only {rows} of its {file.rows} rows can be read")


def damage_in(volume: Volume, file: DataFile) -> Damaged | None:
    try:
        deque(pieces(volume, file), maxlen=0)
    except Damaged as damage:
        return damage
    return None
