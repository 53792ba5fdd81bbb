"""Running one query of the user's."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

import duckdb

from agentdiff.model.errors import AgentdiffError
from agentdiff.runs.scan.reader import Reader
from agentdiff.runs.sql.views import connect_to
from agentdiff_collector.store import DataFile

# Each task has the same weight in the pass rate. Suspect tasks are rerun, and would otherwise count more.
REFS_QUERY = """
    SELECT ref, sum(runs)::BIGINT AS runs, count(*) AS tasks, round(avg(pass_rate), 3) AS pass_rate,
        CASE WHEN sum(priced) = sum(runs) THEN round(sum(cost_usd), 6) END AS cost_usd,
        min(first_run) AS first_run, max(last_run) AS last_run
    FROM (
        SELECT ref, count(*) AS runs, avg(passed::INT) AS pass_rate, count(cost_usd) AS priced,
            sum(cost_usd) AS cost_usd, min(start_time) AS first_run, max(start_time) AS last_run
        FROM runs GROUP BY ref, task
    ) GROUP BY ref ORDER BY last_run DESC, ref
"""


def run_query(
    reader: Reader, query: str, refs: Sequence[str] | None = None
) -> tuple[list[str], Iterator[Sequence[object]]]:
    """The names of the result's columns, and its rows. A JSON column holds values, not their text.

    A query that looks only at the runs of some refs can name them, and then no others are derived.
    """

    def attempt(files: list[DataFile]) -> tuple[list[str], Iterator[Sequence[object]]]:
        with connect_to(reader, files, refs) as database:
            try:
                result = database.sql(query)
            except (duckdb.ParserException, duckdb.BinderException, duckdb.CatalogException) as error:
                raise AgentdiffError(str(error)) from None
            if result is None:
                return [], iter(())
            # All the reading is done here, where it can be tried again if a compactor takes a file away.
            return result.columns, _parsed(result.fetchall(), [str(kind) == "JSON" for kind in result.types])

    if not query.strip():
        raise AgentdiffError("the query is empty. Try: agentdiff sql 'SHOW TABLES'")
    try:
        return reader.listing.read(attempt)
    except duckdb.Error as error:
        raise AgentdiffError(str(error)) from None


def _parsed(rows: Sequence[Sequence[Any]], is_json: Sequence[bool]) -> Iterator[Sequence[object]]:
    for row in rows:
        yield [json.loads(v) if parse and v is not None else v for v, parse in zip(row, is_json, strict=True)]
