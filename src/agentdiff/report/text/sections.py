"""The parts of the terminal report, each as lines."""

from collections.abc import Sequence

from rich.text import Text

from agentdiff.diff import Finding, Note, Report
from agentdiff.diff.report import Distributions
from agentdiff.model import numbers
from agentdiff.model.text import one_line
from agentdiff.report import rows, wording
from agentdiff.report.causes import ToldCause, ToldOrigin
from agentdiff.report.task_names import TaskNames
from agentdiff.report.text.layout import Layout, cell, width_of
from agentdiff.report.view import View

_VERDICT_STYLES = {
    "green": "bold black on green",
    "yellow": "bold black on yellow",
    "red": "bold bright_white on red",
    "inconclusive": "bold reverse",
}
_MANY_LINES = 20
_GATE_STYLES = {"passed": "green", "failed": "bold red"}


def verdict(layout: Layout, report: Report) -> list[Text]:
    badge = Text.assemble((f" {report.verdict.upper()} ", _VERDICT_STYLES[report.verdict]), " ")
    sides, matched = wording.sides(report), wording.matched(report)
    # The count of tasks is never split over two lines, so that it can be searched for.
    facts = [f"{sides} · {matched}"] if len(sides + matched) + 3 <= layout.width else [sides, matched]
    return [
        *layout.paragraph(wording.headline(report), "bold", lead=badge),
        *(line for fact in facts for line in layout.paragraph(fact)),
    ]


def setup(layout: Layout, report: Report) -> list[Text]:
    facts = " · ".join(f"{label} {text}" for label, text in wording.setup(report))
    return layout.paragraph(facts, "dim") if facts else []


def cause(layout: Layout, told: ToldCause, names: TaskNames) -> list[Text]:
    """The behaviour beside its failures, then its tasks beside its size. Without failures, just one line."""
    headline, number, split = Text(told.cause.headline, "bold"), f"{told.number}. ", _split(layout)
    room = layout.width - len(told.change) - len(number) - 2
    tasks = names.some(told.tasks, room)
    tasks = f"task {tasks}" if tasks.isdecimal() else tasks
    if not told.failures:
        return layout.columns(
            headline, Text(f"{tasks}: {told.change}" if tasks else told.change), number, split
        )
    if len(tasks) > room and len(told.tasks) > 1:
        tasks = numbers.plural(len(told.tasks), "task")
    return [
        *layout.columns(headline, Text(told.failures, "bold"), number, split),
        *layout.columns(Text(tasks), Text(told.change), _indent(told), split),
    ]


def cause_detail(layout: Layout, told: ToldCause, text: str) -> list[Text]:
    return layout.paragraph(text, lead=_indent(told))


def origin(layout: Layout, told: ToldCause, given: ToldOrigin) -> list[Text]:
    summary = Text(given.summary + (":" if given.lines else ""), "dim" if given.is_repeat else "")
    return layout.columns(summary, Text(given.places, "cyan"), _indent(told), _split(layout))


def origin_lines(layout: Layout, told: ToldCause, given: ToldOrigin, most: int | None) -> list[Text]:
    """The lines that differ, and how many more there are."""
    indent = _indent(told) + "  "
    # Wrapping leaves the end of a line empty, so the room is less than its width.
    shown, more = given.first(most, (layout.most_lines or _MANY_LINES) * (layout.width - len(indent) - 12))
    lines = []
    for line in shown:
        style = "red" if line.sign == "-" else "green"
        lines += layout.paragraph(line.text, style, lead=Text.assemble(indent, (f"{line.sign} ", style)))
    return lines + (layout.paragraph(more, "dim", lead=indent) if more else [])


def _split(layout: Layout) -> int:
    return layout.width * 12 // 25


def _indent(told: ToldCause) -> str:
    return " " * len(f"{told.number}. ")


def scopes(layout: Layout, findings: Sequence[Finding], names: TaskNames) -> tuple[list[str], int]:
    """What each finding covers, and the width of the column for that."""
    short = [names.short(wording.scope(finding), layout.width // 4) for finding in findings]
    return short, width_of(short, layout.width // 3)


def finding(layout: Layout, found: Finding, scope: str, column: int) -> list[Text]:
    """Its mark, task, summary and id."""
    standing = wording.standing(found)
    mark, style = {"worse": ("▼", "red"), "better": ("▲", "green"), "changed": ("●", "yellow")}[
        found.direction
    ]
    if standing != "confirmed":
        mark, style = ("?", "") if standing == "suspected" else ("✓", "dim")
    lead = Text.assemble((mark, style), " ", cell(scope, column, "bold"), "  ")
    summary = found.summary if standing == "confirmed" else f"{standing}: {found.summary}"
    # A breach ends with the run and the step to look at, so it gets more room.
    layout = (
        Layout(layout.width, layout.most_lines and 2 * layout.most_lines) if found.kind == "rule" else layout
    )
    return layout.paragraph(summary, lead=lead, tail=found.id)


def remark(layout: Layout, found: Finding, column: int) -> list[Text]:
    text = wording.remark(found)
    return layout.paragraph(text, "dim", lead=" " * (column + 4)) if text else []


def effects(layout: Layout, found: Finding, names: TaskNames, column: int) -> list[Text]:
    text = wording.effects(found, names)
    return layout.paragraph(f"with {text}", lead=" " * (column + 4)) if text else []


def evidence(layout: Layout, found: Finding, names: TaskNames, column: int) -> list[Text]:
    return layout.paragraph(
        f"{found.evidence}: {wording.evidence(found, names)}", "dim", lead=" " * (column + 4)
    )


def fork(layout: Layout, found: Finding, column: int) -> list[Text]:
    if found.pair is None or found.pair.fork is None:
        return []
    return layout.paragraph(f"fork: {found.pair.fork.summary}", "dim", lead=" " * (column + 4))


def note(layout: Layout, caution: Note, names: TaskNames) -> list[Text]:
    lead = ("Confounded: ", "bold yellow") if caution.confounds else ("Note: ", "yellow")
    return layout.paragraph(wording.note(caution, names), lead=Text.assemble(lead))


def budgets(layout: Layout, report: Report) -> list[Text]:
    broken = "; ".join(budget.summary for budget in report.budgets if budget.status == "broken")
    return layout.paragraph(broken, lead=Text.assemble(("Over budget: ", "yellow"))) if broken else []


def gates(layout: Layout, view: View) -> list[Text]:
    lines = []
    for check in view.gates.checks:
        status = wording.GATE_STATUS[check.status]
        said = layout.paragraph(f"Gate {check.gate} {status}: {check.summary}")
        said[0].highlight_words([status], _GATE_STYLES.get(check.status, "yellow"))
        lines += said
    return lines


def advice(layout: Layout, step: wording.Advice, flags: str) -> list[Text]:
    if not step.command:
        return layout.paragraph(step.text)
    command = step.command
    if command.startswith(("agentdiff diff", "agentdiff doctor", "agentdiff show")):
        command += f" {flags}"
    # A command is never wrapped, so that it can be copied.
    return [Text.assemble(f"{step.text}: ", (one_line(command), "cyan"))]


def distributions(report: Report, scope: Distributions) -> list[tuple[str, list[rows.Row]]]:
    return [
        (rows.METRICS, rows.metric_rows(report, scope)),
        (rows.TOOLS, rows.tool_rows(report, scope)),
        (rows.ARGUMENTS, rows.argument_rows(report, scope)),
    ]


def whole_tables(layout: Layout, tables: Sequence[tuple[str, list[rows.Row]]]) -> list[Text]:
    return [line for table in layout.tables([table for table in tables if table[1]]) for line in table]


def paths(layout: Layout, common: Sequence[rows.Row], indent: int) -> list[Text]:
    lines = []
    for path in common:
        shares = Text(f"{' ' * indent}{path.base:>4} → {path.head:>4}  ", "dim")
        lines += layout.paragraph(path.label, "dim", lead=shares)
    return lines
