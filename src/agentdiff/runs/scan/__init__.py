"""Reads runs out of a store.

An engine finds the rows of a ref's traces and groups them by trace. What the rows mean is decided by
`agentdiff.assemble` alone, so every engine gives the same runs.
"""

from agentdiff.scan.reader import Reader
from agentdiff.scan.refs import RefSummary
from agentdiff.scan.unstored import runs_from_records

__all__ = ["Reader", "RefSummary", "runs_from_records"]
