"""Mastra's OpenTelemetry exporter: the GenAI conventions, with its own type on every span.

https://github.com/mastra-ai/mastra/tree/main/observability/otel-exporter
"""

from agentdiff_collector.normalize.reading import Dialect, Reading
from agentdiff_collector.normalize.values import label, mapping
from agentdiff_collector.records import Span


def _read_span(span: Span, reading: Reading) -> None:
    attributes, facts = span.attributes, reading.facts
    declared = str(attributes.get("mastra.span.type"))
    facts.conversation = facts.conversation or label(attributes.get("mastra.metadata.threadId"))
    if declared == "model_inference":
        # In some versions the span named `chat` is the whole tool loop, and these are its requests.
        facts.kind = "llm"
    elif declared == "agent_run":
        reading.take(attributes, {"mastra.agent_run.input": "inputs"})
        returned = attributes.get("mastra.agent_run.output")
        reading.outputs = mapping(returned).get("text") or reading.outputs
    elif declared.startswith("scorer_"):
        facts.is_evaluator = True
    elif facts.kind is None:
        facts.is_bookkeeping = True


DIALECT = Dialect("mastra", ("mastra.span.type",), _read_span)
