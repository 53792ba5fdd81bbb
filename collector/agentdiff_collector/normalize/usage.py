"""Token counts brought to one meaning: input includes the cache, and output includes reasoning."""

from agentdiff_collector.normalize.facts import Usage
from agentdiff_collector.normalize.reading import Reading
from agentdiff_collector.normalize.values import count, first, mapping, number
from agentdiff_collector.records import Attributes

_NOTHING = Usage()


def usage_of(reading: Reading) -> Usage | None:
    cost = None if reading.cost_usd is None else number(reading.cost_usd)
    usage = Usage(
        count(reading.input_tokens),
        count(reading.output_tokens),
        count(reading.cache_read_tokens),
        count(reading.cache_write_tokens),
        count(reading.reasoning_tokens),
        cost if cost is not None and cost >= 0 else None,
    )
    if usage == _NOTHING:
        return None
    cached, reasoning = (usage.cache_read or 0) + (usage.cache_write or 0), usage.reasoning or 0
    if not cached and not reasoning:
        return usage
    # A part that exceeds its whole, or that the total has on top of input and output, was counted apart.
    total = count(reading.total_tokens)
    surplus = total - (usage.input or 0) - (usage.output or 0) if total else 0
    if usage.input is not None and (
        reading.cache_is_apart or cached > usage.input or surplus in (cached, cached + reasoning)
    ):
        usage.input += cached
    if usage.output is not None and (reasoning > usage.output or surplus in (reasoning, cached + reasoning)):
        usage.output += reasoning
    return usage


def read_response(reading: Reading, response: Attributes) -> None:
    """Fill in what the instrumentor left out, from the provider's own response."""
    usage = mapping(response.get("usage"))
    inputs = mapping(first(usage, ("prompt_tokens_details", "input_tokens_details")))
    outputs = mapping(first(usage, ("completion_tokens_details", "output_tokens_details")))
    if reading.input_tokens is None and "cache_read_input_tokens" in usage and "prompt_tokens" not in usage:
        reading.cache_is_apart = True
    found = {
        "response_id": response.get("id"),
        "model": response.get("model"),
        "input_tokens": first(usage, ("prompt_tokens", "input_tokens")),
        "output_tokens": first(usage, ("completion_tokens", "output_tokens")),
        "cache_read_tokens": inputs.get("cached_tokens", usage.get("cache_read_input_tokens")),
        "cache_write_tokens": inputs.get("cache_write_tokens", usage.get("cache_creation_input_tokens")),
        "reasoning_tokens": outputs.get("reasoning_tokens"),
    }
    for field, value in found.items():
        if getattr(reading, field) is None:
            setattr(reading, field, value)
