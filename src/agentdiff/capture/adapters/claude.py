"""The Claude Agent SDK, and messages of Anthropic's API."""

from collections.abc import Iterable
from typing import Any

from agentdiff.capture.adapters.transcript import LLM, Entry, Pricing, Transcript, get, request, text_of


def from_claude_agent_sdk(messages: Iterable[Any], pricing: Pricing | None = None) -> Transcript:
    """What Claude did, from the messages that `query` or a client yielded.

    The SDK's own cost is used. `pricing`, dollars for a million input and output tokens, stands in for it.
    """
    transcript = Transcript()
    calls: dict[Any, Entry] = {}
    # One response arrives as a message for each block, and every one of them repeats its usage.
    pending: dict[Any, Entry] = {}
    for message in messages:
        content = get(message, "content")
        _read_blocks(message, content if isinstance(content, list) else [], transcript, calls)
        usage, cost = get(message, "usage"), get(message, "total_cost_usd")
        if content is not None and usage:
            key = get(message, "message_id") or get(message, "id") or object()
            pending[key] = _request(get(message, "model"), usage, None, pricing)
        elif cost is not None or get(message, "num_turns") is not None:
            # The result's totals replace the responses' counts, which are taken before the output ends.
            model = next((entry.name for entry in pending.values()), None)
            # The cost is the session's so far, and not this turn's.
            spent = sum(step.cost_usd or 0 for step in transcript.steps if step.kind == LLM)
            transcript.steps.append(_request(model, usage, cost and max(cost - spent, 0), pricing))
            transcript.final_output = get(message, "result") or transcript.final_output
            pending.clear()
    transcript.steps += pending.values()
    return transcript


def _read_blocks(message: Any, blocks: list[Any], transcript: Transcript, calls: dict[Any, Entry]) -> None:
    from_user = get(message, "role") == "user" or type(message).__name__ == "UserMessage"
    for block in blocks:
        if (call_id := get(block, "tool_use_id")) is not None:
            if answered := calls.get(call_id):
                answered.result = text_of(get(block, "content"))
                answered.is_error = bool(get(block, "is_error"))
        elif get(block, "name") is not None and get(block, "input") is not None:
            calls[get(block, "id")] = transcript.call(get(block, "name"), get(block, "input"))
        elif not from_user:
            transcript.say(text_of(get(block, "text")))


def _request(model: Any, usage: Any, cost: float | None, pricing: Pricing | None) -> Entry:
    fresh = get(usage, "input_tokens")
    read, written = get(usage, "cache_read_input_tokens"), get(usage, "cache_creation_input_tokens")
    return request(
        model,
        None if fresh is None else fresh + (read or 0) + (written or 0),
        get(usage, "output_tokens"),
        pricing,
        cost_usd=cost,
        cache_read_tokens=read,
        cache_write_tokens=written,
    )
