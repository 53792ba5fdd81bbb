"""One job: from some data files to the Parquet tables of a segment. It can run in any process, anywhere."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from agentdiff.model.summaries import passed_values
from agentdiff.model.values import fingerprint
from agentdiff.runs.assemble import Assembled, Row
from agentdiff.runs.memory import without_collection
from agentdiff.runs.prices import priced, takes_price
from agentdiff.runs.tables.columns import (
    RUN_COLUMNS,
    TAKES_PRICE,
    VALUE_FIELDS,
    arrays_of,
    step_arrays,
    with_presence,
)
from agentdiff.runs.tables.grouping import Request, Unit, runs_in, units_in
from agentdiff.runs.tables.links import links_of
from agentdiff.runs.tables.rows import scan_file
from agentdiff_collector.store import DataFile, Store

_STEPS_PER_GROUP, _MOST_RUNS_PER_GROUP = 10_000, 1000
_SELDOM_REPEATED = frozenset(
    {"unit", "key", "run_id", "trace_ids", "root_span_id", "span_id", "response_id", "first_record"}
    | {"start_ns", "duration_ms", "duration_of", "cost_usd", "cost_of", "responses_digest", "result_digest"}
)
"""Columns that would only be slower to write with a dictionary."""


@dataclass(frozen=True, kw_only=True)
class Job:
    location: str
    request: Request
    name: str
    """That of the segment to be made."""
    files: tuple[DataFile, ...]
    units: tuple[frozenset[str], ...] | None = None
    """To assemble only some units: for each file, their names."""

    @property
    def rows(self) -> int:
        return sum(file.rows for file in self.files)

    @property
    def effort(self) -> int:
        """In records assembled. Passing over one takes a twentieth of that, and a unit has about ten."""
        if self.units is None:
            return self.rows
        return min(self.rows, self.rows // 20 + 10 * sum(map(len, set(self.units))))


def derive(job: Job, store: Store | None = None) -> dict[str, bytes]:
    """Each table by name. Raises `Damaged` for a file that cannot be read."""
    with without_collection():
        rows = _rows(job, store or Store.open(job.location))
        only = None if job.units is None else frozenset().union(*set(job.units))
        return _tables(job.name, list(units_in(rows, job.request.options, only)), job.request)


def empty_tables() -> dict[str, bytes]:
    return _tables("", [], Request.of(None, None))


def _tables(segment: str, units: list[Unit], request: Request) -> dict[str, bytes]:
    links = _Writer()
    links.write(links_of(units))
    unit_of = {
        record_id: at
        for at, unit in enumerate(units)
        for each in unit.fragments
        for record_id in each.record_ids
    }
    runs = runs_in([fragment for unit in units for fragment in unit.fragments], request.options)
    units.clear()
    # Runs and steps are cut into row groups at the same runs, so one run is built from one of each.
    steps = sum(len(each.run.steps) for each in runs)
    size = min(max(_STEPS_PER_GROUP * len(runs) // max(steps, 1), 1), _MOST_RUNS_PER_GROUP)
    tables = {name: _Writer() for name in ("values", "runs", "steps")}
    for at in range(0, len(runs) or 1, size):
        # Runs are freed sooner while they are still in the processor's cache.
        some, runs[:size] = runs[:size], []
        unpriced = [each.run for each in some]
        open_to_prices = [
            run.cost_usd is None and takes_price(step) for run in unpriced for step in run.steps
        ]
        for each, run in zip(some, priced(unpriced, {}), strict=True):
            each.run = run
        values = [passed_values(each.run) for each in some]
        tables["values"].write(pa.table(arrays_of(list(chain.from_iterable(values)), VALUE_FIELDS)))
        tables["runs"].write(_runs(segment, at, some, unit_of, list(map(len, values))))
        tables["steps"].write(_steps(segment, at, some, open_to_prices))
    return {name: writer.finish() for name, writer in {"links": links, **tables}.items()}


def _rows(job: Job, store: Store) -> Iterable[Row]:
    """Those of one trace together. Each file is in order of trace id already."""
    trace_ids = (
        [pa.array(names, pa.string()) for names in job.units] if job.units else [None] * len(job.files)
    )
    rows = chain.from_iterable(
        scan_file(store, file, job.request.attributes, own)
        for file, own in zip(job.files, trace_ids, strict=True)
    )
    return rows if len(job.files) == 1 else sorted(rows, key=lambda row: row.trace_id or "")


def _runs(
    segment: str, first: int, assembled: Sequence[Assembled], unit_of: dict[int, int], value_counts: list[int]
) -> pa.Table:
    runs = [each.run for each in assembled]
    counts = {
        "run": range(first, first + len(runs)),
        "unit": [unit_of[each.record_ids[0]] for each in assembled],
        "first_record": [each.record_ids[0] for each in assembled],
        "step_count": [len(run.steps) for run in runs],
        "value_count": value_counts,
    }
    return pa.table(
        {
            **with_presence(arrays_of(runs, RUN_COLUMNS)),
            **{name: pa.array(values, pa.int64()) for name, values in counts.items()},
            "segment": pa.repeat(segment, len(runs)),
            "record_ids": pa.array([each.record_ids for each in assembled], pa.list_(pa.int64())),
        }
    )


def _steps(segment: str, first: int, assembled: Sequence[Assembled], open_to_prices: list[bool]) -> pa.Table:
    steps = [step for each in assembled for step in each.run.steps]
    arrays = step_arrays(steps)
    counts = np.array([len(each.run.steps) for each in assembled], dtype=np.int64)
    starts = np.repeat(np.cumsum(counts) - counts, counts)
    in_kind = np.zeros(len(steps), dtype=np.int64)
    for kind in arrays["kind"].unique():
        own = pc.equal(arrays["kind"], kind).to_numpy(zero_copy_only=False)
        before = np.cumsum(own) - own
        in_kind[own] = (before - before[starts])[own]
    places = {
        "run": np.repeat(np.arange(first, first + len(counts)), counts),
        "position": np.arange(len(steps)) - starts,
        "position_in_kind": in_kind,
    }
    fingerprints = [None if step.arguments is None else fingerprint(step.arguments) for step in steps]
    return pa.table(
        {
            **with_presence(arrays),
            **{name: pa.array(values, pa.int64()) for name, values in places.items()},
            "segment": pa.repeat(segment, len(steps)),
            "fingerprint": pa.array(fingerprints, pa.string()),
            TAKES_PRICE: pa.array(open_to_prices, pa.bool_()),
        }
    )


class _Writer:
    """Each table becomes one row group. A text that repeats, such as a system prompt, is in each once."""

    def __init__(self) -> None:
        self._sink = pa.BufferOutputStream()
        self._writer: Any = None

    def write(self, group: pa.Table) -> None:
        self._writer = self._writer or pq.ParquetWriter(
            self._sink,
            group.schema,
            compression="zstd",
            use_dictionary=[name for name in group.column_names if name not in _SELDOM_REPEATED],
            store_schema=False,
        )
        self._writer.write_table(group, row_group_size=max(len(group), 1))

    def finish(self) -> bytes:
        self._writer.close()
        return bytes(self._sink.getvalue())
