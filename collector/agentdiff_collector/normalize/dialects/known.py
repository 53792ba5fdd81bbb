"""The dialects, from the general to the particular: a later one overrules an earlier one."""

from agentdiff_collector.normalize.dialects import (
    claude_code,
    eve,
    genai,
    genai_events,
    openinference,
    openllmetry,
    promptfoo,
    pydantic_evals,
    vercel,
)

DIALECTS = (
    genai.DIALECT,
    genai_events.DIALECT,
    openllmetry.DIALECT,
    openinference.DIALECT,
    vercel.DIALECT,
    claude_code.DIALECT,
    eve.DIALECT,
    promptfoo.DIALECT,
    pydantic_evals.DIALECT,
)
