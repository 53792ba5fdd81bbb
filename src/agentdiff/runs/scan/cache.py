"""Results kept between commands. Deleting the cache loses nothing, and a cache that fails is no error."""

import hashlib
import os
import tempfile
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

import msgspec
import pyarrow as pa

import agentdiff
import agentdiff_collector
from agentdiff_collector.store import DataFile, Store

_UNUSED_FOR_SECONDS = 14 * 86_400
_DIGEST_SIZE = 16


class Entry:
    """One cached result, with the files that it was made from.

    It carries two stamps: every file in the store at the time, which is quick to check, and the files
    that mattered, which takes a query to find but survives writes to other refs.
    """

    def __init__(self, folder: Path, *identity: object) -> None:
        self._path = folder / f"{_digest([_code_version(), *map(repr, identity)]).hex()}.bin"

    def is_current(self, listing: Iterable[DataFile]) -> bool:
        """Whether the store has not changed at all since the entry was written."""
        with suppress(OSError), self._path.open("rb") as stream:
            return stream.read(_DIGEST_SIZE) == _stamp(listing)
        return False

    def read(self, files: Iterable[DataFile]) -> Iterator[bytes] | None:
        """The result's chunks, if `files` are those of either stamp."""
        with suppress(OSError), self._path.open("rb") as stream:
            if _stamp(files) in (stream.read(_DIGEST_SIZE), stream.read(_DIGEST_SIZE)):
                checksum, content = stream.read(_DIGEST_SIZE), stream.read()
                if checksum == _checksum(content):
                    with suppress(OSError):
                        self._path.touch()
                    chunks = msgspec.msgpack.decode(content, type=list[tuple[int, bytes]])
                    return (pa.decompress(packed, size, "zstd", asbytes=True) for size, packed in chunks)
        return None

    def write(
        self, chunks: Iterable[bytes], *, listing: Iterable[DataFile], inputs: Iterable[DataFile]
    ) -> None:
        content = msgspec.msgpack.encode(
            [(len(chunk), pa.compress(chunk, "zstd", asbytes=True)) for chunk in chunks]
        )
        folder = self._path.parent
        with suppress(OSError):
            for old in (*folder.glob("*.bin"), *folder.glob("*.part")):
                if old.stat().st_mtime < time.time() - _UNUSED_FOR_SECONDS:
                    old.unlink()
            with tempfile.NamedTemporaryFile(dir=folder, suffix=".part", delete=False) as stream:
                stream.writelines([_stamp(listing), _stamp(inputs), _checksum(content), content])
            Path(stream.name).replace(self._path)


def _stamp(files: Iterable[DataFile]) -> bytes:
    return _digest(sorted(f"{file.path} {file.size}" for file in files))


def _digest(parts: Iterable[str]) -> bytes:
    return _checksum(os.fsencode("\0".join(parts)))


def _checksum(content: bytes) -> bytes:
    return hashlib.sha256(content).digest()[:_DIGEST_SIZE]


def folder_of(store: Store) -> Path:
    """Where to keep working files: the store's cache, or a private one if the store cannot be written to."""
    with suppress(OSError):
        if store.exists and os.access(store.cache_dir, os.W_OK):
            return store.cache_dir
    return Path(_scratch().name)


@cache
def _scratch() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(prefix="agentdiff-")


@cache
def _code_version() -> str:
    """A digest of our own code, so that no one has to remember to raise a number."""
    sources = (
        p for package in (agentdiff, agentdiff_collector) for p in Path(package.__path__[0]).rglob("*.py")
    )
    return _checksum(b"".join(source.read_bytes() for source in sorted(sources))).hex()
