"""A segment as one part of a `RunTable`: columns are read when asked for, and runs built when asked for."""

from collections.abc import Callable, Collection, Iterable
from functools import lru_cache
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from agentdiff.model.run import Run, Step
from agentdiff.model.summaries import STORED, passed_values
from agentdiff.model.table import Coded, Columns, Field, Indices, Part, RunTable, steps_in
from agentdiff.runs.tables.columns import (
    PRESENCE,
    RUN_COLUMNS,
    RUN_FIELDS,
    STEP_COLUMNS,
    STEP_FIELDS,
    VALUE_FIELDS,
    Codec,
    keywords_in,
)
from agentdiff.runs.tables.segment import ColumnFooter, Segment
from agentdiff_collector.store import DataFile

_GROUPS_KEPT = 24
_VARIED_BYTES = 8
"""A column that takes this much for each row has few values that repeat."""


class _StoredColumns(Columns):
    def __init__(self, segment: Segment, table: str, codecs: dict[str, Codec]) -> None:
        self._segment, self._table, self._codecs = segment, table, codecs
        self._bounds = [0, *accumulate(segment.group_sizes(table))]
        self.size = self._bounds[-1]
        self.overrides: dict[str, pa.Array] = {}
        """Columns that stand in for the stored ones."""

    def coded(self, field: Field, rows: Indices) -> Coded:
        name = _name(field)
        if (constant := self._footer(name).constant) is not None:
            return Coded(np.zeros(len(rows), dtype=np.int32), self._codecs[name].values(pa.array([constant])))
        stored = self.array(field, rows)
        if stored.null_count == len(stored):
            return Coded(np.zeros(len(rows), dtype=np.int32), [None])
        if not pa.types.is_dictionary(stored.type):
            stored = stored.dictionary_encode()
        # The index past the last value stands for None.
        indices = stored.indices.fill_null(len(stored.dictionary)).to_numpy()
        used = np.zeros(len(stored.dictionary) + 1, dtype=bool)
        used[indices] = True
        values = self._codecs[name].values(stored.dictionary.filter(used[:-1]))
        codes = indices if used[:-1].all() else (np.cumsum(used) - 1)[indices]
        return Coded(codes, [*values, None] if used[-1] else values)

    def tolist(self, field: Field, rows: Indices) -> list[Any]:
        return self._codecs[_name(field)].values(self.array(field, rows))

    def numbers(self, field: Field, rows: Indices) -> NDArray[np.float64]:
        numbers = self.array(field, rows).cast(pa.float64(), safe=False)
        return np.asarray(numbers.to_numpy(zero_copy_only=False))

    def known(self, field: Field, rows: Indices) -> NDArray[np.bool_]:
        # Most often a column has a value in every row or in none, and then the file's footer says so.
        if (nulls := self._footer(_name(field)).nulls) in (0, self.size):
            return np.full(len(rows), not nulls)
        if presence := PRESENCE.get(_name(field)):
            return np.asarray(self.array(presence, rows).to_numpy(zero_copy_only=False))
        return np.asarray(self.array(field, rows).is_valid().to_numpy(zero_copy_only=False))

    def among(self, field: Field, rows: Indices, texts: Collection[str]) -> NDArray[np.bool_]:
        held = pc.is_in(self._segment.read(self._table, _name(field)), pa.array(texts, pa.string()))
        return np.asarray(held.to_numpy()[rows])

    def array(self, field: Field, rows: Indices) -> pa.Array:
        name = _name(field)
        if name in self.overrides:
            return self.overrides[name].take(rows)
        footer = self._footer(name)
        if footer.nulls == self.size or not len(rows):
            return pa.nulls(len(rows))
        # Reading each text once hashes all of them, which is wasted on texts that seldom repeat.
        parquet = self._segment.open(self._table, name if footer.size < self.size * _VARIED_BYTES else None)
        cuts, pieces = np.searchsorted(rows, self._bounds).tolist(), []
        for group, (first, last) in enumerate(pairwise(cuts)):
            if first < last:
                column = parquet.read_row_group(group, [name], use_threads=False)[0]
                is_whole = last - first == len(column)
                pieces += (column if is_whole else column.take(rows[first:last] - self._bounds[group])).chunks
        return pa.chunked_array(pieces).combine_chunks()

    def overridden(self, group: int, stored: pa.Table) -> pa.Table:
        """A row group that was read whole, with the columns that stand in for its own."""
        for name in self.overrides.keys() & stored.column_names:
            column = self.overrides[name][self._bounds[group] : self._bounds[group + 1]]
            stored = stored.set_column(stored.schema.get_field_index(name), name, column)
        return stored

    def _footer(self, name: str) -> ColumnFooter:
        return ColumnFooter(0) if name in self.overrides else self._segment.footer(self._table, name)


def _name(field: Field) -> str:
    return field if isinstance(field, str) else field.__name__


class _RunColumns(_StoredColumns):
    """A function of a run that is not stored is applied to the runs, a row group at a time."""

    def __init__(self, segment: Segment, build: Callable[[Indices], list[Run]]) -> None:
        super().__init__(segment, "runs", RUN_COLUMNS)
        self._build = build
        self.group_size = max(segment.group_sizes("runs")[0], 1)
        """The runs in each row group but the last."""

    def coded(self, field: Field, rows: Indices) -> Coded:
        return super().coded(field, rows) if _is_stored(field) else Coded.of(self._applied(field, rows))

    def numbers(self, field: Field, rows: Indices) -> NDArray[np.float64]:
        return (
            super().numbers(field, rows) if _is_stored(field) else np.array(self._applied(field, rows), float)
        )

    def known(self, field: Field, rows: Indices) -> NDArray[np.bool_]:
        if _is_stored(field):
            return super().known(field, rows)
        return np.array([value is not None for value in self._applied(field, rows)], dtype=bool)

    def _applied(self, function: Any, rows: Indices) -> list[Any]:
        starts = range(0, len(rows), self.group_size)
        return [function(run) for at in starts for run in self._build(rows[at : at + self.group_size])]


def _is_stored(field: Field) -> bool:
    return isinstance(field, str) or field in STORED


class StoredRuns(Part):
    runs: _RunColumns

    def __init__(self, segment: Segment, files: list[DataFile], superseded: Indices) -> None:
        """`superseded` are the units whose runs were assembled again, with records of other segments."""
        super().__init__()
        self.segment, self.files, self.superseded = segment, files, superseded
        self.runs = _RunColumns(segment, self.build)
        counts = segment.open("runs").read(["step_count", "value_count"], use_threads=False)
        steps, values = (column.to_numpy().astype(np.int32) for column in counts.columns)
        self.steps = _StoredColumns(segment, "steps", STEP_COLUMNS)
        self._items[steps_in] = self.steps, steps
        self._items[passed_values] = _StoredColumns(segment, "values", VALUE_FIELDS), values

    def current(self) -> NDArray[np.bool_]:
        """For each run, whether it is not superseded."""
        if not len(self.superseded):
            return np.ones(self.runs.size, dtype=bool)
        return ~np.isin(self.segment.read("runs", "unit").to_numpy(), self.superseded)

    def record_ids(self, key: str) -> list[int]:
        """Those of the run with this key, or none if that is not among the current runs."""
        rows = np.flatnonzero(self.runs.among("key", np.arange(self.runs.size), [key]) & self.current())
        if not len(rows):
            return []
        group, at = divmod(int(rows[0]), self.runs.group_size)
        return list(self.segment.open("runs").read_row_group(group, ["record_ids"])[0][at].as_py())

    def mark_incomplete(self, rows: Indices, sign: str) -> None:
        codec = RUN_FIELDS["incomplete"]
        signs = codec.values(self.runs.array(codec.name, np.arange(self.runs.size)))
        for row in rows.tolist():
            signs[row] = tuple(dict.fromkeys((*signs[row], sign)))
        self.runs.overrides[codec.name] = codec.stored(signs)

    def build(self, rows: Indices) -> list[Run]:
        groups = rows // self.runs.group_size
        return [
            run for group in np.unique(groups).tolist() for run in self._build(group, rows[groups == group])
        ]

    def _build(self, group: int, rows: Indices) -> Iterable[Run]:
        runs, steps = _row_group(self.segment, group)
        runs, steps = self.runs.overridden(group, runs), self.steps.overridden(group, steps)
        first = group * self.runs.group_size
        counts = self.items(steps_in)[1][first : first + len(runs)]
        chosen = np.zeros(len(runs), dtype=bool)
        chosen[rows - first] = True
        own = steps.take(np.flatnonzero(np.repeat(chosen, counts)))
        built = [Step(**keywords) for keywords in keywords_in(own, STEP_FIELDS)]
        ends = np.cumsum(counts[chosen]).tolist()
        described = keywords_in(runs.take(rows - first), RUN_FIELDS)
        for keywords, start, end in zip(described, [0, *ends], ends, strict=False):
            yield Run(**keywords, steps=built[start:end])


@lru_cache(_GROUPS_KEPT)
def _row_group(segment: Segment, group: int) -> tuple[pa.Table, pa.Table]:
    runs = segment.open("runs").read_row_group(group, list(RUN_FIELDS))
    steps = segment.open("steps", "system_prompt").read_row_group(group, list(STEP_FIELDS))
    return runs, steps


def table_of_runs(parts: list[StoredRuns], *refs: str | None) -> RunTable:
    """The current runs of `refs`, or of every ref if none is named, in the order that they began."""
    holders, rows, keys, start = [], [np.zeros(0, dtype=np.int64)], [], 0
    for part in parts:
        chosen = part.current()
        if refs:
            chosen &= part.runs.coded("ref", np.arange(part.runs.size)).test(refs.__contains__)
        if chosen.any():
            holders.append(part)
            rows.append(start + np.flatnonzero(chosen))
            order = part.segment.open("runs").read(["start_ns", "run_id", "first_record"], use_threads=False)
            keys.append(order.set_column(0, "start_ns", order["start_ns"].fill_null(0)).filter(chosen))
            start += part.runs.size
    every: Any = np.concatenate(rows)
    if keys:
        by = [(name, "ascending") for name in keys[0].column_names]
        every = every[pc.sort_indices(pa.concat_tables(keys).combine_chunks(), by).to_numpy()]
    return RunTable(holders, every)
