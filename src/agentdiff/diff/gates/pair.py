"""The limits that a candidate run must keep. The command, the assertion and the pytest plugin share them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, fields

from agentdiff.diff.align.loops import loop_text
from agentdiff.diff.align.pair import GateFinding, PairComparison
from agentdiff.diff.align.wording import subject_of
from agentdiff.diff.rules.conditions import CheckedRun, describe_breach
from agentdiff.diff.rules.results import tally
from agentdiff.model.errors import AgentdiffError
from agentdiff.model.numbers import plural, some
from agentdiff.model.rules import Rule
from agentdiff.model.run import redacted_unalike
from agentdiff.model.text import one_line

# A limit that lets half of the steps be other steps would let the call be replaced outright.
_TOLERATES_ARGUMENTS = 0.5
_NAMED = 3


@dataclass(frozen=True, kw_only=True)
class Limits:
    """A gate fails when its number is strictly over the limit. None turns it off."""

    max_divergence: float | None = 0.3
    max_loops: int | None = 0
    max_cost_delta: float | None = 10.0
    max_wasted_effort: float | None = None
    max_recovery_ratio: float | None = None
    max_tool_repeats: int | None = None
    allow_identical_loops: bool = False
    allow_changed_arguments: bool = False
    needs_cost: bool = False
    """The user set the cost limit, so runs with no cost cannot be checked."""
    rules: Sequence[Rule] = ()
    """The candidate may break none of these that the baseline keeps."""

    def __post_init__(self) -> None:
        for limit in fields(self):
            value = getattr(self, limit.name)
            # Written so that NaN, which nothing is ever over, is refused too.
            least = -100 if limit.name == "max_cost_delta" else 0
            if isinstance(value, int | float) and not value >= least:
                raise AgentdiffError(f"{limit.name} must be {least} or more, not {value}")


def apply_limits(report: PairComparison, limits: Limits) -> None:
    """Set the report's `violations` and `unjudged`."""
    report.violations = [
        GateFinding(code, message) for code, gate in GATES.items() for message in gate(report, limits)
    ]
    report.unjudged = [GateFinding(code, message) for code, message in _unjudged(report, limits)]


def _divergence(report: PairComparison, limits: Limits) -> Iterator[str]:
    index, limit = report.trajectory_divergence_index, limits.max_divergence
    if limit is not None and index > limit:
        yield f"Trajectory Divergence Index (TDI) of {index:.4f} exceeded max_divergence of {limit:g}."


def _holds_arguments(limits: Limits) -> bool:
    limit = limits.max_divergence
    return not limits.allow_changed_arguments and limit is not None and limit < _TOLERATES_ARGUMENTS


def _arguments(report: PairComparison, limits: Limits) -> Iterator[str]:
    if not _holds_arguments(limits):
        return
    changed = {
        f"{row.name}.{subject_of(change, show_values=False)}": None
        for row in report.alignment.steps
        for change in row.changed_arguments
        if (row.name, change.path) not in report.varying_arguments
    }
    if changed:
        yield f"Changed value of {_listed(list(changed))}, and allow_changed_arguments is off."


def _loops(report: PairComparison, limits: Limits) -> Iterator[str]:
    loops = [loop for loop in report.new_loops if loop["type"] != "identical_call"]
    if limits.max_loops is not None and len(loops) > limits.max_loops:
        allowed = f"max_loops is {limits.max_loops}" if limits.max_loops else "no loops are allowed"
        named = _listed(list(map(loop_text, loops)))
        yield f"Detected {plural(len(loops), 'new loop')} ({named}), and {allowed}."


def _identical_calls(report: PairComparison, limits: Limits) -> Iterator[str]:
    loops = [loop for loop in report.new_loops if loop["type"] == "identical_call"]
    if loops and not limits.allow_identical_loops:
        yield f"Tool loop: the same arguments gave the same result in {_listed(list(map(loop_text, loops)))}."


def _cost(report: PairComparison, limits: Limits) -> Iterator[str]:
    rise, limit = report.cost_delta_percentage, limits.max_cost_delta
    if rise is not None and limit is not None and rise > limit:
        yield f"Cost increase of {rise:+.2f}% exceeded the limit of {limit:g}%."


def _wasted_effort(report: PairComparison, limits: Limits) -> Iterator[str]:
    index, limit = report.candidate_wei, limits.max_wasted_effort
    if limit is not None and index > max(limit, report.baseline_wei):
        yield f"Candidate Wasted Effort Index (WEI) of {index:.4f} exceeded max_wasted_effort of {limit:g}."


def _recovery(report: PairComparison, limits: Limits) -> Iterator[str]:
    ratio, limit = report.recovery_step_ratio, limits.max_recovery_ratio
    if limit is not None and ratio > limit:
        counts = f"{report.candidate_recovery_steps} against the baseline's {report.baseline_recovery_steps}"
        yield f"Recovery Step Ratio (RSR) of {ratio:.4f} ({counts}) exceeded the limit of {limit:g}."


def _tool_repeats(report: PairComparison, limits: Limits) -> Iterator[str]:
    limit = limits.max_tool_repeats
    run, counts = CheckedRun(report.candidate), report.tool_call_counts
    rules = (Rule(name=name, tool=name, max_calls=limit) for name in counts if limit is not None)
    over = [f"{rule.name} ×{counts[rule.name]}" for rule in rules if run.breaches(rule)]
    if over:
        yield f"Calls of {_listed(over)} exceeded max_tool_repeats of {limit}."


def _rules(report: PairComparison, limits: Limits) -> Iterator[str]:
    sides = (tally(limits.rules, [run], {}) for run in (report.baseline, report.candidate))
    for baseline, candidate in zip(*sides, strict=True):
        if candidate.examples and not baseline.examples:
            breach = describe_breach(candidate.examples[0], show_values=False)
            yield one_line(f'Rule "{candidate.rule.name}" is broken: {breach}.')


def _outcome(report: PairComparison, limits: Limits) -> Iterator[str]:
    if report.baseline.passed and report.candidate.passed is False:
        yield "The baseline passed its task and the candidate failed."


GATES: dict[str, Callable[[PairComparison, Limits], Iterator[str]]] = {
    "divergence": _divergence,
    "arguments": _arguments,
    "loops": _loops,
    "tool_loop": _identical_calls,
    "cost_spike": _cost,
    "wasted_effort": _wasted_effort,
    "recovery_cascade": _recovery,
    "tool_repeats": _tool_repeats,
    "rules": _rules,
    "outcome": _outcome,
}


def _unjudged(report: PairComparison, limits: Limits) -> Iterator[tuple[str, str]]:
    if not (report.baseline.steps or report.candidate.steps):
        yield "no_steps", "Neither run has a step, so there is nothing to check."
    if _holds_arguments(limits) and redacted_unalike((report.baseline, report.candidate)):
        yield "redaction", "Arguments cannot be checked. Use one fingerprint key, or allow_changed_arguments."
    # A query needs a store, so SQL rules are left to `agentdiff check` and `cohort`.
    for each in tally([rule for rule in limits.rules if not rule.sql], [report.candidate], {}):
        for reason in each.unknown:
            yield "rules", one_line(f'Rule "{each.rule.name}" cannot be checked: {reason}.')
    if report.cost_delta_percentage is None and limits.max_cost_delta is not None:
        if report.baseline.cost_usd:
            yield (
                "no_cost",
                "The cost limit cannot be checked: the baseline has a cost and the candidate has none.",
            )
        elif limits.needs_cost:
            yield "no_cost", "The cost limit cannot be checked: the baseline has no cost."


def _listed(names: list[str]) -> str:
    return some([one_line(name, 80) for name in names], _NAMED)
