"""The list of detectors."""

from collections.abc import Callable, Iterable

from agentdiff.diff.features import actions, arguments, calls, endings, results, setup, tool_results
from agentdiff.diff.features.indexed_runs import IndexedRuns
from agentdiff.diff.features.variables import Variable

DETECTORS: tuple[Callable[[IndexedRuns], Iterable[Variable]], ...] = (
    calls.counts,
    calls.errors,
    calls.loops,
    calls.order,
    results.answers,
    arguments.arguments,
    setup.models,
    setup.system_prompts,
    setup.tool_definitions,
    results.outcomes,
    results.run_errors,
    results.scorers,
    results.metrics,
    actions.actions,
    tool_results.tool_results,
    endings.endings,
    endings.failed_checks,
)
