"""Both sides as they are, overall and by task. Nothing here is a test."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Set
from functools import lru_cache
from typing import Literal, TypeVar

import numpy as np
from msgspec.structs import replace

from agentdiff.diff.features import IndexedRuns
from agentdiff.diff.features.layout import Layout
from agentdiff.diff.features.variables import Variable
from agentdiff.diff.findings.wording import value_text
from agentdiff.diff.report import (
    ArgumentSummary,
    Distributions,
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
from agentdiff.diff.significance.levels import ENOUGH_REPEATS, METRICS
from agentdiff.diff.stats.arrays import (
    Floats,
    Ints,
    distinct,
    positions_in,
    sizes_of,
    starts_of,
    weighted_quantiles,
)
from agentdiff.diff.stats.intervals import pass_k, wilson
from agentdiff.diff.stats.permutation import log_dealings
from agentdiff.model.conventions import SCOPE
from agentdiff.model.run import Cohort
from agentdiff.model.selection import models_of
from agentdiff.model.summaries import cost_of
from agentdiff.model.table import RunTable

_COMMON_VALUES = 5
T = TypeVar("T")
Place = int | None
"""A task, or None for all of them."""
Confirmed = Set[tuple[str, str, Place]]
"""The kind and subject of each confirmed change, with the place that its test covered."""


def describe_side(cohort: Cohort, runs: RunTable) -> Side:
    """`runs` are those that count: the cohort's, without replays and outages."""
    tasks, passes, judged = outcomes_by_task(runs)
    passes, judged = passes[judged > 0], judged[judged > 0]
    cost = math.fsum(RunTable.of(cohort.runs).numbers(cost_of))
    models, frameworks, scorers = (
        tuple(sorted(set().union(*runs.column(field).values)))
        for field in (models_of, "instrumentation", "scores")
    )
    return Side(
        ref=cohort.ref,
        label=cohort.label,
        runs=len(cohort.runs),
        tasks=len(tasks),
        pass_k=pass_k(passes, judged),
        passed=_overall_rate(passes, judged, np.full(len(judged), 1 / max(len(judged), 1))),
        models=models,
        frameworks=tuple(name for name in frameworks if not name.startswith(f"{SCOPE}.import")),
        scorers=scorers,
        cost_usd=None if math.isnan(cost) else cost,
    )


def outcomes_by_task(runs: RunTable) -> tuple[list[str], Ints, Ints]:
    """The tasks, with how many runs of each passed and how many have an outcome."""
    tasks, passed = runs.column("task"), runs.numbers("passed")
    passes, judged = (
        np.bincount(tasks.codes[counted], minlength=len(tasks.values))
        for counted in (passed > 0, passed >= 0)
    )
    return tasks.values, passes, judged


@lru_cache(maxsize=4096)
def rate(count: int, runs: int) -> Rate | None:
    if not runs:
        return None
    low, high = wilson(count, runs)
    return Rate(count=count, runs=runs, share=count / runs, low=low, high=high)


def _overall_rate(passes: Ints, judged: Ints, weights: Floats) -> Rate | None:
    """Over several tasks, each with its weight. Unequal weights make the runs count as fewer."""
    if not weights.any():
        return rate(int(passes.sum()), int(judged.sum()))
    share = round(float(weights @ (passes / judged.clip(1))), 12)
    effective = 1 / float((weights**2 / judged.clip(1)).sum())
    low, high = wilson(share * effective, effective)
    counted = weights > 0
    return Rate(
        count=int(passes[counted].sum()), runs=int(judged[counted].sum()), share=share, low=low, high=high
    )


def describe(
    indexed: IndexedRuns, evidence: Evidence, confirmed: Set[tuple[int, Place]], unsettled: Set[Place]
) -> tuple[Distributions, list[TaskSummary]]:
    """`confirmed` holds each variable beside the places in which a test confirmed its change."""
    layout = evidence.layout
    sure = {
        (evidence.variables[number].kind, evidence.variables[number].subject, at) for number, at in confirmed
    }
    metrics = _by_place(_metrics(evidence, sure))
    tools, arguments = _by_place(_tools(indexed, sure)), _by_place(_arguments(evidence, sure))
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
                pass_rate_confirmed=("pass_rate", "pass_rate", task) in sure,
                too_few_runs=min(sizes) < ENOUGH_REPEATS,
                flaky=any(side and 0 < side.share < 1 for side in (base, head)),
                flipped=_flip(base, head),
                unsettled=task in unsettled,
                quarantined=layout.quarantined[task],
                metrics=tuple(metrics[task]),
                tools=tuple(tools[task]),
                arguments=tuple(arguments[task]),
            )
        )
    weights = layout.weights(judged)
    overall = Distributions(
        base_runs=int(layout.sizes[0].sum()),
        head_runs=int(layout.sizes[1].sum()),
        base_passed=_overall_rate(passes[0], judged[0], weights),
        head_passed=_overall_rate(passes[1], judged[1], weights),
        pass_rate_confirmed=("pass_rate", "pass_rate", None) in sure,
        too_few_runs=log_dealings(layout.sizes) < math.log(2 * len(evidence.metrics) / METRICS + 1),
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


def _metrics(evidence: Evidence, sure: Confirmed) -> Iterator[tuple[Place, MetricSummary]]:
    layout = evidence.layout
    for number in evidence.metrics.values():
        variable, profile = evidence.variables[number], evidence.profile(number)
        metric = profile.metric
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
        rows: list[tuple[Place, Spread | None, Spread | None]] = [
            *zip(range(len(layout.names)), *spreads, strict=True),
            (None, *_overall_spreads(layout, variable, profile.runs)),
        ]
        typical = [
            *profile.typical.T.tolist(),
            (profile.typical @ layout.weights(profile.runs * layout.active)).tolist(),
        ]
        for (place, base, head), (before, after) in zip(rows, typical, strict=True):
            estimate = after / before - 1 if base and head and before > 0 else None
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
                        change=estimate if (variable.kind, variable.subject, place) in sure else None,
                        estimate=estimate,
                    ),
                )


def _overall_spreads(layout: Layout, variable: Variable, runs: Ints) -> tuple[Spread | None, Spread | None]:
    """Base's and head's, where a task that ran more often counts no more than the others."""
    assert variable.numbers is not None
    by_task = layout.weights(runs)
    spreads: list[Spread | None] = []
    for side in (0, 1):
        tasks = layout.task[variable.observed]
        kept = (layout.is_head[variable.observed] == side) & ((by_task[tasks] > 0) | (not by_task.any()))
        values, tasks = variable.numbers[kept], tasks[kept]
        if not len(values):
            spreads.append(None)
            continue
        weights = (by_task[tasks] if by_task.any() else 1) / runs[side, tasks]
        least, median, p95, most = weighted_quantiles(values, weights, [0, 0.5, 0.95, 1])
        mean = float(np.average(values, weights=weights))
        spreads.append(Spread(runs=len(values), median=median, p95=p95, mean=mean, min=least, max=most))
    return spreads[0], spreads[1]


def _tools(indexed: IndexedRuns, sure: Confirmed) -> Iterator[tuple[Place, ToolSummary]]:
    layout = indexed.layout
    whole = layout.count(indexed.whole)
    weights = layout.weights(whole)
    for (kind, name), calls in indexed.calls.items():
        runs, failed = calls.runs, calls.runs[calls.failed]
        table = np.stack([layout.count(part) for part in (distinct(runs), runs, failed)], axis=-1)
        per_run = table[:, :, 1] / whole.clip(1)
        used = np.flatnonzero(table.any(axis=(0, 2)))
        rows = [*table[:, used].swapaxes(0, 1).tolist(), table.sum(axis=1).tolist()]
        means = [*per_run[:, used].T.tolist(), (per_run @ weights).round(12).tolist()]
        for place, (base, head), (before, after) in zip([*used.tolist(), None], rows, means, strict=True):
            usage = _usage(*base, before), _usage(*head, after)
            confirmed = (kind, name, place) in sure
            yield place, ToolSummary(name=name, kind=kind, base=usage[0], head=usage[1], confirmed=confirmed)


@lru_cache(maxsize=4096)
def _usage(runs: int, calls: int, errors: int, per_run: float) -> Usage:
    return Usage(runs=runs, calls=calls, errors=errors, per_run=per_run)


def _arguments(evidence: Evidence, sure: Confirmed) -> Iterator[tuple[Place, ArgumentSummary]]:
    layout = evidence.layout
    variables = [v for v in evidence.variables if v.kind == "argument" and v.aspect == "value"]
    common = _common_values(layout, variables)
    for number, variable in enumerate(variables):
        tool, path = variable.tool or "", variable.path or ""
        volatile = ArgumentSummary(tool=tool, path=path, volatile=True)
        for task in [*distinct(layout.task[variable.observed]).tolist(), None]:
            values = None if task is None and variable.volatile else common.get((number, task))
            summary = replace(volatile, volatile=False, values=tuple(values)) if values else volatile
            yield (
                task,
                replace(summary, confirmed=True) if ("argument", variable.subject, task) in sure else summary,
            )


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
