"""Reads a suite's result file, ours or tracediff's."""

import json
from pathlib import Path
from typing import Any

import msgspec

from agentdiff.importers.json_lines import opening_of
from agentdiff.importers.traces.result_shapes import SUITE_VERSION, File, Repeat
from agentdiff.model.errors import AgentdiffError
from agentdiff.model.files import read_text
from agentdiff.model.run import Cohort, Run, Step

_OPENING_BYTES = 2**16
_RAISED = "agent raised"


def read_cohort(path: Path) -> Cohort | None:
    """The runs in a result file. None if it is some other kind of file."""
    start, _ = opening_of(path, _OPENING_BYTES)
    if not ('"suite_hash"' in start and '"repeats"' in start) and '"modal_tool_calls"' not in start:
        return None
    try:
        # The standard library's parser takes the NaN that its writer allows.
        content = json.loads(read_text(path))
        if not (isinstance(content, dict) and "suite_hash" in content):
            return None
        results = msgspec.convert(content, File, strict=False)
    except (ValueError, RecursionError) as error:
        raise AgentdiffError(f"{path} is a damaged result file: {error}") from None
    runs = [
        _run(results, path, task, number, repeat)
        for task, entry in results.tasks.items()
        for number, repeat in enumerate(entry.repeats)
    ]
    return Cohort(ref=str(path), runs=runs)


def _run(results: File, path: Path, task: str, number: int, repeat: Repeat) -> Run:
    def known(amount: Any) -> Any:
        """tracediff writes 0 for what was not reported."""
        return amount if results.agentdiff_version else amount or None

    return Run(
        task=task,
        key=f"{path}:{task}:{number}",
        run_id=f"{task}:{number}",
        ref=str(path),
        repeat=str(number),
        steps=[Step(kind="tool", name=call.name, arguments=call.args) for call in repeat.tool_calls],
        output=repeat.output or None,
        passed=repeat.passed,
        error=_RAISED if repeat.error else None,
        scores=repeat.scores,
        scorer_versions={**repeat.scorer_versions, SUITE_VERSION: results.suite_hash},
        measures=repeat.measures,
        duration_ms=repeat.metrics.duration_ms,
        input_tokens=known(repeat.metrics.tokens_in),
        output_tokens=known(repeat.metrics.tokens_out),
        cost_usd=known(repeat.metrics.cost_usd),
    )
