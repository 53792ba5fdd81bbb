"""Markdown for a pull request: the verdict and its causes in the open, the rest folded away."""

import re
from collections.abc import Sequence

from agentdiff.diff import Finding, Note, Report
from agentdiff.model import numbers
from agentdiff.report import causes, rows, wording
from agentdiff.report.markdown.escape import escape
from agentdiff.report.view import View

MAX_BYTES = 60_000
"""GitHub takes 65,536 characters in a comment. The rest is left for whatever posts the report."""

_MARKS = {"green": "🟢", "yellow": "🟡", "red": "🔴", "inconclusive": "⚪"}
_PLAIN = re.compile(r"[\w ,./:=-]{1,300}")
_NAME, _SENTENCE = 100, 300
_ORIGINS, _DIFF_LINES = 3, 4
_NOTES, _GRAVE_NOTES = 2, 10


def render(view: View) -> str:
    """The fullest report that fits. Lists are shortened, so that the markup is never cut."""
    for most in (25, 12, 6, 3, 1):
        text = "\n\n".join(filter(None, [*_opening(view), *_folds(view, most)])) + "\n"
        if len(text.encode()) <= MAX_BYTES:
            break
    return text


def _opening(view: View) -> list[str]:
    """What is read without a click, in about a screen."""
    report = view.report
    leading = causes.told(report)[: causes.LEADING]
    untold = [
        finding for finding in causes.untold(report) if not (report.causes and _is_minor(finding, report))
    ]
    items = [
        *(_finding_line(finding, view) for finding in untold[: causes.LEADING]),
        *_failures(view),
        *(_note(note, view) for note in _notes(report)[0]),
        *map(_advice, wording.advice(report)),
    ]
    return [
        f"## {_MARKS[report.verdict]} agentdiff: {report.verdict}",
        f"**{escape(wording.headline(report), _SENTENCE)}**",
        f"{escape(wording.sides(report), _SENTENCE)} · {wording.matched(report)}",
        *(block for each in leading for block in _cause(each, view)),
        " ".join(
            filter(None, [escape(causes.unexplained(report), _SENTENCE), _small(causes.caveat(report))])
        ),
        escape(report.power.summary, _SENTENCE) if report.verdict in ("green", "inconclusive") else "",
        _bullets(items),
    ]


def _is_minor(finding: Finding, report: Report) -> bool:
    """The headline tells a fall in the overall pass rate already."""
    in_headline = (finding.kind, finding.task, finding.direction) == ("pass_rate", None, "worse")
    return (in_headline and report.verdict == "red") or finding.waived or finding.evidence == "suspected"


def _folds(view: View, most: int) -> list[str]:
    report = view.report
    later, notes = causes.told(report)[causes.LEADING :], _notes(report)[1]
    tasks = [
        f"**{heading}**: {numbers.some([escape(name, _NAME) for name in names], min(most, 6))}"
        for heading, names in wording.outcomes(report)
    ]
    footer = [f"{label}: {text}" for label, text in wording.setup(report)]
    footer += [] if report.values_shown else [wording.VALUES_HIDDEN]
    return [
        _folded(
            numbers.plural(len(later), "more cause"),
            [_bullets([escape(each.cause.summary, _SENTENCE) for each in later[:most]])],
        ),
        _folded(f"Findings ({len(report.findings):,})", [_findings(view, most)]),
        _folded(
            f"Notes ({len(notes) + len(tasks):,})",
            [_bullets([*(_note(note, view) for note in notes[: max(most, 6)]), *tasks])],
        ),
        _folded("Pass rate, cost, tools and arguments", _tables(report, most)),
        _folded(f"Changed files ({len(report.changed_files):,})", [_changed_files(report, most)]),
        _small(" · ".join(escape(fact, _SENTENCE) for fact in footer)),
    ]


def _cause(told: causes.ToldCause, view: View) -> list[str]:
    cause = told.cause
    tasks = view.names.some(told.tasks)
    ids = numbers.some([f"`{finding_id}`" for finding_id in cause.findings])
    lines = [
        " · ".join(filter(None, [f"**{told.number}. {escape(cause.headline, _SENTENCE)}**", told.failures])),
        " · ".join(filter(None, [escape(tasks, _SENTENCE), escape(told.change, _SENTENCE), ids])),
        *(escape(detail, _SENTENCE) for detail in told.details),
    ]
    blocks = []
    for origin in [origin for origin in told.origins if not origin.is_repeat][:_ORIGINS]:
        shown, more = origin.first(_DIFF_LINES, _SENTENCE)
        places = f": {_code(origin.places)}" if origin.places else ""
        lines.append(escape(origin.summary, _SENTENCE) + places)
        if shown:
            # A quotation wraps the long lines of a prompt, which a block of code would not.
            quoted = [*(f"`{line.sign}` {escape(line.text, _SENTENCE)}" for line in shown), more]
            blocks += ["<br>".join(lines), "> " + "<br>".join(filter(None, quoted))]
            lines = []
    return [*blocks, "<br>".join(lines)]


def _finding_line(finding: Finding, view: View) -> str:
    scope = escape(view.names.short(wording.scope(finding)), _NAME)
    return f"{scope}: {escape(finding.summary, _SENTENCE)} ({wording.standing(finding)}) · `{finding.id}`"


def _findings(view: View, most: int) -> str:
    lines = []
    for finding in view.report.findings[:most]:
        details = [
            wording.effects(finding) and f"with {wording.effects(finding, view.names)}",
            wording.size(finding.size),
            wording.moved(finding, view.names),
            wording.remark(finding),
        ]
        small = " · ".join(escape(detail, _SENTENCE) for detail in details if detail)
        standing = wording.standing(finding).replace("confirmed", "**confirmed**")
        cells = [
            escape(view.names.short(wording.scope(finding)), _NAME),
            escape(finding.summary, _SENTENCE) + (f"<br>{_small(small)}" if small else ""),
            ", ".join(filter(None, [standing, escape(wording.p_value(finding))])),
            f"`{finding.id}`",
        ]
        lines.append(cells)
    return _grid(("Task", "Change", "Evidence", "Id"), lines, len(view.report.findings))


def _failures(view: View) -> list[str]:
    """The gates, and the budgets that are broken."""
    gates = [
        f"**Gate `{check.gate}` {wording.GATE_STATUS[check.status]}**: {escape(check.summary, _SENTENCE)}"
        for check in view.gates.checks
    ]
    broken = [budget for budget in view.report.budgets if budget.status == "broken"]
    return [*gates, *(f"**Over budget**: {escape(budget.summary, _SENTENCE)}" for budget in broken)]


def _notes(report: Report) -> tuple[list[Note], list[Note]]:
    """Those in the open, and those that are folded. One that bears on the verdict is never folded."""
    grave = [note for note in report.validity if note.confounds or note.forbids_green]
    ordered = [*grave, *(note for note in report.validity if note not in grave)]
    shown = max(min(len(grave), _GRAVE_NOTES), _NOTES)
    return ordered[:shown], ordered[shown:]


def _note(note: Note, view: View) -> str:
    text = escape(wording.note(note, view.names), 2 * _SENTENCE)
    return f"**{'Confounded' if note.confounds else 'Note'}**: {text}"


def _advice(step: wording.Advice) -> str:
    return f"{step.text}: {_code(step.command)}" if step.command else step.text


def _code(text: str) -> str:
    """As code, which can be copied, unless a path or a run's key in it holds unusual characters."""
    return f"`{text}`" if _PLAIN.fullmatch(text) and "://" not in text else escape(text, _SENTENCE)


def _tables(report: Report, most: int) -> list[str]:
    scope = report.overall
    tables = [
        _table(rows.METRICS, rows.metric_rows(report, scope), most),
        _table(rows.TOOLS, rows.tool_rows(report, scope), most // 3),
        _table(rows.ARGUMENTS, rows.argument_rows(report, scope, only_changed=True), most // 3),
    ]
    return [*tables, rows.LEGEND] if any(tables) else []


def _changed_files(report: Report, most: int) -> str:
    lines = [[escape(file.path, _NAME), wording.lines_changed(file)] for file in report.changed_files[:most]]
    return _grid(("File", "Lines"), lines, len(report.changed_files))


def _table(title: str, body: Sequence[rows.Row], most: int) -> str:
    heading = [title, "Base", "Head", *(["Change"] if any(row.change for row in body) else [])]
    lines = []
    for row in body[: max(most, 8)]:
        change = f"**{row.change}**" if row.changed else escape(row.change)
        lines.append([escape(row.label, _NAME), escape(row.base), escape(row.head), change][: len(heading)])
    return _grid(heading, lines, len(body))


def _grid(heading: Sequence[str], lines: Sequence[Sequence[str]], total: int) -> str:
    if not lines:
        return ""
    table = "\n".join(f"| {' | '.join(cells)} |" for cells in (heading, ["---"] * len(heading), *lines))
    return table + (
        f"\n\n… and {total - len(lines):,} more, in the JSON report." if total > len(lines) else ""
    )


def _small(text: str) -> str:
    return text and f"<sub>{text}</sub>"


def _bullets(items: Sequence[str]) -> str:
    return "\n".join(f"- {item}" for item in items)


def _folded(title: str, blocks: Sequence[str]) -> str:
    body = "\n\n".join(filter(None, blocks))
    return body and f"<details><summary>{title}</summary>\n\n{body}\n\n</details>"
