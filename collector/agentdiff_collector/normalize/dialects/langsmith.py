"""LangSmith's OpenTelemetry export, which puts a run's whole input and output in the old GenAI attributes.

https://docs.langchain.com/langsmith/trace-with-opentelemetry
"""

from agentdiff_collector.normalize.facts import Kind
from agentdiff_collector.normalize.reading import Dialect, Reading
from agentdiff_collector.normalize.values import mapping
from agentdiff_collector.records import Span

_KINDS: dict[str, Kind] = {"llm": "llm", "tool": "tool", "retriever": "retrieval", "chain": "chain"}
_CACHE = {"cache_read": "cache_read_tokens", "cache_creation": "cache_write_tokens"}


def _read_span(span: Span, reading: Reading) -> None:
    attributes, facts = span.attributes, reading.facts
    facts.kind = _KINDS.get(str(attributes.get("langsmith.span.kind")).lower())
    if facts.kind in ("tool", "retrieval"):
        reading.name = attributes.get("gen_ai.tool.name") or span.name
        reading.arguments = attributes.get("gen_ai.prompt")
        returned = attributes.get("gen_ai.completion")
        reading.result = mapping(returned).get("output", returned)
    elif facts.kind == "llm":
        usage = mapping(attributes.get("langsmith.metadata.usage_metadata"))
        inputs = attributes.get("gen_ai.usage.input_token_details") or usage.get("input_token_details")
        outputs = attributes.get("gen_ai.usage.output_token_details") or usage.get("output_token_details")
        reading.take(mapping(inputs), _CACHE)
        reading.take(mapping(outputs), {"reasoning": "reasoning_tokens"})


DIALECT = Dialect("langsmith", ("langsmith.span.kind",), _read_span)
