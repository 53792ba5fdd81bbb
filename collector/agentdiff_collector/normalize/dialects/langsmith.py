"""LangSmith's OpenTelemetry export, which puts a run's whole input and output in the old GenAI attributes.

https://docs.langchain.com/langsmith/trace-with-opentelemetry
"""

from agentdiff_collector.normalize.facts import Kind
from agentdiff_collector.normalize.reading import Dialect, Reading
from agentdiff_collector.normalize.usage import read_response
from agentdiff_collector.normalize.values import mapping
from agentdiff_collector.records import Span

_KINDS: dict[str, Kind] = {"llm": "llm", "tool": "tool", "retriever": "retrieval", "chain": "chain"}
_DETAILS = ("input_token_details", "output_token_details")


def _read_span(span: Span, reading: Reading) -> None:
    attributes, facts = span.attributes, reading.facts
    facts.kind = _KINDS.get(str(attributes.get("langsmith.span.kind")).lower())
    if facts.kind in ("tool", "retrieval"):
        reading.name = attributes.get("gen_ai.tool.name") or span.name
        reading.arguments = attributes.get("gen_ai.prompt")
        returned = attributes.get("gen_ai.completion")
        reading.result = mapping(returned).get("output", returned)
    elif facts.kind == "llm":
        reading.add_usage(attributes.get("langsmith.metadata.usage_metadata"))
        reading.add_usage({key: mapping(attributes.get(f"gen_ai.usage.{key}")) for key in _DETAILS})
        read_response(reading, mapping(attributes.get("gen_ai.completion")))


DIALECT = Dialect("langsmith", ("langsmith.span.kind",), _read_span)
