"""A history in the terminal: sparklines, a row for each ref, and what changed where."""

import shlex
from collections.abc import Iterator, Sequence

from rich.text import Text

from agentdiff.diff.history.result import Change, History, Point, Series
from agentdiff.report.history_view import changes_in, columns_of, main_series, task_cell, task_rows, written
from agentdiff.report.text.layout import Layout, cell, width_of

_BARS = "▁▂▃▄▅▆▇█"
_STYLES = {"worse": "bold red", "better": "bold green", "changed": "bold yellow"}
_MOST_TASKS, _MOST_TASK_COLUMNS = 40, 8
_SMALLEST_RANGE = 0.25
"""A sparkline spans at least this much of a share, or of a number's size, so that noise looks small."""


def lines_of(history: History, width: int, flags: str = "") -> list[Text]:
    """`flags` go into the commands that it suggests."""
    layout = Layout(width, most_lines=None)
    in_order = history.order != "none"
    sections = [
        list(_refs(history, width)) if in_order else _side_by_side(history, width),
        list(_sparklines(history, width)) if in_order and len(history.refs) > 1 else [],
        _tasks(history, width),
        [line for note in history.validity for line in layout.paragraph(note.summary, "yellow", "note: ")],
        [*layout.paragraph(f"{history.summary}.", "bold"), *_changes(history, layout, flags)],
    ]
    lines = [line for section in sections if section for line in (Text(), *section)][1:]
    for line in lines:
        line.rstrip()
    return lines


def _refs(history: History, width: int) -> Iterator[Text]:
    points, columns = history.refs, columns_of(history)
    rows = [["day" if points[0].since else "ref", "runs", *columns]]
    for at, point in enumerate(points):
        rows.append([point.name, f"{point.runs:,}", *(written(s)(s.values[at]) for s in columns.values())])
    sizes = [width_of(column, 24) for column in zip(*rows, strict=True)]
    room = max(width - sum(sizes) - 2 * len(sizes) - 2, 0)
    yield Text("  " + _row(rows[0], sizes).plain, "dim")
    for at, (point, row) in enumerate(zip(points, rows[1:], strict=True)):
        here = [change for change in history.changes if change.point == at]
        styles = ["", "", *(_style_at(history, series, at) for series in columns.values())]
        mark = Text("▶ ", _STYLES[here[0].direction]) if here else "  "
        yield Text.assemble(
            mark, _row(row, sizes, styles), "  ", cell(_about(point), room, "" if here else "dim")
        )


def _style_at(history: History, series: Series, at: int) -> str:
    return next(
        (_STYLES[change.direction] for change in changes_in(history, series) if change.point == at), ""
    )


def _about(point: Point) -> str:
    return (f"({', '.join(point.branches)}) " if point.branches else "") + (point.subject or "")


def _sparklines(history: History, width: int) -> Iterator[Text]:
    shown = main_series(history)
    label = width_of([series.label for series in shown], 34)
    each = -(-len(history.refs) // max(width - label - 26, 10))
    for series in shown:
        groups = [series.values[at : at + each] for at in range(0, len(series.values), each)]
        bars = Text(_bars([_mean(group) for group in groups], is_share=series.unit == "share"))
        for change in changes_in(history, series):
            bars.stylize(_STYLES[change.direction], change.point // each, change.head // each + 1)
        known = [value for value in series.values if value is not None]
        ends = dict.fromkeys(map(written(series), (min(known), max(known))))
        yield Text.assemble("  ", cell(series.label, label), "  ", bars, (f"  {' to '.join(ends)}", "dim"))


def _mean(values: Sequence[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return sum(known) / len(known) if known else None


def _bars(values: Sequence[float | None], *, is_share: bool) -> str:
    known = [value for value in values if value is not None]
    span = max(max(known) - min(known), _SMALLEST_RANGE * (1 if is_share else abs(max(known)) or 1))
    low = (max(known) + min(known) - span) / 2
    low = min(max(low, 0), 1 - span) if is_share else low
    return "".join(" " if value is None else _BARS[round((value - low) / span * 7)] for value in values)


def _side_by_side(history: History, width: int) -> list[Text]:
    rows = [["", *(point.name for point in history.refs)], ["runs", *(f"{p.runs:,}" for p in history.refs)]]
    for series in main_series(history):
        write = written(series)
        cells = [
            write(value) + (f" ({write(ends[0])} to {write(ends[1])})" if ends and is_rate else "")
            for value, ends in zip(series.values, series.intervals, strict=True)
            for is_rate in [series.name == "pass_rate"]
        ]
        rows.append([series.label, *cells])
    return _table(rows, width)


def _tasks(history: History, width: int) -> list[Text]:
    if len(history.tasks) < 2 and history.order != "none":
        return []
    # Of many periods, the latest are shown.
    shown = slice(None) if history.order == "none" else slice(-_MOST_TASK_COLUMNS, None)
    ordered = task_rows(history)
    rows = [[row.task, *map(task_cell, row.cells[shown])] for row in ordered[:_MOST_TASKS]]
    if not rows:
        return []
    lines = _table([["task", *(point.name for point in history.refs[shown])], *rows], width)
    rest = len(ordered) - len(rows)
    return (
        [*lines, Text(f"and {rest:,} more tasks, in --format json or --report-html", "dim")]
        if rest
        else lines
    )


def _table(rows: Sequence[Sequence[str]], width: int) -> list[Text]:
    sizes = [width_of(column, 30) for column in zip(*rows, strict=True)]
    sizes[0] = width_of([row[0] for row in rows], max(width - sum(sizes[1:]) - 2 * len(sizes), 24))
    return [Text(_row(rows[0], sizes).plain, "dim"), *(_row(row, sizes) for row in rows[1:])]


def _row(texts: Sequence[str], sizes: Sequence[int], styles: Sequence[str] = ()) -> Text:
    return Text("  ").join(map(cell, texts, sizes, styles or [""] * len(texts)))


def _changes(history: History, layout: Layout, flags: str) -> Iterator[Text]:
    for at in dict.fromkeys(change.point for change in history.changes):
        point, here = history.refs[at], [change for change in history.changes if change.point == at]
        yield from layout.paragraph(
            f"{point.name} {_about(point)}", lead=Text("▶ ", _STYLES[here[0].direction])
        )
        for change in here:
            yield from layout.paragraph(change.summary, _STYLES[change.direction], "    ")
        command = f"{comparison_command(history, here[0])} {flags}"
        yield Text.assemble("    ", cell(command, len(command) * 2, "dim"))


def comparison_command(history: History, change: Change) -> str:
    """The command that compares the two sides of a change."""
    base, head = history.refs[change.base], history.refs[change.head]
    words = ["agentdiff", "cohort"]
    for side, point in (("base", base), ("head", head)):
        words += [f"--{side}", point.name if point.ref.startswith(point.name) else point.ref]
        if point.since and point.until:
            words += [f"--{side}-since", point.since[:16], f"--{side}-until", point.until[:16]]
    return shlex.join(words)
