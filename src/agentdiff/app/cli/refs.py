"""`agentdiff refs`."""

from agentdiff.app.cli.options import EngineOption, RowsFormatOption, RunByOption, StoreOption, TaskByOption


def refs(
    format: RowsFormatOption = "table",
    store: StoreOption = None,
    run_by: RunByOption = None,
    task_by: TaskByOption = None,
    engine: EngineOption = "duckdb",
) -> None:
    """List the refs that have runs, newest first."""
    from agentdiff.app.cli.reading import reading
    from agentdiff.report.table import print_rows
    from agentdiff.runs.sql.query import REFS_QUERY, run_query

    with reading(store, run_by=run_by, task_by=task_by, engine=engine, may_be_empty=True) as reader:
        columns, rows = run_query(reader, REFS_QUERY)
    print_rows(columns, rows, format)
