"""Tells which tool wrote a file, and hands it to that format's reader."""

import re
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from agentdiff.importers.json_lines import json_values, opening_of
from agentdiff.importers.run_spans import records_of_run
from agentdiff.importers.traces import agentdelta, baseline, conversations, platforms, trajectory_diff
from agentdiff.model.errors import AgentdiffError
from agentdiff.model.run import Run, Step
from agentdiff_collector.limits import MIB, in_mib
from agentdiff_collector.records import Record

FORMATS = (
    baseline.FORMAT,
    trajectory_diff.ENVELOPE,
    agentdelta.FORMAT,
    platforms.LANGFUSE,
    platforms.LANGSMITH,
    platforms.OPENAI_AGENTS,
    platforms.OPENINFERENCE,
    conversations.LANGGRAPH,
    conversations.CREWAI,
    trajectory_diff.TRACE,
)
EXPECTED = (
    "an agent-trajectory-diff trace (JSON with trace_id, agent_name, task_input and steps) or envelope, "
    "an agentdelta trace (JSON lines of type trace_meta and node), a tracediff result file, "
    "or an export of Langfuse, LangSmith, the OpenAI Agents SDK, OpenInference, LangGraph or CrewAI"
)
LARGEST_FILE = 256 * MIB

_HEAD = 4096
_OPENS_JSON = re.compile(r"""\s*(?:\[\s*)?\{""")
# What opens an OTLP/JSON request, or a span or log record that the SDK printed.
_OPENS_OTLP = re.compile(
    r"""[\s\[]*\{\s*"(?:resource_?(?:spans|logs|metrics)"|body"|name":[^{]*\{[^}]*"trace_state")""",
    re.IGNORECASE,
)
_OURS_TO_READ = re.compile(r'"(?:step_id|task_input|agent_name|trace_meta|node_type|agentdiff_baseline\w*)"')


def parse_runs(data: Any, adapter: str = "auto") -> list[Run] | None:
    """The runs in parsed JSON, or None if it is in no known format."""
    name = adapter.strip().lower().replace("-", "_")
    known = {format.name: format for format in FORMATS}
    if name != "auto" and name not in known:
        raise AgentdiffError(f"unknown adapter '{adapter}'. Use auto, or one of: {', '.join(sorted(known))}")
    # A baseline keeps its own format, whatever the candidates are written in.
    candidates = FORMATS if name == "auto" else (baseline.FORMAT, trajectory_diff.ENVELOPE)
    format = next((format for format in candidates if format.recognises(data)), known.get(name))
    if format is None:
        return None
    try:
        runs = format.read(data)
        return runs if format is baseline.FORMAT else [replace(run, peer_rules=True) for run in runs]
    except (msgspec.ValidationError, AgentdiffError) as error:
        raise AgentdiffError(f"not a valid {format.name} trace: {error}") from None


def read_runs(path: Path, adapter: str = "auto") -> list[Run] | None:
    """The runs in another tool's file, or None if it is not one."""
    head, encoding = opening_of(path, _HEAD)
    if not _OPENS_JSON.match(head) or _OPENS_OTLP.match(head):
        return None
    claimed = adapter != "auto" or _OURS_TO_READ.search(head)
    try:
        if path.stat().st_size > LARGEST_FILE:
            raise ValueError(f"it is larger than {in_mib(LARGEST_FILE)}")
        runs = parse_runs(_documents(path.read_text(encoding)), adapter)
    except (ValueError, RecursionError) as error:
        if not claimed:
            return None
        raise AgentdiffError(f"{path} cannot be read as a JSON trace: {error}") from None
    except AgentdiffError as error:
        raise AgentdiffError(f"{path}: {error}") from None
    return runs


def foreign_records(path: Path) -> list[Record] | None:
    """Another tool's file as spans for the store, or None if it is not one."""
    from agentdiff.importers.traces.results import read_cohort

    # Reading a pipe to see what it holds would take that from the collector.
    if not path.is_file():
        return None
    runs = read_runs(path)
    if runs is None and (cohort := read_cohort(path)) is not None:
        runs = list(cohort.runs)
    if runs is None:
        return None
    saved = path.stat().st_mtime_ns
    return [
        record
        for index, run in enumerate(runs)
        for record in records_of_run(_storable(run, saved + index, f"{saved}-{index}"))
    ]


def _documents(text: str) -> Any:
    """The one JSON value in `text`, or a list of them if there are several, as in JSON Lines."""
    values = [value for _, value in json_values(text)]
    return values[0] if len(values) == 1 else values


def _storable(run: Run, start_ns: int, repeat: str) -> Run:
    """These tools write 0 for "not reported", give many runs one id, and count the run itself as a step."""

    def known(source: Run | Step) -> dict[str, Any]:
        return {
            field: getattr(source, field) or None for field in ("input_tokens", "output_tokens", "cost_usd")
        }

    steps = [replace(step, **known(step)) for step in run.steps]
    if steps and steps[0].kind == "agent" and all(step.parent is not None for step in steps[1:]):
        steps = [replace(step, parent=step.parent - 1 if step.parent else None) for step in steps[1:]]
    return replace(
        run,
        **known(run),
        peer_rules=None,
        steps=steps,
        start_ns=run.start_ns or start_ns,
        repeat=run.repeat or repeat,
    )
