"""Where a store's segments are kept on this machine, and when they are removed."""

import hashlib
import os
import shutil
import tempfile
import time
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from pyarrow.fs import FileType

from agentdiff.runs.tables.derive import Job
from agentdiff.runs.tables.grouping import Request
from agentdiff.runs.tables.segment import DRAFT_PREFIX, Segment
from agentdiff.runs.tables.version import code_version
from agentdiff_collector.store import DataFile, Store
from agentdiff_collector.store.catalog import GRACE_SECONDS

_UNUSED_FOR_SECONDS = 14 * 86_400


class SegmentCache:
    """The segments of one request. Any number of processes may use them at once."""

    def __init__(self, store: Store, request: Request) -> None:
        self._store = store
        self._variant = digest([code_version(), repr(request)])

    def segments(self, live: Mapping[str, DataFile]) -> list[Segment]:
        """Those made only from `live` files, by key. This also removes what no reader can use any more."""
        found = []
        scratch = [_scratch_of(self._store)] if self._store.location in _scratch else []
        for root in {folder_of(self._store), *scratch}:
            for folder in root.glob("tables/*/*"):
                segment = None if folder.name.startswith(DRAFT_PREFIX) else Segment.at(folder)
                if segment is None:
                    remove_if_unused(folder, GRACE_SECONDS)
                elif not all(
                    key in live and live[key].size == size for key, size in segment.about.files.items()
                ):
                    # A file that is not live may be newer than the listing, or replaced but still being read.
                    if not self._exist(segment.about.files.keys() - live.keys()):
                        segment.remove()
                elif folder.parent.name == self._variant:
                    found.append(segment)
                else:
                    remove_if_unused(folder, _UNUSED_FOR_SECONDS)
        return found

    def add(self, job: Job, tables: Mapping[str, bytes]) -> Segment:
        """Raises `FileNotFoundError` if one of the job's files has been deleted since it was read."""
        keys = [file.key for file in job.files]
        if self._exist(keys):
            segment = self._write(job, tables)
            # A deletion removes files, then empties the cache. One that ended before the write shows here.
            if self._exist(keys):
                return segment
            segment.remove()
        raise FileNotFoundError(job.files[0].path)

    def _write(self, job: Job, tables: Mapping[str, bytes]) -> Segment:
        place, is_partial = Path("tables", self._variant, job.name), job.units is not None
        try:
            return Segment.write(folder_of(self._store) / place, job.files, tables, is_partial=is_partial)
        except OSError:
            # The store's disk may be full, and reading must still work.
            return Segment.write(_scratch_of(self._store) / place, job.files, tables, is_partial=is_partial)

    def _exist(self, keys: Iterable[str]) -> bool:
        paths = [f"{self._store.volume.root}/{key}" for key in keys]
        return all(info.type == FileType.File for info in self._store.filesystem.get_file_info(paths))


def mark_used(segments: Sequence[Segment]) -> None:
    for segment in segments:
        with suppress(OSError):
            os.utime(segment.folder)


def remove_if_unused(folder: Path, seconds: float) -> None:
    with suppress(OSError):
        if folder.stat().st_mtime < time.time() - seconds:
            shutil.rmtree(folder)


def digest(parts: Iterable[str]) -> str:
    return hashlib.sha256("\0".join(parts).encode(errors="surrogatepass")).hexdigest()[:24]


def folder_of(store: Store) -> Path:
    """Where to keep working files: the store's cache, or a private one if the store cannot be written to."""
    with suppress(OSError):
        if store.exists and os.access(store.cache_dir, os.W_OK):
            return store.cache_dir
    return _scratch_of(store)


_scratch: dict[str, tempfile.TemporaryDirectory[str]] = {}


def _scratch_of(store: Store) -> Path:
    """A folder that is removed when this process ends."""
    if store.location not in _scratch:
        _scratch[store.location] = tempfile.TemporaryDirectory(prefix="agentdiff-")
    return Path(_scratch[store.location].name)
