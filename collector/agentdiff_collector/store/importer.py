"""Adds only the records that a store lacks, so that importing a file again writes nothing."""

from collections.abc import Iterable
from contextlib import suppress

import numpy as np
from numpy.typing import NDArray

from agentdiff_collector.records import Record
from agentdiff_collector.store.layout import DataFile
from agentdiff_collector.store.parquet import Damaged, pieces
from agentdiff_collector.store.schema import rows_of
from agentdiff_collector.store.store import Store


class Importer:
    """Knows the store as it was at the start. A record repeated later is left for compaction to drop."""

    def __init__(self, store: Store) -> None:
        self._store = store
        with store.failing_to("read"):
            self._unread = set(store.catalog.listing().live if store.exists else ())
        self._known: NDArray[np.int64] = np.empty(0, np.int64)

    def append(self, records: Iterable[Record]) -> int:
        """Like `Store.append`. Returns how many of the records were stored before."""
        rows = rows_of(records)
        if not rows:
            return 0
        _, starts, ids = zip(*(row.key for row in rows), strict=True)
        self._learn([file for file in self._unread if file.overlaps(min(starts), max(starts))])
        wanted = np.array(ids, np.int64)
        known = np.searchsorted(self._known, wanted, "right") > np.searchsorted(self._known, wanted, "left")
        self._store.append_rows(row for row, stored in zip(rows, known, strict=True) if not stored)
        return int(known.sum())

    def _learn(self, files: list[DataFile]) -> None:
        ids = [self._known]
        for file in files:
            self._unread.remove(file)
            # Every column is read, since importing again is how a damaged file's records are restored.
            with self._store.failing_to("read"), suppress(Damaged, FileNotFoundError):
                ids += [piece["record_id"].to_numpy() for piece in pieces(self._store.volume, file)]
        if files:
            self._known = np.sort(np.concatenate(ids))
