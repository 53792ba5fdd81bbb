"""Chooses what goes on the screen. Each part has a rank, and the parts that matter least give way."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum, auto

from rich.text import Text

from agentdiff.diff import Report
from agentdiff.model import numbers
from agentdiff.report import causes, rows, wording
from agentdiff.report.text import sections
from agentdiff.report.text.layout import Layout
from agentdiff.report.view import View

WIDTH, HEIGHT = 100, 40
"""The screen that is assumed where there is none, as in a CI log."""

_TOP, _CAUSES, _FINDINGS, _METRICS, _TOOLS, _VALUES, _LAST = range(7)
_LEADING = 3
"""So many findings, notes and tools come before the details of any."""
_FINDINGS_BEFORE_TABLES = 8
_DIFF_SHARE = 6
"""An origin shows about one line of its diff for so many lines of the screen."""


class Rank(IntEnum):
    ALWAYS = auto()
    WARNINGS = auto()
    """Broken rules, and notes that the comparison cannot be trusted."""
    CAUSES = auto()
    FIRST_STORY = auto()
    """The details and origins of the first cause."""
    LEADING = auto()
    STORIES = auto()
    NEXT = auto()
    """Further commands, and the first confirmed findings of a report that has causes."""
    METRICS = auto()
    EFFECTS = auto()
    CONFIRMED = auto()
    CONTEXT = auto()
    DETAIL = auto()
    REST = auto()


@dataclass(frozen=True)
class Part:
    section: int
    """A blank line separates the sections that have anything to show."""
    rank: Rank
    lines: list[Text]
    noun: str = ""
    """What to count it as when it is left out. Once one is, so are all later ones."""
    needs: int | None = None
    """The `id` of the lines that it is shown only with."""


def render(view: View) -> str:
    return "".join(f"{line.plain}\n" for line in lines_of(view))


def lines_of(view: View, *, width: int = WIDTH, height: int | None = HEIGHT, flags: str = "") -> list[Text]:
    """The report in `height` lines, or all of it for None. `flags` go into the commands that it suggests."""
    layout = Layout(width, most_lines=height and 2)
    parts = [part for part in _parts(layout, view, height, flags) if part.lines]
    if height is None:
        lines = _joined([part for part in parts if part.section < _LAST]) + _tasks(layout, view.report)
        lines += [Text(), *_joined([part for part in parts if part.section == _LAST])]
    else:
        shown = _fitting(parts, height - 1)
        lines = _joined(shown) + _footer(layout, view.report, shown)
    for line in lines:
        line.rstrip()
    return lines


def _parts(layout: Layout, view: View, height: int | None, flags: str) -> Iterator[Part]:
    report = view.report
    yield Part(_TOP, Rank.ALWAYS, sections.verdict(layout, report))
    yield Part(_TOP, Rank.CONTEXT if report.causes else Rank.LEADING, sections.setup(layout, report))
    yield from _causes(layout, view, height)
    yield from _findings(layout, view, height)
    yield from _cautions(layout, view, height)
    if report.matching.matched:
        yield from _tables(layout, report, height)
    if report.matching.matched and (report.verdict in ("green", "inconclusive") or height is None):
        yield Part(
            _LAST, Rank.CONTEXT if report.findings else Rank.LEADING, layout.paragraph(report.power.summary)
        )
    yield Part(_LAST, Rank.ALWAYS, sections.gates(layout, view))
    for number, step in enumerate(wording.advice(report)):
        yield Part(_LAST, Rank.NEXT if number else Rank.ALWAYS, sections.advice(layout, step, flags))


def _causes(layout: Layout, view: View, height: int | None) -> Iterator[Part]:
    report = view.report
    for told in causes.told(report)[: height and causes.LEADING]:
        first = told.number == 1
        lines = sections.cause(layout, told, view.names)
        yield Part(_CAUSES, Rank.ALWAYS if first else Rank.CAUSES, lines, "cause")
        rank = Rank.FIRST_STORY if first else Rank.STORIES
        for detail in told.details:
            yield Part(_CAUSES, rank, sections.cause_detail(layout, told, detail), needs=id(lines))
        for origin in told.origins:
            named = sections.origin(layout, told, origin)
            yield Part(_CAUSES, Rank.REST if origin.is_repeat else rank, named, needs=id(lines))
            differing = sections.origin_lines(layout, told, origin, height and height // _DIFF_SHARE + 1)
            yield Part(_CAUSES, rank, differing, needs=id(named))
    if text := causes.unexplained(report):
        yield Part(_CAUSES, Rank.FIRST_STORY, layout.paragraph(text))
    if text := causes.caveat(report):
        yield Part(_CAUSES, Rank.LEADING, layout.paragraph(text, "dim"))


def _findings(layout: Layout, view: View, height: int | None) -> Iterator[Part]:
    report = view.report
    findings = report.findings[:height]
    scopes, column = sections.scopes(layout, findings, view.names)
    tasks = {task.task: task for task in report.tasks}
    for number, finding in enumerate(findings):
        sure = finding.evidence == "confirmed"
        rank = Rank.LEADING if number < _LEADING else Rank.CONFIRMED if sure else Rank.DETAIL
        if report.causes and rank == Rank.CONFIRMED and number < _FINDINGS_BEFORE_TABLES:
            rank = Rank.NEXT
        if finding.kind == "rule" and not finding.waived and number < _LEADING:
            rank = Rank.WARNINGS
        lines = sections.finding(layout, finding, scopes[number], column)
        yield Part(_FINDINGS, rank if number or report.causes else Rank.ALWAYS, lines, "finding")
        details = [
            (
                Rank.EFFECTS if number < _LEADING else Rank.CONTEXT,
                sections.effects(layout, finding, view.names, column),
            ),
            (Rank.CONTEXT if finding.waived else Rank.DETAIL, sections.remark(layout, finding, column)),
        ]
        # An interval adds little to "5/5 → 0/5".
        total = finding.size is not None and finding.size.scale == "share" and abs(finding.size.estimate) == 1
        if height is None or not total:
            details.append((Rank.DETAIL, sections.evidence(layout, finding, view.names, column)))
        if height is None:
            details.append((Rank.REST, sections.fork(layout, finding, column)))
        elif finding.task in tasks and len(paths := rows.path_rows(tasks.pop(finding.task))) > 1:
            details.append((Rank.REST, sections.paths(layout, paths[:_LEADING], column + 4)))
        for detail_rank, detail in details:
            yield Part(_FINDINGS, max(rank, detail_rank), detail, needs=id(lines))


def _cautions(layout: Layout, view: View, height: int | None) -> Iterator[Part]:
    report = view.report
    yield Part(_FINDINGS, Rank.NEXT, sections.budgets(layout, report))
    notes = sorted(report.validity, key=lambda note: not (note.confounds or note.forbids_green))
    for number, note in enumerate(notes):
        rank = Rank.WARNINGS if note.confounds or note.forbids_green else Rank.LEADING
        lines = sections.note(layout, note, view.names)
        yield Part(_FINDINGS, rank if number < _LEADING else Rank.CONTEXT, lines, "note")
    for heading, tasks in wording.outcomes(report):
        names = numbers.some(tasks, len(tasks) if height is None else _LEADING)
        yield Part(_FINDINGS, Rank.CONTEXT, layout.paragraph(f"{heading}: {names}"))


def _tables(layout: Layout, report: Report, height: int | None) -> Iterator[Part]:
    scope = report.overall
    if height is None:
        tables = [*sections.distributions(report, scope), (rows.TRAJECTORIES, rows.trajectory_rows(report))]
        yield Part(_METRICS, Rank.ALWAYS, sections.whole_tables(layout, tables))
        return
    metrics, tools, values = layout.tables(
        [
            (rows.METRICS, rows.metric_rows(report, scope)[:height]),
            (rows.TOOLS, rows.tool_rows(report, scope)[:height]),
            (rows.ARGUMENTS, rows.argument_rows(report, scope, only_changed=True)[: 2 * _LEADING]),
        ]
    )
    main = sum(metric.kind not in ("score", "measure") for metric in rows.distinct_metrics(scope))
    yield from _rows(_METRICS, metrics, main + bool(scope.base_passed or scope.head_passed), Rank.METRICS)
    yield from _rows(_TOOLS, tools, _LEADING, Rank.CONTEXT)
    yield Part(_VALUES, Rank.DETAIL, values if len(values) > 1 else [])


def _rows(section: int, table: list[Text], first: int, rank: Rank) -> Iterator[Part]:
    """The heading and the first rows come together or not at all."""
    leading = table[: first + 1] if len(table) > 1 else []
    yield Part(section, rank, leading)
    yield from (Part(section, Rank.REST, [line], needs=id(leading)) for line in table[first + 1 :])


def _fitting(parts: list[Part], height: int) -> list[Part]:
    kept: set[int] = set()
    opened: set[int] = set()
    full: set[str] = set()
    used = 0
    for part in sorted(parts, key=lambda part: part.rank):
        cost = len(part.lines) + (1 if opened and part.section not in opened else 0)
        allowed = part.noun not in full and (part.needs is None or part.needs in kept)
        if part.rank == Rank.ALWAYS or (allowed and used + cost <= height):
            kept.add(id(part.lines))
            opened.add(part.section)
            used += cost
        elif part.noun:
            full.add(part.noun)
    return [part for part in parts if id(part.lines) in kept]


def _joined(parts: list[Part]) -> list[Text]:
    lines: list[Text] = []
    for before, part in zip([None, *parts], parts, strict=False):
        lines += [Text(), *part.lines] if before and before.section != part.section else part.lines
    return lines


def _footer(layout: Layout, report: Report, shown: list[Part]) -> list[Text]:
    if not report.matching.matched:
        return []
    totals = {"cause": len(report.causes), "finding": len(report.findings), "note": len(report.validity)}
    hidden = {noun: total - sum(part.noun == noun for part in shown) for noun, total in totals.items()}
    more = ", ".join(numbers.plural(count, f"more {noun}") for noun, count in hidden.items() if count)
    text = f"--all shows {more or 'everything, by task'}. {rows.LEGEND}"
    return Layout(layout.width, 1).paragraph(text, "" if hidden["cause"] or hidden["finding"] else "dim")


def _tasks(layout: Layout, report: Report) -> list[Text]:
    lines, changed = [], wording.changed_tasks(report)
    for task in sorted(report.tasks, key=lambda task: task.task not in changed):
        runs = f"{task.base_runs:,} → {task.head_runs:,} runs"
        lines += [Text(), *layout.paragraph(task.task, "bold", lead="── ", tail=runs)]
        lines += sections.whole_tables(layout, sections.distributions(report, task))
        if task.paths:
            lines += [
                Text("Paths: share of runs, base → head", "dim"),
                *sections.paths(layout, rows.path_rows(task), 0),
            ]
    for side, names in (("base", report.matching.base_only), ("head", report.matching.head_only)):
        if names:
            lines += [Text(), Text(f"── Only in {side}", "bold")]
            lines += [line for name in names for line in layout.paragraph(name)]
    return lines
