"""Settling suspected changes with fresh runs of just their tasks.

The first look spends 4.6% of the 5%. The second tests only what was suspected, only on runs that had no
part in suspecting it, and spends the rest. There is no third.
"""

import dataclasses
import math
from collections.abc import Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from agentdiff.diff.analysis import Analysis
from agentdiff.diff.cohorts import write_report
from agentdiff.diff.findings.write import in_order
from agentdiff.diff.report import Finding, Note, Report
from agentdiff.diff.significance.families import Shares
from agentdiff.diff.stats.arrays import distinct
from agentdiff.model.numbers import plural
from agentdiff.model.run import Cohort, Run
from agentdiff.model.settings import Settings, Similarity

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
    suspects, falls = _suspects(report), _steep_falls(report)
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
    first = Analysis(base.runs, head.runs, settings or Settings(), similarity)
    report = write_report(base, head, first, first.findings, notes)
    if not fresh_base and not fresh_head:
        return report
    base, head = replace(base, runs=[*base.runs, *fresh_base]), replace(head, runs=[*head.runs, *fresh_head])
    whole = Analysis(base.runs, head.runs, first.settings, similarity)
    not_replays = {id(run) for side in whole.sample.kept for run in side}
    fresh = [[run for run in side if id(run) in not_replays] for side in (fresh_base, fresh_head)]
    second = _second_look(report, first, fresh)
    repeats = dict(zip(second.layout.names, second.layout.sizes.min(axis=0).tolist(), strict=True))

    # What the fresh runs do not bear out was noise, provided that there were enough of them to tell.
    settled = {
        suspect.id
        for suspect in _suspects(report)
        if any(_same(suspect, again) for again in second.findings)
        or min(repeats.get(task, 0) for task in suspect.tasks) >= _ENOUGH_TO_CLEAR
    }
    findings = in_order([*(f for f in report.findings if f.id not in settled), *second.findings])
    if repeats:
        summary = (
            f"{plural(len(repeats), 'suspected task')} ran again, and what was suspected "
            f"was decided on those {len(second.layout.runs)} fresh runs alone."
        )
        notes = [*notes, Note(kind="rerun", summary=summary, tasks=tuple(repeats))]
    # Tasks that were not suspected had only the first look, unless there are none.
    power = None if len(repeats) == len(report.tasks) else report.power
    return write_report(base, head, whole, findings, notes, power)


def _suspects(report: Report) -> list[Finding]:
    return [finding for finding in report.findings if finding.evidence == "suspected" and not finding.waived]


def _steep_falls(report: Report) -> list[str]:
    """A task that passed four times in five and now never does shows as 2/3 → 0/3 nearly half the time."""
    decided = [
        f for f in report.findings if f.kind == "pass_rate" and (f.evidence == "confirmed" or f.waived)
    ]
    settled = {task for finding in decided for task in finding.tasks}
    return [
        task.task
        for task in report.tasks
        if task.task not in settled and task.quarantined is None
        if task.base_passed
        and task.head_passed
        and task.base_passed.share - task.head_passed.share >= _STEEP_FALL
    ]


def _second_look(report: Report, first: Analysis, fresh: list[list[Run]]) -> Analysis:
    suspects, falls = _suspects(report), _steep_falls(report)
    tasks = {*falls, *(task for finding in suspects for task in finding.tasks)}
    subjects = {(part.kind, part.subject) for finding in suspects for part in finding.parts}
    return Analysis(
        [run for run in fresh[0] if run.task in tasks],
        [run for run in fresh[1] if run.task in tasks],
        first.settings,
        first.similarity,
        shares=_second_shares(first),
        tested=lambda v: (v.kind, v.subject) in subjects or (v.kind == "pass_rate" and bool(falls)),
    )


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
