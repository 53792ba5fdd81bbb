"""Reads from the runs everything that might have changed. A detector describes, and never judges."""

from agentdiff.verdicts.detectors.registry import DETECTORS
from agentdiff.verdicts.detectors.scene import Scene

__all__ = ["DETECTORS", "Scene"]
