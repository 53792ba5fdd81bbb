"""What the proxy has to know about an API, and the message shape of the GenAI conventions that all map to."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from agentdiff.capture.proxy.bodies import parsed_json
from agentdiff.model.conventions import present
from agentdiff_collector.normalize.facts import Facts, Usage
from agentdiff_collector.normalize.reading import Reading
from agentdiff_collector.normalize.usage import usage_of
from agentdiff_collector.normalize.values import label

Json = dict[str, Any]
Part = Json
Message = Json
"""A `role` and a list of `parts`, as in `gen_ai.input.messages`."""


@dataclass(kw_only=True)
class Response:
    id: str | None = None
    model: str | None = None
    messages: list[Message] = field(default_factory=list)
    """One for each choice, with its `finish_reason`."""
    usage: Usage = field(default_factory=Usage)
    error: Any = None
    """The provider's error object, or a text."""
    references: Sequence[str] = ()
    """The ids by which a later request may refer to this response without repeating it."""

    def __post_init__(self) -> None:
        # A compatible server can put any JSON anywhere.
        self.id, self.model = label(self.id), label(self.model)
        self.references = list(filter(None, map(label, self.references)))
        for message in self.messages:
            message["finish_reason"] = label(message["finish_reason"])


@dataclass(frozen=True, kw_only=True)
class Api:
    provider: str
    operation: str | None = "chat"
    """None if its requests are no steps of the agent. They get no span, but can be replayed."""
    path: re.Pattern[str]
    """Matches the end of a request's path. A group named `model` gives the model."""
    history_key: str = "messages"
    instruction_keys: Sequence[str] = ()
    read_message: Callable[[Any], Message]
    """Reads one item of a request's history."""
    read_instructions: Callable[[Any], list[Part]] = lambda _: []
    read_tool: Callable[[Json], list[Json]] = lambda _: []
    """Reads one item of a request's `tools`, which may define several."""
    read_references: Callable[[Json], list[str]] = lambda _: []
    """The ids of earlier responses, kept by the provider, that a request builds on."""
    is_stateful: Callable[[Json], bool] = lambda _: False
    """Whether a request changes something at the provider that later requests rely on."""
    join_events: Callable[[list[Json]], Json]
    """Turns the events of a stream into the body that an unstreamed response would have had."""
    read_response: Callable[[Json], Response]


def text_part(text: Any, kind: str = "text") -> list[Part]:
    return [{"type": kind, "content": text}] if text and isinstance(text, str) else []


def call_part(call_id: Any, name: Any, arguments: Any, kind: str = "tool_call") -> Part:
    """Arguments that are not valid JSON are kept as the text that the model wrote."""
    if isinstance(arguments, str):
        try:
            arguments = parsed_json(arguments or "{}")
        except ValueError:
            arguments = str(arguments)
    return {
        "type": kind,
        "id": label(call_id),
        "name": label(name),
        "arguments": {} if arguments is None else arguments,
    }


def result_part(call_id: Any, result: Any, *, name: Any = None, is_error: bool = False) -> Part:
    part = {"type": "tool_call_response", "id": label(call_id), "response": result}
    return part | present({"name": label(name), "is_error": is_error or None})


def content_parts(content: Any) -> list[Part]:
    """Reads a text or a list of blocks. Of an image, a sound or a file, only the type is kept."""
    if not isinstance(content, list):
        return text_part(content)
    parts = []
    for block in content:
        if isinstance(block, str):
            parts += text_part(block)
        elif "text" in block or "refusal" in block:
            parts += text_part(block.get("text") or block.get("refusal"))
        else:
            parts.append({"type": label(block.get("type")) or "unknown"})
    return parts


def result_text(content: Any) -> Any:
    """A tool's result as one text, if it came as a list of blocks."""
    if not isinstance(content, list):
        return content
    return "\n".join(part.get("content") or f"<{part['type']}>" for part in content_parts(content))


def tool_definition(tool: Json, schema: Any) -> Json:
    """Other fields are left out, since those of a remote tool can hold its credentials."""
    kind = tool.get("type") or "function"
    name = tool.get("name") or tool.get("server_label") or kind
    return present({"type": kind, "name": name, "description": tool.get("description"), "parameters": schema})


def read_usage(reported: Any) -> Usage:
    """Reads any provider's usage. Cached tokens end up within the input, and reasoning within the output."""
    reading = Reading(Facts())
    reading.add_usage(reported)
    return usage_of(reading) or Usage()
