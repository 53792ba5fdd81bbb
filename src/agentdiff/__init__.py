"""Tells what an LLM agent does differently between two git refs, from its OpenTelemetry traces.

The names in `__all__` and `agentdiff.testing` are the whole Python API. Each is imported when first used,
so that the command and the pytest plugin start at once.
"""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from agentdiff.api.cohorts import compare, connect, load_cohort
    from agentdiff.api.pairs import PairReport, diff_traces
    from agentdiff.api.recording import record
    from agentdiff.api.running import run
    from agentdiff.api.sources import load_trace, parse_trace_data
    from agentdiff.capture.adapters import from_claude_agent_sdk, from_langgraph, from_openai_agents
    from agentdiff.capture.recording.marks import outcome, task, tool, tool_call
    from agentdiff.diff import ArgumentRule, Budgets, Finding, Report, Settings
    from agentdiff.diff.align import Alignment
    from agentdiff.diff.gates.cohort import judge
    from agentdiff.model.errors import AgentdiffError
    from agentdiff.model.run import Cohort, Run, Step
    from agentdiff.report import render
    from agentdiff.testing import assert_no_regressions

_EXPORTS = {
    "api.cohorts": ["compare", "connect", "load_cohort"],
    "api.pairs": ["PairReport", "diff_traces"],
    "api.recording": ["record"],
    "api.running": ["run"],
    "api.sources": ["load_trace", "parse_trace_data"],
    "capture.adapters": ["from_claude_agent_sdk", "from_langgraph", "from_openai_agents"],
    "capture.recording.marks": ["outcome", "task", "tool", "tool_call"],
    "diff": ["ArgumentRule", "Budgets", "Finding", "Report", "Settings"],
    "diff.align": ["Alignment"],
    "diff.gates.cohort": ["judge"],
    "model.errors": ["AgentdiffError"],
    "model.run": ["Cohort", "Run", "Step"],
    "report": ["render"],
    "testing": ["assert_no_regressions"],
}

__all__ = [
    "AgentdiffError",
    "Alignment",
    "ArgumentRule",
    "Budgets",
    "Cohort",
    "Finding",
    "PairReport",
    "Report",
    "Run",
    "Settings",
    "Step",
    "assert_no_regressions",
    "compare",
    "connect",
    "diff_traces",
    "from_claude_agent_sdk",
    "from_langgraph",
    "from_openai_agents",
    "judge",
    "load_cohort",
    "load_trace",
    "outcome",
    "parse_trace_data",
    "record",
    "render",
    "run",
    "task",
    "tool",
    "tool_call",
]


def __getattr__(name: str) -> Any:
    for module, names in _EXPORTS.items():
        if name in names:
            return getattr(import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
