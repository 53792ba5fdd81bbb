"""Reads a suite's result file, ours or tracediff's."""

import json
from pathlib import Path
from typing import Any

import msgspec

from agentdiff.importers.files.source import Source
from agentdiff.importers.traces.format import Format
from agentdiff.importers.traces.result_shapes import SUITE_VERSION, File, Repeat
from agentdiff.model.errors import AgentdiffError
from agentdiff.model.files import read_text
from agentdiff.model.run import Run, Step
from agentdiff_collector.normalize.values import mapping

_RAISED = "agent raised"


def _read(source: Source) -> list[Run]:
    try:
        # tracediff writes in the machine's own encoding, and the standard library's parser takes its NaN.
        content = json.loads(read_text(source.path)) if source.name == source.path.name else source.whole()[0]
        results = msgspec.convert(content, File, strict=False)
    except (ValueError, RecursionError) as error:
        raise AgentdiffError(f"it is a damaged result file: {error}") from None
    return [
        _run(results, source.path, task, number, repeat)
        for task, entry in results.tasks.items()
        for number, repeat in enumerate(entry.repeats)
    ]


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


FORMAT = Format(
    name="tracediff",
    title="tracediff or agentdiff suite results",
    recognises=lambda opening: (
        "suite_hash" in opening
        or any("modal_tool_calls" in mapping(task) for task in mapping(opening.get("tasks")).values())
    ),
    runs=_read,
)
