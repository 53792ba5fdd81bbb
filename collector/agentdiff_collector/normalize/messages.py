"""Chat messages in any provider's or framework's shape.

Instrumentors often pass on what the framework gave them, so the shape does not follow from the dialect.
"""

from typing import Any

from msgspec import Struct

from agentdiff_collector.normalize.facts import Call, Result
from agentdiff_collector.normalize.failure import reports_failure
from agentdiff_collector.normalize.skills import skill_of
from agentdiff_collector.normalize.text import clip
from agentdiff_collector.normalize.values import as_arguments, as_text, first, label, listed, parsed

_ROLES = {
    "user": "user",
    "human": "user",
    "system": "system",
    "developer": "system",
    "assistant": "assistant",
    "ai": "assistant",
    "model": "assistant",
    "chatbot": "assistant",
    "tool-call": "assistant",
    "tool": "tool",
    "function": "tool",
    "tool-response": "tool",
    # Pydantic AI's own messages have a kind for a role.
    "request": "user",
    "response": "assistant",
}
_TEXTS = frozenset({None, "text", "input_text", "output_text", "user-prompt"})
_CALLS = frozenset(
    {"tool_call", "tool-call", "tool_use", "function_call", "custom_tool_call", "mcp_call"}
    | {"server_tool_call", "server_tool_use", "mcp_tool_use"}
)
_RESULTS = frozenset(
    {"tool_call_response", "tool-result", "tool_result", "function_call_output", "function_result"}
    | {
        "server_tool_call_response",
        "custom_tool_call_output",
        "mcp_tool_result",
        "tool-return",
        "retry-prompt",
    }
)
# The Responses API names a tool that the provider runs by the item's type alone.
_HOSTED = frozenset({"web_search_call", "file_search_call", "code_interpreter_call", "computer_call"})
_CALL_KEYS = ("toolUse", "function_call", "functionCall")
_RESULT_KEYS = ("toolResult", "function_response", "functionResponse")
_ID_KEYS = ("call_id", "tool_call_id", "toolCallId", "toolUseId", "tool_use_id", "id")
_LIST_KEYS = ("messages", "contents", "choices", "candidates", "generations", "output", "input")


class Message(Struct, gc=False):
    role: str | None
    text: str | None = None
    calls: tuple[Call, ...] = ()
    results: tuple[Result, ...] = ()


def messages_in(value: Any) -> list[Any]:
    """The messages of a list, of a whole request or response, or of a lone message."""
    value = parsed(value)
    if type(value) is dict:
        value = next((value[key] for key in _LIST_KEYS if type(value.get(key)) is list), [value])
    if type(value) is not list:
        return []
    # LangChain sends a batch of one conversation, and takes a (role, text) pair for a message.
    is_batch = value and type(value[0]) is list and value[0] and type(value[0][0]) is not str
    return value[0] if is_batch else value


def read_message(raw: Any) -> Message:
    return _conventional(raw) or _any_shape(raw)


def _conventional(raw: Any) -> Message | None:
    """A short way through a message in the conventions' own shape, which most are."""
    try:
        (part,), role = raw["parts"], _ROLES[raw["role"]]
        kind = part["type"]
        if kind == "text" and role != "tool" and type(part["content"]) is str:
            return Message(role, as_text(part["content"]) or None)
        if kind == "tool_call" and (name := label(part["name"])):
            arguments = as_arguments(part["arguments"])
            return Message(role, None, (Call(name, label(part["id"]), arguments, skill_of(name, arguments)),))
        if kind == "tool_call_response" and len(part) == 3 and type(part["response"]) is str:
            text, failed = as_text(part["response"]), reports_failure(part["response"])
            return Message("tool", None, (), (Result(label(part["id"]), None, text and clip(text), failed),))
    except (KeyError, TypeError, ValueError):
        pass
    return None


def _any_shape(raw: Any) -> Message:
    raw = _unwrapped(raw)
    if type(raw) is list and len(raw) == 2:
        raw = {"role": raw[0], "content": raw[1]}
    if type(raw) is not dict:
        return Message(None, as_text(raw) if type(raw) is str else None)
    message = Message(_role(raw))
    content = first(raw, ("parts", "content", "contents", "blocks"))
    if message.role is None:
        _add_part(message, raw)
        if message.calls or message.results or message.text:
            message.role = "assistant" if message.calls else "tool" if message.results else None
            return message
    _add_content(message, content)
    if not message.calls and (calls := raw.get("tool_calls") or raw.get("toolCalls")):
        message.calls = tuple(call for call in map(read_call, listed(parsed(calls))) if call)
    if not message.calls and (call := read_call(raw.get("function_call"))):
        message.calls = (call,)
    if message.role == "tool" and not message.results:
        message.results = (_result(raw, message.text or content),)
    elif message.results and message.role == "user" and message.text is None:
        message.role = "tool"
    return message


def read_call(raw: Any) -> Call | None:
    if type(raw) is not dict:
        return None
    raw = raw.get("tool_call", raw)
    inner = first(raw, ("function", "server_tool_call"))
    body = raw | inner if type(inner) is dict else raw
    if not (name := label(first(body, ("name", "toolName", "tool_name")))):
        return None
    arguments = as_arguments(first(body, ("arguments", "args", "input", "tool_kwargs")))
    return Call(name, label(first(raw, _ID_KEYS)), arguments, skill_of(name, arguments))


def text_of(content: Any) -> str | None:
    """The text of a message's content, which may be a list of parts."""
    message = Message(None)
    _add_content(message, content)
    return message.text


def read_result(value: Any) -> Result:
    """What a tool returned, out of the message or the envelope that it may be in."""
    body = _unwrapped(parsed(value))
    if type(body) is dict:
        if "tool_call_id" in body and "content" in body:
            return _result(body, body["content"])
        if "content" in body and ("isError" in body or "is_error" in body):
            return _result(body, body["content"])
    elif type(body) is list and body and type(body[0]) is dict and ("text" in body[0] or "parts" in body[0]):
        message = read_message(body[0] if "parts" in body[0] else {"role": "tool", "content": body})
        if message.results:
            return message.results[0]
    text = as_text(body if type(body) is str else value)
    return Result(output=text and clip(text), is_error=reports_failure(body))


def _unwrapped(raw: Any) -> Any:
    """The message inside a choice, a candidate or one of LangChain's serialized objects."""
    while type(raw) is dict and "role" not in raw:
        if "lc" in raw and type(raw.get("kwargs")) is dict:
            raw = {"type": str(listed(raw.get("id"))[-1:]).lower()[2:].partition("message")[0]} | raw[
                "kwargs"
            ]
        elif type(raw.get("message")) is dict:
            raw = raw["message"]
        elif type(raw.get("data")) is dict and "content" in raw["data"]:
            raw = {"type": raw.get("type")} | raw["data"]
        elif type(raw.get("content")) is dict and "parts" in raw["content"]:
            raw = raw["content"]
        else:
            break
    return raw


def _role(raw: dict[str, Any]) -> str | None:
    role = raw.get("role") or raw.get("type") or raw.get("kind")
    if type(role) is not str:
        return None
    # An enum's member may arrive as "MessageRole.USER".
    return _ROLES.get(role) or _ROLES.get(role.rpartition(".")[2].lower().removesuffix("messagechunk"))


def _add_content(message: Message, content: Any) -> None:
    if type(content) is str and content.startswith("[{"):
        parts = parsed(content)
        if type(parts) is list:
            _add_content(message, parts)
            if message.text or message.calls or message.results:
                return
    if type(content) is dict:
        content = content["parts"] if "parts" in content else listed(content) or [content]
    for part in content if type(content) is list else (content,):
        _add_part(message, part)


def _add_part(message: Message, part: Any) -> None:
    if type(part) is dict:
        part = part.get("message_content", part)
        kind = part.get("type") or part.get("block_type") or part.get("part_kind")
        if type(kind) is not str:
            kind = None
        if kind in _CALLS or (kind is None and (inner := first(part, _CALL_KEYS))):
            if call := read_call(part if kind else inner):
                message.calls += (call,)
            return
        if kind in _RESULTS or (kind is None and (inner := first(part, _RESULT_KEYS))):
            body = part if kind else inner
            message.results += (_result(body, first(body, ("response", "result", "output", "content"))),)
            return
        if kind in _HOSTED:
            arguments = as_arguments(first(part, ("action", "queries", "code")))
            message.calls += (Call(kind.removesuffix("_call"), label(first(part, _ID_KEYS)), arguments),)
            return
        if kind not in _TEXTS or part.get("thought"):
            return
        part = part.get("text") or (part.get("content") if kind else None)
    if type(part) is str and (text := as_text(part)):
        message.text = text if message.text is None else f"{message.text}\n{text}"


def _result(holder: dict[str, Any], content: Any) -> Result:
    failed = holder.get("status") in ("error", "failed") or True in (
        holder.get("is_error"),
        holder.get("isError"),
    )
    failed = failed or holder.get("part_kind") == "retry-prompt"
    if type(content) is dict and content.keys() == {"type", "value"}:
        failed = failed or str(content["type"]).startswith("error")
        content = content["value"]
    text = (text_of(content) if type(content) is list else None) or as_text(content)
    failed = failed or reports_failure(content if type(content) is dict else text)
    name = label(first(holder, ("name", "toolName", "tool_name")))
    return Result(label(first(holder, _ID_KEYS)), name, text and clip(text), failed)
