"""Budgets: limits on how much more the median run may cost."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from agentdiff.diff.features.metrics import METRICS
from agentdiff.diff.report import Budget, Effect, Finding
from agentdiff.diff.significance.evidence import Evidence
from agentdiff.model.settings import Budgets


def limits_of(budgets: Budgets) -> dict[str, float]:
    """By the metric's name."""
    return {
        "cost_usd": budgets.max_cost_increase_pct,
        "uncached_input_tokens": budgets.max_input_token_increase_pct,
        "output_tokens": budgets.max_output_token_increase_pct,
        "duration_ms": budgets.max_duration_increase_pct,
    }


def check_budgets(evidence: Evidence, findings: Sequence[Finding], budgets: Budgets) -> Iterator[Budget]:
    """An increase breaks a budget only if a test of that metric confirms it, so that noise never does."""
    labels = {metric.name: metric.label for metric in METRICS}
    for name, limit in limits_of(budgets).items():
        number = evidence.metrics.get(name)
        shift = None if number is None else evidence.profile(number).shift(evidence.active)
        budget = Budget(
            metric=name,
            label=labels[name],
            limit_pct=limit,
            increase_pct=None,
            status="unavailable",
            summary=f"{labels[name]} is unavailable",
        )
        if shift is None:
            yield budget
            continue
        # From nothing, any increase is over any limit, but there is no percentage to give.
        increase = round(100 * (shift.after / shift.before - 1), 9) if shift.before > 0 else None
        carriers = [finding for finding in findings if any(_raises(part, name) for part in finding.parts)]
        amount = f"{increase:+.0f}%" if increase is not None else "up from zero" if shift.after else "+0%"
        summary = f"{labels[name]} {amount}, against a budget of +{limit:g}%"
        if shift.after <= shift.before or (increase is not None and increase <= limit):
            budget = replace(budget, status="within", summary=summary)
        elif not carriers:
            budget = replace(budget, status="noise", summary=f"{summary}, but not confirmed")
        elif all(finding.waived for finding in carriers):
            budget = replace(budget, status="accepted", summary=f"{summary}, and accepted")
        else:
            budget = replace(budget, status="broken", summary=summary)
        yield replace(budget, increase_pct=increase)


def _raises(part: Finding | Effect, metric: str) -> bool:
    is_usage = part.kind in ("tokens", "cost", "duration")
    sure = part.evidence == "confirmed"
    return is_usage and sure and part.subject == metric and (part.after.value or 0) > (part.before.value or 0)
