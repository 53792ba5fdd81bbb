"""OpenAI's Chat Completions, which most other providers and local servers offer too."""

import re
from typing import Any

from agentdiff.capture.proxy.apis.api import (
    Api,
    Json,
    Message,
    Response,
    call_part,
    content_parts,
    read_usage,
    result_part,
    result_text,
    text_part,
    tool_definition,
)

_TEXT_FIELDS = ("content", "refusal", "reasoning_content", "reasoning")


def _read_message(raw: Json) -> Message:
    role = raw.get("role") or "assistant"
    if role in ("tool", "function"):
        name = raw.get("name") if role == "function" else None
        result = result_part(raw.get("tool_call_id"), result_text(raw.get("content")), name=name)
        return {"role": "tool", "parts": [result]}
    parts = text_part(raw.get("reasoning_content") or raw.get("reasoning"), "reasoning")
    parts += content_parts(raw.get("content")) + text_part(raw.get("refusal"))
    for call in raw.get("tool_calls") or ():
        inner = call.get("function") or call.get("custom") or {}
        parts.append(call_part(call.get("id"), inner.get("name"), inner.get("arguments", inner.get("input"))))
    if legacy := raw.get("function_call"):
        parts.append(call_part(None, legacy.get("name"), legacy.get("arguments")))
    return {"role": role, "parts": parts}


def _read_tool(raw: Json) -> list[Json]:
    inner = raw.get("function") or raw.get("custom") or raw
    return [tool_definition({"type": raw.get("type")} | inner, inner.get("parameters"))]


def _join_events(events: list[Json]) -> Json:
    whole: Json = {}
    choices: dict[Any, Json] = {}
    for event in events:
        whole |= {key: value for key, value in event.items() if value}
        for update in event.get("choices") or ():
            choice = choices.setdefault(update.get("index") or 0, {"message": {"tool_calls": []}})
            choice["finish_reason"] = update.get("finish_reason") or choice.get("finish_reason")
            _add_delta(choice["message"], update.get("delta") or {})
    # Groq reports a stream's usage under a key of its own.
    return {"usage": (whole.get("x_groq") or {}).get("usage")} | whole | {"choices": list(choices.values())}


def _add_delta(message: Json, delta: Json) -> None:
    for name in _TEXT_FIELDS:
        if isinstance(delta.get(name), str):
            message[name] = message.get(name, "") + delta[name]
    if delta.get("function_call"):
        _add_arguments(message.setdefault("function_call", {}), delta["function_call"])
    calls = message["tool_calls"]
    for piece in delta.get("tool_calls") or ():
        call = next((call for call in reversed(calls) if call["index"] == piece.get("index")), None)
        # Some compatible servers give every call the same index, or none. A new id is then a new call.
        is_new = piece.get("id") and (piece.get("function") or {}).get("name")
        if call is None or (is_new and call["id"] != piece["id"]):
            calls.append(call := {"index": piece.get("index"), "id": piece.get("id"), "function": {}})
        _add_arguments(call["function"], piece.get("function") or piece.get("custom") or {})


def _add_arguments(function: Json, piece: Json) -> None:
    function["name"] = function.get("name") or piece.get("name")
    more = piece.get("arguments") or piece.get("input") or ""
    function["arguments"] = function.get("arguments", "") + more if isinstance(more, str) else more


def _read_response(body: Json) -> Response:
    return Response(
        id=body.get("id"),
        model=body.get("model"),
        messages=[
            _read_message(choice.get("message") or {}) | {"finish_reason": choice.get("finish_reason")}
            for choice in body.get("choices") or ()
        ],
        usage=read_usage(body.get("usage")),
        error=body.get("error"),
    )


API = Api(
    provider="openai",
    path=re.compile(r"/chat/completions/?$"),
    read_message=_read_message,
    read_tool=_read_tool,
    join_events=_join_events,
    read_response=_read_response,
)
