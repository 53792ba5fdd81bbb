"""Gemini's generateContent, on Google AI and on Vertex AI."""

import re
from typing import Any

from agentdiff.capture.proxy.apis.api import (
    Api,
    Json,
    Message,
    Part,
    Response,
    call_part,
    read_usage,
    result_part,
    text_part,
    tool_definition,
)


def _camel_case(raw: Json) -> Json:
    """The API takes each field's name in either of protobuf's spellings, and clients use both."""
    return {re.sub(r"_(.)", lambda found: found[1].upper(), name): value for name, value in raw.items()}


def _read_content(raw: Any) -> Message:
    if isinstance(raw, str):
        return {"role": "user", "parts": text_part(raw)}
    given = raw.get("parts") or []
    parts = [part for each in (given if isinstance(given, list) else [given]) for part in _read_part(each)]
    only_results = {part["type"] for part in parts} == {"tool_call_response"}
    role = "assistant" if raw.get("role") == "model" else "tool" if only_results else "user"
    return {"role": role, "parts": parts}


def _read_part(raw: Json) -> list[Part]:
    part = _camel_case(raw)
    if call := part.get("functionCall"):
        return [call_part(call.get("id"), call.get("name"), call.get("args"))]
    if answer := part.get("functionResponse"):
        result = answer.get("response")
        failed = isinstance(result, dict) and result.keys() == {"error"}
        return [result_part(answer.get("id"), result, name=answer.get("name"), is_error=failed)]
    if code := part.get("executableCode"):
        return [call_part(code.get("id"), "code_execution", {"code": code.get("code")}, "server_tool_call")]
    if "text" in part:
        return text_part(part["text"], "reasoning" if part.get("thought") else "text")
    return [{"type": kind} for kind in sorted(part.keys() - {"thought", "thoughtSignature"})]


def _read_tool(raw: Json) -> list[Json]:
    tool = _camel_case(raw)
    functions = map(_camel_case, tool.pop("functionDeclarations", None) or ())
    declared = [tool_definition(f, f.get("parameters") or f.get("parametersJsonSchema")) for f in functions]
    return declared + [tool_definition({"type": built_in}, None) for built_in in tool]


def _join_events(events: list[Json]) -> Json:
    whole: Json = {}
    candidates: dict[int, Json] = {}
    for event in events:
        whole |= event
        for update in event.get("candidates") or ():
            candidate = candidates.setdefault(update.get("index", 0), {"content": {"parts": []}})
            candidate["finishReason"] = update.get("finishReason") or candidate.get("finishReason")
            parts = candidate["content"]["parts"]
            for part in (update.get("content") or {}).get("parts") or ():
                last = parts[-1] if parts else {}
                if "text" in part and "text" in last and part.get("thought") == last.get("thought"):
                    last["text"] += part["text"]
                else:
                    parts.append(part)
    return whole | {"candidates": list(candidates.values())}


def _read_response(body: Json) -> Response:
    usage = body.get("usageMetadata") or {}
    blocked = (body.get("promptFeedback") or {}).get("blockReason")
    return Response(
        id=body.get("responseId"),
        model=body.get("modelVersion"),
        messages=[
            _read_content((each.get("content") or {}) | {"role": "model"})
            | {"finish_reason": each.get("finishReason")}
            for each in body.get("candidates") or ()
        ],
        # Protobuf's JSON leaves out a count that is zero.
        usage=read_usage({"candidatesTokenCount": 0} | usage if "promptTokenCount" in usage else usage),
        error=body.get("error") or (blocked and f"the prompt was blocked: {blocked}"),
    )


API = Api(
    provider="gcp.gemini",
    operation="generate_content",
    path=re.compile(r"/(?P<model>[^/:]+):(?:streamG|g)enerateContent$"),
    history_key="contents",
    instruction_keys=("systemInstruction", "system_instruction"),
    read_message=_read_content,
    read_instructions=lambda raw: _read_content(raw)["parts"],
    read_tool=_read_tool,
    join_events=_join_events,
    read_response=_read_response,
)
