"""OpenTelemetry's GenAI and MCP conventions, old and current, as far as they use attributes.

https://github.com/open-telemetry/semantic-conventions-genai
"""

from agentdiff_collector.normalize.facts import Kind
from agentdiff_collector.normalize.outcomes import EVALUATION_EVENT, read_evaluation
from agentdiff_collector.normalize.reading import Dialect, Reading, event_name
from agentdiff_collector.normalize.values import label, nested
from agentdiff_collector.records import Attributes, Log, Span

_DETAILS_EVENT = "gen_ai.client.inference.operation.details"
# One instrumentor of the OpenAI Agents SDK puts it on every span but the agent's own.
_PLACEHOLDER = "OpenAI Agent"
_KINDS: dict[str, Kind] = {
    "chat": "llm",
    "text_completion": "llm",
    "generate_content": "llm",
    # Semantic Kernel's names, from before the conventions had their own.
    "chat.completions": "llm",
    "chat.streaming_completions": "llm",
    "text.completions": "llm",
    "execute_tool": "tool",
    "invoke_agent": "agent",
    "invoke_workflow": "workflow",
    "plan": "chain",
    "retrieval": "retrieval",
    "search_memory": "retrieval",
    "create_memory": "other",
    "update_memory": "other",
    "upsert_memory": "other",
    "delete_memory": "other",
}
_REQUEST = {
    "gen_ai.request.model": "model",
    "gen_ai.response.model": "model",
    "gen_ai.system": "provider",
    "gen_ai.provider.name": "provider",
    "gen_ai.response.id": "response_id",
    "gen_ai.response.finish_reasons": "finish_reason",
    "gen_ai.system_instructions": "system_prompt",
    "gen_ai.prompt": "inputs",
    "gen_ai.input.messages": "inputs",
    "gen_ai.completion": "outputs",
    "gen_ai.output.messages": "outputs",
    "gen_ai.tool.definitions": "tool_definitions",
    "gen_ai.usage.prompt_tokens": "input_tokens",
    "gen_ai.usage.input_tokens": "input_tokens",
    "gen_ai.usage.completion_tokens": "output_tokens",
    "gen_ai.usage.output_tokens": "output_tokens",
    "gen_ai.usage.total_tokens": "total_tokens",
    # Instrumentors named these for themselves until the conventions did.
    "gen_ai.usage.cached_tokens": "cache_read_tokens",
    "gen_ai.usage.input_tokens.cached": "cache_read_tokens",
    "gen_ai.usage.details.cache_read_tokens": "cache_read_tokens",
    "gen_ai.usage.cached_input_tokens": "cache_read_tokens",
    "gen_ai.usage.cache_read_tokens": "cache_read_tokens",
    "gen_ai.usage.cache_read_input_tokens": "cache_read_tokens",
    "gen_ai.usage.cache_read.input_tokens": "cache_read_tokens",
    "gen_ai.usage.details.cache_write_tokens": "cache_write_tokens",
    "gen_ai.usage.input_tokens.cache_write": "cache_write_tokens",
    "gen_ai.usage.cache_creation_tokens": "cache_write_tokens",
    "gen_ai.usage.cache_write_tokens": "cache_write_tokens",
    "gen_ai.usage.cache_write_input_tokens": "cache_write_tokens",
    "gen_ai.usage.cache_creation_input_tokens": "cache_write_tokens",
    "gen_ai.usage.cache_creation.input_tokens": "cache_write_tokens",
    "gen_ai.usage.cache_write.input_tokens": "cache_write_tokens",
    "gen_ai.usage.details.reasoning_tokens": "reasoning_tokens",
    "gen_ai.usage.output_tokens.reasoning": "reasoning_tokens",
    "gen_ai.usage.reasoning_tokens": "reasoning_tokens",
    "gen_ai.usage.reasoning.output_tokens": "reasoning_tokens",
    "operation.cost": "cost_usd",
    "gen_ai.usage.total_cost": "cost_usd",
    "gen_ai.usage.cost": "cost_usd",
}
_CALL = {
    "gen_ai.tool.name": "name",
    "gen_ai.tool.call.id": "call_id",
    "gen_ai.tool.call.arguments": "arguments",
    "gen_ai.tool.call.result": "result",
    "gen_ai.data_source.id": "name",
    "gen_ai.retrieval.query.text": "arguments",
    "gen_ai.retrieval.documents": "result",
}
_SIGNS_OF_A_REQUEST = (
    "gen_ai.request.model",
    "gen_ai.response.model",
    "gen_ai.usage.input_tokens",
    "gen_ai.usage.prompt_tokens",
    *(f"gen_ai.{side}.{digit}" for side in ("prompt", "completion") for digit in range(10)),
)


def _read_span(span: Span, reading: Reading) -> None:
    attributes, facts = span.attributes, reading.facts
    operation, _, subject = span.name.partition(" ")
    declared = attributes.get("gen_ai.operation.name")
    if attributes.get("mcp.method.name") == "tools/call":
        facts.kind, facts.relayed = "tool", True
    elif declared:
        facts.kind = _KINDS.get(str(declared))
    elif operation in _KINDS or operation in ("create_agent", "embeddings"):
        facts.kind = _KINDS.get(operation)
    else:
        facts.kind = _undeclared_kind(attributes)
    if operation not in _KINDS and operation != "tools/call":
        subject = ""

    if (agent := label(attributes.get("gen_ai.agent.name"))) != _PLACEHOLDER:
        facts.agent = agent
    if facts.kind in ("tool", "retrieval", "other"):
        reading.name = subject or span.name
        reading.take(attributes, _CALL)
        facts.skill = label(attributes.get("gen_ai.skill.name"))
        if attributes.get("gen_ai.tool.status") == "error":
            reading.error = True
    else:
        if facts.kind == "llm":
            reading.model = subject
        else:
            reading.name = facts.agent or attributes.get("gen_ai.workflow.name") or subject
        _read_request(attributes, reading)
    if "embed" in f"{declared or operation} {attributes.get('gen_ai.request.model')}":
        facts.is_bookkeeping = facts.kind is None
    if "gen_ai.evaluation.name" in attributes:
        read_evaluation(facts, attributes)
    for event in span.events:
        if event.name == _DETAILS_EVENT:
            _read_request(event.attributes, reading)


def _undeclared_kind(attributes: Attributes) -> Kind | None:
    if "gen_ai.tool.name" in attributes:
        return "tool"
    if "embed" in str(attributes.get("gen_ai.request.model")):
        return None
    if any(key.startswith(_SIGNS_OF_A_REQUEST) for key in attributes):
        return "llm"
    return "chain" if "gen_ai.input.messages" in attributes else None


def _read_request(attributes: Attributes, reading: Reading) -> None:
    reading.take(attributes, _REQUEST)
    if reading.inputs is None:
        reading.inputs = nested(attributes, "gen_ai.prompt.")
    if reading.outputs is None:
        reading.outputs = nested(attributes, "gen_ai.completion.")


def _read_log(log: Log, reading: Reading) -> None:
    name = event_name(log)
    if name in (_DETAILS_EVENT, EVALUATION_EVENT):
        attributes = log.body | log.attributes if type(log.body) is dict else log.attributes
        if name == EVALUATION_EVENT:
            read_evaluation(reading.facts, attributes)
        else:
            reading.facts.kind = "llm"
            reading.error = attributes.get("error.type")
            _read_request(attributes, reading)


DIALECT = Dialect("genai", ("gen_ai.", "mcp.method.name"), _read_span, _read_log)
