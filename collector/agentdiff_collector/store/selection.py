"""Sets of stored records, to delete or to export: those of a ref, of a run, or from before some time."""

from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from agentdiff_collector.rows import table_of
from agentdiff_collector.store.layout import SECOND_NS, DataFile
from agentdiff_collector.store.owners import Owners, distinct_trace_ids
from agentdiff_collector.store.parquet import Damaged, pieces
from agentdiff_collector.store.volume import Volume

COLUMNS = ("record_id", "trace_id", "start_ns", "end_ns")
"""All that a selection looks at."""

# A trace that goes on this soon after a cutoff is kept whole, back to this long before it.
_PAUSE_NS = 600 * SECOND_NS
_LONGEST_TRACE_NS = 86_400 * SECOND_NS


@dataclass(frozen=True)
class Selection:
    of_file: Callable[[DataFile], bool | None]
    """True for all of a file's rows, False for none, None if it takes reading them."""
    of_rows: Callable[[DataFile, pa.Table], pa.ChunkedArray]

    def mask(self, file: DataFile, table: pa.Table) -> pa.ChunkedArray:
        known = self.of_file(file)
        return (
            self.of_rows(file, table) if known is None else pa.chunked_array([pa.repeat(known, len(table))])
        )

    def __or__(self, other: "Selection") -> "Selection":
        def of_file(file: DataFile) -> bool | None:
            answers = self.of_file(file), other.of_file(file)
            return True if True in answers else None if None in answers else False

        return Selection(of_file, lambda file, table: pc.or_(self.mask(file, table), other.mask(file, table)))

    def __invert__(self) -> "Selection":
        return Selection(
            lambda file: None if (known := self.of_file(file)) is None else not known,
            lambda file, table: pc.invert(self.mask(file, table)),
        )

    def __sub__(self, other: "Selection") -> "Selection":
        return ~(~self | other)


def of_rows_like(rows: pa.Table) -> Selection:
    """The records that these rows are, by their `start_ns` and `record_id`."""
    starts, ids = pc.min_max(rows["start_ns"]).as_py(), rows["record_id"].combine_chunks()
    return Selection(
        lambda file: None if len(ids) and file.overlaps(starts["min"], starts["max"]) else False,
        lambda _, table: pc.is_in(table["record_id"], ids),
    )


NOTHING = of_rows_like(table_of([]))


def of_partitions(volume: Volume, files: list[DataFile], partitions: Collection[str]) -> Selection:
    """These refs' partitions, and the unassigned records of their traces."""
    own = distinct_trace_ids(_tables(volume, [file for file in files if file.partition in partitions]))
    untagged = [
        table.filter(pc.is_in(table["trace_id"], own))
        for table in _tables(volume, [file for file in files if file.unassigned and len(own)])
    ]
    children = NOTHING
    if untagged:
        table = pa.concat_tables(untagged)
        nearest = Owners(volume, files, pc.unique(table["trace_id"])).nearest(table)
        # A record that another ref has as good a claim to stays, for that ref.
        table = table.filter(pa.array([bool(n) and n.issubset(partitions) for n in nearest], pa.bool_()))
        children = of_rows_like(table)
    return Selection(lambda file: file.partition in partitions, NOTHING.of_rows) | children


def ended_before(volume: Volume, files: list[DataFile], cutoff_ns: int) -> Selection:
    """The records of traces that were over by then. A trace that straddles the time is not cut."""
    cutoff_ns = min(max(cutoff_ns, 0), 2**63 - 1 - _PAUSE_NS)
    near = [file for file in files if file.overlaps(cutoff_ns, cutoff_ns + _PAUSE_NS)]
    start, end = pc.field("start_ns"), pc.field("end_ns")
    going_on = ((start >= cutoff_ns) | (end >= cutoff_ns)) & (start <= cutoff_ns + _PAUSE_NS)
    unfinished = distinct_trace_ids(table.filter(going_on) for table in _tables(volume, near))
    earliest = cutoff_ns - _LONGEST_TRACE_NS

    def of_file(file: DataFile) -> bool | None:
        return True if file.last_ns < earliest else False if file.first_ns >= cutoff_ns else None

    def of_rows(file: DataFile, table: pa.Table) -> pa.ChunkedArray:
        # A record with no time at all is as old as the newest in its file.
        latest = pc.max_element_wise(table["start_ns"], table["end_ns"])
        latest = pc.if_else(pc.equal(latest, 0), min(file.last_ns, cutoff_ns), latest)
        spared = pc.and_(pc.is_in(table["trace_id"], unfinished), pc.greater_equal(latest, earliest))
        return pc.and_not(pc.less(latest, cutoff_ns), spared)

    return Selection(of_file, of_rows)


def _tables(volume: Volume, files: Iterable[DataFile]) -> Iterator[pa.Table]:
    """Damaged files are passed over here. Whoever applies the selection meets them, and names them."""
    for file in files:
        with suppress(Damaged):
            yield from pieces(volume, file, COLUMNS)
