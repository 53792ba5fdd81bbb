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


def total_cost(steps: Sequence[Step]) -> float | None:
    """The `whole_sum` of the requests' costs. One that was refused, and used no tokens, is not billed."""
    costs = []
    for step in steps:
        if step.kind != "llm":
            continue
        if step.cost_usd is not None:
            costs.append(step.cost_usd)
        elif not step.is_error or step.input_tokens or step.output_tokens:
            return None
    return sum(costs) if costs else None


def with_totals(run: Run) -> Run:
    """`run` with its totals. Any that it already has were stated by its harness, which may have seen more."""
    requests = 0
    inputs = cached = outputs = None
    for step in run.steps:
        if step.kind == "llm":
            requests += 1
            if step.input_tokens is not None:
                inputs = (inputs or 0) + step.input_tokens
            if step.cache_read_tokens is not None:
                cached = (cached or 0) + step.cache_read_tokens
            if step.output_tokens is not None:
                outputs = (outputs or 0) + step.output_tokens
    return replace(
        run,
        llm_calls=requests,
        input_tokens=max(run.input_tokens, inputs or 0) if run.input_tokens else inputs,
        cache_read_tokens=max(run.cache_read_tokens, cached or 0) if run.cache_read_tokens else cached,
        output_tokens=max(run.output_tokens, outputs or 0) if run.output_tokens else outputs,
        cost_usd=total_cost(run.steps) if run.cost_usd is None else run.cost_usd,
    )
