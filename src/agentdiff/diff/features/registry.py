"""The list of detectors."""

from collections.abc import Callable, Iterable

from agentdiff.diff.features import arguments, calls, results, setup
from agentdiff.diff.features.scene import Scene
from agentdiff.diff.features.variables import Variable

DETECTORS: tuple[Callable[[Scene], Iterable[Variable]], ...] = (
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
