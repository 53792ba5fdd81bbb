"""`agentdiff sql`."""

from typing import Annotated

from typer import Argument

from agentdiff.app.cli.options import EngineOption, RowsFormatOption, RunByOption, StoreOption, TaskByOption


def sql(
    query: Annotated[str, Argument(metavar="QUERY", help="A query in DuckDB's SQL.")],
    format: RowsFormatOption = "table",
    store: StoreOption = None,
    run_by: RunByOption = None,
    task_by: TaskByOption = None,
    engine: EngineOption = "duckdb",
) -> None:
    """Query the views runs, tool_calls, llm_calls, steps, spans and logs."""
    from agentdiff.app.cli.reading import reading
    from agentdiff.report.table import print_rows
    from agentdiff.runs.sql.query import run_query

    with reading(store, run_by=run_by, task_by=task_by, engine=engine, may_be_empty=True) as reader:
        columns, rows = run_query(reader, query)
    if columns:
        print_rows(columns, rows, format)
