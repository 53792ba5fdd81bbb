"""Our own baseline file: runs as indented JSON, made to be committed and read in a review."""

from collections.abc import Sequence
from typing import Literal

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from agentdiff.importers.files.source import Source
from agentdiff.importers.traces.format import Format
from agentdiff.model.errors import AgentdiffError
from agentdiff.model.run import Run, Step

_KEY = "agentdiff_baseline"


class _File(Struct):
    agentdiff_baseline: Literal[1]
    runs: list[Run]


def baseline_text(runs: Sequence[Run]) -> str:
    """Without ids and timings, so that git shows what changed. The start stays: dates are read against it."""
    content = msgspec.json.encode(_File(1, [_lasting(run) for run in runs]))
    return msgspec.json.format(content, indent=2).decode() + "\n"


def _lasting(run: Run) -> Run:
    steps = [
        replace(step, start_ns=None, duration_ms=None, span_id=None, response_id=None) for step in run.steps
    ]
    return replace(
        run,
        steps=steps,
        key="",
        ref=None,
        repeat=None,
        duration_ms=None,
        trace_ids=(),
        root_span_id=None,
        run_id=run.run_id if run.peer_rules else "",
    )


def _read(source: Source) -> list[Run]:
    runs = [run for file in msgspec.convert(source.whole(), list[_File]) for run in file.runs]
    for run in runs:
        _check_parents(run.steps)
    return runs


def _check_parents(steps: Sequence[Step]) -> None:
    for index, step in enumerate(steps):
        if step.parent is not None and not 0 <= step.parent < index:
            raise AgentdiffError(f"the parent of step {index} is {step.parent}, which is not an earlier step")


FORMAT = Format(
    name="baseline", title="agentdiff baselines", recognises=lambda opening: _KEY in opening, runs=_read
)
