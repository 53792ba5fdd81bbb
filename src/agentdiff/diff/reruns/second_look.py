"""The report after reruns. Each doubt is confirmed, cleared or left standing, and there is no third look."""

import dataclasses
from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from agentdiff.diff.analysis import Analysis
from agentdiff.diff.cohorts import untested_kinds, write_report
from agentdiff.diff.features.layout import Layout
from agentdiff.diff.features.variables import Variable, indices
from agentdiff.diff.findings.results import results_of
from agentdiff.diff.report import Note, Report, Size
from agentdiff.diff.reruns.doubts import Doubt, doubts_of
from agentdiff.diff.reruns.plan import STEEP_FALL
from agentdiff.diff.significance.evidence import Evidence
from agentdiff.diff.significance.levels import CONFIRMED, SUSPECTED, Hit
from agentdiff.diff.significance.shifts import mean_shift
from agentdiff.diff.stats.arrays import Bools, Ints, positions_in, starts_of
from agentdiff.model.numbers import plural
from agentdiff.model.run import Cohort, Run
from agentdiff.model.settings import Settings, Similarity


def final_report(
    base: Cohort,
    head: Cohort,
    fresh_base: Sequence[Run],
    fresh_head: Sequence[Run],
    settings: Settings | None = None,
    *,
    notes: Sequence[Note] = (),
    similarity: Similarity | None = None,
) -> Report:
    """`base` and `head` are the first runs. Fresh ones may be fewer than planned, or of other tasks too."""
    settings, untested = settings or Settings(), untested_kinds(notes)
    first = Analysis(base.runs, head.runs, settings, similarity, untested=untested)
    report = write_report(base, head, first, first.results, notes)
    if not fresh_base and not fresh_head:
        return report
    base, head = replace(base, runs=[*base.runs, *fresh_base]), replace(head, runs=[*head.runs, *fresh_head])
    whole = Analysis(base.runs, head.runs, settings, similarity, untested=untested)
    rounds, doubts = _Rounds(first.evidence, whole.evidence), list(doubts_of(first, report))
    doubted = {doubt.hit.variable for doubt in doubts}
    kept = [hit for hit in first.hits if hit.confirmed or hit.variable not in doubted]
    standing = [hit for doubt in doubts if (hit := rounds.settle(doubt))]
    groups = [
        dataclasses.replace(group, members=members)
        for group in first.groups
        if group.p <= CONFIRMED and (members := list(filter(None, map(rounds.translate, group.members))))
    ]
    hits = [*filter(None, map(rounds.translate, kept)), *(hit for hit in standing if hit.p < 1)]
    results = results_of(whole.indexed, whole.evidence, hits, groups, settings)
    told = {(hit.variable, hit.task) for hit in hits}
    open_doubts = [
        hit for hit in standing if told.isdisjoint([(hit.variable, hit.task), (hit.variable, None)])
    ]
    # Tasks that did not run again had only the first look.
    power = None if len(rounds.rerun) == len(report.tasks) else report.power
    return write_report(base, head, whole, results, [*notes, *rounds.notes(open_doubts)], power)


class _Rounds:
    """The first runs and the fresh ones, both in the terms of the analysis of all runs."""

    def __init__(self, first: Evidence, whole: Evidence) -> None:
        self._first, self._whole, layout = first, whole, whole.layout
        numbers = {name: task for task, name in enumerate(layout.names)}
        self._tasks = [numbers.get(name) for name in first.layout.names]
        detected = [variable for at, variable in enumerate(whole.variables) if whole.source[at] == at]
        self._variables = {_key(variable): at for at, variable in enumerate(detected)}
        is_fresh = _fresh_runs(first.layout, layout)
        self._fresh = Evidence(layout, [_only(variable, is_fresh) for variable in detected])
        self._sizes = layout.count(np.flatnonzero(is_fresh))
        self.rerun = np.flatnonzero(self._sizes.min(axis=0) > 0)

    def translate(self, hit: Hit) -> Hit | None:
        """None if all the runs together no longer have the label, as when a value proves to be volatile."""
        before = self._first.variables[hit.variable]
        number, task = self._variables.get(_key(before)), None if hit.task is None else self._tasks[hit.task]
        if number is None or (task is None and hit.task is not None):
            return None
        if before.numbers is not None:
            return hit._replace(variable=number, task=task)
        labels = self._whole.variables[number].labels
        if (label := before.labels[hit.code]) not in labels:
            return None
        return hit._replace(variable=number, task=task, code=labels.index(label))

    def settle(self, doubt: Doubt) -> Hit | None:
        """The doubt with the p-value of both rounds, or None if it is cleared."""
        if (hit := self.translate(doubt.hit)) is None:
            return None
        tasks = self._whole.active if hit.task is None else indices([hit.task])
        tail, rising = self._fresh.tail(hit.variable, hit.code, tasks)
        p = doubt.p_value(tail) if rising == hit.rising and tail < 0.5 else 1
        if p <= SUSPECTED:
            return hit._replace(p=p)
        if not doubt.stands or self._excludes(doubt.hit, hit, tasks):
            return None
        return hit._replace(p=min(p, max(hit.p, SUSPECTED)))

    def _excludes(self, before: Hit, hit: Hit, tasks: Ints) -> bool:
        """Whether fresh runs rule out a change of the size that the first showed in their tasks."""
        again = np.flatnonzero(np.isin(np.array(self._tasks, dtype=float), np.intersect1d(self.rerun, tasks)))
        seen = _size(self._first, before, again)
        fresh = _size(self._fresh, hit, tasks)
        if seen is None or fresh is None or fresh.low is None or fresh.high is None:
            return False
        # What was picked for looking large is usually smaller, so 3/3 → 0/3 is not taken for a total change.
        size = min(abs(seen.estimate), STEEP_FALL) if seen.scale == "share" else abs(seen.estimate)
        return (fresh.high if hit.rising else -fresh.low) < size

    def notes(self, open_doubts: Sequence[Hit]) -> list[Note]:
        names, notes = self._whole.layout.names, []
        if len(self.rerun):
            summary = (
                f"{plural(len(self.rerun), 'task')} ran again ({plural(int(self._sizes.sum()), 'run')}). "
                "Each task still has the same weight in every figure."
            )
            notes.append(Note(kind="rerun", summary=summary, tasks=tuple(names[task] for task in self.rerun)))
        if open_doubts:
            summary = "The first runs showed a change that the reruns neither confirm nor rule out."
            tasks = tuple(dict.fromkeys(names[hit.task] for hit in open_doubts if hit.task is not None))
            notes.append(Note(kind="unsettled", summary=summary, forbids_green=True, tasks=tasks))
        return notes


def _key(variable: Variable) -> tuple[str | None, ...]:
    return variable.kind, variable.subject, variable.aspect, variable.tool, variable.other


def _fresh_runs(first: Layout, whole: Layout) -> Bools:
    """On each side of a task, the first runs come before the fresh ones."""
    before = dict(zip(first.names, first.sizes.T.tolist(), strict=True))
    counts = np.array([before.get(name, [0, 0]) for name in whole.names], dtype=np.int64).reshape(-1)
    slot = 2 * whole.task + whole.is_head
    return np.asarray(positions_in(starts_of(slot), len(slot)) >= counts[slot])


def _only(variable: Variable, kept: Bools) -> Variable:
    observed, held = kept[variable.observed], kept[variable.runs]
    return dataclasses.replace(
        variable,
        observed=variable.observed[observed],
        runs=variable.runs[held],
        codes=variable.codes[held],
        numbers=None if variable.numbers is None else variable.numbers[observed],
    )


def _size(evidence: Evidence, hit: Hit, tasks: Ints) -> Size | None:
    variable, layout = evidence.variables[hit.variable], evidence.layout
    if not layout.count(variable.observed)[:, tasks].min(axis=0).any():
        return None
    if variable.numbers is None:
        return mean_shift(layout, variable.holders(hit.code), variable.observed, tasks, None).size
    shift = evidence.profile(hit.variable).shift(tasks)
    return None if shift is None else shift.size
