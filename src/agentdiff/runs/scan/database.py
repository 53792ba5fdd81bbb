"""DuckDB, set up to read a store's files in place."""

import glob
import uuid
from collections.abc import Sequence
from typing import TYPE_CHECKING

from agentdiff.runs.tables.cache import folder_of
from agentdiff_collector.store import DataFile, Store

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

    from agentdiff_collector.store.duckdb_filesystem import DuckDBFileSystem


def open_database(store: Store) -> "DuckDBPyConnection":
    """An in-memory database that can read the store's files and never downloads an extension."""
    import duckdb  # It is slow to import, and a comparison does not need it.

    # DuckDB makes this folder only if it has to spill, and removes it on closing.
    spill = folder_of(store) / f"spill-{uuid.uuid4().hex}"
    database = duckdb.connect(config={"autoinstall_known_extensions": False, "temp_directory": str(spill)})
    database.execute("SET GLOBAL TimeZone = 'UTC'; SET enable_progress_bar = false")
    if not store.is_local:
        # DuckDB's own S3 support is an extension that it downloads, so it is given the store's filesystem.
        database.register_filesystem(_filesystem(store))
    return database


def address(store: Store, file: DataFile) -> str:
    """The name by which DuckDB knows `file`, and gives in the `filename` column."""
    return file.path if store.is_local else f"{_filesystem(store).protocol}://{file.path}"


def rows_in(store: Store, files: Sequence[DataFile]) -> str:
    """A SQL table expression for the rows of `files`, of which there must be at least one."""
    if not store.is_local:
        _filesystem(store).prefetch(files)
    names = ", ".join(literal(glob.escape(address(store, file))) for file in files)
    return f"read_parquet([{names}], hive_partitioning = false, filename = true, file_row_number = true)"


def _filesystem(store: Store) -> "DuckDBFileSystem":
    from agentdiff_collector.store.duckdb_filesystem import duckdb_filesystem

    return duckdb_filesystem(store)


def literal(text: str) -> str:
    """`text` as a SQL string."""
    if "\0" in text:
        return "(" + " || chr(0) || ".join(map(literal, text.split("\0"))) + ")"
    return "'" + text.replace("'", "''") + "'"
