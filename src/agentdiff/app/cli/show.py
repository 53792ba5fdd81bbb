"""`agentdiff show`."""

import json
from collections.abc import Iterable
from textwrap import indent
from typing import Annotated, Literal

from typer import Argument, Option

from agentdiff.app.cli.options import RunByOption, StoreOption, TaskByOption


def show(
    run: Annotated[
        str, Argument(metavar="RUN", help="A run's key, run id or trace id, or the start of one.")
    ],
    spans: Annotated[
        bool, Option("--spans", help="Show the spans as they were sent, not the steps.")
    ] = False,
    full: Annotated[bool, Option("--full", help="Do not shorten arguments and results to one line.")] = False,
    format: Annotated[Literal["text", "json"], Option("--format", help="json includes values.")] = "text",
    store: StoreOption = None,
    run_by: RunByOption = None,
    task_by: TaskByOption = None,
) -> None:
    """Show one run as a tree of model requests, tool calls and subagents."""
    from agentdiff.app.cli.reading import reading
    from agentdiff.model.terminal import console
    from agentdiff.report.run_tree import span_tree, step_tree

    with reading(store, run_by=run_by, task_by=task_by) as reader:
        found = reader.find_run(run)
        records = reader.open_records(found) if spans else None
    if format == "text":
        console().print(
            step_tree(found, full=full) if records is None else span_tree(found, records.outlines)
        )
    elif records is None:
        print(_as_json(found))
    else:
        _print_json_array(records)


def _print_json_array(records: Iterable[object]) -> None:
    """One record at a time, since together they may not fit in memory."""
    print("[", end="")
    for at, record in enumerate(records):
        print("," if at else "", indent(_as_json(record), "  "), sep="\n", end="")
    print("\n]")


def _as_json(value: object) -> str:
    import msgspec

    return json.dumps(msgspec.json.decode(msgspec.json.encode(value)), indent=2)
