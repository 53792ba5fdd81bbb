"""Markdown for a pull request: the verdict and its causes in the open, the rest folded away."""

from collections.abc import Sequence

from agentdiff.diff import Finding, Report
from agentdiff.diff.report import Distributions, TaskSummary
from agentdiff.model import numbers
from agentdiff.report import rows, wording
from agentdiff.report.markdown.escape import escape
from agentdiff.report.view import View

MAX_BYTES = 60_000
"""GitHub takes 65,536 characters in a comment. The rest is left for whatever posts the report."""

_MARKS = {"green": "🟢", "yellow": "🟡", "red": "🔴", "inconclusive": "⚪"}
_NAME, _SENTENCE = 100, 300


def render(view: View) -> str:
    """The fullest report that fits. Lists are shortened, so that the markup is never cut."""
    for most in (50, 25, 12, 6, 3, 1):
        text = "\n\n".join(filter(None, _blocks(view, most))) + "\n"
        if len(text.encode()) <= MAX_BYTES:
            break
    return text


def _blocks(view: View, most: int) -> list[str]:
    report = view.report
    names = wording.changed_tasks(report)
    changed = [task for task in report.tasks if task.task in names]
    footer = [f"{label}: {text}" for label, text in wording.setup(report)]
    footer += [rows.LEGEND] if report.values_shown else [rows.LEGEND, wording.VALUES_HIDDEN]
    return [
        f"## {_MARKS[report.verdict]} agentdiff: {report.verdict}",
        f"**{escape(report.summary, _SENTENCE)}**",
        f"{escape(wording.sides(report), _SENTENCE)} · {wording.matched(report)}",
        _findings(report.findings, most),
        _bullets(_cautions(view, most)),
        _table(rows.METRICS, rows.metric_rows(report, report.overall), most),
        escape(report.power.summary, _SENTENCE),
        _bullets([_advice(step) for step in wording.advice(report)]),
        _folded("Tools and arguments", _usage(report, report.overall, most)),
        _folded("Changed tasks", [b for task in changed[: most // 3 + 1] for b in _task(report, task, most)]),
        _folded("Changed files", [_changed_files(report, most)]),
        f"<sub>{' · '.join(escape(fact, _SENTENCE) for fact in footer)}</sub>",
    ]


def _findings(findings: Sequence[Finding], most: int) -> str:
    lines = []
    for finding in findings[:most]:
        details = [
            wording.effects(finding) and f"with {wording.effects(finding)}",
            wording.size(finding.size),
            wording.moved(finding),
            finding.pair and finding.pair.fork and f"fork: {finding.pair.fork.summary}",
            wording.remark(finding),
        ]
        small = " · ".join(escape(detail, _SENTENCE) for detail in details if detail)
        standing = wording.standing(finding).replace("confirmed", "**confirmed**")
        cells = [
            escape(wording.scope(finding), _NAME),
            escape(finding.summary, _SENTENCE) + (f"<br><sub>{small}</sub>" if small else ""),
            ", ".join(filter(None, [standing, escape(wording.p_value(finding))])),
            f"`{finding.id}`",
        ]
        lines.append(cells)
    return _grid(("Task", "Change", "Evidence", "Id"), lines, len(findings))


def _cautions(view: View, most: int) -> list[str]:
    report = view.report
    items = [
        f"**Gate `{check.gate}` {wording.GATE_STATUS[check.status]}**: {escape(check.summary, _SENTENCE)}"
        for check in view.gates.checks
    ]
    items += [
        f"**Over budget**: {escape(b.summary, _SENTENCE)}" for b in report.budgets if b.status == "broken"
    ]
    for note in report.validity[: max(most, 6)]:
        items.append(
            f"**{'Confounded' if note.confounds else 'Note'}**: {escape(wording.note(note), 2 * _SENTENCE)}"
        )
    for heading, names in wording.outcomes(report):
        items.append(f"**{heading}**: {numbers.some([escape(name, _NAME) for name in names], most)}")
    return items


def _advice(step: wording.Advice) -> str:
    # The key of a run that was collected elsewhere is any text at all.
    plain = step.command.replace("-", "").replace(" ", "").isalnum()
    command = f"`{step.command}`" if plain else escape(step.command, _SENTENCE)
    return f"{step.text}: {command}" if step.command else step.text


def _usage(report: Report, scope: Distributions, most: int) -> list[str]:
    return [
        _table(rows.TOOLS, rows.tool_rows(report, scope), most),
        _table(rows.ARGUMENTS, rows.argument_rows(report, scope), most),
    ]


def _task(report: Report, task: TaskSummary, most: int) -> list[str]:
    return [
        f"#### {escape(task.task, _NAME)}",
        _table("Path", rows.path_rows(task), most),
        _table(rows.METRICS, rows.metric_rows(report, task), most),
    ]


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


def _bullets(items: Sequence[str]) -> str:
    return "\n".join(f"- {item}" for item in items)


def _folded(title: str, blocks: Sequence[str]) -> str:
    body = "\n\n".join(filter(None, blocks))
    return body and f"<details><summary>{title}</summary>\n\n{body}\n\n</details>"
