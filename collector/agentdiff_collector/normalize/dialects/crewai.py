"""CrewAI's own tracing, and what OpenInference and OpenLLMetry each add for it."""

from agentdiff_collector.normalize.reading import Dialect, Reading
from agentdiff_collector.normalize.values import first, label, listed, mapping, parsed
from agentdiff_collector.records import Span


def _read_span(span: Span, reading: Reading) -> None:
    attributes, facts = span.attributes, reading.facts
    event = str(attributes.get("crewai.event_name"))
    if event == "tool_failure_detected":
        # It is a marker that follows the span of the call.
        facts.kind = None
    elif event.startswith("mcp_tool_"):
        facts.relayed = True
    elif facts.kind == "agent" and (role := label(attributes.get("crewai.agent.role"))):
        # The agent's name is a hash of its definition, which changes with its prompt.
        facts.agent = reading.name = role.strip()
    if facts.kind not in ("agent", "chain", "workflow"):
        return
    # Unless the model's client is traced too, a crew's result is all that counts its tokens.
    usage = mapping(mapping(reading.outputs).get("token_usage"))
    if any(usage.values()):
        facts.kind = "workflow" if facts.kind == "chain" else facts.kind
        reading.add_usage(usage)
    if tasks := listed(parsed(first(attributes, ("crew_tasks", "crewai.crew.tasks")))):
        reading.inputs = {"task": mapping(tasks[0]).get("description")}
    elif "crewai.task.description" in attributes:
        reading.inputs = {"task": attributes["crewai.task.description"]}


DIALECT = Dialect("crewai", ("crew_", "crewai."), _read_span)
