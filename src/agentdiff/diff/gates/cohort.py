"""Gates: which results of a comparison fail a build."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Literal

from agentdiff.diff.report import Finding, Kind, Report
from agentdiff.model.errors import AgentdiffError, ExitStatus
from agentdiff.model.numbers import some

Status = Literal["passed", "failed", "nothing_to_judge", "confounded"]

_Outcome = tuple[Status, str] | tuple[Status, str, tuple[str, ...]]

_NOT_BEHAVIOR: tuple[Kind, ...] = ("pass_rate", "score", "tokens", "cost", "duration")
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
    judged = [task for task in report.tasks if task.base_passed and task.head_passed]
    if not judged:
        return "nothing_to_judge", "no task has a pass or fail outcome on both sides"
    if any(note.kind == "errors" for note in report.validity):
        return "nothing_to_judge", "every run ended in an error"
    if report.confounded:
        return _CONFOUNDED
    return _result(report, [f for f in _gating(report) if f.kind == "pass_rate"], "fall in pass rate")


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
    if faults := [note.summary for note in report.validity if note.confounds or note.forbids_green]:
        return "failed", "; ".join(faults)
    return "passed", "both sides were measured alike"


def _inconclusive(report: Report) -> _Outcome:
    if report.verdict == "inconclusive":
        return "failed", report.summary
    return "passed", f"the verdict is {report.verdict}"


GATES: dict[str, Callable[[Report], _Outcome]] = {
    "eval-regression": _eval_regression,
    "score-regression": _score_regression,
    "performance-regression": _performance_regression,
    "behavioral-drift": _behavioral_drift,
    "comparison-validity": _comparison_validity,
    "inconclusive": _inconclusive,
}
SHORT_FORMS = {
    "regression": ("eval-regression",),
    "drift": ("eval-regression", "score-regression", "performance-regression", "behavioral-drift"),
    "never": (),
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
    if "never" in names and len(names) > 1:
        raise AgentdiffError("--fail-on: 'never' cannot be combined with other gates")
    return names


def judge(report: Report, fail_on: str | Sequence[str] | None = None) -> GateResult:
    """Apply the gates. None is the default gate, which may have nothing to judge and still exit 0."""
    asked = [
        SHORT_FORMS.get(name, (name,)) for name in parse_gates("regression" if fail_on is None else fail_on)
    ]
    checks = {gate: Check(gate, *GATES[gate](report)) for gates in asked for gate in gates}
    idle = any(gates and all(checks[gate].status == "nothing_to_judge" for gate in gates) for gates in asked)
    if any(check.status == "failed" for check in checks.values()):
        status = ExitStatus.GATE_FAILED
    elif not report.matching.matched or (idle and fail_on is not None):
        status = ExitStatus.CANNOT_COMPARE
    else:
        status = ExitStatus.DONE
    return GateResult(status, tuple(checks.values()))
