"""The phrases that every format shares, as plain text that each escapes in its own way."""

import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass

from agentdiff.diff import Finding, Note, Report
from agentdiff.diff.features.metrics import USAGE_KINDS
from agentdiff.diff.report import ChangedFile, Distributions, Effect, Pair, Side, Size, TaskSummary
from agentdiff.model import numbers
from agentdiff.report.task_names import TaskNames
from agentdiff.report.task_outcomes import new_and_removed

GATE_STATUS = {
    "passed": "passed",
    "failed": "FAILED",
    "nothing_to_judge": "not checked",
    "confounded": "not checked",
}
VALUES_HIDDEN = "Arguments, answers and prompts are hidden. --show-values includes them."

_HEADINGS = _FAILING, _FAILS_SOMETIMES, _PASSING, _PASSES_SOMETIMES, _DIFFERS, FLAKY, _QUARANTINED = (
    "Now failing (too few runs to be sure)",
    "Failed at times, and never in base (too few runs to be sure)",
    "Now passing (too few runs to be sure)",
    "Passed at times, and never in base (too few runs to be sure)",
    "Behaved differently (too few runs to tell from chance)",
    "Flaky",
    "Quarantined",
)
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


def headline(report: Report) -> str:
    """The verdict's reason with its figures, and how much was run."""
    overall = report.overall
    if report.verdict != "red" or not (overall.base_passed and overall.head_passed):
        return report.summary + _extent(report)
    before, after = (numbers.percent(rate.share) for rate in (overall.base_passed, overall.head_passed))
    falls = [
        f
        for f in report.findings
        if (f.kind, f.direction, standing(f)) == ("pass_rate", "worse", "confirmed")
    ]
    if report.matching.matched == 1 or any(fall.task is None for fall in falls):
        return f"The pass rate fell from {before} to {after}{_extent(report)}"
    # The fall was confirmed in single tasks, so the overall figures are only described.
    tasks = numbers.plural(len(falls), "task")
    return f"The pass rate fell in {tasks}; {before} → {after} overall{_extent(report)}"


def _extent(report: Report) -> str:
    if report.matching.unpaired or not report.tasks:
        return ""
    runs = {count for task in report.tasks for count in (task.base_runs, task.head_runs)}
    repeats = (f"{min(runs):,} to " if len(runs) > 1 else "") + numbers.plural(max(runs), "repeat")
    return f" ({numbers.plural(len(report.tasks), 'task')}, {repeats})"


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
    """What a finding's figures cover, or where a rule was broken."""
    if finding.kind == "rule" and finding.task is None and finding.tasks:
        return numbers.plural(len(finding.tasks), "task")
    return "all tasks" if finding.task is None else finding.task


def tasks_of(finding: Finding) -> Sequence[str]:
    return finding.tasks if finding.task is None else [finding.task]


def changed_tasks(report: Report) -> set[str]:
    return {task for finding in report.findings for task in tasks_of(finding)}


def standing(finding: Finding) -> str:
    """`confirmed` or `suspected`, unless the user has waived it."""
    if finding.accepted is not None:
        return "accepted"
    return "quarantined" if finding.quarantined is not None else finding.evidence


def effects(finding: Finding, names: TaskNames | None = None) -> str:
    """What came with a finding, in brief, and without what its own summary says."""
    numbers_of = {effect.subject: (effect.before, effect.after) for effect in finding.effects}
    numbers_of[finding.subject] = finding.before, finding.after
    repeated = numbers_of.get("uncached_input_tokens") == numbers_of.get("input_tokens")
    brief = [
        _effect(effect, finding, names)
        for effect in finding.effects
        if not (repeated and effect.subject == "uncached_input_tokens")
        and not (effect.kind == "tool" and effect.subject in finding.summary.replace(":", " ").split())
    ]
    return numbers.some(brief, 7)


def _effect(effect: Effect, finding: Finding, names: TaskNames | None) -> str:
    """An effect says what its figures cover, and how sure it is, where those differ from its finding's."""
    text = effect.summary.rpartition(": ")[0] if effect.kind in USAGE_KINDS else effect.summary
    if effect.task != finding.task and "over all tasks" not in text:
        task = effect.task and (names.short(effect.task) if names else effect.task)
        text += " over all tasks" if task is None else f" in {task}"
    return text + (" (suspected)" if effect.evidence != finding.evidence else "")


def remark(finding: Finding) -> str:
    """Why a finding is waived, or what would settle it."""
    if finding.waived:
        return f"reason: {finding.accepted or finding.quarantined}"
    if finding.evidence == "suspected" and finding.more_runs:
        return f"{numbers.plural(finding.more_runs, 'more repeat')} a side should settle it"
    return ""


def evidence(finding: Finding, names: TaskNames) -> str:
    """The size of the change, how sure it is, and the tasks behind a finding across tasks."""
    return " · ".join(filter(None, [size(finding.size), p_value(finding), moved(finding, names)]))


def p_value(finding: Finding) -> str:
    """A breach of a rule was observed and not tested, so it has none."""
    return numbers.p_value(finding.p_value) if finding.p_value else ""


def moved(finding: Finding, names: TaskNames) -> str:
    """The tasks that stand out in a finding across tasks."""
    if finding.task is not None or not finding.tasks:
        return ""
    return f"moved in {numbers.plural(len(finding.tasks), 'task')}: {names.some(finding.tasks, 70)}"


def note(caution: Note, names: TaskNames) -> str:
    return caution.summary + (f" ({names.some(caution.tasks)})" if caution.tasks else "")


def passes(scope: Distributions) -> str:
    """`5/5 → 2/5`, or `81% → 64%` of many runs."""
    rates = scope.base_passed, scope.head_passed
    weighted = any(rate and abs(rate.share * rate.runs - rate.count) > 1e-6 for rate in rates)
    if weighted or max(scope.base_runs, scope.head_runs) >= 100:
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
    if effect.low is None or effect.high is None or show(effect.low) == show(effect.high):
        return estimate
    return f"{estimate} (95% interval {show(effect.low)} to {show(effect.high)})"


def outcomes(report: Report) -> list[tuple[str, list[str]]]:
    """Tasks that are worth a look although they prove nothing. Each is under one heading at most."""
    about_outcomes = [f for f in report.findings if f.kind == "pass_rate"]
    told = {task for finding in about_outcomes for task in tasks_of(finding)}
    named, headed = changed_tasks(report), {heading: list[str]() for heading in _HEADINGS}
    short = TaskNames.of(report).short
    for task in report.tasks:
        if task.quarantined is not None:
            headed[_QUARANTINED].append(short(task.task))
        elif task.task not in told and (heading := outcome_of(task, report)):
            headed[heading].append(short(task.task) + ("" if heading == FLAKY else f" ({passes(task)})"))
        elif task.unsettled and task.task not in named:
            headed[_DIFFERS].append(short(task.task))
    return [*((heading, tasks) for heading, tasks in headed.items() if tasks), *new_and_removed(report)]


def outcome_of(task: TaskSummary, report: Report) -> str | None:
    """The heading for a task whose outcomes differ between or within the sides."""
    base, head = task.base_passed, task.head_passed
    if base is None or head is None or report.matching.unpaired or task.pass_rate_confirmed:
        return None
    if task.flipped:
        return _FAILING if task.flipped == "to_failing" else _PASSING
    # Only base can show that a task is flaky by nature.
    if 0 < base.share < 1:
        return FLAKY
    return None if base.share == head.share else _FAILS_SOMETIMES if base.share else _PASSES_SOMETIMES


def advice(report: Report) -> list[Advice]:
    """What to do next, most useful first."""
    if not report.matching.matched:
        return [Advice("See what the runs lack", "agentdiff doctor")]
    steps = []
    if report.confounded:
        steps.append(Advice("Measure both refs in the same way, then compare again."))
    open_findings = [finding for finding in report.findings if not finding.waived]
    confirmed = [finding for finding in open_findings if finding.evidence == "confirmed"]
    # A changed model or prompt is there from the first step, so its fork shows the least.
    by_interest = sorted(report.causes, key=lambda cause: cause.kind in ("model", "prompt"))
    pairs = [*(cause.pair for cause in by_interest), *(finding.pair for finding in confirmed)]
    if pair := next(filter(None, pairs), None):
        steps.append(Advice("See the fork", fork_command(pair)))
    if report.verdict == "red" and (command := _bisect_command(report)):
        steps.append(Advice("Find the line", command))
    if breach := next((f for f in confirmed if f.kind == "rule" and f.head_runs), None):
        steps.insert(0, Advice("See the breach", shlex.join(["agentdiff", "show", breach.head_runs[0]])))
    if gating := next((f for f in confirmed if f.direction != "better" and f.kind != "rule"), None):
        steps.append(Advice("If intended", f"agentdiff accept {gating.id} --reason TEXT"))
    unsettled = any(note.kind == "unsettled" for note in report.validity)
    if not confirmed and (open_findings or unsettled or not report.power.enough_data):
        steps.insert(int(report.confounded), _more_runs(report, open_findings))
    return steps


def _bisect_command(report: Report) -> str | None:
    """None unless base is a commit, and head is another or uncommitted work."""
    good, bad = report.base.ref, report.head.ref
    if good == bad or good.startswith("dirty-") or not (_HASH.fullmatch(good) and _HASH.fullmatch(bad)):
        return None
    head = "WORKTREE" if bad.startswith("dirty-") else short_ref(bad)
    return f"agentdiff bisect --good {short_ref(good)} --bad {head} -- COMMAND"


def fork_command(pair: Pair) -> str:
    at = fork_step(pair)
    return shlex.join(["agentdiff", "diff", pair.base_run, pair.head_run, *(["--at", at] if at else [])])


def fork_step(pair: Pair) -> str | None:
    """The step of a pair's fork, as `agentdiff diff --at` takes it."""
    if pair.fork and pair.fork.head_step is not None:
        return str(pair.fork.head_step + 1)
    return f"base:{pair.fork.base_step + 1}" if pair.fork and pair.fork.base_step is not None else None


def _more_runs(report: Report, suspected: list[Finding]) -> Advice:
    if report.matching.unpaired:
        return Advice("Collect more runs of both refs, then compare again.")
    # Three repeats are the fewest at which one steady task can confirm a change.
    repeats = next((finding.more_runs for finding in suspected if finding.more_runs), 3)
    return Advice("Record more runs at each ref", f"agentdiff exec --runs {repeats} -- COMMAND")
