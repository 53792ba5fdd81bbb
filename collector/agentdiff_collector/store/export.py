"""Reads stored records back out, each once, as OTLP."""

import errno
import os
import tempfile
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import pyarrow as pa
import pyarrow.compute as pc

from agentdiff_collector.otlp.encode import requests_of, to_json
from agentdiff_collector.records import Record
from agentdiff_collector.rows import records_of
from agentdiff_collector.store.layout import DataFile, partition_of
from agentdiff_collector.store.parquet import Damaged, pieces
from agentdiff_collector.store.seen import SeenIds
from agentdiff_collector.store.selection import NOTHING, Selection, of_partitions
from agentdiff_collector.store.store import Store


class Export:
    """Iterates over the records of some refs, or of the whole store, about a megabyte at a time."""

    def __init__(
        self,
        store: Store,
        refs: Collection[str] = (),
        progress: Callable[[int, int], object] = lambda done, total: None,
    ) -> None:
        self._store, self._progress = store, progress
        self._partitions = {partition_of(ref) for ref in refs}
        self._seen = SeenIds()
        self.damaged: list[Damaged] = []
        """The files that could not be read to the end."""

    def write_to(self, stream: BinaryIO) -> int:
        """Write OTLP/JSON, one request a line. Returns the number of records."""
        count = 0
        for records in self:
            count += len(records)
            for request in requests_of(records):
                stream.write(to_json(request).encode() + b"\n")
        return count

    def __iter__(self) -> Iterator[list[Record]]:
        finished: set[DataFile] = set()
        with self._store.failing_to("read"):
            while True:
                files = self._store.files()
                try:
                    wanted = self._wanted(files)
                    files = [file for file in files if wanted.of_file(file) is not False]
                    total, done = sum(file.size for file in files), 0
                    for file in files:
                        if file not in finished:
                            yield from self._read(file, wanted)
                            finished.add(file)
                        self._progress(done := done + file.size, total)
                    return
                except FileNotFoundError:
                    continue  # A compaction has moved the rest to files that a new listing shows.

    def _wanted(self, files: list[DataFile]) -> Selection:
        return of_partitions(self._store.volume, files, self._partitions) if self._partitions else ~NOTHING

    def _read(self, file: DataFile, wanted: Selection) -> Iterator[list[Record]]:
        ids = []
        try:
            for piece in pieces(self._store.volume, file):
                new = piece.filter(pc.and_(wanted.mask(file, piece), self._seen.lacks(piece["record_id"])))
                if new.num_rows:
                    ids.append(new["record_id"])
                    yield records_of(new)
        except Damaged as damage:
            self.damaged.append(damage)
        finally:
            self._seen.add(ids)


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A private file, compressed as its name says, that takes the place of `path` only once it is whole."""
    if not path.parent.is_dir():
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), path.parent)
    if path.exists() and not path.is_file():
        with path.open("wb") as device:  # a pipe or a device is written to, never replaced
            yield device
        return
    path = path.resolve()
    with tempfile.TemporaryDirectory(prefix=".agentdiff-export-", dir=path.parent) as folder:
        draft = Path(folder, path.name)
        draft.touch(0o600)
        with pa.output_stream(draft) as stream:
            yield stream
        draft.replace(path)
