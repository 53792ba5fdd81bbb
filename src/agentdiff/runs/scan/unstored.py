"""Runs from records that are in no store."""

from collections.abc import Sequence

from agentdiff.model.run import Run
from agentdiff.model.settings import PriceOverrides
from agentdiff.runs.prices import priced
from agentdiff.runs.tables.grouping import Request, runs_in, units_in
from agentdiff.runs.tables.rows import rows_of
from agentdiff_collector.records import Record
from agentdiff_collector.rows import table_of


def runs_from_records(
    records: Sequence[Record],
    *,
    prices: PriceOverrides | None = None,
    run_by: str | None = None,
    task_by: str | None = None,
) -> list[Run]:
    """The runs that a store holding just these records would give."""
    if not records:
        return []
    request = Request.of(run_by, task_by)
    units = units_in(rows_of(table_of(records).sort_by("trace_id"), request.attributes), request.options)
    assembled = runs_in((fragment for unit in units for fragment in unit.fragments), request.options)
    runs = priced((each.run for each in assembled), prices or {})
    return sorted(runs, key=lambda run: (run.start_ns or 0, run.run_id))
