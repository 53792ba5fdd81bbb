"""`agentdiff refs`."""

from agentdiff.app.cli.options import EngineOption, RowsFormatOption, RunByOption, StoreOption, TaskByOption

_QUERY = """
    SELECT ref, count(*) AS runs, count(DISTINCT task) AS tasks, round(avg(passed::INT), 3) AS pass_rate,
        CASE WHEN count(cost_usd) = count(*) THEN round(sum(cost_usd), 6) END AS cost_usd,
        min(start_time) AS first_run, max(start_time) AS last_run
    FROM runs GROUP BY ref ORDER BY last_run DESC, ref
"""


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
    from agentdiff.runs.tables.query import run_query

    with reading(store, run_by=run_by, task_by=task_by, engine=engine, may_be_empty=True) as reader:
        columns, rows = run_query(reader, _QUERY)
    print_rows(columns, rows, format)
