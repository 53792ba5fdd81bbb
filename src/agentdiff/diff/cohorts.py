"""Two cohorts in, a report out."""

from collections.abc import Iterator, Sequence

from agentdiff.diff.analysis import Analysis
from agentdiff.diff.describe import describe, describe_side
from agentdiff.diff.gates.budgets import check_budgets
from agentdiff.diff.report import Budget, Finding, Note, Power, Report, Verdict
from agentdiff.diff.significance.power import power_of
from agentdiff.diff.validity import CHECKS
from agentdiff.model.errors import ComparisonError
from agentdiff.model.numbers import plural
from agentdiff.model.run import Cohort
from agentdiff.model.selection import matches
from agentdiff.model.settings import Settings, Similarity


def compare_cohorts(
    base: Cohort,
    head: Cohort,
    settings: Settings | None = None,
    *,
    notes: Sequence[Note] = (),
    similarity: Similarity | None = None,
) -> Report:
    """What `head` does differently. If nothing changed, at most 5% of comparisons confirm anything.

    `notes` add what the caller knows about validity. `similarity` judges whether two texts say the same.
    """
    analysis = Analysis(base.runs, head.runs, settings or Settings(), similarity)
    return write_report(base, head, analysis, analysis.findings, notes)


def write_report(
    base: Cohort,
    head: Cohort,
    analysis: Analysis,
    findings: Sequence[Finding],
    notes: Sequence[Note],
    power: Power | None = None,
) -> Report:
    """`analysis` describes the cohorts. `findings` and `power` may come from a look at part of them."""
    for cohort in (base, head):
        if not cohort.runs:
            raise ComparisonError(f"{cohort.label or cohort.ref} has no runs to compare")
    layout, evidence, judge = analysis.layout, analysis.evidence, analysis.scene.judge
    validity = [*notes, *(note for check in CHECKS for note in check(analysis.sample))]
    validity += _unused_entries(analysis, findings)
    if judge and judge.skipped:
        validity.append(Note(kind="judge", summary="There was too much text to judge all of it by meaning."))
    budgets = list(check_budgets(evidence, findings, analysis.settings.budgets))
    power = power or power_of(layout.independent_sizes, analysis.flakiness, analysis.families.maximum)
    overall, tasks = describe(analysis.scene, evidence, findings)
    verdict, summary = _verdict(findings, validity, budgets, power)
    return Report(
        verdict=verdict,
        summary=summary,
        base=describe_side(base, analysis.sample.kept[0]),
        head=describe_side(head, analysis.sample.kept[1]),
        matching=layout.matching,
        findings=tuple(findings),
        validity=tuple(sorted(validity, key=lambda note: (not note.confounds, not note.forbids_green))),
        budgets=tuple(budgets),
        power=power,
        overall=overall,
        tasks=tuple(tasks),
        judge=getattr(analysis.similarity, "name", "semantic") if judge else "exact",
        private_tasks=tuple(layout.private),
    )


def _unused_entries(analysis: Analysis, findings: Sequence[Finding]) -> Iterator[Note]:
    """An entry that matches nothing is a typo, or has been merged and would now hide a relapse."""
    used = {finding.accepted for finding in findings}
    if stale := [id_ for id_, reason in analysis.settings.accepted.items() if reason not in used]:
        listed = " ".join(stale[:5]) + (" …" if stale[5:] else "")
        yield Note(
            kind="accepted", summary=f"Accepted but not found. If merged: agentdiff accept --remove {listed}"
        )
    known = {run.task for side in analysis.sample.given for run in side} | {*analysis.layout.names}
    if unknown := sum(
        not any(matches(task, name) for task in known) for name in analysis.settings.quarantined
    ):
        yield Note(
            kind="quarantined", summary=f"{plural(unknown, 'quarantined task')} did not run on either side."
        )


def _verdict(
    findings: Sequence[Finding], validity: list[Note], budgets: list[Budget], power: Power
) -> tuple[Verdict, str]:
    counted = [finding for finding in findings if not finding.waived]
    confirmed = [finding for finding in counted if finding.evidence == "confirmed"]
    changes = plural(len(confirmed), "confirmed change")
    if any(note.confounds for note in validity):
        return "yellow", "The sides were measured differently" + (f"; {changes}" if confirmed else "")
    if any(finding.kind == "pass_rate" and finding.direction == "worse" for finding in confirmed):
        return "red", "The pass rate fell" + (f"; {changes} in all" if len(confirmed) > 1 else "")
    if confirmed:
        broken = sum(budget.status == "broken" for budget in budgets)
        return "yellow", changes + (f", {plural(broken, 'budget')} broken" if broken else "")
    if counted:
        return "inconclusive", f"{plural(len(counted), 'suspected change')}, none confirmed"
    if any(note.forbids_green for note in validity):
        return "inconclusive", "No change was confirmed, but evidence is missing"
    if not power.enough_data:
        return "inconclusive", "Too little data to have seen a change"
    return "green", "No confirmed change" + (
        f", apart from {len(findings)} accepted or quarantined" if findings else ""
    )
