"""The finding that too many tasks moved, when none of them is confirmed by its own runs."""

import dataclasses
from collections.abc import Sequence

from msgspec.structs import replace

from agentdiff.diff.findings.accepted import with_acceptance
from agentdiff.diff.findings.identity import finding_id
from agentdiff.diff.findings.write import rounded
from agentdiff.diff.report import Finding, Reading
from agentdiff.diff.significance.evidence import Evidence
from agentdiff.diff.significance.levels import CONFIRMED
from agentdiff.diff.significance.tasks_moved import TasksMoved
from agentdiff.model import numbers
from agentdiff.model.settings import Settings

_WHAT = {
    "tool": "tool calls",
    "order": "the order of calls",
    "output": "final answers",
    "result": "tool results",
}


def with_group(
    findings: Sequence[Finding], group: TasksMoved, evidence: Evidence, settings: Settings
) -> list[Finding]:
    """`findings` and one for `group`. Each member keeps its own p-value, and stays suspected."""
    layout, variable = evidence.layout, evidence.variables[group.members[0].variable]
    named = {layout.names[hit.task] for hit in group.members if hit.task is not None}
    members = [
        finding
        for finding in findings
        if finding.kind == variable.kind
        and finding.evidence == "suspected"
        and named.intersection(finding.tasks)
    ]
    if group.p > CONFIRMED or len(members) < 2 or variable.kind == "pass_rate":
        return list(findings)
    own_id = finding_id(
        dataclasses.replace(variable, subject="tasks", aspect="value", other=None), None, None
    )
    if all(finding.waived for finding in members):
        return list(findings)
    expected, directions = numbers.count(round(group.expected, 1)), {finding.direction for finding in members}
    what = _WHAT.get(variable.kind, f"{variable.kind}s")
    whole = Finding(
        id=own_id,
        kind=variable.kind,
        task=None,
        subject="tasks",
        evidence="confirmed",
        p_value=rounded(group.p),
        summary=f"{what} changed in {group.moved} of {len(evidence.active)} tasks, "
        f"where chance explains {expected}",
        direction=directions.pop() if len(directions) == 1 else "changed",
        before=Reading(text=f"{expected} by chance", runs=int(layout.sizes[0, evidence.active].sum())),
        after=Reading(
            text=numbers.plural(group.moved, "task"), runs=int(layout.sizes[1, evidence.active].sum())
        ),
        tasks=tuple(dict.fromkeys(task for finding in members for task in finding.tasks)),
        base_runs=members[0].base_runs,
        head_runs=members[0].head_runs,
    )
    whole = with_acceptance(whole, across_id=None, settings=settings)
    if whole.accepted is not None:
        findings = [
            replace(f, accepted=f.accepted or whole.accepted) if f in members else f for f in findings
        ]
    return [*findings, whole]
