"""Merges sorted files into one sorted stream, with a piece or two of each in memory and each record once."""

from bisect import bisect_right
from collections.abc import Iterator

import pyarrow as pa
import pyarrow.compute as pc

from agentdiff_collector.rows import SCHEMA, Key
from agentdiff_collector.store.parquet import PIECE_BYTES


class _Cursor:
    def __init__(self, source: Iterator[pa.Table]) -> None:
        self._source, self._rows, self._low = source, SCHEMA.empty_table(), 0
        self.keys: list[Key] = []
        self._top_up()

    def _top_up(self) -> None:
        # Reading before a piece is used up keeps the steps large, and a step has a fixed cost.
        while len(self.keys) <= self._low and (piece := next(self._source, None)) is not None:
            self._rows, self._low = pa.concat_tables([self._rows, piece]), len(piece) // 2
            columns = (piece["trace_id"].fill_null(""), piece["start_ns"], piece["record_id"])
            self.keys += zip(*(column.to_pylist() for column in columns), strict=True)

    def take_through(self, bound: Key) -> pa.Table:
        count = len(self.keys) if self.keys[-1] <= bound else bisect_right(self.keys, bound)
        taken, self._rows, self.keys = self._rows[:count], self._rows[count:], self.keys[count:]
        self._top_up()
        return taken


def merged(sources: list[Iterator[pa.Table]]) -> Iterator[pa.Table]:
    if len(sources) == 1:
        yield from sources[0]
        return
    cursors = [_Cursor(source) for source in sources]
    while cursors := [cursor for cursor in cursors if cursor.keys]:
        # No source can still hold a key up to this one, so all copies of a record meet in one step.
        bound = min(cursor.keys[-1] for cursor in cursors)
        yield from in_order([cursor.take_through(bound) for cursor in cursors if cursor.keys[0] <= bound])


def of_ref(table: pa.Table, ref: str | None) -> pa.Table:
    return table.filter(pc.is_in(table["ref"], pa.array([ref], pa.string())))


def in_order(tables: list[pa.Table]) -> Iterator[pa.Table]:
    """The rows sorted by key, in pieces. Of a record's copies, the one that ended last stays.

    It empties `tables`, so that the rows are not held twice.
    """
    table = pa.concat_tables(tables).combine_chunks()
    tables.clear()
    keys = table.select(["start_ns", "record_id", "end_ns"])
    keys = keys.append_column("trace_id", table["trace_id"].fill_null(""))
    ascending = [(name, "ascending") for name in ("trace_id", "start_ns", "record_id")]
    order = pc.sort_indices(keys, [*ascending, ("end_ns", "descending")])
    ids = table["record_id"].take(order).combine_chunks()
    order = pa.concat_arrays([order[:1], order[1:].filter(pc.not_equal(ids[1:], ids[:-1]))])
    rows = max(1, len(table) * PIECE_BYTES // table.nbytes)
    for start in range(0, len(order), rows):
        yield table.take(order[start : start + rows])
