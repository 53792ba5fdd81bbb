"""The OpenAI Agents SDK."""

from typing import Any

from agentdiff.capture.adapters.transcript import Entry, Pricing, Transcript, get, request, text_of
from agentdiff.model.conventions import as_text


def from_openai_agents(run_result: Any, pricing: Pricing | None = None) -> Transcript:
    """What an agent did, from its `RunResult` or that result's `new_items`.

    `pricing` is dollars for a million input and output tokens. Without it, the model's list price is used.
    """
    items = run_result if isinstance(run_result, list) else get(run_result, "new_items") or []
    model = _only_model(items)
    waiting = list(get(run_result, "raw_responses") or ())
    transcript = Transcript(uncounted=max(len(waiting) - 1, 0))
    calls: dict[Any, Entry] = {}
    for item in items:
        kind, raw = get(item, "type"), get(item, "raw_item") or item
        if waiting and raw in (get(waiting[0], "output") or ()):
            transcript.steps.append(_request(waiting.pop(0), model, pricing))
        if kind == "tool_call_item":
            # A hosted tool, such as web search, has a type and an action in place of a name and arguments.
            name = get(raw, "name") or str(get(raw, "type")).removesuffix("_call")
            arguments = get(raw, "arguments") or get(raw, "action")
            calls[get(raw, "call_id") or get(raw, "id")] = transcript.call(name, arguments)
        elif kind == "tool_call_output_item" and (answered := calls.get(get(raw, "call_id"))):
            output = get(item, "output")
            answered.result = get(raw, "output") if output is None else output
        elif kind == "message_output_item":
            transcript.say(text_of(get(raw, "content")))
    transcript.steps += [_request(response, model, pricing) for response in waiting]
    if (answer := get(run_result, "final_output")) is not None:
        transcript.final_output = as_text(answer)
    return transcript


def _only_model(items: list[Any]) -> str | None:
    """A response does not name its model, so it is known only when every agent in the run had the same."""
    models = (get(item, "agent", "model") for item in items)
    names = {model if isinstance(model, str) else str(get(model, "model") or "") for model in models}
    return names.pop() if len(names) == 1 else None


def _request(response: Any, model: str | None, pricing: Pricing | None) -> Entry:
    usage = get(response, "usage")
    # The SDK fills in zeros when the provider reported nothing.
    if not (get(usage, "input_tokens") or get(usage, "output_tokens")):
        return request(model, None, None, None)
    cached = get(usage, "input_tokens_details", "cached_tokens")
    return request(
        model, get(usage, "input_tokens"), get(usage, "output_tokens"), pricing, cache_read_tokens=cached
    )
