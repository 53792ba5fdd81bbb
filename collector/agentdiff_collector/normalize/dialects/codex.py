"""Codex's own telemetry, which describes a session in log records.

https://github.com/openai/codex/tree/main/codex-rs/otel
"""

from agentdiff_collector.normalize.reading import Dialect, Reading
from agentdiff_collector.normalize.values import count, label, number, truth
from agentdiff_collector.records import Log, Span

_PREFIX = "codex."
_AGENT = "codex"
_REQUEST = {
    "model": "model",
    "input_token_count": "input_tokens",
    "output_token_count": "output_tokens",
    "cached_token_count": "cache_read_tokens",
    "cache_write_token_count": "cache_write_tokens",
    "reasoning_token_count": "reasoning_tokens",
}
_CALL = {"tool_name": "name", "call_id": "call_id", "arguments": "arguments", "output": "result"}


def _read_log(log: Log, reading: Reading) -> None:
    attributes, facts = log.attributes, reading.facts
    # The record's own event name is a place in Codex's source.
    name = str(attributes.get("event.name") or log.event_name)
    if not name.startswith(_PREFIX):
        return
    match name.removeprefix(_PREFIX):
        case "user_prompt":
            facts.kind, reading.name = "agent", _AGENT
            reading.inputs = [{"role": "user", "content": attributes.get("prompt")}]
        case "sse_event" | "websocket_event" if "input_token_count" in attributes:
            facts.kind, facts.wants_tools = "llm", True
            reading.take(attributes, _REQUEST)
        case "api_request" if (
            attributes.get("error.message")
            or (count(attributes.get("http.response.status_code")) or 0) >= 400
        ):
            facts.kind, reading.model = "llm", attributes.get("model")
            reading.error = attributes.get("error.message") or "error"
        case "tool_result":
            facts.kind, facts.duration_ms = "tool", number(attributes.get("duration_ms"))
            reading.take(attributes, _CALL)
            reading.error = "error" if truth(attributes.get("success")) is False else None
        case _:
            return
    facts.dialect, facts.agent = DIALECT.name, _AGENT
    facts.conversation = facts.conversation or label(attributes.get("conversation.id"))


def _read_span(span: Span, reading: Reading) -> None:
    """Its spans trace the program's own functions, and some repeat the usage that its log records give."""
    reading.facts.kind, reading.facts.is_bookkeeping = None, True


DIALECT = Dialect("codex", ("codex.usage.",), _read_span, _read_log)
