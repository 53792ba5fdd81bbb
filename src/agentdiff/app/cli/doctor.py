"""`agentdiff doctor`."""

import json
from dataclasses import asdict
from typing import Annotated, Literal

from typer import Option

from agentdiff.app.cli.options import RunByOption, StoreOption, TaskByOption


def doctor(
    ref: Annotated[str | None, Option("--ref", metavar="REF", help="Look only at this ref.")] = None,
    format: Annotated[Literal["text", "json"], Option("--format", help="json lists the problems.")] = "text",
    store: StoreOption = None,
    run_by: RunByOption = None,
    task_by: TaskByOption = None,
) -> None:
    """Say what keeps the stored runs from diffing well, and which setting cures it."""
    from rich.padding import Padding
    from rich.text import Text

    from agentdiff.app.cli.reading import reading
    from agentdiff.app.doctor import diagnose, gather
    from agentdiff.model.terminal import console
    from agentdiff.model.text import printable

    with reading(store, run_by=run_by, task_by=task_by) as reader:
        evidence = gather(reader, None if ref is None else reader.resolve(ref))
    problems = diagnose(evidence)
    if format == "json":
        print(json.dumps(list(map(asdict, problems)), indent=2))
        return
    screen = console()
    refs = len({run.ref for run in evidence.runs} - {None})
    contents = f"records: {evidence.scopes.total():,}, runs: {len(evidence.runs):,}, refs: {refs:,}"
    screen.print(printable(f"{reader.store.location} ({contents})"), soft_wrap=True)
    for problem in problems:
        screen.print(
            Text.assemble("\n", (f"{problem.kind.replace('_', ' ')}: ", "bold yellow"), problem.summary)
        )
        screen.print(Padding(problem.cure, (0, 0, 0, 2), expand=False))
    if not problems and not reader.warnings:
        screen.print(
            "No problems found: runs have refs, tasks, arguments, tokens and outcomes.", style="green"
        )
