"""`agentdiff runs`."""

from typing import Annotated

from typer import Option

from agentdiff.app.cli.options import EngineOption, RowsFormatOption, RunByOption, StoreOption, TaskByOption

# A table has to fit a terminal. The other formats give every column of the view.
_TABLE_COLUMNS = """
    run_key, CASE WHEN regexp_full_match(ref, '(dirty-)?[0-9a-f]{40,}') THEN ref[:12] ELSE ref END AS ref,
    task, passed, llm_calls AS llm, tool_calls AS tools, input_tokens + output_tokens AS tokens,
    round(cost_usd, 6) AS cost_usd, round(duration_ms) AS ms
"""


def runs(
    ref: Annotated[str | None, Option("--ref", metavar="REF", help="Only the runs of this ref.")] = None,
    task: Annotated[
        str | None, Option("--task", metavar="TEXT", help="Only tasks whose name holds this.")
    ] = None,
    failed: Annotated[bool, Option("--failed", help="Only runs that failed or ended in an error.")] = False,
    limit: Annotated[int | None, Option("--limit", min=1, help="At most this many.")] = None,
    format: RowsFormatOption = "table",
    store: StoreOption = None,
    run_by: RunByOption = None,
    task_by: TaskByOption = None,
    engine: EngineOption = "duckdb",
) -> None:
    """List runs, newest first."""
    from agentdiff.app.cli.reading import reading
    from agentdiff.report.table import print_rows
    from agentdiff.runs.scan.database import literal
    from agentdiff.runs.sql.query import run_query

    with reading(store, run_by=run_by, task_by=task_by, engine=engine, may_be_empty=True) as reader:
        conditions = ["NOT passed OR error IS NOT NULL" if failed else "true"]
        refs = None if ref is None else [reader.resolve(ref)]
        conditions += [f"runs.ref = {literal(each)}" for each in refs or ()]
        if task is not None:
            conditions.append(f"contains(task, {literal(task)})")
        columns, rows = run_query(
            reader,
            f"""SELECT {_TABLE_COLUMNS if format == "table" else "*"} FROM runs
            WHERE ({") AND (".join(conditions)}) ORDER BY start_time DESC, run_key LIMIT {limit or "NULL"}""",
            refs,
        )
    print_rows(columns, rows, format)
