"""Reads from the runs everything that might have changed. A detector describes, and never judges."""

from agentdiff.diff.features.registry import DETECTORS
from agentdiff.diff.features.scene import Scene

__all__ = ["DETECTORS", "Scene"]
