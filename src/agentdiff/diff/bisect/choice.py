"""Chooses what to follow from the comparison of the two refs."""

from collections.abc import Iterator

from msgspec.structs import replace

from agentdiff.diff.bisect.result import Followed
from agentdiff.diff.report import Cause, Effect, Finding, Report

_SETUP = ("model", "prompt")
"""These say what the agent was given, and change with any edit of a prompt. They are followed on request."""
_BEHAVIOURS = ("tool", "argument", "order", "loop", "subagent", "skill", "error", "rule", "result", "ending")
_MOST_TRIED, _MOST_LEADS = 2, 10


def changes_to_follow(report: Report, wanted: str | None) -> list[tuple[Followed, bool]]:
    """The changes to try, in order, each with whether the report confirms it."""
    if wanted:
        named = [_of_finding(finding) for finding in report.findings if finding.id == wanted]
        return named or [_of_cause(cause, report) for cause in report.causes if cause.id == wanted]
    findings = [finding for finding in report.findings if not finding.waived and finding.kind not in _SETUP]
    causes = [cause for cause in report.causes if cause.kind not in _SETUP][:1]
    # A fall in pass rate is worth a try even as a suspect, before a harmless change that is certain.
    falls = [_of_finding(each) for each in findings if (each.kind, each.direction) == ("pass_rate", "worse")]
    if causes and causes[0].failures:
        # A cause only goes with failures. So the failures in its tasks are followed, and it may lead the way.
        explained = set(causes[0].tasks)
        narrowed = [
            (replace(fall, tasks=tasks), is_confirmed)
            for fall, is_confirmed in falls
            if (tasks := tuple(sorted(explained.intersection(fall.tasks or explained))))
        ]
        falls = narrowed or falls
    rules = [_of_finding(finding) for finding in findings if finding.kind == "rule"]
    others = [*(_of_cause(cause, report) for cause in causes), *map(_of_finding, findings)]
    distinct: dict[tuple[str, str], tuple[Followed, bool]] = {}
    for each in (*falls[:1], *rules[:1], *others):
        distinct.setdefault((each[0].kind, each[0].subject), each)
    return list(distinct.values())[:_MOST_TRIED]


def possible_leads(report: Report, change: Followed, tasks: tuple[str, ...]) -> Iterator[Followed]:
    """The behaviours that changed too, as read in these tasks. One may be a cleaner signal than `change`."""
    seen = {(change.kind, change.subject)}
    parts = (_followed(finding, part) for finding in report.findings for part in finding.parts)
    for each in (*(_of_cause(cause, report)[0] for cause in report.causes), *parts):
        if each.kind in _BEHAVIOURS and (each.kind, each.subject) not in seen and len(seen) <= _MOST_LEADS:
            seen.add((each.kind, each.subject))
            yield replace(each, tasks=tasks)


def _of_finding(finding: Finding) -> tuple[Followed, bool]:
    return _followed(finding, finding), finding.evidence == "confirmed"


def _of_cause(cause: Cause, report: Report) -> tuple[Followed, bool]:
    parts = ((each, part) for each in report.findings if each.id in cause.findings for part in each.parts)
    own = (
        _followed(*pair) for pair in parts if (pair[1].kind, pair[1].subject) == (cause.kind, cause.subject)
    )
    followed = Followed(
        id=cause.id,
        kind=cause.kind,
        subject=cause.subject,
        summary=f"{cause.headline}: {cause.change}",
        rising=next((each.rising for each in own), None),
        tasks=cause.tasks,
    )
    return followed, cause.evidence == "confirmed"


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
