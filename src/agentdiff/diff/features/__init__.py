"""Reads from the runs everything that might have changed. A detector describes, and never judges."""

from agentdiff.diff.features.indexed_runs import IndexedRuns
from agentdiff.diff.features.registry import DETECTORS

__all__ = ["DETECTORS", "IndexedRuns"]
