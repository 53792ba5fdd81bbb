"""Runs from records that are in no store."""

from collections.abc import Sequence

from agentdiff.model.run import Run
from agentdiff.model.settings import PriceOverrides
from agentdiff.runs.assemble import join_fragments
from agentdiff.runs.prices import priced
from agentdiff.runs.scan.grouping import Request, fragments_in_table
from agentdiff.runs.scan.rows import scanned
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
    rows = scanned(table_of(records), request.attributes)
    fragments = fragments_in_table(rows, request)
    runs = [assembled.run for assembled in join_fragments(list(fragments), request.options)]
    return priced(runs, prices or {})
