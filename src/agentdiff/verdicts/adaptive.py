"""Settling suspected changes with fresh runs of just their tasks.

The first look spends 4.6% of the 5%. The second tests only what was suspected, only on runs that had no
part in suspecting it, and spends the rest. There is no third.
"""

import dataclasses
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace

from agentdiff.model import Cohort, Run
from agentdiff.numbers import plural
from agentdiff.verdicts.analysis import Analysis
from agentdiff.verdicts.cohorts import power_for, write_report
from agentdiff.verdicts.describe import count_outcomes
from agentdiff.verdicts.families import Shares
from agentdiff.verdicts.findings import in_order
from agentdiff.verdicts.layout import group_name
from agentdiff.verdicts.report import Finding, Note, Report
from agentdiff.verdicts.settings import Settings, Similarity
from agentdiff.verdicts.stats.arrays import distinct

MAX_RUNS = 13
"""Passes on each side, the first ones included."""

_SECOND_LOOK = Shares(single_tasks=0.002, pass_rate=0.001, across_tasks=0.0005, metrics=0.0005, tasks_moved=0)
_FOR_A_TOTAL_CHANGE, _FOR_A_PARTIAL_ONE = 7, 10
_ENOUGH_TO_CLEAR = 5
_STEEP_FALL = 0.6


@dataclass(frozen=True)
class Rerun:
    tasks: tuple[str, ...]
    repeats: int


def plan_reruns(report: Report, *, done: int, max_runs: int = MAX_RUNS) -> Rerun | None:
    """What to run again after `done` repeats on each side, or None if nothing can or need be settled."""
    suspects = _suspects(report.findings)
    falls = [
        task.task
        for task in report.tasks
        if task.base_passed and task.head_passed and task.quarantined is None
        and _is_steep(task.base_passed.share, task.head_passed.share)
    ]  # fmt: skip
    falls = _unsettled(falls, report.findings)
    tasks = sorted({*falls, *(task for finding in suspects for task in finding.tasks)})
    total = all(f.size and f.size.scale == "share" and abs(f.size.estimate) > 0.99 for f in suspects)
    doubtful = falls or not total or done < 3
    repeats = min(_FOR_A_PARTIAL_ONE if doubtful else _FOR_A_TOTAL_CHANGE, max_runs - done)
    # Fewer than three fresh runs a side settle nothing, and a stratum is not a task that a command can run.
    if not tasks or repeats < 3 or report.matching.unpaired or report.matching.stratified_by:
        return None
    return Rerun(tuple(tasks), repeats)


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
    settings = settings or Settings()
    first = Analysis(base.runs, head.runs, settings, similarity)
    everything = [
        replace(side, runs=[*side.runs, *fresh]) for side, fresh in ((base, fresh_base), (head, fresh_head))
    ]
    whole = (
        Analysis(everything[0].runs, everything[1].runs, settings, similarity)
        if fresh_base or fresh_head
        else first
    )
    seen = {id(run) for side in (base, head) for run in side.runs}
    fresh = [[run for run in side if id(run) not in seen] for side in whole.sample.kept]
    findings, note = _second_look(first, fresh)
    return write_report(*everything, whole, findings, [*notes, *note], power_for(first))


def _suspects(findings: Sequence[Finding]) -> list[Finding]:
    return [finding for finding in findings if finding.evidence == "suspected" and not finding.waived]


def _is_steep(before: float, after: float) -> bool:
    """A task that passed four times in five and now never does shows as 2/3 → 0/3 nearly half the time."""
    return before - after >= _STEEP_FALL


def _unsettled(tasks: list[str], findings: Sequence[Finding]) -> list[str]:
    settled = {
        t
        for f in findings
        if f.kind == "pass_rate" and (f.evidence == "confirmed" or f.waived)
        for t in f.tasks
    }
    return [task for task in tasks if task not in settled]


def _second_look(first: Analysis, fresh: list[list[Run]]) -> tuple[list[Finding], list[Note]]:
    layout, suspects = first.layout, _suspects(first.findings)
    passes, judged = count_outcomes(first.evidence)
    steep = [
        layout.names[task]
        for task in np.flatnonzero((judged.min(axis=0) > 0) & layout.active).tolist()
        if _is_steep(*(passes[:, task] / judged[:, task]).tolist())
    ]
    falls = _unsettled(steep, first.findings)
    tasks = {*falls, *(task for finding in suspects for task in finding.tasks)}
    subjects = {(part.kind, part.subject) for finding in suspects for part in (finding, *finding.effects)}
    subjects |= {("pass_rate", "pass_rate")} if falls else set()
    matching = layout.matching
    base, head = (
        [r for r in side if group_name(r, matching.unpaired, matching.stratified_by) in tasks]
        for side in fresh
    )
    if not base or not head:
        return first.findings, []
    second = Analysis(
        base,
        head,
        first.settings,
        first.similarity,
        shares=_second_shares(first),
        tested=lambda variable: (variable.kind, variable.subject) in subjects,
    )
    repeats = dict(zip(second.layout.names, second.layout.sizes.min(axis=0).tolist(), strict=True))
    found = second.findings
    # What the fresh runs do not bear out was noise, provided that there were enough of them to tell.
    kept = [
        finding
        for finding in first.findings
        if finding not in suspects
        or (
            not any(_same(finding, again) for again in found)
            and min(repeats.get(task, 0) for task in finding.tasks) < _ENOUGH_TO_CLEAR
        )
    ]
    unique = {finding.id: finding for finding in reversed(in_order([*kept, *found]))}
    summary = (
        f"{plural(len(repeats), 'suspected task')} ran again, and what was suspected of them "
        f"was decided on the {len(second.layout.runs)} fresh runs alone."
    )
    return in_order(list(reversed(unique.values()))), [
        Note(kind="rerun", summary=summary, tasks=tuple(repeats))
    ]


def _same(one: Finding, other: Finding) -> bool:
    return (one.kind, one.subject, one.direction) == (other.kind, other.subject, other.direction) and bool(
        {*one.tasks} & {*other.tasks}
    )


def _second_shares(first: Analysis) -> Shares:
    """The share for single tasks is unspent if the first look had no way to confirm a change in one."""
    cells, sizes = first.evidence.labels.cells, first.layout.sizes.T.tolist()
    unsettled = distinct(cells.task[cells.unsteady & ~first.families.volatile])
    too_few = all(math.comb(a + b, a) <= 20 for a, b in sizes)
    if too_few and not first.flakiness.steady and len(unsettled) > 1:
        return dataclasses.replace(
            _SECOND_LOOK, single_tasks=_SECOND_LOOK.single_tasks + Shares().single_tasks
        )
    return _SECOND_LOOK
