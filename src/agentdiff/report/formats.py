"""The formats, their renderers, and the privacy rule that they share."""

from importlib import import_module
from typing import TYPE_CHECKING, Literal

from agentdiff.model.errors import AgentdiffError

if TYPE_CHECKING:
    from agentdiff.diff import Report, Settings
    from agentdiff.diff.align import PairComparison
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
PAIR_RENDERERS: dict[Format, str] = {
    "text": "agentdiff.report.text.pair",
    "json": "agentdiff.report.json.pair",
    "markdown": "agentdiff.report.markdown.pair",
}
# These are the names that agent-trajectory-diff and agentdelta use.
_OTHER_NAMES: dict[str, Format] = {"terminal": "text", "rich": "text", "pr": "markdown"}


def format_named(name: str, renderers: dict[Format, str] = RENDERERS) -> Format:
    """The format that a user means by `name`, which must be one of `renderers`."""
    wanted = _OTHER_NAMES.get(name.lower(), name.lower())
    for format in renderers:
        if format == wanted:
            return format
    raise AgentdiffError(f"this report has no format '{name}'. Choose from: {', '.join(renderers)}")


def render(
    report: "Report | PairComparison",
    format: Format = "text",
    *,
    show_values: bool = False,
    gates: "GateResult | None" = None,
    cohorts: "tuple[Cohort, Cohort] | None" = None,
    settings: "Settings | None" = None,
    show_matches: bool = False,
) -> str:
    """Render a comparison of cohorts or of two runs. Only text shows users' values without `show_values`.

    For cohorts, `gates` defaults to the result of the default gate. HTML draws single runs if it has base
    and head as `cohorts`, and aligns them by the argument rules of `settings`.

    For two runs, `show_matches` lists every step that matches. They have text, JSON and Markdown.
    """
    from agentdiff.diff.align import PairComparison
    from agentdiff.report.pair_view import PairView
    from agentdiff.report.view import View

    renderers = PAIR_RENDERERS if isinstance(report, PairComparison) else RENDERERS
    format = format_named(format, renderers)
    show_values = show_values or format == "text"
    view: View | PairView
    if isinstance(report, PairComparison):
        view = PairView(report, show_values=show_values, show_matches=show_matches)
    else:
        rules = settings.arguments if settings else ()
        view = View.of(report, show_values=show_values, gates=gates, cohorts=cohorts, rules=rules)
    rendered: str = import_module(renderers[format]).render(view)
    return rendered
