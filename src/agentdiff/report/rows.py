"""The two sides' distributions as rows of plain text, for any format's tables."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

from agentdiff.diff import Finding, Report
from agentdiff.diff.report import (
    ArgumentSummary,
    Distributions,
    MetricSummary,
    Rate,
    Spread,
    TaskSummary,
    ToolSummary,
    Usage,
)
from agentdiff.model import numbers

NOISE = "~"
"""In place of a difference that is not confirmed, and is small enough to be noise."""

METRICS, TOOLS, ARGUMENTS = "Per run: median (p95)", "Calls per run", "Runs with the argument"
LEGEND = f"Tasks weigh alike; {NOISE} and ? are not confirmed."
TRAJECTORIES = "Trajectories, on average"

_MOST_K = 5
_STRIKING, _STRIKING_IN_FEW_RUNS = 2, 1.25
"""A difference that is not confirmed is still shown if one side is this many times the other."""


@dataclass(frozen=True)
class Row:
    label: str
    base: str
    head: str
    change: str = ""
    changed: bool = False
    """A test of just what this row covers confirmed `change`."""
    doubt: str = ""
    """Why a change is not marked as confirmed."""


def findings_about(report: Report, scope: Distributions) -> list[Finding]:
    """The findings that concern a task, or all of them for the overall distributions."""
    if not isinstance(scope, TaskSummary):
        return list(report.findings)
    return [f for f in report.findings if f.task == scope.task or scope.task in f.tasks]


def _row(
    cells: tuple[str, str, str], scope: Distributions, size: str, ratio: float, *, sure: bool, tasks: int
) -> Row:
    """`size` is the change in words, and `tasks` counts the single tasks in which it is confirmed."""
    if sure:
        return Row(*cells, size, changed=True)
    if tasks:
        return Row(*cells, f"{size}, from {numbers.plural(tasks, 'task')}")
    least = _STRIKING_IN_FEW_RUNS if scope.too_few_runs else _STRIKING
    striking = not 1 / least < ratio < least
    doubt = "too few runs to tell" if scope.too_few_runs else "not confirmed"
    return Row(*cells, f"{size}?" if striking else NOISE, doubt=doubt)


def _tasks(report: Report, scope: Distributions) -> Sequence[TaskSummary]:
    return report.tasks if scope is report.overall else ()


def _tested(report: Report, scope: Distributions) -> Distributions:
    """If there is only one task, its tests are those of the whole."""
    return report.tasks[0] if scope is report.overall and len(report.tasks) == 1 else scope


def metric_rows(report: Report, scope: Distributions) -> list[Row]:
    """The pass rate with its interval, then each metric as `median (p95)`."""
    rows = []
    if scope.base_passed or scope.head_passed:
        rows.append(pass_row(report, scope))
    rows += [metric_row(report, scope, metric) for metric in distinct_metrics(scope)]
    if scope is report.overall and (k := min(len(report.base.pass_k), len(report.head.pass_k), _MOST_K)) > 1:
        base, head = (numbers.percent(side.pass_k[k - 1]) for side in (report.base, report.head))
        rows.append(Row(f"pass^{k}", base, head))
    return rows


def distinct_metrics(scope: Distributions) -> list[MetricSummary]:
    """Without a cache, uncached input tokens would only repeat input tokens."""
    spreads = {metric.name: (metric.base, metric.head) for metric in scope.metrics}
    repeated = spreads.get("uncached_input_tokens") == spreads.get("input_tokens")
    return [metric for metric in scope.metrics if not (repeated and metric.name == "uncached_input_tokens")]


def tool_rows(report: Report, scope: Distributions) -> list[Row]:
    """Calls per run of each tool, subagent and skill. Those that changed come first."""
    scope = _tested(report, scope)
    sure = Counter((t.kind, t.name) for task in _tasks(report, scope) for t in task.tools if t.confirmed)
    ranked = sorted(
        scope.tools,
        key=lambda tool: (
            not tool.confirmed,
            not sure[tool.kind, tool.name],
            -tool.base.calls - tool.head.calls,
        ),
    )
    return [_tool_row(tool, scope, sure[tool.kind, tool.name]) for tool in ranked]


def _tool_row(tool: ToolSummary, scope: Distributions, tasks: int) -> Row:
    label = tool.name if tool.kind == "tool" else f"{tool.name} ({tool.kind})"
    before, after = tool.base.per_run, tool.head.per_run
    size = numbers.change(before, after) if before and after else "gone" if before else "new"
    # A tool that one run in ten calls doubles and vanishes by chance all the time.
    ratio = (after + 1) / (before + 1)
    return _row(
        (label, _usage(tool.base), _usage(tool.head)), scope, size, ratio, sure=tool.confirmed, tasks=tasks
    )


def arguments(report: Report, scope: Distributions) -> list[tuple[ArgumentSummary, bool]]:
    """Each argument, and whether a change in it is confirmed. Those come first, and volatile ones last."""
    in_tasks = {argument_name(a) for task in _tasks(report, scope) for a in task.arguments if a.confirmed}
    marked = [(a, a.confirmed or argument_name(a) in in_tasks) for a in scope.arguments]
    return sorted(marked, key=lambda pair: (not pair[1], pair[0].volatile))


def argument_name(argument: ArgumentSummary) -> str:
    return f"{argument.tool}.{argument.path}" if argument.path else argument.tool


def argument_rows(report: Report, scope: Distributions, *, only_changed: bool = False) -> list[Row]:
    chosen = [argument for argument, changed in arguments(report, scope) if changed or not only_changed]
    return [row for argument in chosen for row in _value_rows(argument, scope)]


def path_rows(task: TaskSummary) -> list[Row]:
    """The share of runs that took each common path."""
    return [
        Row(_path(path.steps), numbers.percent(path.base), numbers.percent(path.head)) for path in task.paths
    ]


def _path(steps: Sequence[str]) -> str:
    repeats = [(name, len(list(same))) for name, same in groupby(steps)]
    return " › ".join(name if times == 1 else f"{name} ×{times}" for name, times in repeats) or "no tools"


def _value_rows(argument: ArgumentSummary, scope: Distributions) -> list[Row]:
    """The runs that passed each value."""
    name = argument_name(argument)
    if argument.volatile:
        return [Row(name, "varies", "varies")]
    return [
        Row(
            f"{name} = {count.value}",
            f"{count.base:,}/{scope.base_runs:,}",
            f"{count.head:,}/{scope.head_runs:,}",
        )
        for count in argument.values
    ]


def trajectory_rows(report: Report) -> list[Row]:
    if (metrics := report.trajectory) is None:
        return []
    measured = [
        ("divergence from base", metrics.base_divergence, metrics.divergence),
        ("wasted effort", metrics.base_wasted_effort, metrics.head_wasted_effort),
        ("loops", metrics.base_loops, metrics.head_loops),
    ]
    return [Row(label, numbers.count(base), numbers.count(head)) for label, base, head in measured]


def pass_row(report: Report, scope: Distributions) -> Row:
    scope = _tested(report, scope)
    base, head = scope.base_passed, scope.head_passed
    cells = "passed", _rate(base), _rate(head)
    if base is None or head is None:
        return Row(*cells)
    size = f"{(head.share - base.share) * 100:+.0f} pts"
    tasks = sum(task.pass_rate_confirmed for task in _tasks(report, scope))
    # Half of all runs is as striking as a doubling.
    ratio = 1 + 2 * abs(head.share - base.share)
    return _row(cells, scope, size, ratio, sure=scope.pass_rate_confirmed, tasks=tasks)


def _rate(rate: Rate | None) -> str:
    if rate is None:
        return numbers.UNAVAILABLE
    return f"{numbers.percent(rate.share)} [{rate.low * 100:.0f}–{rate.high * 100:.0f}]"


def metric_row(report: Report, scope: Distributions, metric: MetricSummary) -> Row:
    show = numbers.in_unit(metric.unit)

    def spread(side: Spread | None) -> str:
        return numbers.UNAVAILABLE if side is None else f"{show(side.median)} ({show(side.p95)})"

    cells = metric.label, spread(metric.base), spread(metric.head)
    if metric.base is None or metric.head is None:
        return Row(*cells)
    if metric.estimate is None:
        # No percentage can be given of zero.
        return Row(*cells, "up from 0" if metric.head.median > metric.base.median == 0 else NOISE)
    tasks = sum(
        m.name == metric.name and m.change is not None for t in _tasks(report, scope) for m in t.metrics
    )
    size = numbers.change(1, 1 + metric.estimate)
    sure = metric.change is not None or tasks == len(report.tasks) == 1
    return _row(cells, scope, size, 1 + metric.estimate, sure=sure, tasks=tasks)


def _usage(usage: Usage) -> str:
    errors = f" ({usage.errors / usage.calls:.0%} fail)" if usage.errors and usage.calls else ""
    return numbers.count(usage.per_run) + errors
