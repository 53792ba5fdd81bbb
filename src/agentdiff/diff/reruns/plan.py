"""Which tasks to run again. It takes less to be worth a rerun than to be suspected."""

import math
from dataclasses import dataclass

import numpy as np

from agentdiff.diff.report import Report, TaskSummary
from agentdiff.diff.stats.permutation import TIE, count_sums

MAX_RUNS = 13
"""Repeats on each side, the first ones included."""
STEEP_FALL = 0.6
"""A task that passed four times in five and now never does shows as 2/3 → 0/3 nearly half the time."""
TWO_FAILURES = 0.25
"""The tail of two failures that are both in head, which is the least that can start a rerun."""

_LEANS = 0.05
_FOR_A_TOTAL_CHANGE, _FOR_A_PARTIAL_ONE = 7, 10
_FEWEST_REPEATS = 3
_MOST_TASKS_FOR_ONE_DOUBT = 40


@dataclass(frozen=True)
class Rerun:
    tasks: tuple[str, ...]
    repeats: int


def plan_reruns(report: Report, *, done: int, max_runs: int = MAX_RUNS) -> Rerun | None:
    """What to run again after `done` repeats on each side, or None if nothing can or need be settled."""
    suspects = [f for f in report.findings if f.evidence == "suspected" and not f.waived]
    falls, spread = steep_falls(report), spreading_failures(report)
    total = all(f.size and f.size.scale == "share" and abs(f.size.estimate) > 0.99 for f in suspects)
    doubtful = falls or spread or not total or done < _FEWEST_REPEATS
    repeats = min(_FOR_A_PARTIAL_ONE if doubtful else _FOR_A_TOTAL_CHANGE, max_runs - done)
    # A stratum is not a task that a command can be asked to run.
    if repeats < _FEWEST_REPEATS or report.matching.unpaired or report.matching.stratified_by:
        return None
    tasks = {*falls, *(task.task for task in report.tasks if task.unsettled)}
    tasks.update(task for finding in suspects for task in finding.tasks)
    if spread or any(finding.task is None for finding in suspects):
        # A doubt about all tasks takes about twice as many fresh runs as raised it, in whichever tasks.
        wanted = min(math.ceil(2 * len(report.tasks) * done / repeats), _MOST_TASKS_FOR_ONE_DOUBT)
        others = [task for task in report.tasks if task.quarantined is None and task.task not in tasks]
        others.sort(key=lambda task: (-_fall(task), -(task.base_passed.share if task.base_passed else 0)))
        tasks.update(task.task for task in others[: max(wanted - len(tasks), 0)])
    return Rerun(tuple(sorted(tasks)), repeats) if tasks else None


def steep_falls(report: Report) -> list[str]:
    return [task.task for task in _undecided(report) if _fall(task) * TIE >= STEEP_FALL]


def spreading_failures(report: Report) -> bool:
    """Whether head fails here and there: clearly more often than base, or at all where base never does."""
    rates = [(t.base_passed, t.head_passed) for t in _undecided(report) if t.base_passed and t.head_passed]
    if sum(base.share > head.share for base, head in rates) < 2:
        return False
    n_base, n_head, before, after = np.array([(b.runs, h.runs, b.count, h.count) for b, h in rates]).T
    varies = np.flatnonzero((before + after > 0) & (before + after < n_base + n_head))
    tail, rising = count_sums(n_base, n_head, before, after).combined(varies)
    never_fails = (before == n_base)[varies].all()
    return not rising and tail <= (TWO_FAILURES if never_fails else _LEANS) * TIE


def _undecided(report: Report) -> list[TaskSummary]:
    """The tasks whose outcome no confirmed or waived finding has already spoken for."""
    decided = [
        finding
        for finding in report.findings
        if finding.kind == "pass_rate" and (finding.evidence == "confirmed" or finding.waived)
    ]
    if any(f.task is None and f.direction == "worse" and not f.waived for f in decided):
        return []
    named = {task for finding in decided for task in finding.tasks}
    return [task for task in report.tasks if task.task not in named and task.quarantined is None]


def _fall(task: TaskSummary) -> float:
    return task.base_passed.share - task.head_passed.share if task.base_passed and task.head_passed else 0
