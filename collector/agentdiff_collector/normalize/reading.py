"""What a dialect is, and the form that it fills in."""

from collections.abc import Callable
from typing import Any, NamedTuple

from msgspec import Struct

from agentdiff_collector.normalize.facts import Facts
from agentdiff_collector.normalize.values import mapping
from agentdiff_collector.records import Attributes, Log, Span


class Reading(Struct, gc=False):
    """Where a record keeps each thing, as raw values.

    Several dialects may fill one in, each overruling those before it. Only then are the values parsed, so
    content that a span repeats under several names is parsed once.
    """

    facts: Facts
    """For what needs no parsing, such as the kind."""
    name: Any = None
    """Of the tool, agent or retriever."""
    model: Any = None
    provider: Any = None
    response_id: Any = None
    finish_reason: Any = None
    system_prompt: Any = None
    inputs: Any = None
    outputs: Any = None
    tool_definitions: Any = None
    call_id: Any = None
    arguments: Any = None
    result: Any = None
    error: Any = None

    input_tokens: Any = None
    output_tokens: Any = None
    total_tokens: Any = None
    cache_read_tokens: Any = None
    cache_write_tokens: Any = None
    reasoning_tokens: Any = None
    cost_usd: Any = None
    cache_is_apart: bool = False
    """The instrumentor is known to leave cached tokens out of its input count."""
    usage_objects: tuple[Attributes, ...] = ()
    """Usage as the provider or the framework gave it, in any spelling."""

    def add_usage(self, value: Any) -> None:
        if value and (usage := mapping(value)):
            self.usage_objects += (usage,)

    def take(self, attributes: Attributes, fields: dict[str, str]) -> None:
        """Copy each attribute named in `fields` to its field. Of two for one field, the later wins."""
        for key in filter(attributes.__contains__, fields):
            if (value := attributes[key]) is not None and value != "":
                setattr(self, fields[key], value)


class Dialect(NamedTuple):
    name: str
    marks: tuple[str, ...]
    """Beginnings of attribute names, of which any one shows that a record may be in this dialect."""
    read_span: Callable[[Span, Reading], None] | None = None
    read_log: Callable[[Log, Reading], None] | None = None
    span_names: tuple[str, ...] = ()
    """Beginnings of span names that show the same."""
    scopes: tuple[str, ...] = ()
    """Beginnings of instrumentation scopes that show the same."""


def event_name(log: Log) -> str:
    return log.event_name or str(log.attributes.get("event.name") or "")
