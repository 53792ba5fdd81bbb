"""A DuckDB connection with the store's views."""

import glob
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from duckdb import DuckDBPyConnection

from agentdiff.runs.scan.database import literal, open_database, rows_in
from agentdiff.runs.scan.reader import Reader
from agentdiff.runs.tables.derive import empty_tables
from agentdiff.runs.tables.stored_runs import StoredRuns
from agentdiff_collector.rows import SCHEMA
from agentdiff_collector.store import DataFile

_START = "make_timestamp({0}.start_ns // 1000)::TIMESTAMPTZ AS start_time"
_PLACE = "run.key AS run_key, run.run_id, run.ref, run.task, step.turn"
_COURSE = f"""step.is_error, step.duration_ms, step.error, step.output, step.agent, step.span_id,
    {_START.format("step")}"""
_STEPS = "FROM internal.steps AS step JOIN internal.current_runs AS run USING (segment, run)"
_RUN_VIEWS = f"""
    CREATE VIEW internal.current_runs AS
    FROM internal.runs ANTI JOIN internal.superseded USING (segment, unit);

    CREATE VIEW runs AS
    SELECT key AS run_key, run_id, ref, task, agent, passed, {_START.format("run")}, llm_calls,
        tool_call_count AS tool_calls, input_tokens, cache_read_tokens, output_tokens, cost_usd, duration_ms,
        repeat, task_source, service, turn_count AS turns, prompt, output, error, scores::JSON AS scores,
        measures::JSON AS measures, incomplete::JSON::VARCHAR[] AS incomplete,
        instrumentation::JSON::VARCHAR[] AS instrumentation, trace_ids::JSON::VARCHAR[] AS trace_ids,
        ending, failed_checks::JSON::VARCHAR[] AS failed_checks
    FROM internal.current_runs AS run;

    CREATE VIEW tool_calls AS
    SELECT {_PLACE}, position_in_kind AS position, step.name AS tool, arguments::JSON AS arguments,
        fingerprint, {_COURSE}, skill, parallel
    {_STEPS} WHERE kind = 'tool';

    CREATE VIEW llm_calls AS
    SELECT {_PLACE}, position_in_kind AS position, nullif(step.name, '') AS model, step.input_tokens,
        step.cache_read_tokens, step.output_tokens, step.cost_usd, {_COURSE}, provider, cache_write_tokens,
        reasoning_tokens, response_id, step.status_code, finish_reason
    {_STEPS} WHERE kind = 'llm';

    CREATE VIEW steps AS
    SELECT {_PLACE}, position, kind, step.name, parent, arguments::JSON AS arguments, {_COURSE} {_STEPS};
"""
_TAGS = """
    coalesce(member.ref, record.ref) AS ref, member.run_key, coalesce(member.run_id, record.run_id) AS run_id
"""
_RECORDS = "FROM internal.records AS record LEFT JOIN internal.membership AS member USING (record_id)"
_RECORD_VIEWS = f"""
    CREATE VIEW internal.membership AS
    SELECT DISTINCT ON (record_id) * FROM (
        SELECT unnest(record_ids) AS record_id, key AS run_key, run_id, ref FROM internal.current_runs
    ) ORDER BY record_id, run_key;

    CREATE VIEW spans AS
    SELECT trace_id, span_id, parent_span_id, name, {_TAGS},
        make_timestamp(start_ns // 1000)::TIMESTAMPTZ AS start_time,
        CASE WHEN end_ns >= start_ns AND start_ns > 0 THEN (end_ns - start_ns) / 1e6 END AS duration_ms,
        attributes::JSON AS attributes, resource::JSON AS resource, events::JSON AS events,
        status_code = 2 AS is_error, status_message, scope::JSON AS scope
    {_RECORDS} WHERE NOT is_log;

    CREATE VIEW logs AS
    SELECT trace_id, span_id, name AS event_name, {_TAGS},
        make_timestamp(start_ns // 1000)::TIMESTAMPTZ AS time,
        body::JSON AS body, attributes::JSON AS attributes, resource::JSON AS resource, scope::JSON AS scope
    {_RECORDS} WHERE is_log;
"""


def connect_to(
    reader: Reader, files: Sequence[DataFile], refs: Sequence[str] | None = None
) -> DuckDBPyConnection:
    """The views over `files`, which read Parquet in place. With `refs`, other refs' runs may be missing."""
    parts = reader.parts(files, refs)
    database = open_database(reader.store)
    database.execute("CREATE SCHEMA internal")
    _create_runs(database, parts)
    _create_records(database, reader, files)
    database.execute(_RUN_VIEWS + _RECORD_VIEWS)
    return database


def _create_runs(database: DuckDBPyConnection, parts: Sequence[StoredRuns]) -> None:
    for table in ("runs", "steps"):
        if paths := ", ".join(literal(glob.escape(str(part.segment.path(table)))) for part in parts):
            stored = f"read_parquet([{paths}], hive_partitioning = false, file_row_number = true)"
            database.execute(f"CREATE VIEW internal.{table} AS {_priced(database, parts, table, stored)}")
        else:
            database.from_arrow(pq.ParquetFile(pa.BufferReader(empty_tables()[table])).read()).create(
                f"internal.{table}"
            )
    superseded = {
        "segment": pa.chunked_array(
            [pa.repeat(part.segment.name, len(part.superseded)) for part in parts], pa.string()
        ),
        "unit": pa.chunked_array([pa.array(part.superseded) for part in parts], pa.int64()),
    }
    database.from_arrow(pa.table(superseded)).create("internal.superseded")


def _priced(database: DuckDBPyConnection, parts: Sequence[StoredRuns], table: str, stored: str) -> str:
    """A query for the `stored` rows of `table`, with their costs at the user's own prices."""
    costs = [
        pa.table(
            [pa.repeat(part.segment.name, len(own)), np.arange(len(own)), own],
            ["segment", "file_row_number", "own_cost"],
        )
        for part in parts
        if (own := (part.runs if table == "runs" else part.steps).overrides.get("cost_usd")) is not None
    ]
    if not costs:
        return f"FROM {stored}"
    database.from_arrow(pa.concat_tables(costs)).create(f"internal.{table}_costs")
    return f"""SELECT * REPLACE (coalesce(own_cost, cost_usd) AS cost_usd)
        FROM {stored} LEFT JOIN internal.{table}_costs USING (segment, file_row_number)"""


def _create_records(database: DuckDBPyConnection, reader: Reader, files: Sequence[DataFile]) -> None:
    if not files:
        database.from_arrow(SCHEMA.empty_table()).create("internal.records")
        return
    # Resent copies are found from the id alone, so that no query has to sort whole spans to drop them.
    rows = rows_in(reader.store, files)
    database.execute(
        f"""CREATE VIEW internal.resent AS SELECT filename, file_row_number FROM {rows}
        WHERE record_id IN (SELECT record_id FROM {rows} GROUP BY record_id HAVING count(*) > 1)
        QUALIFY row_number() OVER (PARTITION BY record_id) > 1;
        CREATE VIEW internal.records AS
        FROM {rows} ANTI JOIN internal.resent USING (filename, file_row_number)"""
    )
