"""The two sides' distributions as rows of plain text, for any format's tables."""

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
from agentdiff.report import wording

NOISE = "~"
"""In place of a difference that is not confirmed."""

METRICS, TOOLS, ARGUMENTS = "Per run: median (p95)", "Calls per run", "Runs with the argument"
LEGEND = f"Changes are like for like; {NOISE} is noise."
TRAJECTORIES = "Trajectories, on average"

_MOST_K = 5
_USE = ("tool", "loop", "subagent", "skill")


@dataclass(frozen=True)
class Row:
    label: str
    base: str
    head: str
    change: str = ""

    @property
    def changed(self) -> bool:
        return self.change not in ("", NOISE)


def findings_about(report: Report, scope: Distributions) -> list[Finding]:
    """The findings that concern a task, or all of them for the overall distributions."""
    if not isinstance(scope, TaskSummary):
        return list(report.findings)
    return [f for f in report.findings if f.task == scope.task or scope.task in f.tasks]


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
    moved = _confirmed(findings_about(report, scope), _USE)
    rows = [
        Row(
            tool.name if tool.kind == "tool" else f"{tool.name} ({tool.kind})",
            _usage(tool.base, scope.base_runs),
            _usage(tool.head, scope.head_runs),
            _tool_change(tool, scope) if tool.name in moved else NOISE,
        )
        for tool in sorted(scope.tools, key=lambda tool: -tool.base.calls - tool.head.calls)
    ]
    return sorted(rows, key=lambda row: not row.changed)


def arguments(report: Report, scope: Distributions) -> list[tuple[ArgumentSummary, bool]]:
    """Each argument, and whether a change in it is confirmed. Those come first, and volatile ones last."""
    moved = _confirmed(findings_about(report, scope), ("argument",))
    marked = [(argument, argument_name(argument) in moved) for argument in scope.arguments]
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


def _confirmed(findings: Sequence[Finding], kinds: Sequence[str]) -> set[str]:
    """The subjects of these kinds that a confirmed finding names, as its cause or as an effect."""
    confirmed = [finding for finding in findings if finding.evidence == "confirmed"]
    causes = {name for f in confirmed if f.kind in kinds for name in (f.subject, f.tool) if name}
    return causes | {effect.subject for f in confirmed for effect in f.effects if effect.kind in kinds}


def _in_some_tasks(report: Report, name: str) -> str:
    """For a number that is confirmed to have moved in some tasks, though not over all of them."""
    tasks = {
        task
        for finding in report.findings
        if finding.evidence == "confirmed"
        and any(name in (change.kind, change.subject) for change in finding.parts)
        for task in wording.tasks_of(finding)
    }
    return f"in {numbers.plural(len(tasks), 'task')}" if tasks else ""


def pass_row(report: Report, scope: Distributions) -> Row:
    base, head = scope.base_passed, scope.head_passed
    own = [f for f in findings_about(report, scope) if f.task is None or scope is not report.overall]
    change = NOISE if base and head else ""
    if base and head and _confirmed(own, ("pass_rate",)):
        change = f"{(head.share - base.share) * 100:+.0f} pts"
    elif scope is report.overall:
        change = _in_some_tasks(report, "pass_rate") or change
    return Row("passed", _rate(base), _rate(head), change)


def _rate(rate: Rate | None) -> str:
    if rate is None:
        return numbers.UNAVAILABLE
    return f"{numbers.percent(rate.share)} [{rate.low * 100:.0f}–{rate.high * 100:.0f}]"


def metric_row(report: Report, scope: Distributions, metric: MetricSummary) -> Row:
    show = numbers.in_unit(metric.unit)

    def spread(side: Spread | None) -> str:
        return numbers.UNAVAILABLE if side is None else f"{show(side.median)} ({show(side.p95)})"

    change = NOISE if metric.base and metric.head else ""
    if metric.change is not None:
        change = numbers.change(1, 1 + metric.change)
    elif scope is report.overall:
        change = _in_some_tasks(report, metric.name) or change
    return Row(metric.label, spread(metric.base), spread(metric.head), change)


def _usage(usage: Usage, runs: int) -> str:
    errors = f" ({usage.errors / usage.calls:.0%} fail)" if usage.errors and usage.calls else ""
    return (numbers.count(usage.calls / runs) if runs else numbers.UNAVAILABLE) + errors


def _tool_change(tool: ToolSummary, scope: Distributions) -> str:
    if not tool.base.calls or not tool.head.calls:
        return "gone" if tool.base.calls else "new"
    before, after = tool.base.calls / scope.base_runs, tool.head.calls / scope.head_runs
    return NOISE if before == after else numbers.change(before, after)
