"""Both sides as they are, overall and by task. Nothing here is a test."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Literal, TypeVar

import numpy as np
from msgspec.structs import replace

from agentdiff.diff.features import Scene
from agentdiff.diff.features.layout import Layout
from agentdiff.diff.features.metrics import cost_of
from agentdiff.diff.features.variables import Variable, indices
from agentdiff.diff.findings.wording import value_text
from agentdiff.diff.report import (
    ArgumentSummary,
    Distributions,
    Finding,
    MetricSummary,
    Rate,
    Side,
    Spread,
    TaskSummary,
    ToolSummary,
    Usage,
    ValueCount,
)
from agentdiff.diff.significance.cells import label_runs
from agentdiff.diff.significance.evidence import Evidence
from agentdiff.diff.stats.arrays import Floats, distinct, positions_in, sizes_of, starts_of
from agentdiff.diff.stats.intervals import pass_k, wilson
from agentdiff.model.run import Cohort, Run

_COMMON_VALUES = 5
T = TypeVar("T")
Place = int | None
"""A task, or None for all of them."""


def describe_side(cohort: Cohort, runs: Sequence[Run]) -> Side:
    """`runs` are those that count: the cohort's, without replays."""
    outcomes: dict[str, list[bool]] = defaultdict(list)
    for run in runs:
        if run.passed is not None:
            outcomes[run.task].append(bool(run.passed))
    passes, judged = (indices([count(found) for found in outcomes.values()]) for count in (sum, len))
    costs = [cost_of(run) for run in cohort.runs]
    return Side(
        ref=cohort.ref,
        label=cohort.label,
        runs=len(cohort.runs),
        tasks=len({run.task for run in runs}),
        pass_k=pass_k(passes, judged),
        passed=rate(int(passes.sum()), int(judged.sum())),
        models=tuple(sorted({step.name for run in runs for step in run.steps if step.kind == "llm"} - {""})),
        frameworks=tuple(sorted({scope for run in runs for scope in run.instrumentation})),
        scorers=tuple(sorted({name for run in runs for name in run.scores})),
        cost_usd=None if None in costs else sum(filter(None, costs), 0.0),
    )


@lru_cache(maxsize=4096)
def rate(count: int, runs: int) -> Rate | None:
    if not runs:
        return None
    low, high = wilson(count, runs)
    return Rate(count=count, runs=runs, share=count / runs, low=low, high=high)


def describe(
    scene: Scene, evidence: Evidence, findings: Sequence[Finding]
) -> tuple[Distributions, list[TaskSummary]]:
    layout = evidence.layout
    metrics = _by_place(_metrics(evidence, findings))
    tools, arguments = _by_place(_tools(scene)), _by_place(_arguments(evidence))
    passes, judged = evidence.outcomes
    tasks = []
    for task, sizes in enumerate(layout.sizes.T.tolist()):
        base, head = map(rate, passes[:, task].tolist(), judged[:, task].tolist())
        tasks.append(
            TaskSummary(
                task=layout.names[task],
                base_runs=sizes[0],
                head_runs=sizes[1],
                base_passed=base,
                head_passed=head,
                flaky=any(side and 0 < side.share < 1 for side in (base, head)),
                flipped=_flip(base, head),
                quarantined=layout.quarantined[task],
                metrics=tuple(metrics[task]),
                tools=tuple(tools[task]),
                arguments=tuple(arguments[task]),
            )
        )
    base, head = map(rate, passes.sum(axis=1).tolist(), judged.sum(axis=1).tolist())
    overall = Distributions(
        base_runs=int(layout.sizes[0].sum()),
        head_runs=int(layout.sizes[1].sum()),
        base_passed=base,
        head_passed=head,
        metrics=tuple(metrics[None]),
        tools=tuple(tools[None]),
        arguments=tuple(arguments[None]),
    )
    return overall, tasks


def _by_place(rows: Iterator[tuple[Place, T]]) -> Mapping[Place, list[T]]:
    found: dict[Place, list[T]] = defaultdict(list)
    for place, row in rows:
        found[place].append(row)
    return found


def _flip(base: Rate | None, head: Rate | None) -> Literal["to_failing", "to_passing"] | None:
    if base is None or head is None or (base.share > 0.5) == (head.share > 0.5):
        return None
    return "to_failing" if base.share > 0.5 else "to_passing"


def _metrics(evidence: Evidence, findings: Sequence[Finding]) -> Iterator[tuple[Place, MetricSummary]]:
    layout = evidence.layout
    real: dict[tuple[str, str], set[str]] = defaultdict(set)
    for finding in findings:
        for part in finding.parts if finding.evidence == "confirmed" else ():
            real[part.kind, part.subject].update(finding.tasks)
    for number in evidence.metrics.values():
        variable, profile = evidence.variables[number], evidence.profile(number)
        metric, changed = profile.metric, real[variable.kind, variable.subject]
        assert variable.numbers is not None
        columns = (profile.runs, profile.median, profile.p95, profile.mean, profile.min, profile.max)
        spreads = [
            [
                Spread(runs=runs, median=median, p95=p95, mean=mean, min=least, max=most) if runs else None
                for runs, median, p95, mean, least, most in zip(
                    *(c[side].tolist() for c in columns), strict=True
                )
            ]
            for side in (0, 1)
        ]
        is_head = layout.is_head[variable.observed]
        rows: list[tuple[Place, Spread | None, Spread | None]] = [
            *zip(range(len(layout.names)), *spreads, strict=True),
            (None, _spread(variable.numbers[~is_head]), _spread(variable.numbers[is_head])),
        ]
        for place, base, head in rows:
            change = None
            if place is None and changed:
                change = _overall_change(evidence, number, everywhere=len(changed) == len(layout.names))
            elif place is not None and layout.names[place] in changed and profile.weights[place]:
                before, after = profile.typical[:, place].tolist()
                change = after / before - 1 if before else None
            if base or head:
                yield (
                    place,
                    MetricSummary(
                        name=metric.name,
                        kind=metric.kind,
                        label=metric.label,
                        unit=metric.unit,
                        base=base,
                        head=head,
                        change=change,
                    ),
                )


def _overall_change(evidence: Evidence, number: int, *, everywhere: bool) -> float | None:
    """Of a metric that a finding names, if it moves the whole as well and not only some tasks."""
    profile, tasks = evidence.profile(number), np.arange(len(evidence.layout.names))
    shift = profile.shift(tasks)
    if shift is None or not shift.before or not shift.matters(profile.metric.margin, 0, 0):
        return None
    tail, rising = evidence.tail(number, 0, tasks)
    return (
        shift.after / shift.before - 1 if everywhere or (tail <= 0.001 and rising == shift.rising) else None
    )


def _spread(values: Floats) -> Spread | None:
    if not len(values):
        return None
    least, median, p95, most = np.quantile(values, [0, 0.5, 0.95, 1]).tolist()
    return Spread(runs=len(values), median=median, p95=p95, mean=float(values.mean()), min=least, max=most)


def _tools(scene: Scene) -> Iterator[tuple[Place, ToolSummary]]:
    layout = scene.layout
    for (kind, name), calls in scene.calls.items():
        runs = indices(calls.runs)
        failed = runs[np.array([step.is_error for step in calls.steps], dtype=bool)]
        table = np.stack([layout.count(part) for part in (distinct(runs), runs, failed)], axis=-1)
        used = np.flatnonzero(table.any(axis=(0, 2)))
        rows = [*table[:, used].swapaxes(0, 1).tolist(), table.sum(axis=1).tolist()]
        for place, (base, head) in zip([*used.tolist(), None], rows, strict=True):
            yield place, ToolSummary(name=name, kind=kind, base=_usage(*base), head=_usage(*head))


@lru_cache(maxsize=4096)
def _usage(runs: int, calls: int, errors: int) -> Usage:
    return Usage(runs=runs, calls=calls, errors=errors)


def _arguments(evidence: Evidence) -> Iterator[tuple[Place, ArgumentSummary]]:
    layout = evidence.layout
    variables = [v for v in evidence.variables if v.kind == "argument" and v.aspect == "value"]
    common = _common_values(layout, variables)
    for number, variable in enumerate(variables):
        tool, path = variable.tool or "", variable.path or ""
        volatile = ArgumentSummary(tool=tool, path=path, volatile=True)
        for task in [*distinct(layout.task[variable.observed]).tolist(), None]:
            values = None if task is None and variable.volatile else common.get((number, task))
            yield task, replace(volatile, volatile=False, values=tuple(values)) if values else volatile


def _common_values(layout: Layout, variables: list[Variable]) -> dict[tuple[int, Place], list[ValueCount]]:
    """By variable and place, the values that most runs have."""
    offsets, label, run = label_runs(layout, variables)
    labels = [value for variable in variables for value in variable.labels]
    found: dict[tuple[int, Place], list[ValueCount]] = defaultdict(list)
    text = lru_cache(maxsize=None)(lambda at: value_text(labels[at]))
    for task in (layout.task[run], np.full(len(run), -1)):
        starts = starts_of((label << 32) + task)
        total = sizes_of(starts, len(run))
        head = np.add.reduceat(layout.is_head[run].astype(np.int64), starts)
        variable = np.searchsorted(offsets, label[starts], side="right") - 1
        place = (variable << 32) + task[starts]
        order = np.lexsort((-total, place))
        order = order[positions_in(starts_of(place[order]), len(order)) < _COMMON_VALUES]
        columns = (column[order].tolist() for column in (variable, task[starts], label[starts], total, head))
        for number, where, at, both, after in zip(*columns, strict=True):
            count = ValueCount(value=text(at), base=both - after, head=after)
            found[number, None if where < 0 else where].append(count)
    return found
