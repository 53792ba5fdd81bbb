"""Claude Code's own telemetry, which is also that of the Claude Agent SDK: spans, log records or both.

https://code.claude.com/docs/en/monitoring-usage
"""

from typing import Any

from agentdiff_collector.normalize.reading import Dialect, Reading, event_name
from agentdiff_collector.normalize.values import first, label, mapping, number, truth
from agentdiff_collector.records import Attributes, Log, Span

_PREFIX = "claude_code."
_AGENT = "claude-code"
_REQUEST = {
    "model": "model",
    "request_id": "response_id",
    "stop_reason": "finish_reason",
    "input_tokens": "input_tokens",
    "output_tokens": "output_tokens",
    "cache_read_tokens": "cache_read_tokens",
    "cache_creation_tokens": "cache_write_tokens",
    "cost_usd": "cost_usd",
}
# The few arguments that are told outside `tool_input`, and the tools' own names for them.
_ARGUMENTS = {
    "file_path": "file_path",
    "full_command": "command",
    "skill_name": "skill",
    "subagent_type": "subagent_type",
}


def _read_span(span: Span, reading: Reading) -> None:
    attributes, facts = span.attributes, reading.facts
    if not span.name.startswith(_PREFIX):
        return
    match span.name.removeprefix(_PREFIX):
        case "interaction":
            facts.kind, reading.name = "agent", _AGENT
            reading.inputs = _said(attributes.get("user_prompt"))
        case "llm_request":
            _read_request(attributes, reading)
        case "tool":
            _read_call(attributes, reading)
            told = next((event.attributes for event in span.events if event.name == "tool.output"), {})
            reading.result = first(told, ("output", "content"))
        case "tool.execution" | "tool.blocked_on_user":
            # Only these parts of a call say whether it failed.
            facts.kind, facts.relayed, reading.name = "tool", True, attributes.get("tool_name")
            reading.error = _failure(attributes)


def _read_log(log: Log, reading: Reading) -> None:
    attributes, facts = log.attributes, reading.facts
    names = (event_name(log), log.body)
    name = next((name for name in names if type(name) is str and name.startswith(_PREFIX)), None)
    if name is None and "claude_code" not in log.origin.scope_name and facts.service != _AGENT:
        return
    match (name or names[0]).removeprefix(_PREFIX):
        case "user_prompt":
            facts.kind, reading.name = "agent", _AGENT
            reading.inputs = _said(attributes.get("prompt"))
        case "assistant_response":
            facts.kind = "chain"
            reading.outputs = [{"role": "assistant", "content": attributes.get("response")}]
        case "api_request" | "api_error":
            _read_request(attributes, reading)
            # The record does not say why the model stopped. Any calls that follow it are its own.
            facts.wants_tools = True
        case "tool_result":
            _read_call(attributes, reading)
        case "tool_decision" if attributes.get("decision") == "reject":
            _read_call(attributes, reading)
        case _:
            return
    facts.dialect = DIALECT.name
    facts.duration_ms = number(attributes.get("duration_ms"))
    facts.agent = None if "agent_id" in attributes or "agent.name" in attributes else _AGENT


def _read_request(attributes: Attributes, reading: Reading) -> None:
    reading.facts.kind = "llm"
    reading.provider = reading.provider or "anthropic"
    reading.take(attributes, _REQUEST)
    reading.cache_is_apart = "input_tokens" in attributes
    reading.error = _failure(attributes)


def _read_call(attributes: Attributes, reading: Reading) -> None:
    reading.facts.kind = "tool"
    details = attributes | mapping(attributes.get("tool_parameters"))
    reading.take(attributes, {"tool_name": "name", "tool_use_id": "call_id"})
    if (server := details.get("mcp_server_name")) and (tool := details.get("mcp_tool_name")):
        reading.name = f"mcp__{server}__{tool}"
    known = {argument: details[key] for key, argument in _ARGUMENTS.items() if key in details}
    reading.arguments = attributes.get("tool_input") or known or None
    reading.error = _failure(attributes)


def _failure(attributes: Attributes) -> str | None:
    if attributes.get("decision") == "reject":
        return "rejected"
    reason = label(first(attributes, ("error", "error_type")))
    return reason or ("error" if truth(attributes.get("success")) is False else None)


def _said(prompt: Any) -> list[dict[str, Any]]:
    return [{"role": "user", "content": prompt}]


DIALECT = Dialect("claude-code", (), _read_span, _read_log, span_names=(_PREFIX,))
