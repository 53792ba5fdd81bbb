"""OpenAI's Responses API, in which a conversation is a list of items that the provider may keep."""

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

# Each built-in tool has its own name for what it was asked to do.
_ARGUMENT_KEYS = ("arguments", "input", "action", "operation", "queries", "code")


def _read_item(item: Any) -> Message:
    if isinstance(item, str):
        return {"role": "user", "parts": text_part(item)}
    kind = item.get("type") or ("message" if "role" in item else "item_reference")
    call_id = item.get("call_id") or item.get("id")
    if kind == "message":
        return {"role": item.get("role"), "parts": content_parts(item.get("content"))}
    if kind.endswith("_call_output"):
        output = item.get("output")
        is_screenshot = isinstance(output, dict) and "image_url" in output
        result = (
            "<screenshot>" if is_screenshot else output if kind.startswith("shell") else result_text(output)
        )
        return {"role": "tool", "parts": [result_part(call_id, result)]}
    parts = []
    if kind == "reasoning":
        parts = text_part(result_text(item.get("summary")), "reasoning")
    elif kind.endswith("_call"):
        arguments = next((item[key] for key in _ARGUMENT_KEYS if item.get(key) is not None), None)
        # Only the calls that the agent has to answer have a `call_id`. The provider runs the others.
        part_type = "tool_call" if "call_id" in item else "server_tool_call"
        parts = [call_part(call_id, item.get("name") or kind.removesuffix("_call"), arguments, part_type)]
        if result := item.get("error") or item.get("output"):
            parts.append(result_part(call_id, result, is_error=bool(item.get("error"))))
    return {"role": "assistant", "parts": parts}


def _read_references(body: Json) -> list[str]:
    items = body["input"] if isinstance(body.get("input"), list) else []
    stored = [item.get("id") for item in items if item.keys() <= {"id", "type"}]
    return [each for each in (_conversation(body), *stored, body.get("previous_response_id")) if each]


def _conversation(body: Json) -> Any:
    conversation = body.get("conversation")
    return conversation.get("id") if isinstance(conversation, dict) else conversation


def _join_events(events: list[Json]) -> Json:
    whole: Json = {}
    items = []
    for event in events:
        whole |= event.get("response") or {}
        if event.get("type") == "response.output_item.done":
            items.append(event["item"])
        elif event.get("type") == "error":
            whole["error"] = event.get("error") or event
    return whole | {"output": whole.get("output") or items}


def _read_response(body: Json) -> Response:
    items = body.get("output") or []
    parts = [part for item in items for part in _read_item(item)["parts"]]
    status = body.get("status")
    if status in ("completed", None):
        reason = "tool_calls" if any(part["type"] == "tool_call" for part in parts) else "stop"
    else:
        reason = (body.get("incomplete_details") or {}).get("reason") or (status != "in_progress" and status)
    ids: Any = (body.get("id"), _conversation(body), *(item.get("id") for item in items))
    return Response(
        id=body.get("id"),
        model=body.get("model"),
        messages=[{"role": "assistant", "parts": parts, "finish_reason": reason or None}] if items else [],
        usage=read_usage(body.get("usage")),
        error=body.get("error"),
        references=ids,
    )


API = Api(
    provider="openai",
    path=re.compile(r"/responses/?$"),
    history_key="input",
    instruction_keys=("instructions",),
    read_message=_read_item,
    read_instructions=content_parts,
    read_tool=lambda tool: [tool_definition(tool, tool.get("parameters"))],
    read_references=_read_references,
    is_stateful=lambda body: bool(body.get("conversation") or body.get("background")),
    join_events=_join_events,
    read_response=_read_response,
)
