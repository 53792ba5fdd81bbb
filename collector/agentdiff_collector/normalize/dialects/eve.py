"""Vercel's Eve: the GenAI conventions, with what it adds about actions."""

from agentdiff_collector.normalize.reading import Dialect, Reading
from agentdiff_collector.normalize.values import label
from agentdiff_collector.records import Span


def _read_span(span: Span, reading: Reading) -> None:
    attributes, facts = span.attributes, reading.facts
    if facts.kind == "tool":
        # The call to a subagent bears the name of the agent that is called, and not of its caller.
        facts.agent = None
        if attributes.get("agent.action.kind") == "load-skill":
            facts.skill = facts.skill or label(attributes.get("agent.action.name"))
    if "failed" in (attributes.get("agent.action.outcome"), attributes.get("agent.turn.outcome")):
        reading.error = True


DIALECT = Dialect("eve", ("agent.action.", "agent.turn."), _read_span)
