"""Tells what an LLM agent does differently between two git refs, from its OpenTelemetry traces.

The names in `__all__` and `agentdiff.testing` are the whole Python API. Each is imported when first used,
so that the command and the pytest plugin start at once.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from agentdiff.adapters import from_claude_agent_sdk, from_langgraph, from_openai_agents
    from agentdiff.api import compare, connect, load_cohort
    from agentdiff.errors import AgentdiffError
    from agentdiff.model import Cohort, Run, Step
    from agentdiff.pairs.calls import diff_traces
    from agentdiff.pairs.sources import load_trace, parse_trace_data
    from agentdiff.recording import outcome, record, task, tool, tool_call
    from agentdiff.report import render
    from agentdiff.runner.api import run
    from agentdiff.testing import assert_no_regressions
    from agentdiff.trajectory import Alignment, PairReport
    from agentdiff.verdicts import ArgumentRule, Budgets, Finding, Report, Settings
    from agentdiff.verdicts.gates import judge

_EXPORTS = {
    "adapters": ["from_claude_agent_sdk", "from_langgraph", "from_openai_agents"],
    "api": ["compare", "connect", "load_cohort"],
    "errors": ["AgentdiffError"],
    "model": ["Cohort", "Run", "Step"],
    "recording": ["outcome", "record", "task", "tool", "tool_call"],
    "report": ["render"],
    "runner.api": ["run"],
    "testing": ["assert_no_regressions"],
    "trajectory": ["Alignment", "PairReport"],
    "pairs.calls": ["diff_traces"],
    "pairs.sources": ["load_trace", "parse_trace_data"],
    "verdicts": ["ArgumentRule", "Budgets", "Finding", "Report", "Settings"],
    "verdicts.gates": ["judge"],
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
