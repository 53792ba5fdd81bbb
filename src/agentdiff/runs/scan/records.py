"""The stored records behind a run. Message bodies can be huge, so they are read only for those asked for."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from agentdiff_collector.records import Record
from agentdiff_collector.rows import SCHEMA, records_of
from agentdiff_collector.store import DataFile, Store
from agentdiff_collector.store.parquet import opened

_BODIES = {"attributes": "{}", "events": "[]", "links": "[]", "facts": "{}", "body": None, "extra": "{}"}
"""The columns that can be large, each with what stands for it in an outline."""
_LIGHT = [name for name in SCHEMA.names if name not in _BODIES]


class _Place(NamedTuple):
    file: DataFile
    group: int
    row: int
    size: int
    """The mean size of a row in its row group, in bytes."""


class RunRecords:
    """A run's spans and log records, each once, in order of time."""

    def __init__(self, store: Store, files: Sequence[DataFile], record_ids: Sequence[int]) -> None:
        self._store = store
        self._group = lru_cache(2)(self._read_group)
        found: dict[int, tuple[int, _Place, pa.Table]] = {}
        for file in files:
            for place, row in self._find(file, pa.array(record_ids, pa.int64())):
                found[row["record_id"][0].as_py()] = row["start_ns"][0].as_py(), place, row
        ordered = [found[key] for key in sorted(found, key=lambda key: (found[key][0], key))]
        self._places = [place for _, place, _ in ordered]
        self.rows = pa.concat_tables([SCHEMA.empty_table(), *(row for _, _, row in ordered)]).combine_chunks()
        """The stored rows, without their bodies."""
        self.ids: list[int] = self.rows["record_id"].to_pylist()
        self.outlines = records_of(self.rows)
        """The records with their ids, names, times and status, but no attributes, events or body."""

    def __iter__(self) -> Iterator[Record]:
        return map(self.whole, range(len(self._places)))

    def whole(self, at: int) -> Record:
        place = self._places[at]
        return records_of(self._group(place.file, place.group).take([place.row]))[0]

    def size(self, at: int) -> int:
        """About how many bytes `whole` would read for this record."""
        return self._places[at].size

    def _find(self, file: DataFile, ids: pa.Array) -> Iterator[tuple[_Place, pa.Table]]:
        with opened(self._store.volume, file) as parquet:
            for group in range(parquet.num_row_groups):
                held = pc.is_in(parquet.read_row_group(group, ["record_id"], use_threads=False)[0], ids)
                if rows := pc.indices_nonzero(held).to_pylist():
                    light, about = (
                        parquet.read_row_group(group, _LIGHT).take(rows),
                        parquet.metadata.row_group(group),
                    )
                    blank = {
                        name: pa.array([text] * len(rows), pa.string()) for name, text in _BODIES.items()
                    }
                    table = pa.table({name: light[name] for name in _LIGHT} | blank, schema=SCHEMA)
                    for at, row in enumerate(rows):
                        yield (
                            _Place(file, group, row, about.total_byte_size // about.num_rows),
                            table[at : at + 1],
                        )

    def _read_group(self, file: DataFile, group: int) -> pa.Table:
        with opened(self._store.volume, file) as parquet:
            return parquet.read_row_group(group, use_threads=False)
