"""The reader of a store: its refs, their runs, the records behind a run, and what is known to be lost."""

from agentdiff.project.refs import RefSummary
from agentdiff.runs.scan.reader import Reader
from agentdiff.runs.scan.unstored import runs_from_records

__all__ = ["Reader", "RefSummary", "runs_from_records"]
