"""`agentdiff mcp`."""

from importlib.util import find_spec

from agentdiff.app.cli.options import (
    DEFAULT_SAMPLE,
    EngineOption,
    RunByOption,
    SampleOption,
    StoreOption,
    TaskByOption,
)
from agentdiff.model.errors import AgentdiffError


def mcp(
    store: StoreOption = None,
    run_by: RunByOption = None,
    task_by: TaskByOption = None,
    engine: EngineOption = "duckdb",
    sample: SampleOption = DEFAULT_SAMPLE,
) -> None:
    """Let a coding assistant read the store, as an MCP server on standard input and output."""
    if find_spec("mcp") is None or find_spec("mcp.server.mcpserver") is None:
        raise AgentdiffError(
            "the MCP server needs the extra: in a clone of agentdiff, run pip install '.[mcp]'"
        )
    from agentdiff.app.mcp import server
    from agentdiff.app.source import Source

    server(Source(store=store, run_by=run_by, task_by=task_by, engine=engine, sample=sample)).run("stdio")
