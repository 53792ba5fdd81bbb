"""Decides what changed between two cohorts, and how sure that is. Cohorts in, report out, no I/O."""

from agentdiff.verdicts.cohorts import compare_cohorts
from agentdiff.verdicts.report import Finding, Note, Report
from agentdiff.verdicts.settings import ArgumentRule, Budgets, Settings, Similarity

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
