"""What the terminal and Markdown both say, as plain text."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from agentdiff.diff.align.metrics import total_tokens
from agentdiff.diff.align.pair import PairReport
from agentdiff.diff.align.rows import AlignedStep
from agentdiff.diff.align.wording import describe, value_text
from agentdiff.model import numbers
from agentdiff.model.text import one_line

MARKS = {"match": "=", "changed": "~", "added": "+", "removed": "-"}

_CONTEXT = 2
_CHANGES_SHOWN = 4
_WIDTH = 100


class Line(NamedTuple):
    """A row of the step table. One that stands for hidden rows has no step."""

    step: AlignedStep | None
    label: str
    details: Sequence[str] = ()
    is_fork: bool = False

    @property
    def numbers(self) -> list[str]:
        return (
            [str(number or "") for number in (self.step.step_a, self.step.step_b)] if self.step else ["", ""]
        )


def fork_sentence(report: PairReport, *, show_values: bool) -> str:
    fork = report.fork_point
    if fork is None:
        return "No fork: the runs take the same steps." if report.alignment.steps else "No steps to compare."
    if fork.step_a is None and fork.step_b is None:
        place = "at the end"
    elif fork.step_a is None or fork.step_b is None or fork.step_a == fork.step_b:
        place = f"at step {fork.step_a or fork.step_b}"
    else:
        place = f"at step {fork.step_a} of the baseline and {fork.step_b} of the candidate"
    return one_line(f"Fork {place}: {fork.description if show_values else fork.description_without_values}")


def tally(report: PairReport) -> str:
    summary = report.alignment.summary
    counts = ", ".join(f"{summary[word]} {word}" for word in ("matched", "changed", "added", "removed"))
    return f"{counts}; similarity is {report.alignment.judge}"


def lines_of(report: PairReport, *, show_values: bool, show_matches: bool) -> Iterator[Line]:
    """A long stretch of matches shrinks to its ends."""
    fork_row = report.fork_point and report.fork_point.row
    for matches, grouped in groupby(
        enumerate(report.alignment.steps), lambda item: item[1].status == "match"
    ):
        stretch = list(grouped)
        hidden = len(stretch) - 2 * _CONTEXT if matches and not show_matches else 0
        for offset, (position, row) in enumerate(stretch):
            if hidden < 2 or not _CONTEXT <= offset < _CONTEXT + hidden:
                yield Line(row, one_line(row.label, 60), _details(row, show_values), position == fork_row)
            elif offset == _CONTEXT:
                yield Line(None, f"… {hidden:,} more that match")


def _details(row: AlignedStep, show_values: bool) -> list[str]:
    if row.status == "changed":
        worst = sorted(row.changes, key=lambda change: (change.part != "arguments", change.similarity))
        lines = list(dict.fromkeys(describe(change, show_values=show_values) for change in worst))
        rest = len(lines) - _CHANGES_SHOWN
        return [*lines[:_CHANGES_SHOWN], f"and {rest} more"] if rest > 1 else lines
    step = row.candidate_step or row.baseline_step
    assert step is not None
    if not show_values:
        return ["failed"] if step.is_error else []
    if step.kind == "llm" or step.arguments is None:
        content = one_line((step.output or "").removeprefix("{}"), _WIDTH)
    else:
        content = value_text(step.arguments, _WIDTH)
    failure = f" failed: {one_line(step.error or 'error', 60)}" if step.is_error else ""
    return [f"{content}{failure}".strip()]


def metric_rows(report: PairReport) -> list[tuple[str, str, str, str]]:
    """Each metric's name, its value in each run where it has one, and the comparison."""
    a, b = report.baseline, report.candidate
    # Other tools write 0 where they were told nothing.
    costs = [numbers.dollars(run.cost_usd or None) for run in (a, b)]
    tokens = [numbers.count(total_tokens(run) or None) for run in (a, b)]
    durations = [numbers.duration(run.duration_ms or None) for run in (a, b)]
    new = sum(loop["type"] != "identical_call" for loop in report.new_loops)
    recovery = (str(report.baseline_recovery_steps), str(report.candidate_recovery_steps))
    return [
        ("divergence (TDI)", "", "", f"{report.trajectory_divergence_index:.3f}"),
        ("steps", f"{len(a.steps):,}", f"{len(b.steps):,}", ""),
        ("wasted effort (WEI)", f"{report.baseline_wei:.2f}", f"{report.candidate_wei:.2f}", ""),
        ("loops", str(report.baseline_loops), str(len(report.loops_detected)), f"{new} new" if new else ""),
        ("recovery steps (RSR)", *recovery, f"{report.recovery_step_ratio:.2f}"),
        _compared("cost", costs, report.cost_delta_percentage),
        _compared("tokens", tokens, report.token_delta_percentage),
        _compared("duration", durations, report.latency_delta_percentage),
    ]


def verdict(report: PairReport) -> str:
    if report.violations:
        return f"Regression: {numbers.plural(len(report.violations), 'limit')} broken"
    if report.unjudged:
        return "Not judged in full"
    return "Within the limits" + (
        "; cost is unavailable, so was not checked"
        if not (report.baseline.cost_usd and report.candidate.cost_usd)
        else ""
    )


def _compared(name: str, sides: list[str], change: float | None) -> tuple[str, str, str, str]:
    return (
        name,
        sides[0],
        sides[1],
        "" if change is None or numbers.UNAVAILABLE in sides else f"{change:+.1f}%",
    )
