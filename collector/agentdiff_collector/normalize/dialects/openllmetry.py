"""OpenLLMetry, the dialect of Traceloop's instrumentors: the GenAI conventions, with additions.

https://github.com/traceloop/openllmetry/tree/main/packages/opentelemetry-semantic-conventions-ai
"""

import re
from typing import Any

from agentdiff_collector.normalize.facts import Kind
from agentdiff_collector.normalize.reading import Dialect, Reading
from agentdiff_collector.normalize.values import call_arguments, first, nested, parsed
from agentdiff_collector.records import Span

_KINDS: dict[str, Kind] = {"workflow": "chain", "task": "chain", "agent": "agent", "tool": "tool"}
_AGNO_RESULT = re.compile(r"status='(success|failure)' result=(.*) error=(.*) updated_session_state=", re.S)
_REQUEST = {"llm.usage.total_tokens": "total_tokens", "llm.usage.reasoning_tokens": "reasoning_tokens"}


def _read_span(span: Span, reading: Reading) -> None:
    attributes, facts = span.attributes, reading.facts
    declared = _KINDS.get(str(attributes.get("traceloop.span.kind")))
    if request_type := attributes.get("llm.request.type"):
        facts.kind = "llm" if request_type in ("chat", "completion") else None
        facts.is_bookkeeping = request_type in ("embedding", "rerank")
    # A workflow or a task says less than an operation does; an agent or a tool says more.
    operation = request_type or attributes.get("gen_ai.operation.name")
    if declared and not (declared == "chain" and facts.kind and operation):
        facts.kind = declared
    given, returned = attributes.get("traceloop.entity.input"), attributes.get("traceloop.entity.output")
    if facts.kind == "llm":
        reading.take(attributes, _REQUEST)
        reading.tool_definitions = reading.tool_definitions or nested(attributes, "llm.request.functions.")
    elif facts.kind == "tool":
        name = first(attributes, ("gen_ai.tool.name", "traceloop.entity.name"))
        reading.name = name or span.name.removesuffix(".tool")
        reading.arguments = _given(reading.arguments or given)
        reading.result = _returned(reading.result or returned)
        if type(returned) is str and (agno := _AGNO_RESULT.match(returned)):
            reading.result = agno[2 if agno[1] == "success" else 3].strip("'")
            reading.error = agno[1] == "failure"
    elif facts.kind == "chain" and span.parent_span_id and attributes.get("traceloop.span.kind") == "task":
        return
    elif facts.kind is not None:
        reading.name = reading.name or attributes.get("traceloop.entity.name")
        reading.inputs = reading.inputs or _given(given)
        reading.outputs = reading.outputs or _returned(returned)


def _given(value: Any) -> Any:
    """The input, out of an envelope that is full of ids which are new on every run."""
    envelope = parsed(value)
    if type(envelope) is dict and "kwargs" in envelope and ("inputs" in envelope or "input_str" in envelope):
        return first(envelope, ("inputs", "input_str"))
    return call_arguments(envelope)


def _returned(value: Any) -> Any:
    envelope = parsed(value)
    if type(envelope) is dict and "kwargs" in envelope and ("output" in envelope or "outputs" in envelope):
        return first(envelope, ("output", "outputs"))
    return value


DIALECT = Dialect("openllmetry", ("traceloop.", "llm.request.type"), _read_span)
