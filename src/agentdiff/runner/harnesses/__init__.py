"""What `agentdiff run` executes at each ref: a suite, an eval harness that it knows, or any command."""

from agentdiff.runner.harnesses.choice import choose_harness

__all__ = ["choose_harness"]
