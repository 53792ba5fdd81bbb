"""Takes private data out of records while they are still only in memory."""

from agentdiff_collector.redaction.rules import Redaction

__all__ = ["Redaction"]
