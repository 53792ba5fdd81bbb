"""Assertions on the comparison of two runs, for any test runner."""

from agentdiff.testing.assertions import assert_no_regressions

__all__ = ["assert_no_regressions"]
