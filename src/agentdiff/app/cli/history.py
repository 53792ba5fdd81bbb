"""`agentdiff history`."""

import shlex
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Option

from agentdiff.app.cli.options import EngineOption, Many, RunByOption, StoreOption, TaskByOption, selecting

if TYPE_CHECKING:
    from agentdiff.api.question import Filter
    from agentdiff.diff.history.result import History
    from agentdiff.runs.scan import Reader


_WIDEST = 120
_MOST_COMPARISONS = 10


def history(
    refs: Annotated[
        Many, Argument(metavar="[A..B | REF...]", help="A git range, or refs and labels to put side by side.")
    ] = None,
    by: Annotated[
        Literal["hour", "day", "week"] | None,
        Option("--by", metavar="PERIOD", help="Show one ref by hour, day or week, in UTC."),
    ] = None,
    format: Annotated[Literal["text", "json"], Option("--format", help="What to print.")] = "text",
    report_html: Annotated[
        Path | None,
        Option("--report-html", metavar="FILE", help="Also write one HTML page here, with charts."),
    ] = None,
    show_values: Annotated[
        bool, Option("--show-values", help="Put task names that come from prompts in JSON and HTML.")
    ] = False,
    task: Annotated[Many, selecting("--task", "NAME", "Only this task. Names may hold *.")] = None,
    where: Annotated[
        Many, selecting("--where", "KEY=VALUE", "Only runs with this service, agent, model or attribute.")
    ] = None,
    since: Annotated[
        str | None, selecting("--since", "TIME", "From this ISO time, or age such as 30d.")
    ] = None,
    until: Annotated[str | None, selecting("--until", "TIME", "Before this time.")] = None,
    store: StoreOption = None,
    run_by: RunByOption = None,
    task_by: TaskByOption = None,
    engine: EngineOption = "duckdb",
) -> None:
    """Show stored refs over time, and mark where something changed for good.

    For example: agentdiff history main~50..main

    Given refs or labels, puts them side by side, by task.
    """
    from rich.text import Text

    from agentdiff.api.history import read_history
    from agentdiff.api.question import Filter
    from agentdiff.app.cli.reading import reading
    from agentdiff.model.terminal import console
    from agentdiff.report.history_view import without_values

    conditions = [*(f"task={name}" for name in task or ()), *(where or ())]
    only = Filter(where=conditions, since=since, until=until)
    attributes = only.selection().attributes
    with reading(store, run_by=run_by, task_by=task_by, attributes=attributes, engine=engine) as reader:
        found = read_history(reader, refs or (), by=by, only=only)
        public = found if show_values else without_values(found)
        if report_html:
            from agentdiff.report.html.history import render

            page = render(public, _comparisons(reader, found, only, show_values=show_values))
            report_html.parent.mkdir(parents=True, exist_ok=True)
            report_html.write_text(page, encoding="utf-8")
    if format == "json":
        from agentdiff.report.json import plain

        sys.stdout.write(plain.render(public))
        return
    from agentdiff.report.text.history import lines_of

    given = [("--store", store), ("--run-by", run_by), ("--task-by", task_by)]
    flags = shlex.join(
        f"{flag}={value}" for flag, value in (*given, *(("--where", c) for c in conditions)) if value
    )
    screen = console()
    lines = lines_of(found, screen.width if screen.is_terminal else _WIDEST, flags)
    screen.print(Text("\n").join(lines), soft_wrap=True)


def _comparisons(
    reader: "Reader", found: "History", only: "Filter", *, show_values: bool
) -> dict[tuple[int, int], str]:
    """The first screen of the comparison at each of the latest change points, for the HTML page."""
    from agentdiff.api.cohorts import compare_stored
    from agentdiff.api.history import question_of
    from agentdiff.project.config import current_project
    from agentdiff.report import text
    from agentdiff.report.view import View

    changes = {(change.base, change.head): change for change in found.changes}
    screens = {}
    for key, change in list(changes.items())[-_MOST_COMPARISONS:]:
        cohorts = question_of(found, change, only).cohorts(reader)
        report = compare_stored(reader, *cohorts, current_project().settings())
        screens[key] = text.render(View.of(report, show_values=show_values))
    return screens
