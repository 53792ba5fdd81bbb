"""Markdown for a pull request: the fork and the metrics, then the steps in a table that folds away."""

from collections.abc import Iterable, Iterator

from agentdiff.diff.align.pair import PairReport
from agentdiff.report import pair_rows
from agentdiff.report.markdown.escape import escape

# GitHub refuses a comment of more than 65,536 characters.
_LONGEST_TABLE = 50_000


def markdown(report: PairReport, *, show_values: bool = False, show_matches: bool = False) -> str:
    findings = [*report.violations, *report.unjudged, *report.warnings]
    metrics = ["| Metric | Baseline | Candidate | Compared |", "|---|--:|--:|--:|"]
    blocks = [
        f"### agentdiff: {pair_rows.verdict(report)}",
        f"**{escape(pair_rows.fork_sentence(report, show_values=show_values))}**",
        "\n".join(f"- {escape(finding.message)}" for finding in findings),
        "\n".join([*metrics, *(_row(map(escape, row)) for row in pair_rows.metric_rows(report))]),
        f"<details>\n<summary>Steps: {escape(pair_rows.tally(report))}</summary>",
        "\n".join(_steps(report, show_values, show_matches)),
        "</details>",
        "" if show_values else "<sub>Values are hidden. `--show-values` shows them.</sub>",
    ]
    return "\n\n".join(filter(None, blocks)) + "\n"


def _steps(report: PairReport, show_values: bool, show_matches: bool) -> Iterator[str]:
    yield "| Base | Candidate | Status | Step | Detail |\n|--:|--:|---|---|---|"
    lines = list(pair_rows.lines_of(report, show_values=show_values, show_matches=show_matches))
    length = 0
    for position, line in enumerate(lines):
        status = "" if line.step is None else line.step.status + (" **(fork)**" if line.is_fork else "")
        indent = "&emsp;" * min(line.step.depth if line.step else 0, 10)
        row = _row(
            [*line.numbers, status, indent + escape(line.label), "<br>".join(map(escape, line.details))]
        )
        if (length := length + len(row)) > _LONGEST_TABLE:
            yield _row(["", "", "", f"… {len(lines) - position:,} more rows, which the JSON has", ""])
            return
        yield row


def _row(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |"
