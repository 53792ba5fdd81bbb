"""Runs a query from a client that is trusted to read the views and to do nothing else."""

import json
import threading
from collections.abc import Iterator
from typing import Any

import duckdb

from agentdiff.model.errors import AgentdiffError
from agentdiff.runs.scan.database import address
from agentdiff.runs.scan.reader import Reader
from agentdiff.runs.sql.views import connect_to
from agentdiff_collector.store import DataFile

SECONDS = 30

# Other table functions read files, or act although they stand in a SELECT, as `enable_logging` does.
_TABLE_FUNCTIONS = ("generate_series", "json_each", "json_tree", "range", "unnest")
_QUERY_NODES = ("SELECT_NODE", "SET_OPERATION_NODE", "CTE_NODE", "RECURSIVE_CTE_NODE")


def read_only_query(
    reader: Reader, query: str, most_rows: int, *, seconds: float = SECONDS
) -> tuple[list[str], list[tuple[Any, ...]]]:
    """The columns and the first rows of one SELECT. It can open no file but those behind the views."""

    def attempt(files: list[DataFile]) -> tuple[list[str], list[tuple[Any, ...]]]:
        tables = [
            str(part.segment.path(table)) for part in reader.parts(files) for table in ("runs", "steps")
        ]
        with connect_to(reader, files) as database:
            _confine(database, [*tables, *(address(reader.store, file) for file in files)])
            _require_one_select(database, query)
            timer = threading.Timer(seconds, database.interrupt)
            timer.start()
            try:
                result = database.sql(query)
                # As text, every type reads as it does in DuckDB, and none needs a Python package.
                rows = result.limit(most_rows).select("COLUMNS(*)::VARCHAR").fetchall()
                return result.columns, rows
            except duckdb.InterruptException:
                raise AgentdiffError(f"the query was stopped after {seconds:g} seconds") from None
            except duckdb.PermissionException:
                raise AgentdiffError("a query may read the views, and no file") from None
            except (duckdb.BinderException, duckdb.CatalogException) as error:
                raise AgentdiffError(str(error)) from None
            finally:
                timer.cancel()

    try:
        return reader.listing.read(attempt)
    except duckdb.Error as error:
        raise AgentdiffError(str(error)) from None


def _confine(database: duckdb.DuckDBPyConnection, paths: list[str]) -> None:
    database.execute("SET allowed_paths = ?::VARCHAR[]", [paths])
    database.execute(
        """SET enable_external_access = false; SET python_enable_replacements = false;
        SET autoload_known_extensions = false; SET lock_configuration = true"""
    )


def _require_one_select(database: duckdb.DuckDBPyConnection, query: str) -> None:
    """DuckDB lets a statement write to a path that it may read, so the statement is checked as well."""
    [(text,)] = database.execute("SELECT json_serialize_sql(?::VARCHAR)", [query]).fetchall()
    try:
        parsed = json.loads(text)
    except RecursionError:
        raise AgentdiffError("the query is nested too deeply") from None
    if parsed.get("error_type") == "parser":
        raise AgentdiffError(parsed["error_message"])
    nodes = list(_nodes(parsed))
    if parsed["error"] or len(parsed["statements"]) != 1 or any(map(_changes_data, nodes)):
        raise AgentdiffError("the views are read-only: give one SELECT, DESCRIBE, SUMMARIZE or SHOW TABLES")
    for node in nodes:
        if node.get("type") == "TABLE_FUNCTION":
            name = node["function"].get("function_name", "")
            if name.lower() not in _TABLE_FUNCTIONS:
                allowed = ", ".join(_TABLE_FUNCTIONS)
                raise AgentdiffError(f"a query may read the views and use {allowed}, but not {name}")


def _changes_data(node: dict[str, Any]) -> bool:
    """A WITH clause can hold a statement that writes, such as `COPY` or `INSERT`."""
    kind = node.get("type")
    return isinstance(kind, str) and kind.endswith("_NODE") and kind not in _QUERY_NODES


def _nodes(tree: Any) -> Iterator[dict[str, Any]]:
    waiting = [tree]
    while waiting:
        item = waiting.pop()
        if isinstance(item, dict):
            yield item
            waiting += item.values()
        elif isinstance(item, list):
            waiting += item
