"""The MCP server, from the `mcp` extra: a coding assistant's read-only view of a store.

It compares runs that are stored already. It never runs the agent, and writes no run, setting or report.
"""

from agentdiff.app.mcp.serving import server

__all__ = ["server"]
