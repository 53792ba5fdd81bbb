"""Anthropic's Messages API."""

import re

from agentdiff.capture.proxy.apis.api import (
    Api,
    Json,
    Message,
    Part,
    Response,
    call_part,
    content_parts,
    read_usage,
    result_part,
    result_text,
    text_part,
    tool_definition,
)


def _read_message(raw: Json) -> Message:
    content = raw.get("content")
    parts = (
        [p for block in content for p in _read_block(block)]
        if isinstance(content, list)
        else text_part(content)
    )
    only_results = raw.get("role") == "user" and {part["type"] for part in parts} == {"tool_call_response"}
    return {"role": "tool" if only_results else raw.get("role") or "assistant", "parts": parts}


def _read_block(block: Json) -> list[Part]:
    kind = block.get("type", "")
    if kind.endswith("tool_use"):
        part_type = "tool_call" if kind == "tool_use" else "server_tool_call"
        return [call_part(block.get("id"), block.get("name"), block.get("input"), part_type)]
    if kind.endswith("tool_result"):
        content, failed = result_text(block.get("content")), bool(block.get("is_error"))
        return [result_part(block.get("tool_use_id"), content, is_error=failed)]
    return text_part(block.get("thinking"), "reasoning") if kind == "thinking" else content_parts([block])


def _join_events(events: list[Json]) -> Json:
    whole: Json = {}
    usage: Json = {}
    blocks: dict[int, Json] = {}
    arguments: dict[int, str] = {}
    for event in events:
        kind, delta = event.get("type"), event.get("delta") or {}
        if kind == "message_start":
            whole, usage = event["message"], event["message"].get("usage") or {}
        elif kind == "content_block_start":
            blocks[event["index"]] = event["content_block"]
        elif kind == "content_block_delta":
            index = event["index"]
            arguments[index] = arguments.get(index, "") + delta.get("partial_json", "")
            for name in delta.keys() & {"text", "thinking"}:
                blocks[index][name] = blocks[index].get(name, "") + delta[name]
        elif kind == "message_delta":
            # These counts are totals so far, and replace those that the stream began with.
            usage |= {name: count for name, count in (event.get("usage") or {}).items() if count is not None}
            whole |= delta
        elif kind == "error":
            whole["error"] = event.get("error")
    for index, text in arguments.items():
        blocks[index]["input"] = text or blocks[index].get("input")
    return whole | {"content": [*(whole.get("content") or ()), *blocks.values()], "usage": usage}


def _read_response(body: Json) -> Response:
    message = _read_message(body) | {"finish_reason": body.get("stop_reason")}
    return Response(
        id=body.get("id"),
        model=body.get("model"),
        messages=[message] if message["parts"] or message["finish_reason"] else [],
        usage=read_usage(body.get("usage")),
        error=body.get("error"),
    )


API = Api(
    provider="anthropic",
    # OpenAI's Assistants API has a path for a thread's messages, which calls no model.
    path=re.compile(r"^(?!.*/threads/).*/messages/?$"),
    instruction_keys=("system",),
    read_message=_read_message,
    read_instructions=content_parts,
    read_tool=lambda tool: [tool_definition(tool, tool.get("input_schema"))],
    join_events=_join_events,
    read_response=_read_response,
)
