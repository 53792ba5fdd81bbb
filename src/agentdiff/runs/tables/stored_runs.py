"""A segment as one part of a `RunTable`: columns are read when asked for, and runs built when asked for."""

from collections.abc import Iterable
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from agentdiff.model.run import Run, Step
from agentdiff.model.table import Coded, Columns, Indices, Part, RunTable
from agentdiff.runs.tables.columns import RUN_COLUMNS, RUN_FIELDS, STEP_FIELDS, Field, keywords_in
from agentdiff.runs.tables.segment import RUNS_PER_GROUP, Segment
from agentdiff_collector.store import DataFile

_GROUPS_KEPT = 24


class _StoredColumns(Columns):
    def __init__(self, segment: Segment, table: str, fields: dict[str, Field]) -> None:
        self._segment, self._table, self._fields = segment, table, fields
        self.size = segment.open(table).metadata.num_rows
        self.overrides: dict[str, pa.Array] = {}
        """Columns that stand in for the stored ones."""

    def coded(self, field: str, rows: Indices) -> Coded:
        stored = self.array(field, rows)
        if not pa.types.is_dictionary(stored.type):
            stored = stored.dictionary_encode()
        # The index past the last value stands for None.
        indices = stored.indices.fill_null(len(stored.dictionary)).to_numpy()
        used = np.bincount(indices, minlength=len(stored.dictionary) + 1) > 0
        values = self._fields[field].values(stored.dictionary.filter(used[:-1]))
        return Coded((np.cumsum(used) - 1)[indices], [*values, None] if used[-1] else values)

    def numbers(self, field: str, rows: Indices) -> NDArray[np.float64]:
        numbers = self.array(field, rows).cast(pa.float64(), safe=False)
        return np.asarray(numbers.to_numpy(zero_copy_only=False))

    def known(self, field: str, rows: Indices) -> NDArray[np.bool_]:
        return np.asarray(self.array(field, rows).is_valid().to_numpy(zero_copy_only=False))

    def array(self, field: str, rows: Indices) -> pa.Array:
        if (column := self.overrides.get(field)) is None:
            chunks = self._segment.open(self._table, field).read([field], use_threads=False)[field]
            column = chunks.combine_chunks()
        return column if len(rows) == self.size else column.take(rows)


class StoredRuns(Part):
    def __init__(self, segment: Segment, files: list[DataFile], superseded: Indices) -> None:
        """`superseded` are the units whose runs were assembled again, with records of other segments."""
        self.segment, self.files, self.superseded = segment, files, superseded
        self._runs = _StoredColumns(segment, "runs", RUN_COLUMNS)
        self._steps = _StoredColumns(segment, "steps", STEP_FIELDS)

    @property
    def runs(self) -> _StoredColumns:
        return self._runs

    @property
    def steps(self) -> Columns:
        return self._steps

    @cached_property
    def step_counts(self) -> Indices:
        return np.asarray(self.segment.read("runs", "step_count").to_numpy())

    def current(self) -> NDArray[np.bool_]:
        """For each run, whether it is not superseded."""
        if not len(self.superseded):
            return np.ones(self._runs.size, dtype=bool)
        return ~np.isin(self.segment.read("runs", "unit").to_numpy(), self.superseded)

    def record_ids(self, row: int) -> list[int]:
        group, at = divmod(row, RUNS_PER_GROUP)
        return list(self.segment.open("runs").read_row_group(group, ["record_ids"])[0][at].as_py())

    def mark_incomplete(self, rows: Indices, sign: str) -> None:
        field = RUN_FIELDS["incomplete"]
        signs = field.values(self._runs.array(field.name, np.arange(self._runs.size)))
        for row in rows.tolist():
            signs[row] = tuple(dict.fromkeys((*signs[row], sign)))
        self._runs.overrides[field.name] = field.stored(signs)

    def build(self, rows: Indices) -> list[Run]:
        groups = rows // RUNS_PER_GROUP
        return [
            run for group in np.unique(groups).tolist() for run in self._build(group, rows[groups == group])
        ]

    def _build(self, group: int, rows: Indices) -> Iterable[Run]:
        runs, steps = _row_group(self.segment, group)
        first = group * RUNS_PER_GROUP
        for name, column in self._runs.overrides.items():
            runs = runs.set_column(runs.schema.get_field_index(name), name, column[first : first + len(runs)])
        counts = self.step_counts[first : first + len(runs)]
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
    runs = segment.open("runs").read_row_group(group, list(RUN_FIELDS), use_threads=False)
    steps = segment.open("steps", "system_prompt").read_row_group(group, list(STEP_FIELDS), use_threads=False)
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
