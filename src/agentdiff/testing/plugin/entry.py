"""The flags and the fixture. Every pytest run imports this, so it imports no more until asked."""

import os

import pytest

from agentdiff.testing.plugin.slot import SLOT, TraceSlot


def pytest_addoption(parser: pytest.Parser) -> None:
    add = parser.getgroup("agentdiff", "agent trajectories").addoption
    add("--agentdiff", action="store_true", help="Compare each test's agent run with its baseline.")
    add("--agentdiff-baselines", metavar="DIR", help="Where baselines are kept (baselines, in the rootdir).")
    add(
        "--agentdiff-update-baselines",
        "--agentdiff-update",
        action="store_true",
        help="Save each passing test's run as its baseline.",
    )
    add("--agentdiff-max-divergence", type=float, metavar="X", help="Limit on the divergence index (0.3).")
    add("--agentdiff-max-loops", type=int, metavar="N", help="Limit on loops that the baseline lacks (0).")
    add("--agentdiff-max-cost-delta", type=float, metavar="PCT", help="Limit on the rise in cost (10).")
    add(
        "--agentdiff-baseline-rotation",
        choices=("manual", "auto", "staged"),
        help="When a run becomes the baseline.",
    )
    add("--agentdiff-max-drift", type=float, metavar="X", help="Limit on drift for staged rotation (0.05).")


def pytest_configure(config: pytest.Config) -> None:
    compares = config.getoption("agentdiff") or config.getoption("agentdiff_update_baselines")
    if not (compares or os.environ.get("AGENTDIFF_ACTIVE")):
        return
    try:
        from agentdiff.testing.plugin.tracing import Tracing

        tracing = Tracing()
    except (ImportError, SyntaxError, TypeError):
        # The agent has no OpenTelemetry SDK, or a Python that is too old for the one that the runner lends
        # it. Either way it has no spans for a test to enclose.
        if compares:
            raise
        return
    config.pluginmanager.register(tracing, "agentdiff-tracing")
    if compares:
        from agentdiff.testing.plugin.baselines import Baselines

        config.pluginmanager.register(Baselines(config, tracing), "agentdiff-baselines")


@pytest.fixture
def agentdiff_trace(request: pytest.FixtureRequest) -> TraceSlot:
    """`agentdiff_trace.record(trace)` compares a loaded trace, or its parsed JSON, with the baseline."""
    slot: TraceSlot = request.node.stash.setdefault(SLOT, TraceSlot())
    return slot
