"""`agentdiff refs`."""

from typing import Annotated

from typer import Option

from agentdiff.app.cli.options import EngineOption, RowsFormatOption, RunByOption, StoreOption, TaskByOption


def refs(
    format: RowsFormatOption = "table",
    everything: Annotated[bool, Option("--all", help="Also list the trials of `agentdiff bisect`.")] = False,
    store: StoreOption = None,
    run_by: RunByOption = None,
    task_by: TaskByOption = None,
    engine: EngineOption = "duckdb",
) -> None:
    """List the refs that have runs, newest first, with their branch names and subjects."""
    from agentdiff.app.cli.reading import reading
    from agentdiff.project.commits import commits_of
    from agentdiff.report.table import print_rows
    from agentdiff.runner.bisect.labels import is_trial
    from agentdiff.runs.sql.query import REFS_QUERY, run_query

    with reading(store, run_by=run_by, task_by=task_by, engine=engine, may_be_empty=True) as reader:
        columns, rows = run_query(reader, REFS_QUERY)
    listed = [row for row in rows if everything or not is_trial(str(row[0]))]
    commits = commits_of(str(row[0]) for row in listed)
    if format == "table" and not commits:
        print_rows(columns, listed, format)
        return
    # A table would show a missing value as NULL, which is noise beside a ref that is no commit.
    blank = "" if format == "table" else None
    described = []
    for row in listed:
        commit = commits.get(str(row[0]))
        described.append(
            [*row, *((", ".join(commit.branches), commit.subject) if commit else (blank, blank))]
        )
    print_rows([*columns, "branches", "subject"], described, format)
