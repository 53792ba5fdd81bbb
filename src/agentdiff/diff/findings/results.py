"""From the tests that came out to the findings of a report."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from agentdiff.diff.features import IndexedRuns
from agentdiff.diff.findings.changes import Change, changes_of, in_tasks
from agentdiff.diff.findings.grouping import CallContext, group_changes
from agentdiff.diff.findings.groups import with_group
from agentdiff.diff.findings.identity import TaskKeys
from agentdiff.diff.findings.write import in_order, write_findings
from agentdiff.diff.report import Finding
from agentdiff.diff.significance.evidence import Evidence
from agentdiff.diff.significance.levels import CONFIRMED, Hit
from agentdiff.diff.significance.tasks_moved import TasksMoved
from agentdiff.model.settings import Settings


@dataclass(frozen=True, kw_only=True)
class Results:
    findings: list[Finding]
    """Worst first."""
    changes: dict[str, list[Change]]
    """By the id of a finding: its own change, then those of its effects."""
    confirmed: set[tuple[int, int | None]]
    """Each variable beside a task in which a test confirmed its change, or beside None for all tasks."""
    suspects: list[Hit]
    """The tests behind the suspected findings that are not waived."""
    splits: list[Hit]
    """The clean splits of too few runs that no confirmed or waived finding accounts for."""


def results_of(
    indexed: IndexedRuns,
    evidence: Evidence,
    hits: Sequence[Hit],
    groups: Sequence[TasksMoved],
    settings: Settings,
    splits: Sequence[Hit] = (),
) -> Results:
    """`splits` are the clean splits of too few runs, whether or not they are among `hits`."""
    keys, around = TaskKeys(evidence.layout), CallContext(indexed, evidence)
    members = [hit for group in groups for hit in group.members]
    changes = changes_of(evidence, [*hits, *members], settings.budgets, keys)
    for group in groups:
        changes = _as_one_change(changes, group, evidence)
    # Among suspects, the weighted tail knows which ones are the agent's usual noise.
    chains = sorted(
        group_changes(changes, around), key=lambda chain: (chain.lead.strength, chain.lead.rising)
    )
    findings = write_findings(chains, around, keys, settings)
    parts = [[chain.lead, *filter(None, [chain.replacement]), *chain.effects] for chain in chains]
    suspects = [
        hit
        for finding, changes_in_it in zip(findings, parts, strict=True)
        if finding.evidence == "suspected" and not finding.waived
        for change in changes_in_it
        for hit in change.hits
    ]
    decided = {
        (change.number, task)
        for finding, changes_in_it in zip(findings, parts, strict=True)
        if finding.evidence == "confirmed" or finding.waived
        for change in changes_in_it
        for task in change.tasks
    }
    undecided = [hit for hit in splits if (hit.variable, hit.task) not in decided and not hit.confirmed]
    by_id = {finding.id: own for finding, own in reversed(list(zip(findings, parts, strict=True)))}
    told = {change.number for changes_in_it in parts for change in changes_in_it}
    for group in groups:
        findings = with_group(findings, group, evidence, settings)
    return Results(
        findings=in_order(findings),
        changes=by_id,
        confirmed={
            (hit.variable, hit.task)
            for change in changes
            if change.number in told
            for hit in change.hits
            if hit.confirmed
        },
        suspects=suspects,
        splits=[hit for hit in undecided if evidence.layout.active[hit.task]],
    )


def _as_one_change(changes: list[Change], group: TasksMoved, evidence: Evidence) -> list[Change]:
    """If the tasks that moved all did the same thing, the group's test is a test of that one change."""
    named = {(hit.variable, hit.task) for hit in group.members}
    members = [
        change
        for change in changes
        if not change.confirmed and any((change.number, task) in named for task in change.own)
    ]
    hits = [hit for change in members for hit in change.own.values()]
    alike = len({(change.number, change.rising and change.ordered) for change in members}) == 1
    if group.p > CONFIRMED or not alike or len(hits) < max(2, group.moved / 2):
        return changes
    return [
        *(change for change in changes if change not in members),
        replace(in_tasks(evidence, hits), p=group.p),
    ]
