"""Two runs as a table for the terminal. Each colour has a mark too, for terminals without colour."""

import io

from rich.console import Console, Group
from rich.table import Column, Table
from rich.text import Text

from agentdiff.model.text import one_line
from agentdiff.report.pair_view import PairView

_MARKS = {"match": "=", "changed": "~", "added": "+", "removed": "-"}
_STYLES = {"match": "dim", "changed": "yellow", "added": "green", "removed": "red"}
_PLAIN_WIDTH = 120


def render(view: PairView, *, with_verdict: bool = True) -> str:
    written = io.StringIO()
    console = Console(file=written, width=_PLAIN_WIDTH, color_system=None, force_jupyter=False)
    console.print(screen(view))
    if with_verdict:
        console.print(verdict_lines(view), soft_wrap=True)
    return "".join(f"{line.rstrip()}\n" for line in written.getvalue().splitlines())


def screen(view: PairView, names: tuple[str, str] | None = None) -> Group:
    """`names` are what the user called the two runs."""
    report = view.report
    baseline, candidate = (
        one_line(name or "run", 80) for name in names or (report.baseline_id, report.candidate_id)
    )
    return Group(
        Text.assemble((baseline, "bold"), " → ", (candidate, "bold")),
        Text(view.fork_sentence, "bold yellow" if report.fork_point else "green"),
        *(Text(sentence, "yellow") for sentence in (*view.setup_sentences(), *view.loop_sentences())),
        "",
        _steps(view),
        Text(view.tally, "dim"),
        "",
        _metrics(view),
        *(Text(f"note: {one_line(warning.message)}", "yellow") for warning in report.warnings),
    )


def verdict_lines(view: PairView) -> Text:
    report = view.report
    style = "bold red" if report.violations else "bold yellow" if report.unjudged else "bold green"
    broken = [Text(f"  - {finding.message}") for finding in (*report.violations, *report.unjudged)]
    return Text("\n").join([Text(), Text(view.verdict, style), *broken])


def _steps(view: PairView) -> Table:
    table = Table(
        Column("", no_wrap=True),
        Column("base", justify="right", no_wrap=True),
        Column("cand", justify="right", no_wrap=True),
        Column("status", no_wrap=True),
        Column("step", overflow="fold"),
        Column("detail", overflow="fold"),
        box=None,
        pad_edge=False,
    )
    for line in view.lines():
        row = line.step
        table.add_row(
            Text("▶", "bold") if line.is_fork else "",
            *line.numbers,
            f"{_MARKS[row.status]} {row.status}" if row else "",
            Text("  " * min(row.depth if row else 0, 10) + line.label, "bold" if line.is_fork else ""),
            Text("\n".join(line.details)),
            style=_STYLES[row.status if row else "match"],
        )
    return table


def _metrics(view: PairView) -> Table:
    values = (Column(name, justify="right") for name in ("baseline", "candidate", "compared"))
    table = Table("metric", *values, box=None, pad_edge=False)
    for row in view.metric_rows():
        table.add_row(*row)
    return table
