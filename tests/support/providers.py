"""What each provider's API would send for one scripted exchange, streamed or not."""

import json


def encoded(path, exchange):
    """The content type, and the body in the pieces that it is sent in."""
    is_streamed = exchange.request.body.get("stream") or ":stream" in path
    if "enerateContent" in path:
        whole, events = _generated, _generated_chunks
    elif path.endswith("/responses"):
        whole, events = _response, _response_events
    elif "/messages" in path:
        whole, events = _message, _message_events
    else:
        whole, events = _completion, _chunks
    if not is_streamed:
        return "application/json", [json.dumps(whole(exchange))]
    pieces = [
        (f"event: {event['type']}\n" if "type" in event else "") + f"data: {json.dumps(event)}\n\n"
        for event in events(exchange)
    ]
    return "text/event-stream", pieces + ["data: [DONE]\n\n"] * (events is _chunks)


def _fragments(text):
    """A real stream splits a text anywhere, even inside an id."""
    return [text[at : at + 11] for at in range(0, len(text or ""), 11)]


def _tool_calls(exchange):
    return [
        {
            "id": f"call_{exchange.id[:20]}{index}",
            "type": "function",
            "function": {"name": name, "arguments": json.dumps(arguments)},
        }
        for index, (name, arguments) in enumerate(exchange.calls)
    ]


def _completion(exchange):
    message = {"role": "assistant", "content": exchange.text}
    if exchange.calls:
        message["tool_calls"] = _tool_calls(exchange)
    return {
        "id": f"chatcmpl-{exchange.id}",
        "object": "chat.completion",
        "created": 1_700_000_000,
        "model": exchange.request.body["model"],
        "choices": [
            {"index": 0, "message": message, "finish_reason": "tool_calls" if exchange.calls else "stop"}
        ],
        "usage": {
            "prompt_tokens": exchange.input_tokens,
            "completion_tokens": exchange.output_tokens,
            "total_tokens": exchange.input_tokens + exchange.output_tokens,
            "prompt_tokens_details": {"cached_tokens": exchange.cached_tokens},
        },
    }


def _chunks(exchange):
    whole = _completion(exchange) | {"object": "chat.completion.chunk"}
    (choice,), usage = whole.pop("choices"), whole.pop("usage")
    deltas = [{"role": "assistant"}, *({"content": piece} for piece in _fragments(exchange.text))]
    for index, call in enumerate(_tool_calls(exchange)):
        function = call["function"]
        pieces = [call | {"function": function | {"arguments": ""}}]
        pieces += [{"function": {"arguments": piece}} for piece in _fragments(function["arguments"])]
        deltas += [{"tool_calls": [piece | {"index": index}]} for piece in pieces]
    for delta in deltas:
        yield whole | {"choices": [{"index": 0, "delta": delta, "finish_reason": None}]}
    yield whole | {"choices": [{"index": 0, "delta": {}, "finish_reason": choice["finish_reason"]}]}
    if exchange.reports_streamed_usage:
        yield whole | {"choices": [], "usage": usage}


def _response(exchange):
    done = {"status": "completed"}
    output = [
        {"type": "function_call", "id": f"fc_{call['id']}", "call_id": call["id"], **call["function"], **done}
        for call in _tool_calls(exchange)
    ]
    if exchange.text is not None:
        content = [{"type": "output_text", "text": exchange.text, "annotations": []}]
        output = [
            {"type": "message", "id": f"msg_{exchange.id}", "role": "assistant", "content": content, **done}
        ]
    return {
        "id": f"resp_{exchange.id}",
        "object": "response",
        "created_at": 1_700_000_000,
        "model": exchange.request.body["model"],
        "instructions": exchange.request.body.get("instructions"),
        "output": output,
        "parallel_tool_calls": True,
        "tool_choice": "auto",
        "tools": exchange.request.body.get("tools") or [],
        "usage": {
            "input_tokens": exchange.input_tokens,
            "input_tokens_details": {"cached_tokens": exchange.cached_tokens, "cache_write_tokens": 0},
            "output_tokens": exchange.output_tokens,
            "output_tokens_details": {"reasoning_tokens": 0},
            "total_tokens": exchange.input_tokens + exchange.output_tokens,
        },
        **done,
    }


def _response_events(exchange):
    whole = _response(exchange)
    events = [
        {
            "type": "response.created",
            "response": whole | {"output": [], "usage": None, "status": "in_progress"},
        }
    ]
    for index, item in enumerate(whole["output"]):
        place = {"output_index": index, "item_id": item["id"]}
        if item["type"] == "message":
            kind, text, empty = "output_text", exchange.text, {"content": []}
            place |= {"content_index": 0, "logprobs": []}
        else:
            kind, text, empty = "function_call_arguments", item["arguments"], {"arguments": ""}
        events.append({"type": "response.output_item.added", "output_index": index, "item": item | empty})
        if item["type"] == "message":
            events.append(
                {"type": "response.content_part.added", "part": item["content"][0] | {"text": ""}, **place}
            )
        events += [{"type": f"response.{kind}.delta", "delta": piece, **place} for piece in _fragments(text)]
        events.append({"type": "response.output_item.done", "output_index": index, "item": item})
    events.append({"type": "response.completed", "response": whole})
    return [event | {"sequence_number": number} for number, event in enumerate(events)]


def _message(exchange):
    blocks = [
        {"type": "tool_use", "id": call["id"], "name": name, "input": arguments}
        for call, (name, arguments) in zip(_tool_calls(exchange), exchange.calls, strict=True)
    ]
    return {
        "id": f"msg_{exchange.id}",
        "type": "message",
        "role": "assistant",
        "model": exchange.request.body["model"],
        "content": blocks or [{"type": "text", "text": exchange.text}],
        "stop_reason": "tool_use" if blocks else "end_turn",
        "usage": {
            "input_tokens": exchange.input_tokens - exchange.cached_tokens,
            "cache_read_input_tokens": exchange.cached_tokens,
            "output_tokens": exchange.output_tokens,
        },
    }


def _message_events(exchange):
    whole = _message(exchange)
    start = {"content": [], "stop_reason": None, "usage": whole["usage"] | {"output_tokens": 1}}
    yield {"type": "message_start", "message": whole | start}
    for index, block in enumerate(whole["content"]):
        if block["type"] == "text":
            empty, deltas = (
                {"text": ""},
                [{"type": "text_delta", "text": p} for p in _fragments(block["text"])],
            )
        else:
            pieces = _fragments(json.dumps(block["input"]))
            empty, deltas = {"input": {}}, [{"type": "input_json_delta", "partial_json": p} for p in pieces]
        yield {"type": "content_block_start", "index": index, "content_block": block | empty}
        yield from ({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas)
        yield {"type": "content_block_stop", "index": index}
    yield {"type": "message_delta", "delta": {"stop_reason": whole["stop_reason"]}, "usage": whole["usage"]}
    yield {"type": "message_stop"}


def _generated(exchange):
    """Gemini's calls have no ids, and its thoughts are counted beside the output."""
    parts = [{"functionCall": {"name": name, "args": arguments}} for name, arguments in exchange.calls]
    content = {"role": "model", "parts": parts or [{"text": exchange.text}]}
    return {
        "responseId": exchange.id,
        "modelVersion": exchange.request.body["model"],
        "candidates": [{"index": 0, "content": content, "finishReason": "STOP"}],
        "usageMetadata": {
            "promptTokenCount": exchange.input_tokens,
            "cachedContentTokenCount": exchange.cached_tokens,
            "candidatesTokenCount": exchange.output_tokens - 3,
            "thoughtsTokenCount": 3,
            "totalTokenCount": exchange.input_tokens + exchange.output_tokens,
        },
    }


def _generated_chunks(exchange):
    whole = _generated(exchange)
    *pieces, last = _fragments(exchange.text) or [None]
    for piece in pieces:
        candidate = {"index": 0, "content": {"role": "model", "parts": [{"text": piece}]}}
        yield whole | {
            "candidates": [candidate],
            "usageMetadata": {"promptTokenCount": exchange.input_tokens},
        }
    if last:
        whole["candidates"][0]["content"]["parts"] = [{"text": last}]
    yield whole
