"""Gates: which results of a comparison fail a build."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from functools import partial
from typing import Literal

from agentdiff.diff.report import Finding, Kind, Note, Report
from agentdiff.model.errors import AgentdiffError, ExitStatus
from agentdiff.model.numbers import plural, some

Status = Literal["passed", "failed", "nothing_to_judge", "confounded"]

_Outcome = tuple[Status, str] | tuple[Status, str, tuple[str, ...]]

_NOT_BEHAVIOR: tuple[Kind, ...] = ("pass_rate", "score", "tokens", "cost", "duration", "rule")
COST_TOLERANCE = 1.25
"""tracediff's default limit on the ratio of a task's mean costs."""
_TOO_FEW: _Outcome = ("nothing_to_judge", "too few runs to confirm even a total change")
_CONFOUNDED: _Outcome = ("confounded", "the two sides were measured differently")


@dataclass(frozen=True)
class Check:
    """One gate's result. `summary` holds no users' values."""

    gate: str
    status: Status
    summary: str
    findings: tuple[str, ...] = ()
    """The ids of the findings that failed it."""


@dataclass(frozen=True)
class GateResult:
    exit_status: ExitStatus
    checks: tuple[Check, ...]


def _gating(report: Report) -> list[Finding]:
    return [
        finding
        for finding in report.findings
        if finding.evidence == "confirmed" and finding.direction != "better" and not finding.waived
    ]


def _result(report: Report, failures: list[Finding], what: str) -> _Outcome:
    if failures:
        ids = tuple(finding.id for finding in failures)
        return "failed", f"confirmed {what}: {some(ids, 5)}", ids
    return ("passed", f"no confirmed {what}") if report.power.enough_data else _TOO_FEW


def _eval_regression(report: Report) -> _Outcome:
    with_outcomes = [task for task in report.tasks if task.base_passed and task.head_passed]
    if not with_outcomes:
        return "nothing_to_judge", "no task has a pass or fail outcome on both sides"
    if any(note.kind == "errors" for note in report.validity):
        return "nothing_to_judge", "every run ended in an error"
    if report.confounded:
        return _CONFOUNDED
    falls = [finding for finding in _gating(report) if finding.kind == "pass_rate"]
    if not falls and any(note.kind == "unmeasured" for note in report.validity):
        return "confounded", "the changed evals fail both sides in tasks that base passed before"
    return _result(report, falls, "fall in pass rate")


def _score_regression(report: Report) -> _Outcome:
    if not any(metric.kind == "score" and metric.base and metric.head for metric in report.overall.metrics):
        return "nothing_to_judge", "no scorer has scores on both sides"
    if report.confounded:
        return _CONFOUNDED
    return _result(
        report, [f for f in _gating(report) if (f.kind, f.direction) == ("score", "worse")], "fall in a score"
    )


def _performance_regression(report: Report) -> _Outcome:
    if broken := [budget.summary for budget in report.budgets if budget.status == "broken"]:
        return "failed", "; ".join(broken)
    unknown = [budget.label for budget in report.budgets if budget.status == "unavailable"]
    if len(unknown) == len(report.budgets):
        return "nothing_to_judge", "no cost, tokens or duration on both sides"
    if not report.power.enough_data:
        return _TOO_FEW
    return "passed", "no budget broken" + (f"; unavailable: {', '.join(unknown)}" if unknown else "")


def _behavioral_drift(report: Report) -> _Outcome:
    return _result(report, [f for f in _gating(report) if f.kind not in _NOT_BEHAVIOR], "change in behavior")


def _comparison_validity(report: Report) -> _Outcome:
    if faults := [note.summary for note in report.validity if _invalidates(note)]:
        return "failed", "; ".join(faults)
    return "passed", "both sides were measured alike"


def _invalidates(note: Note) -> bool:
    return note.confounds or note.forbids_green or note.kind == "evaluator"


def _rules(report: Report) -> _Outcome:
    names = {
        status: [rule.name for rule in report.rules if rule.status == status]
        for status in ("broken", "unknown", "unused")
    }
    if names["broken"]:
        ids = tuple(finding.id for finding in _gating(report) if finding.kind == "rule")
        return "failed", f"broken: {some(names['broken'])}", ids
    if names["unknown"]:
        return "nothing_to_judge", f"the runs lack the evidence for: {some(names['unknown'])}"
    if not (checked := len(report.rules) - len(names["unused"])):
        return (
            "nothing_to_judge",
            "no rule applies to these tasks" if report.rules else "there are no [[rules]]",
        )
    return "passed", f"no new breach of {plural(checked, 'rule')}"


def _cost_regression(report: Report, tolerance: float = COST_TOLERANCE) -> _Outcome:
    """tracediff's gate, with its meaning: a limit on each task's mean cost, with no test against noise."""
    means = [
        (metric.base.mean, metric.head.mean)
        for task in report.tasks
        for metric in task.metrics
        if metric.name == "cost_usd" and metric.base and metric.head and task.quarantined is None
    ]
    if not means:
        return "nothing_to_judge", "no task has a cost on both sides"
    if over := [
        after / before for before, after in means if before > 0 and after / before > tolerance + 1e-9
    ]:
        return (
            "failed",
            f"the mean cost of {plural(len(over), 'task')} rose up to ×{max(over):.3g}, over ×{tolerance:g}",
        )
    return "passed", f"no task's mean cost rose over ×{tolerance:g}"


def _inconclusive(report: Report) -> _Outcome:
    # Changed evals turn an inconclusive verdict yellow, which must not switch this gate off.
    counted = {finding.evidence for finding in report.findings if not finding.waived}
    doubtful = counted or not report.power.enough_data or any(note.forbids_green for note in report.validity)
    if report.verdict == "inconclusive" or (report.evaluator and doubtful and "confirmed" not in counted):
        return "failed", report.summary
    return "passed", f"the verdict is {report.verdict}"


GATES: dict[str, Callable[[Report], _Outcome]] = {
    "eval-regression": _eval_regression,
    "score-regression": _score_regression,
    "performance-regression": _performance_regression,
    "behavioral-drift": _behavioral_drift,
    "comparison-validity": _comparison_validity,
    "inconclusive": _inconclusive,
    "rules": _rules,
    "cost-regression": _cost_regression,
}
SHORT_FORMS = {
    "regression": ("eval-regression",),
    "drift": ("eval-regression", "score-regression", "performance-regression", "behavioral-drift"),
    "never": (),
    # tracediff's names.
    "regressions": ("eval-regression", "cost-regression"),
    "none": (),
}


def parse_gates(fail_on: str | Sequence[str]) -> list[str]:
    """The names in a comma-separated list, checked. Call it early, so that a typo costs no runs."""
    listed = fail_on if isinstance(fail_on, str) else ",".join(fail_on)
    names = list(dict.fromkeys(listed.replace(",", " ").lower().split()))
    known = [*GATES, *SHORT_FORMS]
    for name in names or [""]:
        if name not in known:
            near = get_close_matches(name, known, n=1)
            hint = f"Did you mean '{near[0]}'?" if near else f"Choose from: {', '.join(known)}"
            raise AgentdiffError(f"--fail-on: unknown gate '{name}'. {hint}")
    for name in ("never", "none"):
        if name in names and len(names) > 1:
            raise AgentdiffError(f"--fail-on: '{name}' cannot be combined with other gates")
    return names


def judge(
    report: Report,
    fail_on: str | Sequence[str] | None = None,
    *,
    cost_tolerance: float | None = None,
    default: str = "regression",
) -> GateResult:
    """Apply the gates. One that was asked for and could not be checked exits 3, unless another failed.

    Without `fail_on` the gate is `default`, which may go unchecked and still exit 0. Unless `fail_on` is
    `never`, the gate `rules` is on whenever there are rules, and `cost-regression` with a `cost_tolerance`.
    """
    groups = [SHORT_FORMS.get(name, (name,)) for name in parse_gates(default if fail_on is None else fail_on)]
    asked = [] if fail_on is None else list(groups)
    if any(groups):
        groups += [("rules",)] if report.rules else []
        if cost_tolerance is not None:
            groups.append(("cost-regression",))
            asked.append(("cost-regression",))
        asked += [("rules",)] if any(rule.status == "unknown" for rule in report.rules) else []
    gates = GATES | {
        "cost-regression": partial(
            _cost_regression, tolerance=COST_TOLERANCE if cost_tolerance is None else cost_tolerance
        )
    }
    checks = {gate: Check(gate, *gates[gate](report)) for group in groups for gate in group}
    if any(check.status == "failed" for check in checks.values()):
        status = ExitStatus.GATE_FAILED
    elif not report.matching.matched or any(_unchecked([checks[gate] for gate in group]) for group in asked):
        status = ExitStatus.CANNOT_COMPARE
    else:
        status = ExitStatus.DONE
    return GateResult(status, tuple(checks.values()))


def _unchecked(group: list[Check]) -> bool:
    """A short form such as `drift` covers kinds of data that an agent may simply not have, such as scores."""
    statuses = {check.status for check in group}
    too_few = any((check.status, check.summary) == _TOO_FEW for check in group)
    return "confounded" in statuses or too_few or statuses == {"nothing_to_judge"}
