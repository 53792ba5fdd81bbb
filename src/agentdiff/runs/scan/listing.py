"""Reading from one listing of a store while collectors and compactors change it."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import TypeVar

from agentdiff.model.errors import AgentdiffError
from agentdiff_collector.errors import StoreError
from agentdiff_collector.store import DataFile, Store
from agentdiff_collector.store.parquet import damage_in

T = TypeVar("T")

_ATTEMPTS = 10


class Listing:
    def __init__(self, store: Store) -> None:
        self._store = store
        self.damaged: dict[str, str] = {}
        """Files that are left out, each with what is wrong with it."""
        self.latest: list[DataFile] = []
        """The files of the latest reading."""

    def read(self, work: Callable[[list[DataFile]], T]) -> T:
        """Call `work` with the live files, and again if one of them vanished or proved damaged."""
        for _ in range(_ATTEMPTS):
            files = self.latest = self._readable()
            try:
                return work(files)
            except AgentdiffError:
                raise
            except Exception:
                # Each engine has its own errors, and few say which file is at fault, so ask the store.
                if not self._one_is_gone(files) and not self._found_damage(files):
                    raise
        raise StoreError(
            f"the files in {self._store.location} kept changing while they were read. Try again."
        )

    def _readable(self) -> list[DataFile]:
        return [file for file in self._store.files() if file.path not in self.damaged]

    def _one_is_gone(self, files: Sequence[DataFile]) -> bool:
        return not {file.path for file in files} <= {file.path for file in self._readable()}

    def _found_damage(self, files: Sequence[DataFile]) -> bool:
        known = len(self.damaged)
        for file in files:
            with self._store.failing_to("read"), suppress(FileNotFoundError):
                if damage := damage_in(self._store.volume, file):
                    self.damaged[file.path] = damage.cause
        return len(self.damaged) > known
