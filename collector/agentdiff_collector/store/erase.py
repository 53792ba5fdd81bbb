"""Deletes records for good: from live files, replaced files, abandoned drafts and this machine's cache."""

import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field

import pyarrow.compute as pc

from agentdiff_collector.errors import Unavailable
from agentdiff_collector.store.layout import DataFile
from agentdiff_collector.store.parquet import Damaged, Draft, pieces
from agentdiff_collector.store.refusals import refusals
from agentdiff_collector.store.selection import COLUMNS, Selection
from agentdiff_collector.store.store import Store
from agentdiff_collector.store.verify import set_aside

Choose = Callable[[list[DataFile]], Selection]

_ATTEMPTS = 5
_UPLOAD_SECONDS = 1.0


@dataclass
class Erased:
    records: int = 0
    size: int = 0
    """The records' share of their files' bytes."""
    unchecked: set[str] = field(default_factory=set)
    """The paths of damaged files, which may hold some of the records still."""

    def add(self, other: "Erased") -> None:
        self.records += other.records
        self.size += other.size
        self.unchecked |= other.unchecked


def erase(store: Store, choose: Choose, *, dry_run: bool = False) -> Erased:
    """Delete what `choose` selects from the live files. If interrupted, it can be run again."""
    with store.failing_to("delete from"):
        if dry_run:
            files = store.files()
            return _Eraser(store, choose(files), Erased(), dry_run=True).over(files)
        total = Erased()
        with store.volume.rewriting(wait=True):
            try:
                _erase(store, choose, total)
            finally:
                if total.records:
                    store.clear_cache()
        return total


def _erase(store: Store, choose: Choose, total: Erased) -> None:
    selection = None
    for _ in range(_ATTEMPTS):
        # Replaced files hold the records too, and would be live again once their replacement was removed.
        files = store.catalog.sweep(grace=0)
        with suppress(FileNotFoundError):
            selection = selection or choose(files)
            before = total.records
            _Eraser(store, selection, total, dry_run=False).over(files)
            store.catalog.sweep(grace=0)
            if store.is_local or total.records == before:
                return
        # A bucket has no locks. A compactor may be uploading what it read before this began, so look again.
        time.sleep(_UPLOAD_SECONDS)
    raise Unavailable(
        f"records to delete keep appearing in {store.location}. Stop what sends them, and run this again."
    )


class _Eraser:
    def __init__(self, store: Store, selection: Selection, erased: Erased, *, dry_run: bool) -> None:
        self._volume, self._selection, self._dry_run = store.volume, selection, dry_run
        self._erased = erased

    def over(self, files: list[DataFile]) -> Erased:
        # Only the tagged records say whose the unassigned ones are, so they must outlast them.
        self._erase_from(file for file in files if file.unassigned)
        self._erase_from(file for file in files if not file.unassigned)
        self._erase_set_aside()
        if not self._dry_run:
            noted = (refusal.file for refusal in refusals(self._volume))
            self._volume.remove([file.key for file in noted if self._selection.of_file(file)])
        return self._erased

    def _erase_from(self, files: Iterable[DataFile]) -> None:
        counts = {file: count for file in files if (count := self._count(file))}
        # Whole files go first, which makes room on a full disk to rewrite the others.
        whole = [file for file, count in counts.items() if count == file.rows]
        if not self._dry_run:
            self._volume.remove([file.key for file in whole])
        for file in whole:
            self._erased.add(Erased(counts.pop(file), file.size))
        for file, count in counts.items():
            try:
                if not self._dry_run:
                    self._rewrite(file)
                self._erased.add(Erased(count, file.size * count // file.rows))
            except Damaged:
                self._erased.unchecked.add(file.path)

    def _count(self, file: DataFile) -> int:
        if (known := self._selection.of_file(file)) is not None:
            return file.rows if known else 0
        try:
            masks = (self._selection.mask(file, table) for table in pieces(self._volume, file, COLUMNS))
            return sum(pc.sum(mask).as_py() for mask in masks)
        except Damaged:
            self._erased.unchecked.add(file.path)
            return 0

    def _rewrite(self, file: DataFile) -> None:
        with Draft.open(self._volume, file.partition) as draft:
            for piece in pieces(self._volume, file):
                draft.write(piece.filter(pc.invert(self._selection.mask(file, piece))))
            draft.publish([file])

    def _erase_set_aside(self) -> None:
        for file in set_aside(self._volume):
            known = self._selection.of_file(file)
            if known is None:
                self._erased.unchecked.add(file.path)
            elif known and not self._dry_run:
                self._volume.remove([file.key])
