"""What OpenInference and OpenLLMetry each add for CrewAI."""

from agentdiff_collector.normalize.reading import Dialect, Reading
from agentdiff_collector.normalize.values import first, listed, mapping, parsed
from agentdiff_collector.records import Span


def _read_span(span: Span, reading: Reading) -> None:
    attributes, facts = span.attributes, reading.facts
    if facts.kind not in ("agent", "chain", "workflow"):
        return
    if tasks := listed(parsed(first(attributes, ("crew_tasks", "crewai.crew.tasks")))):
        reading.inputs = {"task": mapping(tasks[0]).get("description")}
    elif "crewai.task.description" in attributes:
        reading.inputs = {"task": attributes["crewai.task.description"]}


DIALECT = Dialect("crewai", ("crew_", "crewai."), _read_span)
