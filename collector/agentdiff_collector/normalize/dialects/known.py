"""The dialects, from the general to the particular: a later one overrules an earlier one."""

from agentdiff_collector.normalize.dialects import genai, genai_events, openinference, openllmetry, vercel

DIALECTS = (
    genai.DIALECT,
    genai_events.DIALECT,
    openllmetry.DIALECT,
    openinference.DIALECT,
    vercel.DIALECT,
)
