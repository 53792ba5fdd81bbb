"""The dialects, from the general to the particular: a later one overrules an earlier one."""

from agentdiff_collector.normalize.dialects import genai, genai_events

DIALECTS = (
    genai.DIALECT,
    genai_events.DIALECT,
)
