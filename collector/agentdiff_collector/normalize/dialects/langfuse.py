"""The Langfuse SDKs' attributes. The importer of Langfuse's exports writes the same.

https://langfuse.com/integrations/native/opentelemetry
"""

from typing import Any

from agentdiff_collector.normalize.facts import Kind
from agentdiff_collector.normalize.reading import Dialect, Reading
from agentdiff_collector.normalize.spellings import PARTS_APART
from agentdiff_collector.normalize.usage import read_response
from agentdiff_collector.normalize.values import call_arguments, first, label, mapping
from agentdiff_collector.records import Span

_PREFIX = "langfuse.observation."
_KINDS: dict[str, Kind] = {
    "generation": "llm",
    "tool": "tool",
    "agent": "agent",
    "retriever": "retrieval",
    "chain": "chain",
    "span": "chain",
}
_AI_SDK_LOOPS = ("ai.generateText", "ai.streamText", "ai.generateObject", "ai.streamObject")


def _read_span(span: Span, reading: Reading) -> None:
    attributes, facts = span.attributes, reading.facts
    own = {key.removeprefix(_PREFIX): value for key, value in attributes.items() if key.startswith(_PREFIX)}
    declared = str(own.get("type") or ("generation" if "model.name" in own else "span")).lower()
    facts.conversation = facts.conversation or label(attributes.get("langfuse.session.id"))
    facts.is_evaluator = facts.is_evaluator or declared == "evaluator"
    if declared == "embedding":
        facts.kind, facts.is_bookkeeping = None, True
    # Langfuse files another instrumentor's spans under its own few types, which say less.
    elif facts.kind is None and not span.name.startswith("ai.embed"):
        facts.kind = "workflow" if span.name in _AI_SDK_LOOPS else _KINDS.get(declared)
        if facts.kind == "agent" and "metadata.langgraph_node" in own:
            # Its LangChain handler takes every graph node with "agent" in its name for an agent.
            facts.kind = "chain"
    if str(own.get("level")).upper() == "ERROR":
        reading.error = reading.error or own.get("status_message") or True
    given = call_arguments(own.get("input", attributes.get("langfuse.trace.input")))
    returned = own.get("output", attributes.get("langfuse.trace.output"))
    if facts.kind in ("tool", "retrieval"):
        reading.name = reading.name or span.name
        reading.arguments = given if reading.arguments is None else reading.arguments
        reading.result = returned if reading.result is None else reading.result
        return
    reading.inputs = reading.inputs or given
    reading.outputs = returned or reading.outputs
    if facts.kind == "agent" and declared == "agent":
        reading.name = reading.name or span.name
    elif facts.kind == "llm":
        _read_request(own, given, reading)


def _read_request(own: dict[str, Any], given: Any, reading: Reading) -> None:
    reading.model = reading.model or first(own, ("model.name", "model"))
    reading.tool_definitions = reading.tool_definitions or mapping(given).get("tools")
    if usage := mapping(own.get("usage_details")):
        # Langfuse bills each key by itself, so its `input` and `output` leave out what other keys count.
        reading.add_usage(usage | ({PARTS_APART: ("cache", "reasoning")} if "input" in usage else {}))
    if costs := mapping(own.get("cost_details")):
        parts = [cost for cost in costs.values() if type(cost) in (int, float)]
        reading.cost_usd = costs.get("total", sum(parts) if parts else None)
    if "usage" in (response := mapping(reading.outputs)):
        read_response(reading, response)


DIALECT = Dialect("langfuse", (_PREFIX, "langfuse.trace."), _read_span)
