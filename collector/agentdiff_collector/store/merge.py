"""Merges sorted files into one sorted stream, with a piece of each in memory and each record once."""

from bisect import bisect_right
from collections.abc import Iterator

import pyarrow as pa
import pyarrow.compute as pc

from agentdiff_collector.store.schema import Key


class _Cursor:
    def __init__(self, source: Iterator[pa.Table]) -> None:
        self._source = source
        self._advance()

    def _advance(self) -> None:
        self._piece = next((piece for piece in self._source if piece.num_rows), None)
        self.keys = [] if self._piece is None else _keys(self._piece)

    def take_through(self, bound: Key) -> pa.Table:
        assert self._piece is not None
        count = len(self.keys) if self.keys[-1] <= bound else bisect_right(self.keys, bound)
        taken, self._piece, self.keys = self._piece[:count], self._piece[count:], self.keys[count:]
        if not self.keys:
            self._advance()
        return taken


def _keys(table: pa.Table) -> list[Key]:
    columns = (table["trace_id"].fill_null(""), table["start_ns"], table["record_id"])
    return list(zip(*(column.to_pylist() for column in columns), strict=True))


def merged(sources: list[Iterator[pa.Table]]) -> Iterator[pa.Table]:
    cursors = [_Cursor(source) for source in sources]
    while cursors := [cursor for cursor in cursors if cursor.keys]:
        # No source can still hold a key up to this one, so all copies of a record meet in one step.
        bound = min(cursor.keys[-1] for cursor in cursors)
        yield in_order([cursor.take_through(bound) for cursor in cursors])


def in_order(tables: list[pa.Table]) -> pa.Table:
    """The rows sorted by key. Of a record's copies, the one that ended last stays."""
    table = pa.concat_tables(tables)
    keys = table.select(["start_ns", "record_id", "end_ns"])
    keys = keys.append_column("trace_id", table["trace_id"].fill_null(""))
    ascending = [(name, "ascending") for name in ("trace_id", "start_ns", "record_id")]
    order = pc.sort_indices(keys, [*ascending, ("end_ns", "descending")])
    if len(order) > 1:
        ids = table["record_id"].take(order).combine_chunks()
        order = pa.concat_arrays([order[:1], order[1:].filter(pc.not_equal(ids[1:], ids[:-1]))])
    return table.take(order)
