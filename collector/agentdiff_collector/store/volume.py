"""What a store needs from the place that holds it. A directory and a bucket each provide it."""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext
from hashlib import sha256
from pathlib import Path
from typing import TypeVar

from pyarrow.fs import FileSystem

from agentdiff_collector.store.layout import Entry

Item = TypeVar("Item")
Result = TypeVar("Result")


class Volume(ABC):
    """Files named by keys. Methods raise `OSError`.

    Nothing that is acknowledged depends on a lock. A volume that has locks uses them to save work and to
    free space sooner.
    """

    location: str
    """As the user would name it."""
    root: str
    """As `filesystem` names it."""
    filesystem: FileSystem
    remote: bool

    @abstractmethod
    def create(self, marker: bytes) -> None:
        """Make a store here. Any number of processes may do so at once."""

    @abstractmethod
    def check_place(self) -> None:
        """Where no store was found, raise `StoreError` if none could be here either."""

    @abstractmethod
    def entries(self, folder: str) -> list[Entry]:
        """Every file under `folder`, at any depth."""

    @abstractmethod
    def draft(self) -> AbstractContextManager[Path]:
        """An empty private local file that no reader sees, which is gone afterwards."""

    @abstractmethod
    def publish(self, draft: Path, key: str) -> None:
        """Make the draft appear under `key`, whole or not at all, and durable on return."""

    @abstractmethod
    def remove(self, keys: list[str]) -> None:
        """Remove files for good. One that is gone already is no error."""

    def cache_dir(self) -> Path:
        """Where this machine keeps what it derived from the store. It may not exist yet."""
        home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
        return home / "agentdiff" / sha256(os.fsencode(self.location)).hexdigest()[:24]

    def announce_reader(self) -> None:  # noqa: B027
        """Ask that replaced files get their grace period for as long as this object lives."""

    def without_readers(self) -> AbstractContextManager[bool]:
        """True if it is certain that nobody reads, and then nobody starts to until the block ends."""
        return nullcontext(False)

    def rewriting(self, *, wait: bool) -> AbstractContextManager[bool]:
        """Take the turn to compact or delete. False if another has it and `wait` is not set."""
        return nullcontext(True)

    def tidy(self, *, wait: bool) -> None:  # noqa: B027
        """Remove what killed writers left behind, and empty folders."""


def in_parallel(work: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """For work that mostly waits, on a disk's sync or a bucket's round trip."""
    items = list(items)
    if len(items) < 2:
        return [work(item) for item in items]
    with ThreadPoolExecutor(8, thread_name_prefix="agentdiff-store") as pool:
        return list(pool.map(work, items))
