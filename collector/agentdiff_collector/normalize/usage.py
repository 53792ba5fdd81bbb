"""Token counts brought to one meaning: input includes the cache, and output includes reasoning."""

from agentdiff_collector.normalize.facts import Usage
from agentdiff_collector.normalize.reading import Reading
from agentdiff_collector.normalize.values import count, number

_NOTHING = Usage()


def usage_of(reading: Reading) -> Usage | None:
    cost = number(reading.cost_usd)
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
