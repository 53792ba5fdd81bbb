"""Token counts brought to one meaning: input includes the cache, and output includes reasoning."""

from typing import Any

from agentdiff_collector.normalize.facts import Usage
from agentdiff_collector.normalize.reading import Reading
from agentdiff_collector.normalize.spellings import PARTS_APART, counts_in
from agentdiff_collector.normalize.values import count, first, listed, mapping, number
from agentdiff_collector.records import Attributes

_NOTHING = Usage()
_FIELDS = ("input", "output", "cache_read", "cache_write", "reasoning")
_USAGE_KEYS = ("usage", "usage_metadata", "usageMetadata", "token_usage", "tokenUsage")
_FINISH_KEYS = ("finish_reason", "finishReason", "stop_reason", "stopReason")


def usage_of(reading: Reading) -> Usage | None:
    """The instrumentor's counts, completed from the usage objects of the provider or the framework."""
    usage = Usage(
        count(reading.input_tokens),
        count(reading.output_tokens),
        count(reading.cache_read_tokens),
        count(reading.cache_write_tokens),
        count(reading.reasoning_tokens),
        _cost(reading.cost_usd),
    )
    total = count(reading.total_tokens)
    _include_parts(usage, total, cache_is_apart=reading.cache_is_apart)
    for given in reading.usage_objects:
        total = max(total or 0, _complete(usage, given) or 0)
    if reading.usage_objects:
        _include_parts(usage, total)
    if usage == _NOTHING:
        return None
    if total and total > (usage.input or 0) + (usage.output or 0):
        _include_surplus(usage, total, f"{reading.model} {reading.provider}".lower())
    return usage


def read_response(reading: Reading, response: Attributes) -> None:
    """Fill in what the instrumentor left out, from the provider's own response."""
    reading.add_usage(first(response, _USAGE_KEYS))
    reading.add_usage(mapping(response.get("llm_output")).get("token_usage"))
    if generations := listed(response.get("generations")):
        # LangChain gives a list of generations for each conversation of a batch.
        message = mapping(mapping((listed(generations[0]) or generations)[0]).get("message"))
        reading.add_usage(mapping(message.get("kwargs") or message).get("usage_metadata"))
    reading.response_id = reading.response_id or response.get("id")
    reading.model = reading.model or response.get("model")
    choices = listed(first(response, ("choices", "candidates")))
    reading.finish_reason = reading.finish_reason or first(
        mapping(choices[0]) if choices else response, _FINISH_KEYS
    )


def _cost(value: Any) -> float | None:
    cost = None if value is None else number(value)
    return cost if cost is not None and cost >= 0 else None


def _complete(usage: Usage, given: Attributes) -> int | None:
    """Add to `usage` what one usage object knows, and return that object's total."""
    counts, apart = counts_in(given)
    other = Usage(cost_usd=_cost(counts.pop("cost", None)))
    for field in _FIELDS:
        setattr(other, field, count(counts.pop(field, None)))
    total = count(counts.pop("total", None))
    if (tool_use := count(counts.pop("tool_use", None))) and other.input is not None:
        other.input += tool_use
    if (brief := count(counts.pop("cache_write_5m", None))) or counts.get("cache_write_1h_tokens"):
        lasting = count(counts.get("cache_write_1h_tokens")) or 0
        other.cache_write = max(other.cache_write or 0, (brief or 0) + lasting)
    # A total shows which parts were counted apart. Without one, the provider's habit does.
    apart = frozenset() if total else apart | frozenset(given.get(PARTS_APART, ()))
    _include_parts(other, total, cache_is_apart="cache" in apart, reasoning_is_apart="reasoning" in apart)
    for field in (*_FIELDS, "cost_usd"):
        own, theirs = getattr(usage, field), getattr(other, field)
        # Where two counts disagree, the smaller has left a part out.
        if theirs is not None and (own is None or (field != "cost_usd" and theirs > own)):
            setattr(usage, field, theirs)
    if details := {unit: amount for unit, value in counts.items() if (amount := count(value))}:
        usage.details = tuple(sorted((details | dict(usage.details)).items()))
    return total


def _include_parts(
    usage: Usage, total: int | None, *, cache_is_apart: bool = False, reasoning_is_apart: bool = False
) -> None:
    """A part that exceeds its whole, or that the total has on top of input and output, was counted apart."""
    cached, reasoning = (usage.cache_read or 0) + (usage.cache_write or 0), usage.reasoning or 0
    if not cached and not reasoning:
        return
    surplus = total - (usage.input or 0) - (usage.output or 0) if total else 0
    if usage.input is not None and (
        cache_is_apart or cached > usage.input or surplus in (cached, cached + reasoning)
    ):
        usage.input += cached
    if usage.output is not None and (
        reasoning_is_apart or reasoning > usage.output or surplus in (reasoning, cached + reasoning)
    ):
        usage.output += reasoning


def _include_surplus(usage: Usage, total: int, source: str) -> None:
    """Place the tokens that only the total counts: unreported thinking, or else unreported input."""
    if usage.input is None and usage.output is None:
        return
    surplus = total - (usage.input or 0) - (usage.output or 0)
    # Claude's thinking is always inside its output, and its cache is often outside its input.
    is_input = usage.reasoning or any(name in source for name in ("claude", "anthropic", "bedrock"))
    if usage.input is None or (is_input and usage.output is not None):
        usage.input = (usage.input or 0) + surplus
    else:
        usage.output = (usage.output or 0) + surplus
