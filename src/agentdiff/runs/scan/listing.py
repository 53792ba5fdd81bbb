"""Reading from one listing of a store while collectors and compactors change it."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import TypeVar

from agentdiff.model.errors import AgentdiffError
from agentdiff_collector.errors import StoreError
from agentdiff_collector.store import DataFile, Store
from agentdiff_collector.store.parquet import Damaged, damage_in

T = TypeVar("T")

_ATTEMPTS = 10


class Listing:
    def __init__(self, store: Store) -> None:
        self._store = store
        self.damaged: dict[DataFile, str] = {}
        """Files that are left out, each with what is wrong with it."""

    def read(self, work: Callable[[list[DataFile]], T]) -> T:
        """Call `work` with the live files, and again if one of them vanished or proved damaged."""
        attempts = 0
        # Finding a damaged file is progress, however many there are.
        while (attempts := attempts + 1) <= _ATTEMPTS + len(self.damaged):
            files = self._readable()
            try:
                return work(files)
            except AgentdiffError:
                raise
            except Damaged as damage:
                self.damaged[damage.file] = damage.cause
            except Exception:
                # DuckDB's errors seldom say which file is at fault, so ask the store.
                if not self._one_is_gone(files) and not self._found_damage(files):
                    raise
        raise StoreError(
            f"the files in {self._store.location} kept changing while they were read. Try again."
        )

    def _readable(self) -> list[DataFile]:
        return [file for file in self._store.files() if file not in self.damaged]

    def _one_is_gone(self, files: Sequence[DataFile]) -> bool:
        return not {file.path for file in files} <= {file.path for file in self._readable()}

    def _found_damage(self, files: Sequence[DataFile]) -> bool:
        known = len(self.damaged)
        for file in files:
            with self._store.failing_to("read"), suppress(FileNotFoundError):
                if damage := damage_in(self._store.volume, file):
                    self.damaged[file] = damage.cause
        return len(self.damaged) > known
