"""The formats, from the particular to the general: the first that recognises a file reads it."""

from agentdiff.importers.traces import (
    agentdelta,
    atif,
    baseline,
    claude_code,
    codex,
    crewai,
    harbor,
    inspect_ai,
    jaeger,
    langfuse,
    langgraph,
    langsmith,
    messages,
    mini_swe_agent,
    mlflow,
    openai_agents,
    phoenix,
    results,
    swe_agent,
    swe_bench,
    tau2_bench,
    tau_bench,
    tempo,
    trajectory_diff,
)

FORMATS = (
    baseline.FORMAT,
    trajectory_diff.ENVELOPE,
    results.FORMAT,
    agentdelta.FORMAT,
    tau2_bench.FORMAT,
    tau_bench.FORMAT,
    inspect_ai.FORMAT,
    harbor.FORMAT,
    atif.FORMAT,
    swe_agent.FORMAT,
    mini_swe_agent.FORMAT,
    swe_bench.FORMAT,
    codex.FORMAT,
    claude_code.FORMAT,
    jaeger.FORMAT,
    tempo.FORMAT,
    mlflow.FORMAT,
    langfuse.FORMAT,
    langsmith.FORMAT,
    openai_agents.FORMAT,
    phoenix.FORMAT,
    messages.FORMAT,
    langgraph.FORMAT,
    crewai.FORMAT,
    trajectory_diff.TRACE,
)
NEVER_OVERRIDDEN = (baseline.FORMAT, trajectory_diff.ENVELOPE, results.FORMAT, swe_bench.FORMAT)
"""These keep their own format, whatever the files beside them are said to be."""
ARCHIVE = inspect_ai.FORMAT
"""The only format whose files are zip archives."""
READ_FIRST = harbor.FORMAT
"""A trial's folder also holds its agent's own logs, which must not be read as runs as well."""
