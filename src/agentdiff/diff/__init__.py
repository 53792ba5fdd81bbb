"""Decides what changed between two cohorts, and how sure that is. Cohorts in, report out, no I/O.

Data flows through `layout` (which runs to compare), `detectors` (what each run did), `significance` (what
is more than chance) and `findings` (one for each cause) to a `report`, which the `gates` then judge.
"""

from agentdiff.diff.cohorts import compare_cohorts
from agentdiff.diff.report import Finding, Note, Report
from agentdiff.model.settings import ArgumentRule, Budgets, Settings, Similarity

__all__ = [
    "ArgumentRule",
    "Budgets",
    "Finding",
    "Note",
    "Report",
    "Settings",
    "Similarity",
    "compare_cohorts",
]
