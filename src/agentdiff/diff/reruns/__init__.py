"""Settles doubts with more runs of just their tasks: what to run again, and what both rounds say together."""

from agentdiff.diff.reruns.plan import MAX_RUNS, Rerun, plan_reruns
from agentdiff.diff.reruns.second_look import final_report

__all__ = ["MAX_RUNS", "Rerun", "final_report", "plan_reruns"]
