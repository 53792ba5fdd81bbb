"""What Logfire's integrations and Pydantic AI's earlier versions add to the GenAI conventions."""

from agentdiff_collector.normalize.reading import Dialect, Reading
from agentdiff_collector.normalize.usage import read_response
from agentdiff_collector.normalize.values import first, mapping
from agentdiff_collector.records import Attributes, Span

_CALL = {"tool_arguments": "arguments", "tool_response": "result"}


def _read_span(span: Span, reading: Reading) -> None:
    attributes, facts = span.attributes, reading.facts
    if attributes.get("logfire.span_type") == "pending_span":
        # An announcement that a span has begun, with all of that span's first attributes.
        facts.kind = None
    elif span.name.startswith("Agent run: "):
        facts.kind, reading.name = "agent", attributes.get("name")
    elif span.name.startswith("Function: "):
        facts.kind = "tool"
        reading.take(attributes, {"name": "name", "input": "arguments", "output": "result"})
    elif span.name == "agent run" and "agent_name" in attributes:
        facts.kind, reading.name = "agent", attributes["agent_name"]
    elif facts.kind == "tool":
        reading.take(attributes, _CALL)
    elif facts.kind == "llm" or "messages" in mapping(attributes.get("request_data")):
        facts.kind = "llm"
        _read_request(attributes, reading)
    if facts.kind == "agent":
        reading.take(attributes, {"final_result": "outputs"})


def _read_request(attributes: Attributes, reading: Reading) -> None:
    """The provider's own request and response come first: the events list the answer with the history."""
    request = mapping(attributes.get("request_data"))
    response = mapping(first(attributes, ("response", "response_data")))
    reading.model = reading.model or request.get("model")
    reading.tool_definitions = reading.tool_definitions or request.get("tools") or response.get("tools")
    reading.system_prompt = reading.system_prompt or response.get("instructions")
    if "gen_ai.input.messages" not in attributes:
        reading.inputs = (
            first(attributes, ("raw_input", "input")) or request.get("messages") or reading.inputs
        )
    if "gen_ai.output.messages" not in attributes:
        reading.outputs = attributes.get("output") or response or reading.outputs
    reading.add_usage(first(attributes, ("gen_ai.usage.raw", "usage")))
    read_response(reading, response)


DIALECT = Dialect("logfire", ("logfire.",), _read_span)
