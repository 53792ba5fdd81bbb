"""Decides which findings an accepted entry waives: those with its id that go no further than it did.

An entry is committed, so it holds no private value. A new value or a private task name is kept as a checksum
of 16 bits. That tells the accepted value from another, and is too short to recover a value from.
"""

import hashlib
import math
import statistics
from collections.abc import Iterable, Iterator, Sequence

from msgspec.structs import replace

from agentdiff.diff.report import Finding, Note, Report
from agentdiff.model.numbers import some
from agentdiff.model.settings import Extent, Settings

_SLACK = 1.25
"""How much further a change may go in a later report, where it has no interval to say so."""
_NEARLY_TOTAL = 0.8


def extent_of(finding: Finding, report: Report) -> Extent:
    """What to record when `finding` is accepted."""
    private, (tasks, partial) = set(report.private_tasks), _tasks_of(finding, report)
    names = [_checksum(finding, task) if task in private else task for task in tasks]
    return Extent(
        tasks=sorted(names) or None,
        partial=partial,
        up_to=_furthest(finding),
        values=sorted({_checksum(finding, value) for value in finding.new_values}) or None,
    )


def with_acceptance(
    finding: Finding, *, across_id: str | None, settings: Settings, former_ids: Iterable[str] = ()
) -> Finding:
    """`finding` with `accepted` set to the reason that waives it, if there is one.

    `across_id` is the id that the same change has across tasks. Its entry waives the change in one of its
    tasks too, unless it is a score, or a pass rate that fell only in part. `former_ids` are read only if
    there are entries of an earlier version, which have no extent.
    """
    ids, across = [finding.id], settings.extents.get(across_id or "")
    lost_outright = finding.kind == "pass_rate" and across is not None and across.tasks and not across.partial
    if across_id and (lost_outright or finding.kind not in ("pass_rate", "score")):
        ids.append(across_id)
    if settings.accepted.keys() - settings.extents.keys():
        ids += former_ids
    reasons = (
        settings.accepted[id_]
        for id_ in ids
        if id_ in settings.accepted
        and not _excess(finding, settings.extents.get(id_), one_of_many=id_ != finding.id)
    )
    return replace(finding, accepted=next(reasons, None))


def acceptance_notes(findings: Sequence[Finding], settings: Settings) -> Iterator[Note]:
    """Notes on the entries that fall short of a finding, that waive too much, or that match nothing."""
    for finding in findings:
        if finding.accepted is None and (excess := _excess(finding, settings.extents.get(finding.id))):
            yield Note(kind="accepted", summary=f"{finding.id} was accepted, but the change now {excess}.")
    reasons, ids = {finding.accepted for finding in findings}, {finding.id for finding in findings}
    used = [id_ for id_, reason in settings.accepted.items() if reason in reasons]
    if broad := [id_ for id_ in used if id_ not in settings.extents]:
        summary = (
            f"The entry for {some(broad)} is broad: it waives every change with that id, however large. "
            "Accept it again to record only what was seen."
        )
        yield Note(kind="accepted", summary=summary)
    # An entry that matches nothing is a typo, or has been merged and would now hide a relapse.
    if stale := [id_ for id_ in settings.accepted if id_ not in used and id_ not in ids]:
        listed = " ".join(stale[:5]) + (" …" if stale[5:] else "")
        summary = f"Accepted but not found. If merged: agentdiff accept --remove {listed}"
        yield Note(kind="accepted", summary=summary)


def _tasks_of(finding: Finding, report: Report) -> tuple[set[str], bool]:
    """The tasks that the change is accepted in, and whether they moved only in part."""
    listed, size = set(finding.tasks), finding.size
    if finding.task is not None or not listed or size is None or size.scale != "share":
        return listed, finding.task is None
    if finding.kind != "pass_rate":
        return listed, abs(size.estimate) * report.matching.matched / len(listed) < _NEARLY_TOTAL
    # A finding lists only the tasks that clearly moved. The next report may add one that nearly did.
    moves = {
        task.task: math.copysign(1, size.estimate) * (task.head_passed.share - task.base_passed.share)
        for task in report.tasks
        if task.base_passed and task.head_passed
    }
    partial = statistics.fmean(moves.get(task, 0) for task in listed) < _NEARLY_TOTAL
    return listed | {task for task, move in moves.items() if move > (0 if partial else 0.5)}, partial


def _furthest(finding: Finding) -> float | None:
    """The far end of the change's interval, so that measuring the same change again stays within it."""
    if (size := finding.size) is None:
        return None
    bound = size.high if size.estimate > 0 else size.low
    furthest = abs(size.estimate) * _SLACK if bound is None or bound == size.estimate else abs(bound)
    if size.scale == "share":
        return min(math.ceil(furthest * 100) / 100, 1.0)
    if finding.summary_without_values is not None and furthest:
        # The exact shift in a private number would give the number away.
        return float(2 ** math.ceil(math.log2(furthest)))
    return math.ceil(max(furthest, abs(size.estimate) * 1.1) * 1000) / 1000


def _excess(finding: Finding, extent: Extent | None, *, one_of_many: bool = False) -> str | None:
    """How `finding` goes beyond `extent`, as the end of a sentence. None if it does not."""
    if extent is None:
        return None
    if extent.tasks is not None:
        listed = set(extent.tasks)
        others = [task for task in finding.tasks if listed.isdisjoint((task, _checksum(finding, task)))]
        allowed = len(finding.tasks) // 2 if extent.partial else 0
        if len(others) > allowed or not (finding.tasks or extent.partial):
            return "shows in other tasks"
    if extent.values is not None and not {_checksum(finding, v) for v in finding.new_values} <= {
        *extent.values
    }:
        return "has other values"
    size = finding.size
    # A share of one task's runs cannot be held against a share of all tasks' runs.
    comparable = size and not (one_of_many and size.scale == "share")
    if size and comparable and extent.up_to is not None and abs(size.estimate) > extent.up_to + 1e-9:
        return "goes further"
    return None


def _checksum(finding: Finding, private: str) -> str:
    text = f"{finding.kind}\0{finding.subject}\0{private}"
    return "#" + hashlib.sha256(text.encode(errors="replace")).hexdigest()[:4]
