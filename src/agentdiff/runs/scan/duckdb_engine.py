"""The default engine, in this process: DuckDB finds a ref's traces, and their sorted files are merged."""

import heapq
from collections.abc import Iterator, Sequence

from duckdb import DuckDBPyConnection

from agentdiff.runs.assemble import Fragment, Row
from agentdiff.runs.scan.database import address, literal, open_database, rows_in
from agentdiff.runs.scan.engine import OUTCOME_EVENTS, STRAY_OUTCOME, UNTAGGED_TRACE, neighbourhood
from agentdiff.runs.scan.grouping import Request, fragments_in
from agentdiff.runs.scan.rows import rows_in_batch, scan_file
from agentdiff_collector.store import DataFile, Store, partition_of

# DuckDB sees only ids here. Past this it spills to disk, which leaves the memory to the runs.
_MEMORY_LIMIT = "512MB"
_THREADS = 4
_SMALL_FILE_BYTES = 2**20

_UNTAGGED_TRACES = "SELECT trace_id FROM {rows} GROUP BY trace_id HAVING " + UNTAGGED_TRACE

# A file ingested under two refs leaves twins, which say nothing about each other's runs.
_TRACES_WITH_FOREIGN_ROWS = """
    WITH own AS (SELECT trace_id, span_id FROM {rows} WHERE ref = $ref)
    SELECT DISTINCT trace_id FROM {rows} AS other
    WHERE ref IS DISTINCT FROM $ref AND trace_id IN (SELECT trace_id FROM own) AND (
        ref IS NULL
        OR NOT EXISTS (FROM own WHERE own.trace_id = other.trace_id AND own.span_id = other.span_id)
    )
"""


class DuckDBEngine:
    def __init__(self, store: Store) -> None:
        self._store = store

    def locate(
        self, files: Sequence[DataFile], refs: Sequence[str | None]
    ) -> dict[str | None, list[DataFile]]:
        located: dict[str | None, list[DataFile]] = {}
        tagged = [ref for ref in refs if ref is not None]
        with self._open() as database:
            elsewhere = self._holders(database, files, tagged)
            strays = self._names(database, [file for file in files if file.unassigned], STRAY_OUTCOME)
            for ref in tagged:
                home, names = partition_of(ref), elsewhere.get(ref, set()) | strays
                located[ref] = [f for f in files if f.partition == home or address(self._store, f) in names]
            if None in refs:
                located[None] = self._untagged_holders(database, files)
        return located

    def fragments(self, files: Sequence[DataFile], ref: str | None, request: Request) -> Iterator[Fragment]:
        rows = rows_in(self._store, files)
        traces = _UNTAGGED_TRACES if ref is None else _TRACES_WITH_FOREIGN_ROWS
        parameters = {} if ref is None else {"ref": ref}
        with self._open() as database:
            found = database.execute(traces.format(rows=rows), parameters).fetchall()
        whole = {trace_id for (trace_id,) in found if trace_id}
        del found

        def is_wanted(own_ref: str | None, trace_id: str | None, name: str) -> bool:
            if trace_id is None:
                return own_ref == ref or (own_ref is None and name in OUTCOME_EVENTS)
            return trace_id in whole or (own_ref == ref and ref is not None)

        def rows_from(file: DataFile) -> Iterator[Row]:
            batches = scan_file(self._store, file, request.attributes)
            # Thousands of small files must not all be open at once.
            for batch in list(batches) if file.size < _SMALL_FILE_BYTES else batches:
                if ref is not None and set(batch["ref"].to_pylist()) == {ref}:
                    yield from rows_in_batch(batch)
                else:
                    columns = (batch[name].to_pylist() for name in ("ref", "trace_id", "name"))
                    yield from rows_in_batch(batch.filter(list(map(is_wanted, *columns))))

        # Every file is in order of trace id, so a merge groups the traces with nothing to sort or spill.
        yield from fragments_in(
            heapq.merge(*map(rows_from, files), key=lambda row: row.trace_id or ""), request
        )

    def _open(self) -> DuckDBPyConnection:
        database = open_database(self._store)
        database.execute(f"SET memory_limit = '{_MEMORY_LIMIT}'; SET preserve_insertion_order = false")
        database.execute(f"SET threads = least({_THREADS}, current_setting('threads'))")
        return database

    def _holders(
        self, database: DuckDBPyConnection, files: Sequence[DataFile], refs: Sequence[str]
    ) -> dict[str, set[str]]:
        """For each ref, the addresses of the files that hold one of its trace ids."""
        own, candidates = neighbourhood(files, refs)
        if not own:
            return {}
        found = database.execute(
            f"""SELECT own.ref, list(DISTINCT other.filename)
            FROM {rows_in(self._store, candidates)} AS other JOIN (
                SELECT DISTINCT ref, trace_id FROM {rows_in(self._store, own)}
                WHERE ref IN ({", ".join(map(literal, refs))})
            ) AS own USING (trace_id) GROUP BY own.ref"""
        )
        return {ref: set(names) for ref, names in found.fetchall()}

    def _untagged_holders(self, database: DuckDBPyConnection, files: Sequence[DataFile]) -> list[DataFile]:
        if not any(file.unassigned for file in files):
            return []
        traces = _UNTAGGED_TRACES.format(rows=rows_in(self._store, files))
        names = self._names(database, files, f"ref IS NULL AND trace_id IS NULL OR trace_id IN ({traces})")
        return [file for file in files if address(self._store, file) in names]

    def _names(self, database: DuckDBPyConnection, files: Sequence[DataFile], condition: str) -> set[str]:
        """The addresses of the files with a row that meets `condition`."""
        if not files:
            return set()
        found = database.execute(
            f"SELECT DISTINCT filename FROM {rows_in(self._store, files)} WHERE {condition}"
        )
        return {name for (name,) in found.fetchall()}
