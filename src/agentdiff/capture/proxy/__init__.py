"""Captures an agent that has no tracing, by standing between it and its model's provider.

The agent's clients are pointed at a server on loopback through their base URL variables (`upstreams`). The
server passes each request on (`server`), and reads a copy of it and of the response (`calls`, `apis`). When
the process has ended, its calls are joined into conversations and written as ordinary GenAI spans (`spans`),
so nothing downstream knows of the proxy. `replay` answers requests from an earlier recording.
"""
