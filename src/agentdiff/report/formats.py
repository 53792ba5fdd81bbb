"""The list of renderers, and the privacy rule that they share."""

from importlib import import_module
from typing import TYPE_CHECKING, Literal

from agentdiff.model.errors import AgentdiffError

if TYPE_CHECKING:
    from agentdiff.diff import Report, Settings
    from agentdiff.diff.gates.cohort import GateResult
    from agentdiff.model.run import Cohort

Format = Literal["text", "json", "markdown", "html", "junit"]

# Each module has `render(view) -> str`, and is imported only when its format is asked for.
RENDERERS: dict[Format, str] = {
    "text": "agentdiff.report.text",
    "json": "agentdiff.report.json.cohort",
    "markdown": "agentdiff.report.markdown.cohort",
    "html": "agentdiff.report.html",
    "junit": "agentdiff.report.junit",
}


def render(
    report: "Report",
    format: Format = "text",
    *,
    show_values: bool = False,
    gates: "GateResult | None" = None,
    cohorts: "tuple[Cohort, Cohort] | None" = None,
    settings: "Settings | None" = None,
) -> str:
    """`report` in one format. Only text shows users' values, unless `show_values` is set.

    `gates` defaults to the result of the default gate. HTML draws single runs if it has base and head as
    `cohorts`, and aligns them by the argument rules of `settings`.
    """
    from agentdiff.report.view import View

    if format not in RENDERERS:
        raise AgentdiffError(f"unknown format '{format}'. Choose from: {', '.join(RENDERERS)}")
    view = View.of(
        report,
        show_values=show_values or format == "text",
        gates=gates,
        cohorts=cohorts,
        rules=settings.arguments if settings else (),
    )
    rendered: str = import_module(RENDERERS[format]).render(view)
    return rendered
