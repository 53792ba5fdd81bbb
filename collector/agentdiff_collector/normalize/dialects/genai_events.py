"""The older GenAI conventions, with one event for each message: a log record, or an event of the span."""

from typing import Any

from agentdiff_collector.normalize.reading import Dialect, Reading, event_name
from agentdiff_collector.normalize.values import mapping, parsed
from agentdiff_collector.records import Attributes, Log, Span

_ROLES = {f"gen_ai.{role}.message": role for role in ("system", "user", "assistant", "tool")}
_CHOICE = "gen_ai.choice"


def _read_span(span: Span, reading: Reading) -> None:
    if not span.events and "events" not in span.attributes:
        return
    events = [(event.name, _body(event.attributes)) for event in span.events]
    # Logfire and early Pydantic AI keep the same events in one attribute.
    if type(listed := parsed(span.attributes.get("events"))) is list:
        events += [(str(item.get("event.name")), item) for item in listed if type(item) is dict]
    sent, choices = [], []
    for name, body in events:
        if name in _ROLES:
            sent.append({"role": _ROLES[name]} | body)
        elif name == _CHOICE:
            choices.append(body)
        elif name == "gen_ai.content.prompt":
            reading.inputs = body.get("gen_ai.prompt")
        elif name == "gen_ai.content.completion":
            reading.outputs = body.get("gen_ai.completion")
    if reading.facts.kind == "tool":
        _read_tool(reading, sent, choices)
        return
    if sent and reading.inputs is None:
        reading.inputs = sent
    if choices and reading.outputs is None:
        reading.outputs = [_answer(choices[0])]


def _read_tool(reading: Reading, sent: list[dict[str, Any]], choices: list[dict[str, Any]]) -> None:
    """Strands describes a tool call as an exchange: a message to the tool, and its choice."""
    if reading.arguments is None and sent:
        reading.arguments = sent[0].get("content")
    if reading.result is None and choices:
        reading.result = choices[0].get("message")


def _read_log(log: Log, reading: Reading) -> None:
    name, facts = event_name(log), reading.facts
    if name not in _ROLES and name != _CHOICE:
        return
    body = mapping(log.body) or _body(log.attributes)
    if name in _ROLES:
        facts.kind, facts.role = "message", _ROLES[name]
        if facts.role != "assistant":
            reading.inputs = [_message(facts.role, body)]
    elif not body.get("index"):
        facts.kind = "message"
        reading.outputs = [_answer(body)]
        reading.finish_reason = body.get("finish_reason")


def _body(attributes: Attributes) -> dict[str, Any]:
    return mapping(attributes.get("gen_ai.event.content")) or attributes


def _message(role: str, body: dict[str, Any]) -> dict[str, Any]:
    # Google's instrumentors log every message as the user's, with the real role inside.
    content = body.get("content")
    return content if type(content) is dict and content.get("role") else {"role": role} | body


def _answer(choice: dict[str, Any]) -> dict[str, Any]:
    message = choice.get("message", choice)
    return {"role": "assistant"} | (choice | message if type(message) is dict else {"content": message})


DIALECT = Dialect("genai", ("gen_ai.",), _read_span, _read_log)
