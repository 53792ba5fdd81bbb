"""How `exec` and `run` find a `serve` on their store: a note that its process keeps locked while it lives."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec

from agentdiff_collector.redaction import Redaction
from agentdiff_collector.store import Store


class Endpoints(msgspec.Struct, frozen=True, kw_only=True):
    http_endpoint: str
    grpc_endpoint: str
    http_port: int
    grpc_port: int


class _Note(msgspec.Struct):
    endpoints: Endpoints
    redaction: str


@contextmanager
def announced(location: str, endpoints: Endpoints, redaction: Redaction) -> Iterator[None]:
    """Let `find_collector` find these endpoints, which must need no token or certificate."""
    if (folder := _folder(location)) is None:
        yield
        return
    folder.mkdir(mode=0o700, exist_ok=True)
    path = folder / f"{os.getpid()}-{endpoints.http_port}.json"
    with path.open("wb") as note:
        path.chmod(0o600)
        fcntl.flock(note, fcntl.LOCK_EX)
        note.write(msgspec.json.encode(_Note(endpoints, redaction.digest)))
        note.flush()
        try:
            yield
        finally:
            path.unlink(missing_ok=True)


def find_collector(location: str, redaction: Redaction | None = None) -> Endpoints | None:
    """A live `serve` on this store. If any redaction is asked for, one that has the same rules."""
    folder = _folder(location)
    for path in sorted(folder.glob("*.json")) if folder else ():
        with suppress(OSError, msgspec.DecodeError), path.open("rb") as file:
            note = msgspec.json.decode(file.read(), type=_Note)
            try:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except BlockingIOError:
                if not (redaction and redaction.digest) or redaction.digest == note.redaction:
                    return note.endpoints
            else:
                path.unlink()
    return None


def _folder(location: str) -> Path | None:
    store = Store.open(location)
    return Path(store.location) / "collectors" if store.is_local and store.exists else None
