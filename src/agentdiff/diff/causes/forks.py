"""Adds to a cohort report where its runs part: typical pairs and their forks, common paths and metrics."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import islice, product
from statistics import fmean

from msgspec.structs import replace

from agentdiff.diff.align import metrics
from agentdiff.diff.align.alignment import MOST_STEPS, Alignment, align
from agentdiff.diff.align.options import Options
from agentdiff.diff.align.tree import tree_of, walk
from agentdiff.diff.features.layout import group_name
from agentdiff.diff.report import Finding, Fork, Pair, PathShare, Report, TrajectoryMetrics
from agentdiff.model.loops import loops_in
from agentdiff.model.run import Cohort, Run, Step
from agentdiff.model.settings import ArgumentRule, Settings

Sides = tuple[list[Run], list[Run]]

_PATHS = 5
_PAIRS_TRIED = 4
# These two bounds keep the cost of this stage the same at any number of runs.
_RUNS_FOR_PATHS = 5000
_SAMPLED_STEPS = 5000


def explain(report: Report, base: Cohort, head: Cohort, settings: Settings | None = None) -> Report:
    """Fill in the fields of `report` that depend on the order of steps."""
    rules = settings.arguments if settings else ()
    options = options_for(report, rules)
    groups = _groups(report, base, head)
    named = {task for finding in report.findings for task in (finding.task, *finding.tasks)}
    changed = [task for task in groups if task in named]
    each = max(_RUNS_FOR_PATHS // max(len(changed), 1), 50)
    paths = {task: _paths([_spread(runs, each) for runs in groups[task]]) for task in changed}
    return replace(
        report,
        findings=tuple(_with_pairs(report.findings, base, head, options)),
        tasks=tuple(
            replace(task, paths=paths[task.task]) if task.task in paths else task for task in report.tasks
        ),
        trajectory=_metrics(list(groups.values()), Options(rules=rules)) if groups else None,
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


def path_of(run: Run) -> tuple[str, ...]:
    """The tools and subagents in order. Parallel ones have no order, so they are sorted by name."""
    steps = run.steps
    if any(step.parallel is not None for step in steps):
        steps = [node.step for node in walk(tree_of(run))]
    return tuple([step.name for step in steps if step.kind != "llm" and not _repeats_its_tool(step, run)])


def _repeats_its_tool(step: Step, run: Run) -> bool:
    """Whether a subagent ran inside a tool call of its own name. The two are one step of a path."""
    caller = run.steps[step.parent] if step.kind == "agent" and step.parent is not None else None
    return caller is not None and (caller.kind, caller.name) == ("tool", step.name)


def _groups(report: Report, base: Cohort, head: Cohort) -> dict[str, Sides]:
    """The runs of each of the report's tasks."""
    matching = report.matching
    groups: dict[str, Sides] = defaultdict(lambda: ([], []))
    for side, cohort in enumerate((base, head)):
        for run in cohort.runs:
            groups[group_name(run, matching.unpaired, matching.stratified_by)][side].append(run)
    return {task.task: groups[task.task] for task in report.tasks if all(groups[task.task])}


def _spread(runs: Sequence[Run], most: int) -> Sequence[Run]:
    """At most `most` runs, evenly spaced."""
    return runs if len(runs) <= most else [runs[at * len(runs) // most] for at in range(most)]


def _paths(sides: Sequence[Sequence[Run]]) -> tuple[PathShare, ...]:
    base, head = (Counter(map(path_of, runs)) for runs in sides)
    shares = [
        PathShare(steps=path, base=base[path] / len(sides[0]), head=head[path] / len(sides[1]))
        for path in base | head
    ]
    shares.sort(key=lambda share: (-max(share.base, share.head), -share.base, share.steps))
    return tuple(shares[:_PATHS])


def _with_pairs(
    findings: Sequence[Finding], base: Cohort, head: Cohort, options: Options
) -> Iterator[Finding]:
    runs = [{run.key: run for run in cohort.runs} for cohort in (base, head)] if findings else []

    @cache
    def aligned(keys: tuple[str, str]) -> Alignment | None:
        a, b = runs[0][keys[0]], runs[1][keys[1]]
        return align(a, b, options) if max(len(a.steps), len(b.steps)) <= MOST_STEPS else None

    for finding in findings:
        shown = zip((finding.base_runs, finding.head_runs), runs, strict=True)
        typical = [_most_typical(known[key] for key in keys if key in known) for keys, known in shown]
        tried = list(islice(product(typical[0], typical[1]), _PAIRS_TRIED if finding.tool else 1))
        if finding.evidence != "confirmed" or not tried:
            yield finding
            continue
        # Runs differ by chance too. A pair that parts at the finding's own tool shows it best.
        keys = next((keys for keys in tried if _forks_at(aligned(keys), finding.tool)), tried[0])
        yield replace(finding, pair=Pair(base_run=keys[0], head_run=keys[1], fork=_fork(aligned(keys))))


def _most_typical(runs: Iterable[Run]) -> list[str]:
    """Keys of the two runs on the most common path whose length is nearest the middle."""
    paths = {run.key: (path_of(run), len(run.steps)) for run in runs}
    counts = Counter(path for path, _ in paths.values())
    lengths = sorted(length for _, length in paths.values())
    return sorted(
        paths, key=lambda key: (-counts[paths[key][0]], abs(paths[key][1] - lengths[len(lengths) // 2]))
    )[:2]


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


def _metrics(groups: Sequence[Sides], options: Options) -> TrajectoryMetrics:
    """Means over pairs of runs of one task. Every task counts the same, however often it ran."""
    across, within, wasted, loops, recovery = [], [], [], [], []
    for a, b, other in _sample(groups):
        orders = [[node.step for node in walk(tree_of(run))] for run in (a, b, other)]
        divergence, recovered_in = metrics.overlap(a, b, orders[:2], options)
        across.append(divergence)
        recovery.append(recovered_in)
        if other is not a:
            within.append(metrics.overlap(a, other, orders[::2], options).divergence)
        wasted.append((metrics.wasted_effort(a), metrics.wasted_effort(b)))
        loops.append((len(loops_in(a, options.rules)), len(loops_in(b, options.rules))))
    (base_wasted, head_wasted), (base_loops, head_loops), recovered = (
        [fmean(side) for side in zip(*pairs, strict=True)] for pairs in (wasted, loops, recovery)
    )
    return TrajectoryMetrics(
        divergence=fmean(across),
        base_divergence=fmean(within) if within else None,
        base_wasted_effort=base_wasted,
        head_wasted_effort=head_wasted,
        base_loops=base_loops,
        head_loops=head_loops,
        recovery_step_ratio=metrics.recovery_ratio(*recovered),
        cost_change_pct=metrics.change_pct(*(_cost([sides[side] for sides in groups]) for side in (0, 1))),
    )


def _sample(groups: Sequence[Sides]) -> Iterator[tuple[Run, Run, Run]]:
    """A run of each side and another of base, in rounds over the tasks, until enough steps have been seen."""
    length = fmean(len(sides[0][0].steps) + len(sides[1][0].steps) for sides in groups)
    pairs = max(int(_SAMPLED_STEPS / max(length, 5)), 1)
    chosen = [groups[at * len(groups) // pairs] for at in range(pairs)] if len(groups) > pairs else groups
    rounds = min(pairs // len(chosen), max(len(runs) for sides in chosen for runs in sides))
    for sides in chosen:
        base, head = (_spread(runs, max(rounds, 2)) for runs in sides)
        for turn in range(rounds):
            yield base[turn % len(base)], head[turn % len(head)], base[(turn + 1) % len(base)]


def _cost(tasks: Sequence[Sequence[Run]]) -> float | None:
    """The cost of running each task once. It is unknown unless every run has a cost."""
    costs = [[run.cost_usd for run in runs if run.cost_usd is not None] for runs in tasks]
    return sum(map(fmean, costs)) if list(map(len, costs)) == list(map(len, tasks)) else None
