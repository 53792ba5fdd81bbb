"""The phrases that every format shares, as plain text that each escapes in its own way."""

import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass

from agentdiff.diff import Finding, Note, Report
from agentdiff.diff.features.metrics import USAGE_KINDS
from agentdiff.diff.report import ChangedFile, Distributions, Side, Size
from agentdiff.model import numbers

GATE_STATUS = {
    "passed": "passed",
    "failed": "FAILED",
    "nothing_to_judge": "not checked",
    "confounded": "not checked",
}
VALUES_HIDDEN = "Arguments, answers and prompts are hidden. --show-values includes them."

_HASH = re.compile(r"((?:dirty-)?[0-9a-f]{7})[0-9a-f]{33,}")


@dataclass(frozen=True)
class Advice:
    """Something to do next, and the command that does it."""

    text: str
    command: str = ""


def short_ref(ref: str) -> str:
    return found[1] if (found := _HASH.fullmatch(ref)) else ref


def side_name(side: Side) -> str:
    return short_ref(side.ref) + (f" [{side.label}]" if side.label else "")


def sides(report: Report) -> str:
    """`1a2b3c4 (20 runs) → 5d6e7f8 (20 runs)`."""
    return " → ".join(f"{side_name(s)} ({numbers.plural(s.runs, 'run')})" for s in (report.base, report.head))


def matched(report: Report) -> str:
    matching = report.matching
    if matching.unpaired:
        return f"unpaired: matched {matching.matched:,} of {numbers.plural(matching.total, 'agent')}"
    return f"matched {matching.matched:,} of {matching.total:,} tasks"


def on_both_sides(base: Sequence[str], head: Sequence[str]) -> str:
    """Names once if the sides agree on them, else before and after."""
    if set(base) == set(head):
        return numbers.some(base)
    # What differs goes first, so that it is not among those left out.
    before, after = (sorted(a, key=lambda name: name in b) for a, b in ((base, head), (head, base)))
    return f"{numbers.some(before) or 'none'} → {numbers.some(after) or 'none'}"


def setup(report: Report) -> list[tuple[str, str]]:
    """What the two sides ran on, as labelled facts."""
    base, head = report.base, report.head
    facts = [
        ("models", on_both_sides(base.models, head.models)),
        ("frameworks", on_both_sides(base.frameworks, head.frameworks)),
        ("scorers", on_both_sides(base.scorers, head.scorers)),
        ("texts judged by", "" if report.judge == "exact" else report.judge),
        ("changed", numbers.plural(len(report.changed_files), "file") if report.changed_files else ""),
        ("spent", "" if report.spent_usd is None else numbers.dollars(report.spent_usd)),
    ]
    return [(label, text) for label, text in facts if text]


def scope(finding: Finding) -> str:
    """Where a finding was seen."""
    if finding.task is not None:
        return finding.task
    return numbers.plural(len(finding.tasks), "task") if finding.tasks else "all tasks"


def tasks_of(finding: Finding) -> Sequence[str]:
    return finding.tasks if finding.task is None else [finding.task]


def changed_tasks(report: Report) -> set[str]:
    return {task for finding in report.findings for task in tasks_of(finding)}


def standing(finding: Finding) -> str:
    """`confirmed` or `suspected`, unless the user has waived it."""
    if finding.accepted is not None:
        return "accepted"
    return "quarantined" if finding.quarantined is not None else finding.evidence


def effects(finding: Finding) -> str:
    """What came with a finding, in brief, and without what its own summary says."""
    numbers_of = {effect.subject: (effect.before, effect.after) for effect in finding.effects}
    numbers_of[finding.subject] = finding.before, finding.after
    repeated = numbers_of.get("uncached_input_tokens") == numbers_of.get("input_tokens")
    brief = [
        effect.summary.partition(": ")[0] if effect.kind in USAGE_KINDS else effect.summary
        for effect in finding.effects
        if not (repeated and effect.subject == "uncached_input_tokens")
        and not (effect.kind == "tool" and effect.subject in finding.summary.replace(":", " ").split())
    ]
    return numbers.some(brief, 7)


def remark(finding: Finding) -> str:
    """Why a finding is waived, or what would settle it."""
    if finding.waived:
        return f"reason: {finding.accepted or finding.quarantined}"
    if finding.evidence == "suspected" and finding.more_runs:
        return f"{numbers.plural(finding.more_runs, 'more repeat')} a side should settle it"
    return ""


def evidence(finding: Finding) -> str:
    """The size of the change, how sure it is, and the tasks behind a finding across tasks."""
    where = f"in {numbers.some(finding.tasks)}" if finding.task is None and finding.tasks else ""
    return " · ".join(filter(None, [size(finding.size), numbers.p_value(finding.p_value), where]))


def note(caution: Note) -> str:
    return caution.summary + (f" ({numbers.some(caution.tasks)})" if caution.tasks else "")


def passes(scope: Distributions) -> str:
    """`5/5 → 2/5`, or `81% → 64%` of many runs."""
    rates = scope.base_passed, scope.head_passed
    if max(scope.base_runs, scope.head_runs) >= 100:
        return " → ".join(numbers.percent(rate.share if rate else None) for rate in rates)
    return " → ".join(f"{rate.count}/{rate.runs}" if rate else numbers.UNAVAILABLE for rate in rates)


def lines_changed(file: ChangedFile) -> str:
    return "binary" if file.added is None else f"+{file.added} -{file.removed}"


def size(effect: Size | None) -> str:
    """`+30% (95% interval +22% to +41%)`."""
    if effect is None:
        return ""

    def show(value: float) -> str:
        if effect.scale == "absolute":
            return ("+" if value > 0 else "") + numbers.count(value)
        return f"{value:+,.0%}" if effect.scale == "relative" else f"{value * 100:+.0f}"

    estimate = show(effect.estimate)
    estimate = f"share of runs {estimate} points" if effect.scale == "share" else estimate
    if effect.low is None or effect.high is None or effect.low == effect.high:
        return estimate
    return f"{estimate} (95% interval {show(effect.low)} to {show(effect.high)})"


def outcomes(report: Report) -> list[tuple[str, list[str]]]:
    """Tasks whose outcome is worth a look although it proves nothing, under headings."""
    explained = {f.task for f in report.findings if f.kind == "pass_rate" and f.evidence == "confirmed"}
    flips: dict[str | None, list[str]] = {"to_failing": [], "to_passing": []}
    for task in report.flips:
        if task.task not in explained:
            flips[task.flipped].append(f"{task.task} ({passes(task)})")
    headed = [
        ("Flipped to failing, no proof alone", flips["to_failing"]),
        ("Flipped to passing, no proof alone", flips["to_passing"]),
        ("Flaky", [task.task for task in report.tasks if task.flaky and not report.matching.unpaired]),
        ("Quarantined", [task.task for task in report.tasks if task.quarantined is not None]),
    ]
    return [(heading, tasks) for heading, tasks in headed if tasks]


def advice(report: Report) -> list[Advice]:
    """What to do next, most useful first."""
    if not report.matching.matched:
        return [Advice("See what the runs lack", "agentdiff doctor")]
    steps = []
    if report.confounded:
        steps.append(Advice("Measure both refs in the same way, then compare again."))
    open_findings = [finding for finding in report.findings if not finding.waived]
    confirmed = [finding for finding in open_findings if finding.evidence == "confirmed"]
    if pair := next((finding.pair for finding in confirmed if finding.pair), None):
        steps.append(Advice("See the fork", shlex.join(["agentdiff", "diff", pair.base_run, pair.head_run])))
    if gating := next((finding for finding in confirmed if finding.direction != "better"), None):
        steps.append(Advice("If intended", f"agentdiff accept {gating.id} --reason TEXT"))
    if not confirmed and (open_findings or not report.power.enough_data):
        steps.append(_more_runs(report, open_findings))
    return steps


def _more_runs(report: Report, suspected: list[Finding]) -> Advice:
    if report.matching.unpaired:
        return Advice("Collect more runs of both refs, then compare again.")
    # Three repeats are the fewest at which one steady task can confirm a change.
    repeats = next((finding.more_runs for finding in suspected if finding.more_runs), 3)
    return Advice("Record more runs at each ref", f"agentdiff exec --runs {repeats} -- COMMAND")
