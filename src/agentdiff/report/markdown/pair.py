"""Markdown for a pull request: the fork and the metrics, then the steps in a table that folds away."""

from collections.abc import Iterable, Iterator

from agentdiff.report.markdown.escape import escape
from agentdiff.report.pair_view import PairView

# GitHub refuses a comment of more than 65,536 characters.
_LONGEST_TABLE = 50_000


def render(view: PairView) -> str:
    report = view.report
    findings = [*report.violations, *report.unjudged, *report.warnings]
    metrics = ["| Metric | Baseline | Candidate | Compared |", "|---|--:|--:|--:|"]
    blocks = [
        f"### agentdiff: {view.verdict}",
        f"**{escape(view.fork_sentence)}**",
        *map(escape, view.setup_sentences()),
        *map(escape, view.loop_sentences()),
        "\n".join(f"- {escape(finding.message)}" for finding in findings),
        "\n".join([*metrics, *(_row(map(escape, row)) for row in view.metric_rows())]),
        f"<details>\n<summary>Steps: {escape(view.tally)}</summary>",
        "\n".join(_steps(view)),
        "</details>",
        "" if view.show_values else "<sub>Values are hidden. `--show-values` shows them.</sub>",
    ]
    return "\n\n".join(filter(None, blocks)) + "\n"


def _steps(view: PairView) -> Iterator[str]:
    yield "| Base | Candidate | Status | Step | Detail |\n|--:|--:|---|---|---|"
    lines = list(view.lines())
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
