"""One cohort against itself: what is flaky in it, and how many repeats a change would need."""

import random
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache
from typing import Literal

import numpy as np
from msgspec import Struct

from agentdiff.diff.analysis import Analysis
from agentdiff.diff.features.layout import group_names
from agentdiff.diff.features.replays import without_replays
from agentdiff.diff.report import Kind, Power
from agentdiff.diff.significance.power import power_of
from agentdiff.diff.stats.arrays import distinct
from agentdiff.model.errors import AgentdiffError, ComparisonError
from agentdiff.model.run import Cohort, Run
from agentdiff.model.settings import Settings

Target = Literal["one_task", "all_tasks", "pass_rate", "tokens"]

_TARGETS: tuple[Target, ...] = ("one_task", "all_tasks", "pass_rate", "tokens")
_LADDER = (*range(1, 11), 12, 15, 20, 25, 30, 40, 50, 75, 100, 150, 200, 300, 500, 1000, 2000, 5000)
_SHOWN = (1, 3, 5, 10, 20, 50)
_MOST_SPLITS = 20
_RUNS_IN_ALL_SPLITS = 40_000


class Flake(Struct, kw_only=True, frozen=True):
    """Something that varies between repeats of a task."""

    kind: Kind
    subject: str
    tasks: tuple[str, ...]


class FlakyTask(Struct, kw_only=True, frozen=True):
    task: str
    passes: int
    runs: int


class Noise(Struct, kw_only=True, frozen=True):
    """Field names are those of `agentdiff noise --format json`."""

    ref: str
    runs: int
    replayed: int
    tasks: int
    """Those with two runs or more."""
    steady: bool
    splits: int
    false_alarms: int
    """Random splits in which something was confirmed."""
    drift: tuple[str, ...]
    """What differs between each task's earlier and later runs. It holds no users' values."""
    flaky_tasks: tuple[FlakyTask, ...]
    flaky: tuple[Flake, ...]
    volatile: tuple[str, ...]
    variation: dict[str, float]
    """By metric, the standard deviation within a task as a share of the value."""
    detectable: dict[int, Power]
    """By repeats on each side."""
    change: float
    repeats_needed: dict[Target, int | None]
    """For a change of `change`. None if no number of repeats up to 5,000 would do."""


def measure_noise(cohort: Cohort, settings: Settings, change: float, *, show_values: bool = True) -> Noise:
    if not 0 < change <= 1:
        raise AgentdiffError("--change must be a percentage above 0 and at most 100")
    runs = without_replays(cohort.runs, ())[0]
    groups: dict[str, list[Run]] = defaultdict(list)
    named = zip(runs, group_names(runs, settings.unpaired, settings.stratify).tolist(), strict=True)
    for run, name in sorted(named, key=lambda pair: pair[0].start_ns or 0):
        groups[name].append(run)
    repeated = [group for group in groups.values() if len(group) > 1]
    if not repeated:
        cause = (
            "its repeats replay the same model responses"
            if len(runs) < len(cohort.runs)
            else "no task ran twice"
        )
        raise ComparisonError(
            f"{cohort.ref} cannot be split: {cause}. "
            "Collect repeats with `agentdiff exec --runs 6`, or pool the runs with --unpaired."
        )
    in_order, rng = _split(repeated, settings), random.Random(0)
    splits = min(max(_RUNS_IN_ALL_SPLITS // len(runs), 1), _MOST_SPLITS)
    false_alarms = 0
    for _ in range(splits):
        shuffled = _split([rng.sample(group, len(group)) for group in repeated], settings)
        false_alarms += any(finding.evidence == "confirmed" for finding in shuffled.results.findings)
    layout, evidence = in_order.layout, in_order.evidence
    hidden = {} if show_values else {name: f"task #{n}" for n, name in enumerate(layout.private, 1)}
    names = [hidden.get(name, name) for name in layout.names]
    passes, judged = (counts.sum(axis=0).tolist() for counts in evidence.outcomes)

    @cache
    def power(repeats: int) -> Power:
        sizes = np.full((2, int(layout.active.sum())), repeats)
        return power_of(sizes, shuffled.flakiness, in_order.single_tasks.maximum_at(repeats))

    noises = {name: evidence.profile(number).noise() for name, number in evidence.metrics.items()}
    return Noise(
        ref=cohort.ref,
        runs=len(cohort.runs),
        replayed=len(cohort.runs) - len(runs),
        tasks=len(repeated),
        steady=shuffled.flakiness.steady and len(runs) > 2 * len(repeated),
        splits=splits,
        false_alarms=false_alarms,
        drift=tuple(
            f.summary_without_values or f.summary
            for f in in_order.results.findings
            if f.evidence == "confirmed"
        ),
        flaky_tasks=tuple(
            FlakyTask(task=name, passes=count, runs=total)
            for name, count, total in zip(names, passes, judged, strict=True)
            if 0 < count < total
        ),
        flaky=tuple(sorted(_flakes(in_order, names), key=lambda flake: -len(flake.tasks))),
        volatile=tuple(v.subject for v in evidence.variables if v.volatile and v.aspect == "value"),
        variation={name: round(noise, 4) for name, noise in noises.items() if noise is not None},
        detectable={repeats: power(repeats) for repeats in _SHOWN},
        change=change,
        repeats_needed={
            target: next((n for n in _LADDER if (getattr(power(n), target) or 2) <= change), None)
            for target in _TARGETS
        },
    )


def _split(groups: Sequence[list[Run]], settings: Settings) -> Analysis:
    first = [run for group in groups for run in group[: len(group) // 2]]
    return Analysis(first, [run for group in groups for run in group[len(group) // 2 :]], settings)


def _flakes(analysis: Analysis, names: list[str]) -> Iterator[Flake]:
    cells = analysis.evidence.labels.cells
    found: dict[tuple[Kind, str], set[int]] = defaultdict(set)
    for number in distinct(cells.variable).tolist():
        variable = analysis.evidence.variables[number]
        if variable.aspect != "number" and not variable.volatile:
            found[variable.kind, variable.subject].update(cells.task[cells.span(number)].tolist())
    for (kind, subject), tasks in found.items():
        yield Flake(kind=kind, subject=subject, tasks=tuple(names[task] for task in sorted(tasks)))
