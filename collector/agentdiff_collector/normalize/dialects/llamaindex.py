"""LlamaIndex, whose instrumentors make a span of nearly every method, named `Class.method`."""

import re

from agentdiff_collector.normalize.reading import Dialect, Reading
from agentdiff_collector.normalize.values import mapping
from agentdiff_collector.records import Span

_AGENT_RUN = re.compile(r"(?:\w*Agent|AgentWorkflow)\.(?:run|workflow)")
_CURRENT_AGENT = re.compile(r"""current_agent_name\\?["']?[=:] ?\\?["']([^"'\\]+)""")


def _read_span(span: Span, reading: Reading) -> None:
    facts = reading.facts
    if facts.kind == "llm" and "._prepare_" in span.name:
        # A method of the model's class that sends nothing.
        facts.kind = None
    elif facts.kind == "tool":
        _read_call(reading)
    elif _AGENT_RUN.fullmatch(span.name):
        facts.kind, reading.name = "agent", None
        reading.inputs = reading.outputs = None
    elif facts.kind == "chain":
        if ".run_agent_step" in span.name:
            named = _CURRENT_AGENT.search(str(span.attributes.get("input.value") or reading.inputs))
            facts.agent = named[1] if named else None
        if "Agent" in span.name:
            # Only the reprs of the workflow's events.
            reading.inputs = reading.outputs = None


def _read_call(reading: Reading) -> None:
    given, returned = mapping(reading.arguments), mapping(reading.result)
    if given.keys() == {"kwargs"}:
        reading.arguments = given["kwargs"]
    if "raw_output" in returned:
        reading.name = returned.get("tool_name") or reading.name
        reading.result = returned["raw_output"]
        reading.error = reading.error or returned.get("is_error")


DIALECT = Dialect(
    "llamaindex",
    (),
    _read_span,
    scopes=("openinference.instrumentation.llama_index", "opentelemetry.instrumentation.llamaindex"),
)
