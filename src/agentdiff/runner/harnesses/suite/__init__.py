"""YAML suites: reading one, running its tasks through an agent, and grading each run by its checks."""

from agentdiff.runner.harnesses.suite.alone import run_alone

__all__ = ["run_alone"]
