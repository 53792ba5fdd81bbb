"""The list of detectors."""

from collections.abc import Callable, Iterable

from agentdiff.diff.features import arguments, calls, results, setup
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
)
