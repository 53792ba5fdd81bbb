"""Runs whose values cannot be compared."""

from msgspec.structs import replace

from agentdiff.model import Run


def redacted_unalike(a: Run, b: Run) -> bool:
    """Whether equal values may look different, since they are not fingerprints under one key."""
    return a.fingerprint_key != b.fingerprint_key


def without_values(run: Run) -> Run:
    """The run as if no content had been captured."""
    steps = [replace(step, arguments=None, output=None, error=None, system_prompt=None) for step in run.steps]
    return replace(run, steps=steps, prompt=None, output=None)
