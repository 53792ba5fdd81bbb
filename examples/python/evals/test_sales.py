"""Ordinary pytest. Under agentdiff, each test is a task and its result is the run's outcome."""

from agent import answer


def test_revenue():
    assert "$120,000" in answer("What was revenue in the north?")
