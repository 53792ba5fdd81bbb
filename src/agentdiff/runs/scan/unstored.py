"""Runs from records that are in no store."""

from collections.abc import Sequence

from agentdiff.assemble import join_fragments
from agentdiff.config.file import read_config
from agentdiff.config.prices import read_prices
from agentdiff.model import Run
from agentdiff.pricing import priced
from agentdiff.scan.grouping import Request, fragments_in_table
from agentdiff.scan.rows import scanned
from agentdiff_collector.records import Record
from agentdiff_collector.rows import table_of


def runs_from_records(
    records: Sequence[Record], *, run_by: str | None = None, task_by: str | None = None
) -> list[Run]:
    """The runs that a store holding just these records would give."""
    if not records:
        return []
    request = Request.of(run_by, task_by)
    rows = scanned(table_of(records), request.attributes)
    fragments = fragments_in_table(rows, request)
    runs = [assembled.run for assembled in join_fragments(list(fragments), request.options)]
    return priced(runs, read_prices(read_config()))
