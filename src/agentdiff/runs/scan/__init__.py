"""Reads runs out of a store.

An engine finds the rows of a ref's traces and groups them by trace. What the rows mean is decided by
`agentdiff.runs.assemble` alone, so every engine gives the same runs.
"""

from agentdiff.project.refs import RefSummary
from agentdiff.runs.scan.reader import Reader
from agentdiff.runs.scan.unstored import runs_from_records

__all__ = ["Reader", "RefSummary", "runs_from_records"]
