from agentdiff.runner.process.foreground import NO_REF

__all__ = ["NO_REF"]
