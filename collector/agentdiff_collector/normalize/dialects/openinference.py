"""OpenInference, the dialect of Arize's instrumentors.

https://github.com/Arize-ai/openinference/blob/main/spec/semantic_conventions.md
"""

import re

from agentdiff_collector.normalize.facts import Kind
from agentdiff_collector.normalize.reading import Dialect, Reading
from agentdiff_collector.normalize.usage import read_response
from agentdiff_collector.normalize.values import call_arguments, first, mapping, nested
from agentdiff_collector.records import Attributes, Span

_KINDS: dict[str, Kind] = {
    "LLM": "llm",
    "TOOL": "tool",
    "AGENT": "agent",
    "CHAIN": "chain",
    "RETRIEVER": "retrieval",
}
_REQUEST = {
    "llm.model_name": "model",
    "llm.response.model_name": "model",
    "llm.system": "provider",
    "llm.provider": "provider",
    "llm.finish_reason": "finish_reason",
    "llm.token_count.prompt": "input_tokens",
    "llm.token_count.completion": "output_tokens",
    "llm.token_count.total": "total_tokens",
    "llm.token_count.prompt_details.cache_read": "cache_read_tokens",
    "llm.token_count.prompt_details.cache_write": "cache_write_tokens",
    "llm.token_count.completion_details.reasoning": "reasoning_tokens",
    "llm.cost.total": "cost_usd",
}
_OF_A_REQUEST = ("llm.token_count.", "llm.input_messages.", "llm.output_messages.")
_METHOD = re.compile(r"\.(?:a?run|_execute_core)$")
_CALL = {
    "tool.name": "name",
    "tool.id": "call_id",
    "tool_call.id": "call_id",
    "input.value": "arguments",
    "tool_call.function.arguments": "arguments",
    "output.value": "result",
}


def _read_span(span: Span, reading: Reading) -> None:
    attributes, facts = span.attributes, reading.facts
    declared = str(attributes.get("openinference.span.kind", "")).upper()
    if declared in ("", "UNKNOWN"):
        # The SDK's limit on attributes may have dropped the kind.
        if facts.kind is None and not any(key.startswith("embedding.") for key in attributes):
            facts.kind = "llm" if any(key.startswith(_OF_A_REQUEST) for key in attributes) else None
    else:
        facts.kind = _KINDS.get(declared)
    if span.name.startswith("handoff") and span.origin.scope_name.endswith("openai_agents"):
        # It has neither the name nor the arguments of the call, which the request's output has.
        facts.kind = None
    facts.is_evaluator = facts.is_evaluator or declared == "EVALUATOR"
    facts.is_bookkeeping = facts.is_bookkeeping or declared in ("EMBEDDING", "RERANKER", "GUARDRAIL")
    if facts.kind == "llm":
        _read_request(attributes, reading)
    elif facts.kind in ("tool", "retrieval"):
        reading.name = reading.name or span.name
        reading.take(attributes, _CALL)
        reading.arguments = call_arguments(reading.arguments)
    elif facts.kind is not None:
        reading.take(attributes, {"input.value": "inputs", "output.value": "outputs"})
        if facts.kind == "agent":
            reading.take(attributes, _REQUEST)
            reading.name = first(attributes, ("agent.name", "gen_ai.agent.name", "graph.node.id"))
            # The Agents SDK's only span with no such attribute is the one around the whole workflow.
            if not reading.name and not span.origin.scope_name.endswith("openai_agents"):
                reading.name = _METHOD.sub("", span.name)


def _read_request(attributes: Attributes, reading: Reading) -> None:
    reading.take(attributes, _REQUEST)
    reading.inputs = (
        nested(attributes, "llm.input_messages.") or reading.inputs or attributes.get("input.value")
    )
    reading.outputs = (
        nested(attributes, "llm.output_messages.") or reading.outputs or attributes.get("output.value")
    )
    reading.tool_definitions = nested(attributes, "llm.tools.") or reading.tool_definitions
    response = mapping(attributes.get("output.value"))
    read_response(reading, response)
    # smolagents and LlamaIndex keep the provider's response inside their own.
    read_response(reading, mapping(response.get("raw")))


DIALECT = Dialect("openinference", ("openinference.span.kind", *_OF_A_REQUEST), _read_span)
