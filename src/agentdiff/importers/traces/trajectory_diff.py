"""agent-trajectory-diff's own files: a trace, and an envelope of several."""

from itertools import groupby
from typing import Any, Literal

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from agentdiff.importers.traces.nodes import Format, Node, run_of, step_of, usage_of
from agentdiff.model.errors import AgentdiffError
from agentdiff.model.run import PARENT_CYCLES, Run, StepKind

ENVELOPE_KIND = "agentdiff_baseline_envelope"


_KINDS: dict[str, StepKind] = {"tool_call": "tool", "llm_call": "llm", "routing": "other", "thought": "other"}


class _Tokens(Struct):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    total_tokens: int | None = None
    estimated_cost_usd: float | None = None

    def usage(self) -> dict[str, Any]:
        fields = msgspec.structs.asdict(self)
        if self.total_tokens and not (self.prompt_tokens or self.completion_tokens):
            fields["prompt_tokens"] = self.total_tokens
        return fields


class _Step(Struct):
    step_id: str
    step_index: int
    name: str
    step_type: Literal["tool_call", "llm_call", "routing", "thought"]
    parent_id: str | None = None
    input_payload: dict[str, Any] | None = {}
    output_payload: Any = None
    status: Literal["success", "error", "retry", "abandoned"] = "success"
    error_message: str | None = None
    latency_ms: float | None = None
    tokens: _Tokens | None = None


class _Trace(Struct):
    trace_id: str
    agent_name: str
    task_input: Any
    final_output: Any = None
    steps: list[_Step] = []
    total_latency_ms: float | None = None
    total_tokens: _Tokens | None = None


class _Envelope(Struct):
    runs: list[_Trace]
    mode: str = "statistical"


def _read_trace(data: Any) -> list[Run]:
    return [_run(msgspec.convert(data, _Trace, strict=False))]


def _read_envelope(data: Any) -> list[Run]:
    envelope = msgspec.convert(data, _Envelope, strict=False)
    return [_run(trace) for trace in envelope.runs[: None if envelope.mode == "statistical" else 1]]


def _run(trace: _Trace) -> Run:
    steps = sorted(trace.steps, key=lambda step: step.step_index)
    parents: dict[str, str | None] = {}
    for step in steps:
        if step.step_id in parents:
            raise AgentdiffError(f"two steps have the step_id '{step.step_id}'")
        parents[step.step_id] = step.parent_id
    # Here `parent_id` means "depends on", not "ran inside".
    nodes = [_node(step, group) for step, group in zip(steps, _parallel_groups(steps), strict=True)]
    run = run_of(
        nodes,
        run_id=trace.trace_id,
        agent=trace.agent_name,
        given=trace.task_input,
        returned=trace.final_output,
    )
    # That package writes 0 for a total that it was not told, so a sum over the steps is worth more.
    stated = usage_of(trace.total_tokens and trace.total_tokens.usage())
    stated["duration_ms"] = trace.total_latency_ms
    totals = {field: value for field, value in stated.items() if value or getattr(run, field) is None}
    cycles = _count_cycles(parents)
    return replace(run, **totals, measures={PARENT_CYCLES: cycles} if cycles else {})


def _node(step: _Step, group: int | None) -> Node:
    made = step_of(
        _KINDS[step.step_type],
        step.name,
        given=step.input_payload,
        returned=step.output_payload,
        error=step.status != "success" and (step.error_message or step.status),
        duration_ms=step.latency_ms,
        usage=step.tokens and step.tokens.usage(),
    )
    return Node(step.step_id, None, replace(made, parallel=group))


def _parallel_groups(steps: list[_Step]) -> list[int | None]:
    """Neighbouring calls of different tools that all name one parent are declared independent."""
    groups: list[int | None] = []
    for parent, members in groupby(steps, lambda step: step.step_type == "tool_call" and step.parent_id):
        names = [step.name for step in members]
        independent = parent and len(set(names)) == len(names) > 1
        groups += [len(groups) if independent else None] * len(names)
    return groups


def _count_cycles(parents: dict[str, str | None]) -> int:
    reached_from: dict[str | None, str] = {}
    cycles = 0
    for start in parents:
        current: str | None = start
        if start in reached_from:
            continue
        while current in parents and current not in reached_from:
            reached_from[current] = start
            current = parents[current]
        cycles += reached_from.get(current) == start
    return cycles


ENVELOPE = Format(
    "envelope", lambda data: isinstance(data, dict) and data.get("kind") == ENVELOPE_KIND, _read_envelope
)
TRACE = Format(
    "generic",
    lambda data: (
        isinstance(data, dict)
        and ("agent_name" in data or "task_input" in data or {"trace_id", "steps"} <= data.keys())
    ),
    _read_trace,
)
