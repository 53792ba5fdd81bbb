"""Explains why a store diffs badly, and names the setting that cures each cause."""

from agentdiff.doctor.checks import Problem, diagnose
from agentdiff.doctor.evidence import gather

__all__ = ["Problem", "diagnose", "gather"]
