"""The one rule by which a run's totals come from its model requests."""

from collections.abc import Iterable, Sequence
from typing import TypeVar

from msgspec.structs import replace

from agentdiff.model.run import Run, Step

Amount = TypeVar("Amount", int, float)


def known_sum(amounts: Iterable[Amount | None]) -> Amount | None:
    """The sum of the amounts that were reported, or None if none was. Tokens and durations add up so."""
    known = [amount for amount in amounts if amount is not None]
    return sum(known) if known else None


def whole_sum(amounts: Sequence[float | None]) -> float | None:
    """The sum, or None unless every amount was reported. Costs add up so: part of a bill is not the bill."""
    return None if None in amounts else known_sum(amounts)


def total_cost(requests: Sequence[Step]) -> float | None:
    """A request that was refused, and used no tokens, is not billed."""
    billed = (
        s for s in requests if s.cost_usd is not None or not s.is_error or s.input_tokens or s.output_tokens
    )
    return whole_sum([step.cost_usd for step in billed])


def with_totals(run: Run) -> Run:
    """`run` with its totals. Any that it already has were stated by its harness, which may have seen more."""
    requests = [step for step in run.steps if step.kind == "llm"]

    def tokens(field: str) -> int | None:
        stated, counted = getattr(run, field), known_sum(getattr(step, field) for step in requests)
        return max(stated, counted) if stated and counted else stated or counted

    return replace(
        run,
        llm_calls=len(requests),
        input_tokens=tokens("input_tokens"),
        cache_read_tokens=tokens("cache_read_tokens"),
        output_tokens=tokens("output_tokens"),
        cost_usd=total_cost(requests) if run.cost_usd is None else run.cost_usd,
    )
