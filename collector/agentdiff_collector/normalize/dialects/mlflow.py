"""MLflow Tracing, exported over OTLP.

https://mlflow.org/docs/latest/genai/tracing/opentelemetry/export/
"""

import re
from typing import Any

from agentdiff_collector.normalize.facts import Kind
from agentdiff_collector.normalize.reading import Dialect, Reading
from agentdiff_collector.normalize.usage import read_response
from agentdiff_collector.normalize.values import label, mapping, parsed
from agentdiff_collector.records import Span

_KINDS: dict[str, Kind] = {
    "LLM": "llm",
    "CHAT_MODEL": "llm",
    "TOOL": "tool",
    "AGENT": "agent",
    "WORKFLOW": "workflow",
    "CHAIN": "chain",
    "RETRIEVER": "retrieval",
}
_REQUEST = {
    "mlflow.llm.model": "model",
    "mlflow.llm.provider": "provider",
    "mlflow.chat.tools": "tool_definitions",
}
_USAGE = {
    "input_tokens": "input_tokens",
    "output_tokens": "output_tokens",
    "total_tokens": "total_tokens",
    "cache_read_input_tokens": "cache_read_tokens",
    "cache_creation_input_tokens": "cache_write_tokens",
}
# Spans are named `Class.method` where the framework has no name for them.
_METHOD = re.compile(r"\w+\.\w+")


def _read_span(span: Span, reading: Reading) -> None:
    attributes, facts = span.attributes, reading.facts
    declared = str(attributes.get("mlflow.spanType"))
    facts.kind = _KINDS.get(declared, facts.kind)
    facts.is_evaluator = facts.is_evaluator or declared == "EVALUATOR"
    facts.conversation = facts.conversation or label(attributes.get("mlflow.trace.session"))
    given: Any = parsed(attributes.get("mlflow.spanInputs"))
    returned: Any = attributes.get("mlflow.spanOutputs")
    if facts.kind in ("tool", "retrieval"):
        reading.name = reading.name or span.name
        reading.call_id = reading.call_id or attributes.get("tool_call_id")
        reading.arguments = reading.arguments or given
        reading.result = reading.result or returned
        return
    reading.inputs, reading.outputs = reading.inputs or given, reading.outputs or parsed(returned)
    if facts.kind == "llm":
        reading.take(attributes, _REQUEST)
        reading.take(mapping(attributes.get("mlflow.chat.tokenUsage")), _USAGE)
        reading.take(mapping(attributes.get("mlflow.llm.cost")), {"total_cost": "cost_usd"})
        read_response(reading, mapping(reading.outputs))
        reading.model = reading.model or mapping(given).get("model") or attributes.get("model")
    elif facts.kind == "agent" and not reading.name:
        named = attributes.get("name") or attributes.get("role")
        reading.name = named or (None if _METHOD.fullmatch(span.name) else span.name)


DIALECT = Dialect("mlflow", ("mlflow.spanType",), _read_span)
