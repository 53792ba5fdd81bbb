"""Chooses an engine by its name, and imports only that one."""

from agentdiff.model.errors import AgentdiffError
from agentdiff.runs.scan.engine import Engine
from agentdiff_collector.store import Store


def engine_named(name: str, store: Store) -> Engine:
    kind, _, master = name.partition("=")
    if name == "duckdb":
        from agentdiff.runs.scan.duckdb_engine import DuckDBEngine

        return DuckDBEngine(store)
    if kind == "spark":
        try:
            from agentdiff.runs.scan.spark_engine import SparkEngine
        except ModuleNotFoundError:
            raise AgentdiffError(
                "--engine spark needs pyspark and pandas. Install agentdiff's 'spark' extra, and Java 17."
            ) from None
        return SparkEngine(store, master or None)
    raise AgentdiffError(f"unknown engine '{name}'. Choose duckdb, spark, or spark=MASTER.")
