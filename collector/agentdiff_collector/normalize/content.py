"""The little that is kept of a request's and a response's content."""

import re
from functools import lru_cache
from typing import Any

import msgspec

from agentdiff_collector.normalize.facts import Facts, FinishReason
from agentdiff_collector.normalize.messages import messages_in, read_message, text_of
from agentdiff_collector.normalize.text import clip, clip_prompt, digest
from agentdiff_collector.normalize.values import as_text, first, is_cut_short, label, listed, mapping, parsed

CUT_SHORT = "content was cut short"
_QUESTION_KEYS = (
    "task",
    "user_prompt",
    "prompt",
    "user_msg",
    "input",
    "query",
    "question",
    "message",
    "new_message",
)
_ANSWER_KEYS = ("final_output", "output", "response", "answer", "result", "raw")
_SCHEMA_KEYS = ("parameters", "inputSchema", "input_schema", "parameters_json_schema")
# What CrewAI and smolagents put around the user's words, whichever instrumentor reports them.
_TEMPLATE = re.compile(r"\s*+(?:Current Task: (.*?)\n\nThis is the expected criteria|New task:\n(.*))", re.S)
_FINISH_REASONS: tuple[tuple[re.Pattern[str], FinishReason], ...] = (
    (re.compile(r"(?<!unexpected_)tool.?(?:call|use)|(?<!malformed_)function_call"), "tool_calls"),
    (re.compile(r"length|max_(?:output_)?tokens|context_window"), "length"),
    (re.compile(r"refusal|content.filter|safety|guardrail|prohibited|blocklist|recitation"), "refusal"),
    (re.compile(r"stop|end_turn|complete"), "stop"),
)

Definitions = tuple[tuple[str, str], ...]


def read_inputs(facts: Facts, value: Any) -> None:
    """Set the prompts and the newest tool results. The middle of a long history is never looked at."""
    value = _whole(facts, value)
    if type(value) is dict:
        if system := first(value, ("system", "instructions")):
            read_system_prompt(facts, system)
        if "role" not in value and not any(type(value.get(key)) is list for key in ("messages", "input")):
            value = first(value, _QUESTION_KEYS) or value
    if type(value) is str:
        facts.prompt = _prompt(as_text(value))
    elif raw := messages_in(value):
        facts.history = len(raw)
        _read_history(facts, raw)


def _read_history(facts: Facts, raw: list[Any]) -> None:
    instructions = []
    for item in raw:
        if (opening := read_message(item)).role != "system":
            break
        instructions.append(opening.text or "")
    # Pydantic AI's own messages each carry the instructions.
    carried = raw[-1].get("instructions") if type(raw[-1]) is dict else None
    facts.system_prompt = facts.system_prompt or _instructions("\n".join(instructions) or as_text(carried))
    # What came before the model last spoke is history: an earlier turn, or examples.
    for index in reversed(range(len(instructions), len(raw))):
        item, has_news = raw[index], facts.prompt or facts.results
        if has_news and type(item) is dict and item.get("role") == "assistant":
            break
        message = opening if index == len(instructions) else read_message(item)
        facts.results = message.results + facts.results
        if message.role == "assistant" and (has_news or message.results):
            break
        if message.role == "user" and message.text:
            facts.prompt = _prompt(message.text)
    if facts.prompt is None and opening.role == "user":
        facts.prompt = _prompt(opening.text)


def read_outputs(facts: Facts, value: Any) -> None:
    """Set what the model said and asked for."""
    value = _whole(facts, value)
    if type(value) is str:
        facts.output = _answer(as_text(value))
        return
    chosen = False
    for item in messages_in(value):
        message = read_message(item)
        for call in message.calls:
            call.tentative = chosen
        facts.calls += message.calls
        facts.results += message.results
        if message.role != "tool":
            facts.output = facts.output or _answer(message.text)
        # Messages that say why they ended are alternatives by the conventions, but some instrumentors
        # write the items of one response that way.
        chosen = chosen or (
            type(item) is dict and "finish_reason" in item and bool(message.calls or message.text)
        )


def read_answer(facts: Facts, value: Any) -> None:
    """Set an agent's final answer, from a text, a result object or the whole conversation."""
    body = _whole(facts, value)
    if type(body) is dict and "messages" not in body and "role" not in body:
        body = first(body, _ANSWER_KEYS) or body
    if type(body) is str:
        facts.output = _answer(as_text(body))
    elif raw := messages_in(body):
        message = read_message(raw[-1])
        if message.role in ("assistant", None):
            facts.output = _answer(message.text)


def finish_reason(value: Any) -> FinishReason | None:
    """Why the model stopped, from any provider's word for it, or from a list of such words."""
    return None if value is None else _finish_reason(str(value).lower())


@lru_cache(maxsize=32)
def _finish_reason(words: str) -> FinishReason | None:
    return next((reason for pattern, reason in _FINISH_REASONS if pattern.search(words)), None)


def read_system_prompt(facts: Facts, value: Any) -> None:
    facts.system_prompt = _system_prompt(value) if type(value) is str else _instructions(text_of(value))


@lru_cache(maxsize=32)
def _system_prompt(text: str) -> str | None:
    return _instructions(text_of(text))


def tool_definitions(value: Any) -> Definitions | None:
    return _definitions(value if type(value) is str else msgspec.json.encode(value).decode())


# Every request of an agent repeats them, and they are often most of the span.
@lru_cache(maxsize=32)
def _definitions(text: str) -> Definitions | None:
    tools = declared_tools(text).items()
    return (
        tuple(sorted((name, digest(msgspec.json.encode(own, order="sorted"))) for name, own in tools)) or None
    )


def declared_tools(value: Any) -> dict[str, tuple[Any, Any]]:
    """Each tool's description and schema, by its name."""
    found = {}
    for item in listed(parsed(value)):
        tool = mapping(item)
        tool = mapping(mapping(tool.get("tool")).get("json_schema")) or tool
        for declared in listed(tool.get("function_declarations")) or [mapping(tool.get("function")) or tool]:
            if name := label(declared.get("name") or declared.get("type")):
                found[name] = (declared.get("description"), parsed(first(declared, _SCHEMA_KEYS)))
    return found


def _whole(facts: Facts, value: Any) -> Any:
    value = parsed(value)
    if type(value) is not str or not is_cut_short(value):
        return value
    if CUT_SHORT not in facts.gaps:
        facts.gaps += (CUT_SHORT,)
    return None


def _prompt(text: str | None) -> str | None:
    if text and (wrapped := _TEMPLATE.match(text)):
        text = wrapped[1] or wrapped[2]
    return clip_prompt(text.strip()) or None if text else None


def _instructions(text: str | None) -> str | None:
    # Every request repeats them, so they would be most of all the facts.
    return clip_prompt(text.strip(), 600) or None if text else None


def _answer(text: str | None) -> str | None:
    return clip(text.strip()) or None if text else None
