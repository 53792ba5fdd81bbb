"""Two cohorts in, a report out."""

from collections.abc import Iterator, Sequence

from agentdiff.diff.analysis import Analysis
from agentdiff.diff.causes.ranking import causes_of
from agentdiff.diff.cautions import repeat_notes
from agentdiff.diff.describe import describe, describe_side, outcomes_by_task, rate
from agentdiff.diff.findings.accepted import acceptance_notes
from agentdiff.diff.findings.results import Results
from agentdiff.diff.gates.budgets import check_budgets
from agentdiff.diff.outages import outage_notes
from agentdiff.diff.report import Budget, Finding, Note, Power, Rate, Report, TaskOutcome, Verdict
from agentdiff.diff.significance.power import power_of
from agentdiff.diff.validity import CHECKS
from agentdiff.model.errors import ComparisonError
from agentdiff.model.numbers import plural
from agentdiff.model.run import Cohort
from agentdiff.model.selection import matches
from agentdiff.model.settings import Settings, Similarity
from agentdiff.model.table import RunTable


def compare_cohorts(
    base: Cohort,
    head: Cohort,
    settings: Settings | None = None,
    *,
    notes: Sequence[Note] = (),
    similarity: Similarity | None = None,
) -> Report:
    """What `head` does differently. If nothing changed, at most 5% of comparisons confirm anything.

    `notes` add what the caller knows about validity. `similarity` tells whether two texts say the same.
    """
    analysis = Analysis(
        base.runs, head.runs, settings or Settings(), similarity, untested=untested_kinds(notes)
    )
    return write_report(base, head, analysis, analysis.results, notes)


def untested_kinds(notes: Sequence[Note]) -> list[str]:
    """Cached runs were timed under another load on the machine, and replayed answers take no time."""
    return ["duration"] if any(note.kind in ("cache", "replay") for note in notes) else []


def write_report(
    base: Cohort,
    head: Cohort,
    analysis: Analysis,
    results: Results,
    notes: Sequence[Note],
    power: Power | None = None,
) -> Report:
    """`analysis` describes the cohorts. `results` and `power` may come from looks at parts of them."""
    for cohort in (base, head):
        if not cohort.runs:
            raise ComparisonError(f"{cohort.label or cohort.ref} has no runs to compare")
    layout, evidence, meanings = analysis.layout, analysis.evidence, analysis.indexed.meanings
    findings, matching = results.findings, layout.matching
    validity = [*notes, *_own_notes(base, head, analysis, notes), *_unused_quarantines(analysis)]
    validity += acceptance_notes(findings, analysis.settings)
    if meanings and meanings.skipped:
        validity.append(
            Note(kind="judge", summary="There was too much text to compare all of it by meaning.")
        )
    budgets = list(check_budgets(evidence, findings, analysis.settings.budgets))
    power = power or power_of(layout.independent_sizes, analysis.flakiness, analysis.single_tasks.maximum)
    overall, tasks = describe(
        analysis.indexed, evidence, results.confirmed, {hit.task for hit in results.splits}
    )
    verdict, summary = _verdict(findings, validity, budgets, power)
    explained = causes_of(evidence, results, analysis.settings)
    return Report(
        verdict=verdict,
        summary=summary,
        base=describe_side(base, analysis.sample.kept[0]),
        head=describe_side(head, analysis.sample.kept[1]),
        matching=matching,
        findings=tuple(findings),
        causes=explained.causes,
        failures=explained.failures,
        fails_with=explained.fails_with,
        validity=tuple(sorted(validity, key=lambda note: (not note.confounds, not note.forbids_green))),
        budgets=tuple(budgets),
        power=power,
        overall=overall,
        tasks=tuple(tasks),
        new_tasks=tuple(
            TaskOutcome(task=task, head=found) for task, found in _rates(head, matching.head_only)
        ),
        removed_tasks=tuple(
            TaskOutcome(task=task, base=found) for task, found in _rates(base, matching.base_only)
        ),
        judge=getattr(analysis.similarity, "name", "semantic") if meanings else "exact",
        private_tasks=tuple(layout.private),
    )


def _own_notes(base: Cohort, head: Cohort, analysis: Analysis, given: Sequence[Note]) -> Iterator[Note]:
    if share_runs(base, head):
        summary = "Runs cannot differ from themselves. To test a ref against itself, use `agentdiff noise`."
        yield Note(kind="same_runs", summary=summary, forbids_green=True)
    for side, kept, failed in zip(("base", "head"), analysis.sample.given, analysis.outages, strict=True):
        yield from outage_notes(side, kept, failed)
    deliberate = any(note.kind == "replay" for note in given)
    for check in CHECKS:
        yield from (note for note in check(analysis.sample) if not (deliberate and note.kind == "replayed"))
    yield from repeat_notes(analysis.evidence)
    if untested_kinds(given):
        summary = "Durations are not compared, since the two sides did not run under the same conditions."
        yield Note(kind="duration", summary=summary)


def share_runs(base: Cohort, head: Cohort) -> bool:
    if base.ref != head.ref:
        return False
    keys = set(RunTable.of(base.runs).column("key").values) - {""}
    return bool(RunTable.of(head.runs).among("key", keys).any())


def _rates(cohort: Cohort, tasks: Sequence[str]) -> list[tuple[str, Rate | None]]:
    if not tasks:
        return []
    names, passes, judged = outcomes_by_task(RunTable.of(cohort.runs))
    counts = dict(zip(names, zip(passes.tolist(), judged.tolist(), strict=True), strict=True))
    return [(task, rate(*counts.get(task, (0, 0)))) for task in tasks]


def _unused_quarantines(analysis: Analysis) -> Iterator[Note]:
    """An entry that matches no task is a typo, or its task is gone."""
    known = set(analysis.layout.names).union(*(side.column("task").values for side in analysis.sample.given))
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
    if any(note.kind == "same_runs" for note in validity):
        return "inconclusive", "The same runs are on both sides"
    if any(note.forbids_green for note in validity):
        return "inconclusive", "No change was confirmed, but evidence is missing"
    if not power.enough_data:
        return "inconclusive", "Too little data to have seen a change"
    return "green", "No confirmed change" + (
        f", apart from {len(findings)} accepted or quarantined" if findings else ""
    )
