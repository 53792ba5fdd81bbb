"""The dialects, from the general to the particular: a later one overrules an earlier one."""

from agentdiff_collector.normalize.dialects import (
    claude_code,
    crewai,
    eve,
    genai,
    genai_events,
    google_adk,
    langchain,
    langsmith,
    llamaindex,
    logfire,
    mlflow,
    openinference,
    openllmetry,
    promptfoo,
    pydantic_evals,
    vercel,
)

DIALECTS = (
    genai.DIALECT,
    genai_events.DIALECT,
    logfire.DIALECT,
    openllmetry.DIALECT,
    openinference.DIALECT,
    vercel.DIALECT,
    mlflow.DIALECT,
    langsmith.DIALECT,
    langchain.DIALECT,
    llamaindex.DIALECT,
    google_adk.DIALECT,
    crewai.DIALECT,
    claude_code.DIALECT,
    eve.DIALECT,
    promptfoo.DIALECT,
    pydantic_evals.DIALECT,
)
