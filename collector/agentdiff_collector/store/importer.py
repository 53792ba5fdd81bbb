"""Adds only the records that a store lacks, so that importing a file again writes nothing."""

from collections.abc import Iterable
from contextlib import suppress

from agentdiff_collector.records import Record
from agentdiff_collector.rows import table_of
from agentdiff_collector.store.layout import DataFile
from agentdiff_collector.store.parquet import Damaged, pieces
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
        rows = table_of(records)
        if not rows:
            return 0
        starts = rows["start_ns"].to_numpy()
        first, last = int(starts.min()), int(starts.max())
        self._learn([file for file in self._unread if file.overlaps(first, last)])
        new = rows.filter(self._seen.lacks(rows["record_id"]))
        self._store.append_table(new)
        return len(rows) - len(new)

    def _learn(self, files: list[DataFile]) -> None:
        ids = []
        for file in files:
            self._unread.remove(file)
            # Every column is checked, since importing again is how a damaged file's records are restored.
            with self._store.failing_to("read"), suppress(Damaged, FileNotFoundError):
                ids += [piece["record_id"] for piece in pieces(self._store.volume, file)]
        self._seen.add(ids)
