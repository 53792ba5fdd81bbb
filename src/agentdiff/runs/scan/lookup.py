"""Small questions put straight to the stored rows, with no runs assembled."""

from collections.abc import Sequence

from agentdiff.project.refs import RefSummary
from agentdiff.runs.scan.database import literal, open_database, rows_in
from agentdiff_collector.records import Record
from agentdiff_collector.rows import SCHEMA, records_of
from agentdiff_collector.store import DataFile, Store


def summarize_refs(store: Store, files: Sequence[DataFile]) -> list[RefSummary]:
    """Newest first. A record that was sent twice counts twice until the store is compacted."""
    if not files:
        return []
    with open_database(store) as database:
        found = database.execute(
            f"""SELECT ref, count(*), min(start_ns), max(start_ns) AS last FROM {rows_in(store, files)}
            WHERE ref IS NOT NULL GROUP BY ref ORDER BY last DESC, ref"""
        )
        return [RefSummary(*row) for row in found.fetchall()]


def records_with_ids(
    store: Store, files: Sequence[DataFile], trace_ids: Sequence[str], record_ids: Sequence[int]
) -> list[Record]:
    """The records with these ids, which lie in these traces or in none."""
    if not files or not record_ids:
        return []
    columns = ", ".join(f'"{name}"' for name in SCHEMA.names)
    # One query for each, since the files' statistics can rule out a row group for either but not for both.
    places = [
        "trace_id IS NULL",
        *([f"trace_id IN ({', '.join(map(literal, trace_ids))})"] if trace_ids else []),
    ]
    rows = " UNION ALL ".join(
        f"SELECT {columns} FROM {rows_in(store, files)} WHERE {place}" for place in places
    )
    with open_database(store) as database:
        found = database.sql(
            f"""SELECT DISTINCT ON (record_id) * FROM ({rows}) WHERE record_id IN (SELECT unnest($ids))
            ORDER BY start_ns, record_id""",
            params={"ids": list(record_ids)},
        )
        return records_of(found.to_arrow_table())
