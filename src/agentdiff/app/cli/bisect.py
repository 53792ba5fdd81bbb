"""`agentdiff bisect`."""

import sys
from contextlib import chdir
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Exit, Option

from agentdiff.app.cli.run_flags import with_request
from agentdiff.model.errors import ExitStatus
from agentdiff.runner.request import Request

if TYPE_CHECKING:
    from agentdiff.diff.bisect.result import Bisection

_WIDTH = 110
_EXIT_STATUS = {
    "unsettled": ExitStatus.CANNOT_COMPARE,
    "spend": ExitStatus.OVER_SPEND,
    "interrupted": ExitStatus.INTERRUPTED,
}
_OWN_FLAGS: dict[str, Any] = {
    "base": (Annotated[str, Option("--good", metavar="REF", help="A ref from before the change.")], ""),
    "head": (
        Annotated[
            str, Option("--bad", metavar="REF", help="A ref that shows it. WORKTREE is uncommitted work.")
        ],
        "HEAD",
    ),
    "cache": (
        Annotated[
            bool,
            Option(
                "--cache/--no-cache",
                help="Reuse repeats for 24 hours, and so resume.",
                rich_help_panel="Limits",
            ),
        ],
        True,
    ),
    # Labels compare settings and not commits, and a replayed answer is no fresh evidence.
    "label": None,
    "replay": None,
}


@partial(with_request, instead=_OWN_FLAGS)
def bisect(
    *,
    request: Request,
    finding: Annotated[
        str | None, Option("--finding", metavar="ID", help="Follow this finding or cause, and not the worst.")
    ] = None,
    format: Annotated[Literal["text", "json"], Option("--format", help="What to print.")] = "text",
    show_values: Annotated[
        bool, Option("--show-values", help="Put arguments and prompts in the JSON.")
    ] = False,
) -> None:
    """Find the commit, and then the line, that changed what the agent does.

    For example: agentdiff bisect --good v1.2 -- pytest evals/
    """
    from agentdiff.api.bisecting import run_bisection
    from agentdiff.project.config import Project, using_project

    with chdir(request.repo):
        project = Project.read()
    with using_project(project):
        result = run_bisection(request, project.settings(), finding)
    if format == "json":
        from agentdiff.report.json.bisection import render

        sys.stdout.write(render(result, show_values=show_values))
    else:
        print_bisection(result)
    raise Exit(_EXIT_STATUS.get(result.status, ExitStatus.DONE))


def print_bisection(result: "Bisection") -> None:
    from rich.text import Text

    from agentdiff.model.terminal import console
    from agentdiff.report.text.bisection import lines_of

    screen = console()
    lines = lines_of(result, min(screen.width, _WIDTH) if screen.is_terminal else _WIDTH)
    screen.print(Text("\n").join([Text(), *lines]), soft_wrap=True)
