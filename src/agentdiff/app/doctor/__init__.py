"""Explains why a store diffs badly, and names the setting that cures each cause."""

from agentdiff.app.doctor.checks import Problem, diagnose
from agentdiff.app.doctor.evidence import gather

__all__ = ["Problem", "diagnose", "gather"]
