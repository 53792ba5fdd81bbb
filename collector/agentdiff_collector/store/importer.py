"""Adds only the records that a store lacks, so that importing a file again writes nothing."""

from collections.abc import Iterable
from contextlib import suppress
from itertools import compress

import pyarrow as pa

from agentdiff_collector.records import Record
from agentdiff_collector.store.layout import DataFile
from agentdiff_collector.store.parquet import Damaged, pieces
from agentdiff_collector.store.schema import rows_of
from agentdiff_collector.store.seen import SeenIds
from agentdiff_collector.store.store import Store


class Importer:
    """Knows the store as it was at the start. A record repeated later is left for compaction to drop."""

    def __init__(self, store: Store) -> None:
        self._store = store
        with store.failing_to("read"):
            self._unread = set(store.catalog.listing().live if store.exists else ())
        self._seen = SeenIds()

    def append(self, records: Iterable[Record]) -> int:
        """Like `Store.append`. Returns how many of the records were stored before."""
        rows = rows_of(records)
        if not rows:
            return 0
        _, starts, ids = zip(*(row.key for row in rows), strict=True)
        first, last = min(starts), max(starts)
        self._learn([file for file in self._unread if file.overlaps(first, last)])
        new = list(compress(rows, self._seen.lacks(pa.array(ids, pa.int64())).to_pylist()))
        self._store.append_rows(new)
        return len(rows) - len(new)

    def _learn(self, files: list[DataFile]) -> None:
        ids = []
        for file in files:
            self._unread.remove(file)
            # Every column is checked, since importing again is how a damaged file's records are restored.
            with self._store.failing_to("read"), suppress(Damaged, FileNotFoundError):
                ids += [piece["record_id"] for piece in pieces(self._store.volume, file)]
        self._seen.add(ids)
