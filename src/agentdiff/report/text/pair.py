"""The coloured table for the terminal. Marks say what the colours say."""

import io

from rich.console import Console, Group
from rich.table import Column, Table
from rich.text import Text

from agentdiff.diff.align.pair import PairReport
from agentdiff.model.text import one_line
from agentdiff.report import pair_rows

_STYLES = {"match": "dim", "changed": "yellow", "added": "green", "removed": "red"}
_PLAIN_WIDTH = 120


def screen(report: PairReport, *, show_matches: bool = False, names: tuple[str, str] | None = None) -> Group:
    baseline, candidate = (
        one_line(name or "run", 80) for name in names or (report.baseline_id, report.candidate_id)
    )
    return Group(
        Text.assemble((baseline, "bold"), " → ", (candidate, "bold")),
        Text(
            pair_rows.fork_sentence(report, show_values=True), "bold yellow" if report.fork_point else "green"
        ),
        "",
        _steps(report, show_matches),
        Text(pair_rows.tally(report), "dim"),
        "",
        _metrics(report),
        *(Text(f"note: {one_line(warning.message)}", "yellow") for warning in report.warnings),
    )


def gate_lines(report: PairReport) -> Text:
    style = "bold red" if report.violations else "bold yellow" if report.unjudged else "bold green"
    broken = [Text(f"  - {finding.message}") for finding in (*report.violations, *report.unjudged)]
    return Text("\n").join([Text(), Text(pair_rows.verdict(report), style), *broken])


def plain_text(report: PairReport, *, show_matches: bool = False, with_gates: bool = False) -> str:
    written = io.StringIO()
    console = Console(file=written, width=_PLAIN_WIDTH, color_system=None, force_jupyter=False)
    console.print(screen(report, show_matches=show_matches))
    if with_gates:
        console.print(gate_lines(report), soft_wrap=True)
    return "".join(f"{line.rstrip()}\n" for line in written.getvalue().splitlines())


def _steps(report: PairReport, show_matches: bool) -> Table:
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
    for line in pair_rows.lines_of(report, show_values=True, show_matches=show_matches):
        row = line.step
        table.add_row(
            Text("▶", "bold") if line.is_fork else "",
            *line.numbers,
            f"{pair_rows.MARKS[row.status]} {row.status}" if row else "",
            Text("  " * min(row.depth if row else 0, 10) + line.label, "bold" if line.is_fork else ""),
            Text("\n".join(line.details)),
            style=_STYLES[row.status if row else "match"],
        )
    return table


def _metrics(report: PairReport) -> Table:
    values = (Column(name, justify="right") for name in ("baseline", "candidate", "compared"))
    table = Table("metric", *values, box=None, pad_edge=False)
    for row in pair_rows.metric_rows(report):
        table.add_row(*row)
    return table
