"""The Vercel AI SDK's own attributes. From version 7 it can use the GenAI conventions instead.

https://ai-sdk.dev/docs/ai-sdk-core/telemetry
"""

from agentdiff_collector.normalize.reading import Dialect, Reading
from agentdiff_collector.normalize.values import first, label, listed, mapping, parsed
from agentdiff_collector.records import Attributes, Span

_INVOCATIONS = frozenset({"ai.generateText", "ai.streamText", "ai.generateObject", "ai.streamObject"})
_REQUEST = {
    "ai.model.id": "model",
    "ai.response.model": "model",
    "ai.model.provider": "provider",
    "ai.response.id": "response_id",
    "ai.response.finishReason": "finish_reason",
    "ai.prompt": "inputs",
    "ai.prompt.messages": "inputs",
    "ai.prompt.tools": "tool_definitions",
    "ai.usage.promptTokens": "input_tokens",
    "ai.usage.inputTokens": "input_tokens",
    "ai.usage.completionTokens": "output_tokens",
    "ai.usage.outputTokens": "output_tokens",
    "ai.usage.totalTokens": "total_tokens",
    "ai.usage.cachedInputTokens": "cache_read_tokens",
    "ai.usage.inputTokenDetails.cacheReadTokens": "cache_read_tokens",
    "ai.usage.inputTokenDetails.cacheWriteTokens": "cache_write_tokens",
    "ai.usage.reasoningTokens": "reasoning_tokens",
    "ai.usage.outputTokenDetails.reasoningTokens": "reasoning_tokens",
}
_CALL = {
    "ai.toolCall.name": "name",
    "ai.toolCall.id": "call_id",
    "ai.toolCall.args": "arguments",
    "ai.toolCall.input": "arguments",
    "ai.toolCall.result": "result",
    "ai.toolCall.output": "result",
}
_ANTHROPIC_CACHE = {
    "cacheReadInputTokens": "cache_read_tokens",
    "cacheCreationInputTokens": "cache_write_tokens",
    "cacheWriteInputTokens": "cache_write_tokens",
}
_ANSWER = ("ai.response.text", "ai.response.object", "ai.result.text", "ai.result.object")


def _read_span(span: Span, reading: Reading) -> None:
    attributes, facts = span.attributes, reading.facts
    operation = str(attributes.get("ai.operationId") or span.name)
    function = label(attributes.get("ai.telemetry.functionId"))
    facts.conversation = facts.conversation or label(attributes.get("ai.telemetry.metadata.sessionId"))
    if operation == "ai.toolCall":
        facts.kind = "tool"
        reading.take(attributes, _CALL)
    elif operation in _INVOCATIONS:
        facts.kind, reading.name = "agent", function
        reading.take(attributes, _REQUEST)
        reading.outputs = first(attributes, _ANSWER)
    elif operation.endswith((".doGenerate", ".doStream")):
        facts.kind, facts.agent = "llm", function
        _read_request(attributes, reading)
    elif operation.startswith("ai."):
        facts.kind = None


def _read_request(attributes: Attributes, reading: Reading) -> None:
    reading.take(attributes, _REQUEST)
    calls = listed(parsed(first(attributes, ("ai.response.toolCalls", "ai.result.toolCalls"))))
    reading.outputs = [{"role": "assistant", "content": first(attributes, _ANSWER), "tool_calls": calls}]
    for provider, metadata in mapping(attributes.get("ai.response.providerMetadata")).items():
        _read_metadata(provider, mapping(metadata), attributes, reading)


def _read_metadata(provider: str, metadata: Attributes, attributes: Attributes, reading: Reading) -> None:
    """The provider's own usage, and the counts and costs that the SDK has no attribute for."""
    usage = mapping(first(metadata, ("usage", "usageMetadata")))
    reading.add_usage(usage)
    reading.add_usage({key: value for key, value in metadata.items() if type(value) is not dict})
    # Before version 6, Claude's input count was passed on as it came, without the cache.
    if provider in ("anthropic", "bedrock") and "ai.usage.inputTokenDetails.noCacheTokens" not in attributes:
        reading.take(usage | metadata, _ANTHROPIC_CACHE)
        reading.cache_is_apart = usage.get("input_tokens", reading.input_tokens) == reading.input_tokens


DIALECT = Dialect("vercel-ai", ("ai.operationId", "ai.model.", "ai.toolCall.", "ai.usage."), _read_span)
