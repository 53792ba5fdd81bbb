"""A store in a local directory: files are synced, then renamed into place.

Three advisory locks, each on a folder, end with the process that holds them: the root for whoever rewrites
files, `records/` for readers, and `drafts/` for writers.
"""

import fcntl
import os
import tempfile
import weakref
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path

from pyarrow.fs import LocalFileSystem

from agentdiff_collector.errors import StoreError
from agentdiff_collector.store.layout import CACHE, DAMAGED, DRAFTS, MARKER, RECORDS, REFUSED, Entry
from agentdiff_collector.store.volume import Volume

_FOLDERS = (RECORDS, DRAFTS, CACHE, DAMAGED, REFUSED)


class Directory(Volume):
    remote = False

    def __init__(self, location: str) -> None:
        self._path = Path(location).expanduser().resolve()
        self.location = self.root = str(self._path)
        self.filesystem = LocalFileSystem()
        self._synced: set[Path] = set()
        self._announced = False

    def create(self, marker: bytes) -> None:
        self._path.mkdir(mode=0o700, parents=True, exist_ok=True)
        present = {path.name for path in self._path.iterdir()}
        if (self._path / MARKER).exists():
            return
        if taken := present.intersection(_FOLDERS):
            raise StoreError(
                f"{self.location} is not an agentdiff store (it has no {MARKER}), and its {min(taken)}/ "
                "would be overwritten. Give --store an empty or new directory."
            )
        # A directory that holds other things is the user's: neither hide them from git nor lock them away.
        shared = any(name != ".gitignore" and not name.startswith(f".{MARKER}") for name in present)
        if not shared:
            with suppress(PermissionError):  # a mounted volume can be writable and not ours
                self._path.chmod(0o700)
        ignored = (
            [f"/{name}" for name in (".gitignore", MARKER, "collectors", *_FOLDERS)] if shared else ["*"]
        )
        with suppress(FileExistsError), open(self._path / ".gitignore", "x", opener=_private) as file:
            file.write("\n".join(ignored) + "\n")
        with _temporary(self._path, f".{MARKER}") as draft:
            draft.write_bytes(marker)
            self.publish(draft, MARKER)
        with suppress(PermissionError):
            _sync(self._path.parent)

    def check_place(self) -> None:
        if self._path.is_file():
            raise StoreError(f"{self.location} is a file, and a store is a directory")

    def entries(self, folder: str) -> list[Entry]:
        found = []
        with suppress(FileNotFoundError), os.scandir(self._path / folder) as children:
            for child in children:
                key = f"{folder}/{child.name}"
                if child.is_dir():
                    found += self.entries(key)
                    continue
                with suppress(FileNotFoundError):
                    status = child.stat()
                    found.append(Entry(key, status.st_size, status.st_mtime))
        return found

    @contextmanager
    def draft(self) -> Iterator[Path]:
        folder = self._path / DRAFTS
        self._make(folder)
        with _locked(folder, fcntl.LOCK_SH), _temporary(folder, "draft-") as draft:
            yield draft

    def publish(self, draft: Path, key: str) -> None:
        target = self._path / key
        self._make(target.parent)
        _sync(draft)
        draft.rename(target)
        _sync(target.parent)

    def _make(self, folder: Path) -> None:
        if folder == self._path or (folder in self._synced and folder.is_dir()):
            return
        self._make(folder.parent)
        folder.mkdir(mode=0o700, exist_ok=True)
        _sync(folder.parent)
        self._synced.add(folder)

    def remove(self, keys: list[str]) -> None:
        paths = [self._path / key for key in keys]
        for path in paths:
            path.unlink(missing_ok=True)
        for folder in {path.parent for path in paths}:
            with suppress(FileNotFoundError):
                _sync(folder)

    def cache_dir(self) -> Path:
        writable = os.access(self._path / MARKER, os.F_OK) and os.access(self._path, os.W_OK)
        return self._path / CACHE if writable else super().cache_dir()

    def announce_reader(self) -> None:
        if not self._announced:
            with suppress(OSError):
                descriptor = os.open(self._path / RECORDS, os.O_RDONLY)
                weakref.finalize(self, os.close, descriptor)
                self._announced = True
                fcntl.flock(descriptor, fcntl.LOCK_SH)

    def without_readers(self) -> AbstractContextManager[bool]:
        return _locked(self._path / RECORDS, fcntl.LOCK_EX | fcntl.LOCK_NB)

    def rewriting(self, *, wait: bool) -> AbstractContextManager[bool]:
        return _locked(self._path, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB), unsupported=True)

    def tidy(self, *, wait: bool) -> None:
        with _locked(self._path / DRAFTS, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB)) as alone:
            if alone:
                self.remove([entry.key for entry in self.entries(DRAFTS)])
                for folder, _, files in os.walk(self._path / RECORDS, topdown=False):
                    if not files and folder != str(self._path / RECORDS):
                        with suppress(OSError):
                            Path(folder).rmdir()


def _private(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)


@contextmanager
def _temporary(folder: Path, prefix: str) -> Iterator[Path]:
    descriptor, name = tempfile.mkstemp(dir=folder, prefix=prefix)
    os.close(descriptor)
    try:
        yield Path(name)
    finally:
        Path(name).unlink(missing_ok=True)


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
        # On macOS, fsync leaves the data in the drive's own cache. Not every filesystem there offers more.
        if full := getattr(fcntl, "F_FULLFSYNC", None):
            with suppress(OSError):
                fcntl.fcntl(descriptor, full)
    finally:
        os.close(descriptor)


@contextmanager
def _locked(folder: Path, mode: int, *, unsupported: bool = False) -> Iterator[bool]:
    """Whether the lock is held. A missing folder, or a filesystem without locks, gives `unsupported`."""
    descriptor = None
    try:
        descriptor = os.open(folder, os.O_RDONLY)
        fcntl.flock(descriptor, mode)
        held = True
    except BlockingIOError:
        held = False
    except OSError:
        held = unsupported
    try:
        yield held
    finally:
        if descriptor is not None:
            os.close(descriptor)
