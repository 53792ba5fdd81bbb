"""A DuckDB connection with the store's views."""

from collections.abc import Sequence

import msgspec
import pyarrow as pa
import pyarrow.parquet as pq
from duckdb import DuckDBPyConnection

from agentdiff.runs.scan.database import open_database, rows_in
from agentdiff.runs.scan.products import Product, StoredRun
from agentdiff.runs.scan.reader import Reader
from agentdiff.runs.tables.columns import JSON_COLUMNS, tables_of
from agentdiff_collector.rows import SCHEMA
from agentdiff_collector.store import DataFile

_TAGS = """
    coalesce(member.ref, record.ref) AS ref, member.run_key, coalesce(member.run_id, record.run_id) AS run_id
"""
_RECORDS = "FROM internal.records AS record LEFT JOIN internal.membership AS member USING (record_id)"
_VIEWS = f"""
    CREATE VIEW internal.membership AS
    SELECT DISTINCT ON (record_id) * FROM (
        SELECT unnest(record_ids) AS record_id, run_key, run_id, ref FROM internal.members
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


def connect_to(reader: Reader, files: Sequence[DataFile]) -> DuckDBPyConnection:
    """The views over `files`. Runs are copied into memory, and spans are read in place."""
    database = open_database(reader.store)
    database.execute("CREATE SCHEMA internal")
    by_ref = reader.derive(files, _TABLES)
    for name in by_ref[0]:
        table = pa.concat_tables(pq.ParquetFile(pa.BufferReader(tables[name])).read() for tables in by_ref)
        database.from_arrow(table).create(f"internal.{name}")
        if name != "members":
            columns = (f'"{c}"::JSON AS "{c}"' if c in JSON_COLUMNS else f'"{c}"' for c in table.column_names)
            database.execute(f"CREATE VIEW {name} AS SELECT {', '.join(columns)} FROM internal.{name}")
    _create_records(database, reader, files)
    database.execute(_VIEWS)
    return database


def _as_parquet(stored: list[StoredRun]) -> dict[str, bytes]:
    encoded = {}
    for name, table in tables_of(stored).items():
        pq.write_table(table, sink := pa.BufferOutputStream(), compression="zstd")
        encoded[name] = sink.getvalue().to_pybytes()
    return encoded


_TABLES = Product[dict[str, bytes]](
    name="tables",
    make=_as_parquet,
    encode=lambda tables: map(msgspec.msgpack.encode, tables.items()),
    decode=lambda chunks: dict(map(msgspec.msgpack.decode, chunks)),
)


def _create_records(database: DuckDBPyConnection, reader: Reader, files: Sequence[DataFile]) -> None:
    if not files:
        database.from_arrow(SCHEMA.empty_table()).create("internal.records")
        return
    # Resent copies are found once, from the id alone, so that no query has to sort whole spans to drop them.
    rows = rows_in(reader.store, files)
    database.execute(
        f"""CREATE TABLE internal.resent AS SELECT filename, file_row_number FROM {rows}
        WHERE record_id IN (SELECT record_id FROM {rows} GROUP BY record_id HAVING count(*) > 1)
        QUALIFY row_number() OVER (PARTITION BY record_id) > 1;
        CREATE VIEW internal.records AS
        FROM {rows} ANTI JOIN internal.resent USING (filename, file_row_number)"""
    )
