"""LlamaIndex, whose instrumentors make a span of nearly every method, named `Class.method`."""

import re

from agentdiff_collector.normalize.reading import Dialect, Reading
from agentdiff_collector.normalize.values import call_arguments, first, mapping
from agentdiff_collector.records import Span

_AGENT_RUN = re.compile(r"(?:\w*Agent|AgentWorkflow)\.(?:run|workflow)")
_CURRENT_AGENT = re.compile(r"""current_agent_name\\?["']?[=:] ?\\?["']([^"'\\]+)""")
_OWN_SCOPE = "llamaindex.opentelemetry.tracer"
_OWN_CALL = re.compile(r"ToolCall\(tool_name='([^']*)', tool_kwargs=(.*?)(?:, tool_id='([^']*)'\))?$", re.S)
# The provider's own response is flattened into the event. Ollama has its counts at the top.
_RAW_USAGE = re.compile(r"response\.raw\.(?:usage\.|usage_metadata\.|(?=\w*eval_count$))(.+)")
_OWN_REQUEST = {
    "prompt": "inputs",
    "messages": "inputs",
    "model_dict.model": "model",
    "additional_kwargs.tools": "tool_definitions",
    "model_dict.model_name": "model",
    "response.raw.choices": "outputs",
    "response.raw.id": "response_id",
    "response.text": "outputs",
    "response.additional_kwargs.prompt_tokens": "input_tokens",
    "response.additional_kwargs.completion_tokens": "output_tokens",
}


def _read_span(span: Span, reading: Reading) -> None:
    facts = reading.facts
    if span.origin.scope_name == _OWN_SCOPE:
        _read_own_span(span, reading)
    if facts.kind == "llm" and "._prepare_" in span.name:
        # A method of the model's class that sends nothing.
        facts.kind = None
    elif facts.kind == "tool" or span.name.endswith("Tool.task"):
        facts.kind = "tool"
        reading.arguments = reading.arguments or span.attributes.get("traceloop.entity.input")
        reading.result = reading.result or span.attributes.get("traceloop.entity.output")
        _read_call(reading)
    elif _AGENT_RUN.fullmatch(span.name):
        facts.kind, reading.name = "agent", None
        reading.inputs = reading.outputs = None
    elif facts.kind == "chain":
        if span.name.endswith((".run_agent_step", "Agent.task", "AgentWorkflow.task")):
            event = first(span.attributes, ("input.value", "traceloop.entity.output"))
            named = _CURRENT_AGENT.search(str(event))
            facts.agent = named[1] if named else None
        if "Agent" in span.name:
            # Only the reprs of the workflow's events.
            reading.inputs = reading.outputs = None


def _read_own_span(span: Span, reading: Reading) -> None:
    """LlamaIndex's own exporter has the requests in events, and only a repr of each tool call."""
    events = {event.name: event.attributes for event in span.events}
    summary = str(span.attributes.get("llamaindex.step.input_summary"))
    if method := next((name for name in ("LLMChat", "LLMCompletion") if f"{name}StartEvent" in events), None):
        reading.facts.kind = "llm"
        fields = events[f"{method}StartEvent"] | events.get(f"{method}EndEvent", {})
        reading.take(fields, _OWN_REQUEST)
        usage = {key: found[1] for key in fields if (found := _RAW_USAGE.match(key))}
        reading.add_usage({name: fields[key] for key, name in usage.items()})
    elif span.name.endswith(("Tool.call", "Tool.acall")) and (call := _OWN_CALL.match(summary)):
        reading.facts.kind = "tool"
        reading.name, reading.arguments, reading.call_id = call.groups()


def _read_call(reading: Reading) -> None:
    reading.arguments, returned = call_arguments(reading.arguments), mapping(reading.result)
    if "raw_output" in returned:
        reading.name = returned.get("tool_name") or reading.name
        reading.result = returned["raw_output"]
        reading.error = reading.error or returned.get("is_error")


DIALECT = Dialect(
    "llamaindex",
    (),
    _read_span,
    scopes=(
        "openinference.instrumentation.llama_index",
        "opentelemetry.instrumentation.llamaindex",
        _OWN_SCOPE,
    ),
)
