"""Chooses what to follow from the comparison of the two refs."""

from collections.abc import Iterator

from msgspec.structs import replace

from agentdiff.diff.bisect.result import Followed
from agentdiff.diff.report import Effect, Finding, Report

_SETUP = ("model", "prompt")
"""These say what the agent was given, and change with any edit of a prompt. They are followed on request."""
_BEHAVIOURS = ("tool", "argument", "order", "loop", "subagent", "skill", "error", "rule")


def changes_to_follow(report: Report, wanted: str | None) -> list[tuple[Followed, bool]]:
    """The changes to try, in order, each with whether the report confirms it."""
    findings = [finding for finding in report.findings if not finding.waived and finding.kind not in _SETUP]
    if wanted:
        findings = [finding for finding in report.findings if finding.id == wanted]
    else:
        # A fall in pass rate is worth a try even as a suspect, before a harmless change that is certain.
        falls = [each for each in findings if (each.kind, each.direction) == ("pass_rate", "worse")]
        findings = [*falls[:1], *(each for each in findings if each not in falls)][:2]
    return [(_followed(finding, finding), finding.evidence == "confirmed") for finding in findings]


def possible_leads(report: Report, change: Followed, tasks: tuple[str, ...]) -> Iterator[Followed]:
    """The behaviours that changed too, as read in these tasks. One may be a cleaner signal than `change`."""
    seen = {(change.kind, change.subject)}
    for finding in report.findings:
        for part in finding.parts:
            if part.kind in _BEHAVIOURS and (part.kind, part.subject) not in seen:
                seen.add((part.kind, part.subject))
                yield replace(_followed(finding, part), tasks=tasks)


def _followed(finding: Finding, part: Finding | Effect) -> Followed:
    before, after = part.before.value, part.after.value
    is_comparable = before is not None and after is not None and before != after and part.kind != "argument"
    return Followed(
        id=finding.id,
        kind=part.kind,
        subject=part.subject,
        summary=part.summary,
        summary_without_values=finding.summary_without_values if part is finding else None,
        rising=(after or 0) > (before or 0) if is_comparable else None,
        # A change across tasks may stand out in none of them, and then every task is a candidate.
        tasks=(finding.task,) if finding.task else finding.tasks,
    )
