"""Adds to a cohort report where its runs part: typical pairs and their forks, common paths and metrics."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache, partial
from itertools import islice, product
from statistics import fmean
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from agentdiff.diff.align import metrics
from agentdiff.diff.align.alignment import MOST_STEPS, Alignment, align
from agentdiff.diff.align.options import Options
from agentdiff.diff.causes.task_runs import Path, TaskRuns
from agentdiff.diff.causes.tracing_back import traced_back
from agentdiff.diff.features.calls import loops_of
from agentdiff.diff.features.variables import indices
from agentdiff.diff.report import Finding, Fork, Pair, PathShare, Report, TrajectoryMetrics
from agentdiff.diff.stats.arrays import Ints, joined
from agentdiff.model.edits import Sources
from agentdiff.model.run import Cohort, Run
from agentdiff.model.settings import ArgumentRule, Settings
from agentdiff.model.summaries import wasted_effort
from agentdiff.model.tree import tree_of, walk

Group = tuple[Ints, Ints]
"""The runs of one task in base and in head."""

_PATHS = 5
_PAIRS_TRIED = 4
_SAMPLED_STEPS = 5000
"""Pairs of runs grow with the square of the runs, so means over pairs are taken on about this many steps."""


def explain(
    report: Report,
    base: Cohort,
    head: Cohort,
    settings: Settings | None = None,
    sources: Sources | None = None,
) -> Report:
    """Fill in the fields of `report` that depend on the order of steps, and the origins of its causes."""
    rules = settings.arguments if settings else ()
    options = options_for(report, rules)
    sides = [TaskRuns(cohort.runs, report.matching) for cohort in (base, head)]
    report = traced_back(report, sides, sources or Sources())
    found = {task.task: (sides[0].of_task(task.task), sides[1].of_task(task.task)) for task in report.tasks}
    groups = {task: runs for task, runs in found.items() if len(runs[0]) and len(runs[1])}
    named = {task for finding in report.findings for task in (finding.task, *finding.tasks)}
    changed = [task for task in groups if task in named]
    taken = (side.paths([groups[task][at] for task in changed]) for at, side in enumerate(sides))
    paths = dict(zip(changed, map(_shares, *taken), strict=True))
    return replace(
        report,
        findings=tuple(_with_pairs(report.findings, sides, options)),
        tasks=tuple(
            replace(task, paths=paths[task.task]) if task.task in paths else task for task in report.tasks
        ),
        trajectory=_metrics(sides, list(groups.values()), Options(rules=rules)) if groups else None,
    )


def options_for(report: Report, rules: Sequence[ArgumentRule] = ()) -> Options:
    """How to align two runs of `report`'s cohorts: without the arguments that it found to be always new."""
    named = {(finding.tool, finding.path) for finding in report.findings}
    noise = [
        ArgumentRule(tool=argument.tool, path=argument.path, ignore=True)
        for argument in report.overall.arguments
        if argument.volatile and (argument.tool, argument.path) not in named
    ]
    return Options(rules=[*rules, *noise], actions_first=True)


def _shares(*sides: Sequence[Path]) -> tuple[PathShare, ...]:
    base, head = map(Counter, sides)
    shares = [
        PathShare(steps=path, base=base[path] / len(sides[0]), head=head[path] / len(sides[1]))
        for path in base | head
    ]
    shares.sort(key=lambda share: (-max(share.base, share.head), -share.base, share.steps))
    return tuple(shares[:_PATHS])


def _with_pairs(
    findings: Sequence[Finding], sides: Sequence[TaskRuns], options: Options
) -> Iterator[Finding]:
    confirmed = [finding for finding in findings if finding.evidence == "confirmed"]
    if not confirmed:
        yield from findings
        return
    examples = [finding.base_runs for finding in confirmed], [finding.head_runs for finding in confirmed]
    typical = zip(*map(_most_typical, sides, examples), strict=True)
    runs: list[dict[str, Run]] = [{}, {}]

    @cache
    def aligned(keys: tuple[str, str]) -> Alignment | None:
        a, b = runs[0][keys[0]], runs[1][keys[1]]
        return align(a, b, options) if max(len(a.steps), len(b.steps)) <= MOST_STEPS else None

    for finding in findings:
        base, head = next(typical) if finding.evidence == "confirmed" else ({}, {})
        if not (tried := list(islice(product(base, head), _PAIRS_TRIED if finding.tool else 1))):
            yield finding
            continue
        runs[:] = base, head
        # Runs differ by chance too. A pair that parts at the finding's own tool shows it best.
        keys = next((keys for keys in tried if _forks_at(aligned(keys), finding.tool)), tried[0])
        yield replace(finding, pair=Pair(base_run=keys[0], head_run=keys[1], fork=_fork(aligned(keys))))


def _most_typical(side: TaskRuns, examples: Sequence[Sequence[str]]) -> list[dict[str, Run]]:
    """Of each list of keys, the two runs on the most common path whose length is nearest the middle."""
    known, lengths = side.by_key(key for keys in examples for key in keys), side.table.step_counts
    groups = [indices([known[key] for key in dict.fromkeys(keys) if key in known]) for keys in examples]
    chosen = []
    for runs, paths in zip(groups, side.paths(groups), strict=True):
        counts, own = Counter(paths), lengths[runs].astype(np.int64)
        from_middle = np.abs(own - np.sort(own)[len(own) // 2 :][:1])
        chosen.append(
            runs[np.lexsort((from_middle, indices([-counts[path] for path in paths])))[:2]].tolist()
        )
    built = side.built(run for runs in chosen for run in runs)
    return [{built[run].key: built[run] for run in runs} for runs in chosen]


def _forks_at(alignment: Alignment | None, tool: str | None) -> bool:
    return bool(alignment and (fork := alignment.fork_point) and alignment.steps[fork.row].name == tool)


def _fork(alignment: Alignment | None) -> Fork | None:
    if alignment is None or (fork := alignment.fork_point) is None:
        return None
    hidden = fork.description_without_values
    return Fork(
        base_step=fork.index_a,
        head_step=fork.index_b,
        summary=fork.description,
        summary_without_values=None if hidden == fork.description else hidden,
    )


def _metrics(sides: Sequence[TaskRuns], groups: Sequence[Group], options: Options) -> TrajectoryMetrics:
    """Means over runs, and over pairs of one task's runs. Each task counts the same, however often it ran."""
    across, within, recovery = [], [], []
    for a, b, other in _sample(sides, groups):
        orders = [[node.step for node in walk(tree_of(run))] for run in (a, b, other)]
        divergence, recovered_in = metrics.overlap(a, b, orders[:2], options)
        across.append(divergence)
        recovery.append(recovered_in)
        if other is not a:
            within.append(metrics.overlap(a, other, orders[::2], options).divergence)
    base, head = map(partial(_totals, rules=options.rules), sides, zip(*groups, strict=True))
    return TrajectoryMetrics(
        divergence=fmean(across),
        base_divergence=fmean(within) if within else None,
        base_wasted_effort=base.wasted_effort / len(groups),
        head_wasted_effort=head.wasted_effort / len(groups),
        base_loops=base.loops / len(groups),
        head_loops=head.loops / len(groups),
        recovery_step_ratio=metrics.recovery_ratio(*map(fmean, zip(*recovery, strict=True))),
        cost_change_pct=metrics.change_pct(base.cost, head.cost),
    )


def _sample(sides: Sequence[TaskRuns], groups: Sequence[Group]) -> list[tuple[Run, Run, Run]]:
    """A run of each side and another of base, in rounds over the tasks, until enough steps have been seen."""
    length = sum(
        side.table.step_counts[[runs[at][0] for runs in groups]].mean() for at, side in enumerate(sides)
    )
    pairs = max(int(_SAMPLED_STEPS / max(length, 5)), 1)
    chosen = [groups[at * len(groups) // pairs] for at in range(pairs)] if len(groups) > pairs else groups
    rounds = min(pairs // len(chosen), max(len(runs) for group in chosen for runs in group))
    triples = []
    for group in chosen:
        base, head = (_stretches(runs, max(rounds, 2)).tolist() for runs in group)
        triples += [
            (base[at % len(base)], head[at % len(head)], base[(at + 1) % len(base)]) for at in range(rounds)
        ]
    before = sides[0].built(run for a, _, other in triples for run in (a, other))
    after = sides[1].built(b for _, b, _ in triples)
    return [(before[a], after[b], before[other]) for a, b, other in triples]


def _stretches(runs: Ints, most: int) -> Ints:
    """At most `most` runs, from the beginning, the middle and the end. Neighbours are read together."""
    at = np.arange(min(most, len(runs)))
    return indices(runs[at + (len(runs) - len(at)) * (3 * at // len(at)) // 2])


class _Totals(NamedTuple):
    """Of running each task once."""

    wasted_effort: float
    loops: float
    cost: float | None
    """Unknown unless every run has a cost."""


def _totals(side: TaskRuns, tasks: Sequence[Ints], rules: Sequence[ArgumentRule]) -> _Totals:
    sizes, runs = indices(list(map(len, tasks))), side.table.take(joined(list(tasks)))
    loops = loops_of(runs, rules)
    wasted, looped, cost = (
        float((np.add.reduceat(numbers, np.cumsum(sizes) - sizes) / sizes).sum())
        for numbers in (
            runs.numbers(wasted_effort),
            indices(list(map(len, loops.values)))[loops.codes],
            runs.numbers("cost_usd"),
        )
    )
    return _Totals(wasted, looped, None if np.isnan(cost) else cost)
