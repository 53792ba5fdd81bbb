"""Runs from files and from parsed data, in any format that `agentdiff ingest` reads."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from agentdiff.importers.traces import EXPECTED, parse_runs, read_runs
from agentdiff.model.errors import AgentdiffError
from agentdiff.model.run import Run, Step
from agentdiff.project.config import current_project
from agentdiff_collector.errors import CollectorError


class TraceError(AgentdiffError, ValueError):
    """A trace cannot be read. Code written for agent-trajectory-diff catches this as a ValueError."""


def load_trace(filepath: str | os.PathLike[str], adapter_name: str = "auto") -> Run:
    """The run in a file: OTLP, a baseline, or a trace of agent-trajectory-diff, agentdelta or a platform."""
    try:
        return _only(runs_in(Path(filepath), adapter_name), os.fspath(filepath))
    except AgentdiffError as error:
        raise TraceError(str(error)) from None


def parse_trace_data(data: Any, adapter_name: str = "auto") -> Run:
    """The run in parsed JSON, in any format of `load_trace` other than OTLP."""
    try:
        if (runs := parse_runs(data, adapter_name)) is None:
            raise AgentdiffError(f"the data is in no known format. Expected {EXPECTED}")
        return _only(runs, "the data")
    except AgentdiffError as error:
        raise TraceError(str(error)) from None


def runs_in(
    path: Path, adapter: str = "auto", *, run_by: str | None = None, task_by: str | None = None
) -> list[Run]:
    """At least one run."""
    runs = read_runs(path, adapter) if path.is_file() else None
    if runs is None:
        from agentdiff.runs.scan import runs_from_records
        from agentdiff_collector.files import read_file

        path.stat()
        try:
            records = [record for batch in read_file(path) for record in batch]
        except CollectorError as error:
            raise AgentdiffError(f"{str(error).rstrip('.')}. Besides OTLP, this reads {EXPECTED}.") from None
        runs = runs_from_records(records, prices=current_project().prices, run_by=run_by, task_by=task_by)
    if not runs:
        raise AgentdiffError(
            f"{path} holds no run: nothing in it is a model request, a tool call or an agent"
        )
    return runs


def joined(runs: Sequence[Run]) -> Run:
    """Runs one after another as a single run, such as all that one test did."""
    runs = sorted(runs, key=lambda run: run.start_ns or 0)
    steps: list[Step] = []
    for run in runs:
        offset = len(steps)
        steps += [
            replace(
                step,
                parent=None if step.parent is None else step.parent + offset,
                parallel=None if step.parallel is None else step.parallel + offset,
            )
            for step in run.steps
        ]
    totals = {}
    for field in (
        "llm_calls",
        "input_tokens",
        "cache_read_tokens",
        "output_tokens",
        "cost_usd",
        "duration_ms",
    ):
        values = [getattr(run, field) for run in runs]
        totals[field] = None if None in values else sum(values)
    return replace(runs[0], steps=steps, output=runs[-1].output, **totals)


def _only(runs: Sequence[Run], source: str) -> Run:
    if len(runs) != 1:
        raise AgentdiffError(
            f"{source} holds {len(runs)} runs, not one. `agentdiff diff` compares such files"
        )
    return runs[0]
