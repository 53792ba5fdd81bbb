"""Runs from files and from parsed data, in any format that `agentdiff ingest` reads."""

import json
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from agentdiff.importers.files.source import Batch, Source
from agentdiff.importers.traces.detect import FORMAT_LIST, detect, format_named
from agentdiff.importers.traces.format import Format
from agentdiff.importers.traces.inputs import Input, Inputs
from agentdiff.importers.traces.peer_steps import with_every_span
from agentdiff.model.errors import AgentdiffError
from agentdiff.model.run import Run, Step
from agentdiff.model.totals import known_sum, whole_sum
from agentdiff.project.config import current_project
from agentdiff_collector.records import Record, Span

_ASSEMBLED_AT_ONCE = 2000

Exported = dict[str, list[Span]]
"""The spans of the exports that agent-trajectory-diff reads too, by their trace."""


class TraceError(AgentdiffError, ValueError):
    """A trace cannot be read. Code written for agent-trajectory-diff catches this as a ValueError."""


@dataclass(frozen=True, kw_only=True)
class Loaded:
    runs: list[Run]
    formats: set[str]
    """The names of the formats that were found, OTLP aside."""
    damage: list[str]
    """Where each file that is cut short or damaged ends. Its whole runs are among `runs`."""
    warnings: list[str]
    exported: Exported

    def for_pair(self, run: Run) -> Run:
        """`run` with the steps that agent-trajectory-diff sees in it, if it is from a platform's export."""
        spans = [span for trace_id in run.trace_ids for span in self.exported.get(trace_id, ())]
        return with_every_span(run, spans) if spans else run


def load_trace(filepath: str | os.PathLike[str], adapter_name: str = "auto") -> Run:
    """The run in a file, in any format that `agentdiff ingest` reads."""
    try:
        return _only(runs_in(Path(filepath), adapter_name), os.fspath(filepath))
    except AgentdiffError as error:
        raise TraceError(str(error)) from None


def parse_trace_data(data: Any, adapter_name: str = "auto") -> Run:
    """The run in parsed JSON, in any format of `load_trace` other than OTLP."""
    try:
        source = Source(Path("the data"), Batch(), json.dumps(data, default=str, skipkeys=True))
        if (format := detect(source, format_named(adapter_name))[0]) is None:
            raise AgentdiffError(f"the data is in no known trace format. {FORMAT_LIST}")
        runs, exported = _runs_of([Input(source, format)])
        loaded = Loaded(runs=runs, formats={format.name}, damage=[], warnings=[], exported=exported)
        return loaded.for_pair(_only(runs, "the data"))
    except (AgentdiffError, ValueError, RecursionError) as error:
        raise TraceError(str(error)) from None


def runs_in(path: Path, adapter: str = "auto") -> list[Run]:
    """At least one run, from a file or a folder with no damage, to be compared in pairs."""
    if (loaded := load(path, adapter)).damage:
        raise AgentdiffError("\n".join(loaded.damage))
    return [loaded.for_pair(run) for run in loaded.runs]


def load(
    path: Path, adapter: str = "auto", *, run_by: str | None = None, task_by: str | None = None
) -> Loaded:
    """At least one run, from a file or a folder."""
    path.stat()
    inputs = Inputs([path], adapter)
    runs, exported = _runs_of(inputs, run_by, task_by)
    if not runs:
        nothing = f"{path} holds no run: nothing in it is a model request, a tool call or an agent"
        raise AgentdiffError("\n".join(inputs.batch.damage) or nothing)
    formats = {file.format.name for file in inputs.files if file.format}
    return Loaded(
        runs=runs, formats=formats, damage=inputs.batch.damage, warnings=inputs.warnings(), exported=exported
    )


def _runs_of(
    files: Iterable[Input], run_by: str | None = None, task_by: str | None = None
) -> tuple[list[Run], Exported]:
    runs: list[Run] = []
    exported: Exported = {}
    # The spans of a trace may lie anywhere in the files. Those of a run's own entry need not wait for others.
    scattered: dict[Format | None, list[Record]] = {}

    def assemble(format: Format | None) -> None:
        from agentdiff.runs.scan import runs_from_records

        records = scattered.pop(format)
        found = runs_from_records(records, prices=current_project().prices, run_by=run_by, task_by=task_by)
        if format and format.peer_rules:
            for span in (each for each in records if format.unit == "trace" and isinstance(each, Span)):
                exported.setdefault(span.trace_id, []).append(span)
            found = [replace(run, peer_rules=True) for run in found]
        runs.extend(found)

    for file in files:
        if file.format and file.format.runs:
            runs += file.runs()
            continue
        for records in file.records():
            (waiting := scattered.setdefault(file.format, [])).extend(records)
            if file.format and file.format.unit == "run" and len(waiting) > _ASSEMBLED_AT_ONCE:
                assemble(file.format)
    for format in list(scattered):
        assemble(format)
    return runs, exported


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
    fields = ("llm_calls", "input_tokens", "cache_read_tokens", "output_tokens", "duration_ms")
    totals = {field: known_sum(getattr(run, field) for run in runs) for field in fields}
    totals["cost_usd"] = whole_sum([run.cost_usd for run in runs])
    return replace(runs[0], steps=steps, output=runs[-1].output, **totals)


def _only(runs: Sequence[Run], source: str) -> Run:
    if len(runs) != 1:
        raise AgentdiffError(
            f"{source} holds {len(runs)} runs, not one. `agentdiff diff` compares such files"
        )
    return runs[0]
