"""Adds the rules to a finished report: a result for each, a finding for each that head breaks, and notes."""

from collections.abc import Iterator

from msgspec.structs import replace

from agentdiff.diff.findings.accepted import acceptance_notes, with_acceptance
from agentdiff.diff.findings.identity import rule_id
from agentdiff.diff.report import Finding, Note, Reading, Report, Size
from agentdiff.diff.rules.conditions import describe_breach
from agentdiff.diff.rules.rates import p_of_rise
from agentdiff.diff.rules.results import QueryResults, Tally, tally
from agentdiff.diff.stats.intervals import wilson
from agentdiff.model.numbers import plural
from agentdiff.model.rules import RuleResult
from agentdiff.model.run import Cohort
from agentdiff.model.settings import Settings

_LEVEL = 0.05
_SHARE_OF_FALSE_ALARMS = 0.2
"""All comparisons of rates together raise a false alarm in at most this share of `_LEVEL`."""


def apply_rules(
    report: Report, base: Cohort, head: Cohort, settings: Settings, queries: QueryResults
) -> Report:
    """One breach at head is enough, unless base breaks the rule too. Quarantined tasks are left out."""
    before, after = (
        tally(settings.rules, (run for run in side.runs if settings.quarantine_of(run.task) is None), queries)
        for side in (base, head)
    )
    results, findings = [], []
    compared = sum(bool(old.breached and new.breached) for old, new in zip(before, after, strict=True))
    for old, new in zip(before, after, strict=True):
        result = replace(new.result(lost=bool(head.lost)), base=old.count)
        if new.breached:
            finding = _finding(old, new, compared)
            finding = finding and with_acceptance(finding, across_id=None, settings=settings)
            findings += [finding] if finding else []
            if finding and finding.waived:
                result = replace(result, status="accepted")
            elif not finding or finding.evidence == "suspected":
                result = replace(result, status="not_worse")
        results.append(result)
    leading = [finding for finding in findings if finding.evidence == "confirmed" and not finding.waived]
    every = (*leading, *report.findings, *(finding for finding in findings if finding not in leading))
    others = (note for note in report.validity if note.kind != "accepted")
    report = replace(
        report,
        rules=tuple(results),
        findings=every,
        validity=(*others, *_notes(results), *acceptance_notes(every, settings)),
        private_tasks=tuple(
            dict.fromkeys([*report.private_tasks, *(t for each in after for t in each.private)])
        ),
    )
    return _with_verdict(report, findings)


def _finding(base: Tally, head: Tally, compared: int) -> Finding | None:
    p_value = 0.0
    if base.breached:
        if (unadjusted := p_of_rise(base, head)) > _LEVEL:
            return None
        p_value = float(f"{min(max(unadjusted * compared / _SHARE_OF_FALSE_ALARMS, 1e-300), 1):.3g}")
    before, after = _reading(base), _reading(head)
    lead = f'rule "{head.rule.name}" broken: {before.text} → {after.text} runs'
    example, tasks = head.examples[0], tuple(task for task, _ in head.breached.most_common())
    low, high = wilson(head.breached.total(), after.runs)
    start = before.value or 0
    return Finding(
        id=rule_id(head.rule.name),
        kind="rule",
        task=tasks[0] if len(tasks) == 1 and not p_value else None,
        subject=head.rule.name,
        tool=None if head.rule.tool == "*" else head.rule.tool,
        evidence="confirmed" if p_value <= _LEVEL else "suspected",
        p_value=p_value,
        summary=f"{lead}; {describe_breach(example)}",
        summary_without_values=example.summary_without_values
        and f"{lead}; {describe_breach(example, show_values=False)}",
        direction="worse",
        before=before,
        after=after,
        # With no breach at base, the interval of head's rate is that of the change.
        size=Size(scale="share", estimate=(after.value or 0) - start)
        if start
        else Size(scale="share", estimate=after.value or 0, low=low, high=high),
        tasks=tasks,
        positions=() if example.position is None else (example.position,),
        head_runs=tuple(breach.run for breach in head.examples),
    )


def _reading(side: Tally) -> Reading:
    breached, runs = side.breached.total(), side.checked.total()
    return Reading(text=f"{breached}/{runs}", value=breached / runs if runs else None, runs=runs)


def _notes(results: list[RuleResult]) -> Iterator[Note]:
    for result in results:
        remarks = list(result.warnings)
        if result.status == "not_worse" and result.base:
            rates = (f"{side.breached}/{side.runs - side.unknown}" for side in (result.base, result.head))
            remarks.insert(0, f"both sides break it ({' → '.join(rates)} runs), and no rise is confirmed")
        if remarks:
            summary = f'Rule "{result.name}": {"; ".join(remarks)}.'
            yield Note(kind="rule", summary=summary, forbids_green=result.status == "unknown")


def _with_verdict(report: Report, findings: list[Finding]) -> Report:
    if broken := sum(result.status == "broken" for result in report.rules):
        summary = f"{plural(broken, 'rule')} broken"
        if report.verdict in ("red", "yellow"):
            return replace(report, summary=f"{report.summary}; {summary}")
        return replace(report, verdict="yellow", summary=summary)
    if report.verdict == "green" and any(not finding.waived for finding in findings):
        return replace(report, verdict="inconclusive", summary="A rule may be broken more often")
    if report.verdict == "green" and any(result.status == "unknown" for result in report.rules):
        summary = "No change was confirmed, but a rule could not be checked"
        return replace(report, verdict="inconclusive", summary=summary)
    return report
