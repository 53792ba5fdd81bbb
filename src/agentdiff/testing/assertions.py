"""The gates of `agentdiff diff` as an assertion."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import ParamSpec

from agentdiff.api.pairs import summary_of
from agentdiff.diff.align import PairComparison
from agentdiff.diff.gates.pair import Limits, apply_limits
from agentdiff.project.config import current_project
from agentdiff.project.config.pairs import read_assertions
from agentdiff.project.config.rules import read_rules

P = ParamSpec("P")


def _configured(assertion: Callable[P, None]) -> Callable[P, None]:
    """Take each limit that the caller leaves out from `[assertions]` in `agentdiff.toml`."""

    @wraps(assertion)
    def with_config(*positional: P.args, **keywords: P.kwargs) -> None:
        __tracebackhide__ = True
        call = inspect.signature(assertion).bind(*positional, **keywords)
        call.arguments = read_assertions(current_project().config).given() | call.arguments
        assertion(*call.args, **call.kwargs)

    return with_config


@_configured
def assert_no_regressions(
    report: PairComparison,
    max_divergence: float = 0.25,
    max_cost_increase_pct: float = 5.0,
    allow_loops: bool = False,
    max_wasted_effort: float = 0.10,
    max_recovery_step_ratio: float | None = None,
    *,
    allow_changed_arguments: bool = False,
) -> None:
    """Raise an AssertionError that names every limit that `compare(baseline, candidate)` broke."""
    __tracebackhide__ = True
    if not isinstance(report, PairComparison):
        raise TypeError(f"expected the comparison of two single runs, not {type(report).__name__}")
    limits = Limits(
        max_divergence=max_divergence,
        max_cost_delta=max_cost_increase_pct,
        max_loops=None if allow_loops else 0,
        allow_identical_loops=allow_loops,
        max_wasted_effort=max_wasted_effort,
        max_recovery_ratio=max_recovery_step_ratio,
        allow_changed_arguments=allow_changed_arguments,
        rules=read_rules(current_project().config),
    )
    apply_limits(report, limits)
    if not report.passed:
        raise AssertionError(failure_message(report))


def failure_message(report: PairComparison) -> str:
    broken = "".join(f"  - {finding.message}\n" for finding in (*report.violations, *report.unjudged))
    return f"AgentDiff Regression Verification Failed:\n{broken}\n{summary_of(report)}"
