"""Messages in the shape of OpenAI's Chat Completions."""

from collections.abc import Iterable
from typing import Any

from agentdiff.capture.adapters.transcript import Entry, Transcript, get, request, text_of


def from_openai_messages(messages: Iterable[Any], usage: Any = None) -> Transcript:
    transcript = Transcript()
    calls: dict[Any, Entry] = {}
    for message in messages:
        role = get(message, "role")
        if role == "assistant":
            transcript.say(text_of(get(message, "content")))
            for call in get(message, "tool_calls") or ():
                function = get(call, "function") or call
                calls[get(call, "id")] = transcript.call(get(function, "name"), get(function, "arguments"))
        elif role == "tool" and (answered := calls.get(get(message, "tool_call_id"))):
            answered.result = get(message, "content")
    if usage:
        transcript.steps.append(
            request(
                get(usage, "model"),
                get(usage, "prompt_tokens") or get(usage, "input_tokens"),
                get(usage, "completion_tokens") or get(usage, "output_tokens"),
                None,
                cost_usd=get(usage, "cost_usd"),
                cache_read_tokens=get(usage, "prompt_tokens_details", "cached_tokens"),
            )
        )
    return transcript
