"""A store: opening it, listing it and adding to it."""

import os
import shutil
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from threading import Event
from typing import TYPE_CHECKING

import msgspec
import pyarrow as pa
from pyarrow.fs import FileSystem

from agentdiff_collector.errors import CollectorError, StoreError, Unavailable
from agentdiff_collector.records import Record
from agentdiff_collector.rows import table_of
from agentdiff_collector.store.bucket import Bucket
from agentdiff_collector.store.catalog import GRACE_SECONDS, Catalog
from agentdiff_collector.store.directory import Directory
from agentdiff_collector.store.layout import FORMAT, MARKER, DataFile, partition_of
from agentdiff_collector.store.parquet import Draft
from agentdiff_collector.store.volume import Volume, in_parallel

if TYPE_CHECKING:
    from agentdiff_collector.store.compaction import Compacted


class _Marker(msgspec.Struct):
    format: int


class Store:
    """Any number of processes may read, append to and compact one store at once."""

    def __init__(self, volume: Volume) -> None:
        self.volume = volume
        self.catalog = Catalog(volume)
        self._exists = False
        self._settled_until = 0.0

    @classmethod
    def open(cls, location: str | os.PathLike[str], create: bool = False) -> "Store":
        """Open a directory or `s3://bucket/prefix`. Without `create`, a missing store reads as empty."""
        location = os.fspath(location)
        if "://" in location and not location.startswith("s3://"):
            raise StoreError(f"cannot keep a store at {location}: give a directory or s3://bucket/prefix")
        with _explained(f"cannot open the store at {location}", StoreError):
            store = cls(Bucket(location) if location.startswith("s3://") else Directory(location))
            if not store.exists and create:
                store._create()
        return store

    @property
    def location(self) -> str:
        return self.volume.location

    @property
    def is_local(self) -> bool:
        return not self.volume.remote

    @property
    def filesystem(self) -> FileSystem:
        return self.volume.filesystem

    @property
    def exists(self) -> bool:
        # A directory is asked every time, since people remove one under a running collector.
        if self.is_local or not self._exists:
            with self.failing_to("open"):
                self._exists = self._read_marker()
        return self._exists

    def _read_marker(self) -> bool:
        try:
            with self.filesystem.open_input_stream(f"{self.volume.root}/{MARKER}") as file:
                version = msgspec.json.decode(file.read(2**16), type=_Marker).format
        except (FileNotFoundError, NotADirectoryError):
            self.volume.check_place()
            return False
        except (msgspec.DecodeError, UnicodeError) as error:
            raise StoreError(
                f'{self.location}/{MARKER} is damaged ({error}). It should hold {{"format": {FORMAT}}}.'
            ) from error
        if version > FORMAT:
            raise StoreError(
                f"{self.location} is in store format {version}, from a newer agentdiff. "
                f"This one reads format {FORMAT}: upgrade it."
            )
        return True

    def _create(self) -> None:
        self.volume.create(msgspec.json.encode(_Marker(FORMAT)) + b"\n")
        self._exists = True

    @property
    def cache_dir(self) -> Path:
        """A local, private folder for what can be worked out again. Deleting records empties it."""
        folder = self.volume.cache_dir()
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        return folder

    def clear_cache(self) -> None:
        for folder in {self.volume.cache_dir(), Volume.cache_dir(self.volume)}:
            # A reader may be adding to the folder. It removes again what it made from deleted files.
            shutil.rmtree(folder, ignore_errors=True)
            if folder.exists():
                shutil.rmtree(folder)

    def files(self) -> list[DataFile]:
        """The live files, which hold every record acknowledged so far, some perhaps twice.

        While this object lives, they outlast a compaction by the grace period. If one is gone, list again.
        """
        if not self.exists:
            return []
        with self.failing_to("read"):
            self.volume.announce_reader()
            return self.catalog.listing().live

    def append(self, records: Iterable[Record]) -> None:
        """Add records, which are durable on return. Raises `Unavailable` if they may not be."""
        self.append_table(table_of(records))

    def append_table(self, table: pa.Table) -> None:
        """Like `append`, for rows of `SCHEMA` in any order."""
        refs = table["ref"].unique().to_pylist()
        with self.failing_to("write to", Unavailable):
            if not self.exists:
                self._create()
            in_parallel(lambda ref: self._write_batch(ref, table, alone=len(refs) == 1), refs)
        self._settled_until = 0.0

    def _write_batch(self, ref: str | None, table: pa.Table, *, alone: bool) -> None:
        from agentdiff_collector.store.merge import in_order, of_ref

        with Draft.open(self.volume, partition_of(ref)) as draft:
            for piece in in_order([table if alone else of_ref(table, ref)]):
                draft.write(piece)
            draft.publish(merged=False)

    def compact(self, *, full: bool = False, wait: bool = True, stop: Event | None = None) -> "Compacted":
        """Merge small files, and remove those replaced. It is cheap when there is nothing to do.

        `full` also merges large files and refreshes all stale facts. Setting `stop` ends it early, with
        nothing lost. Without `wait` it does nothing while another process compacts. Nor does it list a
        bucket, where listings are billed, until this object has written again or the grace period is over.
        """
        # Arrow's compute functions are slow to import, and a collector should be ready at once.
        from agentdiff_collector.store.compaction import Compacted, Compaction

        if (not wait and time.monotonic() < self._settled_until) or not self.exists:
            return Compacted()
        # This is set first, so that a write during the compaction clears it.
        self._settled_until = 0.0 if self.is_local else time.monotonic() + GRACE_SECONDS
        done = None
        try:
            with self.failing_to("compact", Unavailable), self.volume.rewriting(wait=wait) as mine:
                done = (
                    Compaction(self.catalog, full=full, stop=stop or Event()).run() if mine else Compacted()
                )
            return done
        finally:
            if done is None or done.files_after != done.files_before:
                self._settled_until = 0.0

    @contextmanager
    def failing_to(self, verb: str, kind: type[CollectorError] = StoreError) -> Iterator[None]:
        """Turn a failure of the disk or the bucket into an error for the user."""
        with _explained(f"cannot {verb} the store at {self.location}", kind):
            yield


@contextmanager
def _explained(failure: str, kind: type[CollectorError]) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise kind(f"{failure}: {os.strerror(error.errno) if error.errno else error}") from error
