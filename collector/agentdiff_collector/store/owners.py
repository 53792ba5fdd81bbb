"""Which ref an untagged record belongs to, going by the tagged records of its trace.

A trace id alone does not say: an agent that seeds `random` sends the same ids at every ref. Time tells
those apart.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress

import pyarrow as pa
import pyarrow.compute as pc

from agentdiff_collector.store.layout import DataFile
from agentdiff_collector.store.parquet import Damaged, pieces
from agentdiff_collector.store.volume import Volume

Extent = tuple[int, int]


class Owners:
    """For some trace ids, the time that each partition's tagged records cover."""

    def __init__(self, volume: Volume, files: Iterable[DataFile], trace_ids: pa.Array) -> None:
        self._extents: dict[str, dict[str, list[Extent]]] = defaultdict(lambda: defaultdict(list))
        for file in files:
            if not file.unassigned and len(trace_ids):
                with suppress(Damaged):
                    self._add(
                        file, pieces(volume, file, ["trace_id", "ref", "start_ns", "end_ns"]), trace_ids
                    )
        for by_partition in self._extents.values():
            for partition, extents in by_partition.items():
                by_partition[partition] = _united(extents)

    def _add(self, file: DataFile, tables: Iterable[pa.Table], trace_ids: pa.Array) -> None:
        table = pa.concat_tables(tables)
        table = table.filter(pc.and_(table["ref"].is_valid(), pc.is_in(table["trace_id"], trace_ids)))
        columns = (table[name].to_pylist() for name in ("trace_id", "start_ns", "end_ns"))
        for trace_id, start, end in zip(*columns, strict=True):
            self._extents[trace_id][file.partition].append((start, max(start, end)))

    def __bool__(self) -> bool:
        return bool(self._extents)

    def certain(self, table: pa.Table) -> list[str | None]:
        """For each row, the one partition with a tagged span of its trace that was open at its start."""
        found = ([name for name, gap in gaps.items() if not gap] for gaps in self._gaps(table))
        return [names[0] if len(names) == 1 else None for names in found]

    def nearest(self, table: pa.Table) -> list[set[str]]:
        """For each row, the partitions whose tagged records of its trace are closest in time."""
        return [{name for name in gaps if gaps[name] == min(gaps.values())} for gaps in self._gaps(table)]

    def _gaps(self, table: pa.Table) -> Iterable[dict[str, int]]:
        for trace_id, time in zip(table["trace_id"].to_pylist(), table["start_ns"].to_pylist(), strict=True):
            yield {
                partition: _distance(time, extents)
                for partition, extents in self._extents.get(trace_id, {}).items()
            }


def _united(extents: list[Extent]) -> list[Extent]:
    """The same times, in order and without overlap."""
    united: list[Extent] = []
    for start, end in sorted(extents):
        if united and start <= united[-1][1]:
            united[-1] = (united[-1][0], max(end, united[-1][1]))
        else:
            united.append((start, end))
    return united


def _distance(time: int, united: list[Extent]) -> int:
    index = bisect_left(united, (time, time))
    return min(max(start - time, time - end, 0) for start, end in united[max(index - 1, 0) : index + 1])


def distinct_trace_ids(tables: Iterable[pa.Table]) -> pa.Array:
    ids = [pc.unique(table["trace_id"]) for table in tables]
    return pc.unique(pa.chunked_array(ids, pa.string())).drop_null()
