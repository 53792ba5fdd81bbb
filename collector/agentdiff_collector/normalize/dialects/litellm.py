"""LiteLLM's `otel` callback, which gives the name of the Python function for the operation.

https://docs.litellm.ai/docs/observability/opentelemetry_integration
"""

import re

from agentdiff_collector.normalize.reading import Dialect, Reading
from agentdiff_collector.normalize.usage import read_response
from agentdiff_collector.normalize.values import first, label, mapping, parsed
from agentdiff_collector.records import Span

_REQUESTS = re.compile(
    r"chat|a?(?:completion|text_completion|responses|generate_content(?:_stream)?)|anthropic_messages"
)
_RAW = {
    "input": "inputs",
    "contents": "inputs",
    "messages": "inputs",
    "system": "system_prompt",
    "tools": "tool_definitions",
    "output": "outputs",
    "candidates": "outputs",
    "choices": "outputs",
}


def _read_span(span: Span, reading: Reading) -> None:
    attributes, facts = span.attributes, reading.facts
    if span.name == "raw_gen_ai_request":
        _read_raw_request(span, reading)
        return
    if _REQUESTS.fullmatch(str(first(attributes, ("llm.request.type", "gen_ai.operation.name")))):
        facts.kind = "llm"
    if facts.kind == "llm":
        facts.request_id = label(attributes.get("litellm.call_id"))
        reading.add_usage(attributes.get("metadata.usage_object"))
        reading.take(mapping(attributes.get("hidden_params")), {"response_cost": "cost_usd"})
        reading.take(attributes, {"gen_ai.cost.total_cost": "cost_usd", "litellm.cost.total": "cost_usd"})


def _read_raw_request(span: Span, reading: Reading) -> None:
    """The provider's own request and response, with each field as `llm.<provider>.<field>`.

    Inside a span of the application, LiteLLM writes each request's attributes over that span's. These spans
    are then the only record of all but the last request.
    """
    fields = {
        key.split(".", 2)[-1]: value for key, value in span.attributes.items() if key.startswith("llm.")
    }
    if "embed" in str(fields.get("model")) or not fields.keys() & {"messages", "contents", "input", "usage"}:
        reading.facts.kind, reading.facts.is_bookkeeping = None, True
        return
    reading.facts.kind = "llm"
    reading.take(fields, _RAW)
    if "content" in fields:
        reading.outputs = [{"role": "assistant", "content": parsed(fields["content"])}]
    read_response(
        reading, {key: parsed(value) for key, value in fields.items() if key not in ("messages", "tools")}
    )


DIALECT = Dialect("litellm", ("litellm.", "gen_ai.cost.total_cost"), _read_span, scopes=("litellm",))
