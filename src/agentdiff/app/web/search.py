"""Narrows the list of a ref's runs. It reads columns, so no run is built until it is shown."""

import json

import numpy as np

from agentdiff.model.table import RunTable

_OF_RUNS = ("task", "key", "prompt", "output", "error", "ending", "failed_checks")
_OF_STEPS = ("name", "arguments", "output", "error", "system_prompt")


def holding(runs: RunTable, text: str) -> RunTable:
    """The runs with `text` in a task, prompt, call, result, answer or error, in either case."""
    wanted = text.casefold()

    def holds(value: object) -> bool:
        written = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)
        return value is not None and wanted in written.casefold()

    found, steps = np.zeros(len(runs), dtype=bool), runs.steps()
    for field in _OF_RUNS:
        found |= runs.column(field).test(holds)
    for field in _OF_STEPS:
        found[steps.run[steps.column(field).test(holds)]] = True
    return runs.take(found)


def with_tool_errors(runs: RunTable) -> RunTable:
    steps = runs.steps()
    failed = (steps.numbers("is_error") == 1) & steps.among("kind", {"tool"})
    return runs.take(np.unique(steps.run[failed]))
