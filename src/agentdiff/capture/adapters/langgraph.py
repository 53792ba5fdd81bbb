"""LangGraph and LangChain."""

from typing import Any

from agentdiff.capture.adapters.transcript import Entry, Pricing, Transcript, get, request, text_of


def from_langgraph(state_or_messages: Any, pricing: Pricing | None = None) -> Transcript:
    """What a graph did, from its final state or its list of messages.

    `pricing` is dollars for a million input and output tokens. Without it, the model's list price is used.
    """
    messages = get(state_or_messages, "messages")
    if messages is None:
        messages = get(state_or_messages, "value", "messages")
    transcript = Transcript()
    calls: dict[Any, Entry] = {}
    for message in state_or_messages if messages is None else messages:
        kind = get(message, "type") or get(message, "role")
        if kind in ("ai", "assistant", "AIMessageChunk"):
            if usage := get(message, "usage_metadata"):
                transcript.steps.append(_request(message, usage, pricing))
            transcript.say(text_of(get(message, "content")))
            for call in get(message, "tool_calls") or ():
                arguments = get(call, "args") or get(call, "arguments")
                calls[get(call, "id")] = transcript.call(get(call, "name"), arguments)
        elif kind == "tool" and (answered := calls.get(get(message, "tool_call_id"))):
            answered.result = text_of(get(message, "content"))
            answered.is_error = get(message, "status") == "error"
    return transcript


def _request(message: Any, usage: Any, pricing: Pricing | None) -> Entry:
    return request(
        get(message, "response_metadata", "model_name") or get(message, "response_metadata", "model"),
        get(usage, "input_tokens"),
        get(usage, "output_tokens"),
        pricing,
        cache_read_tokens=get(usage, "input_token_details", "cache_read"),
        cache_write_tokens=get(usage, "input_token_details", "cache_creation"),
    )
