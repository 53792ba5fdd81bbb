"""agent-trajectory-diff's own files: a trace, and an envelope of several."""

from itertools import groupby
from typing import Any, Literal

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from agentdiff.importers.files.source import Source
from agentdiff.importers.traces.format import Format
from agentdiff.importers.traces.listed_steps import run_of
from agentdiff.model.errors import AgentdiffError
from agentdiff.model.run import PARENT_CYCLES, Run, Step, StepKind
from agentdiff.model.totals import known_sum
from agentdiff_collector.normalize.values import as_arguments, as_text, count, number

ENVELOPE_KIND = "agentdiff_baseline_envelope"


_KINDS: dict[str, StepKind] = {"tool_call": "tool", "llm_call": "llm", "routing": "other", "thought": "other"}


class _Tokens(Struct):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    total_tokens: int | None = None
    estimated_cost_usd: float | None = None

    def usage(self) -> dict[str, Any]:
        only_total = self.total_tokens and not (self.prompt_tokens or self.completion_tokens)
        return {
            "input_tokens": count(self.total_tokens if only_total else self.prompt_tokens),
            "output_tokens": count(self.completion_tokens),
            "cost_usd": number(self.estimated_cost_usd),
        }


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


def _read_trace(source: Source) -> list[Run]:
    return [_run(msgspec.convert(data, _Trace, strict=False)) for data in source.whole()]


def _read_envelope(source: Source) -> list[Run]:
    envelope = msgspec.convert(source.whole()[0], _Envelope, strict=False)
    return [_run(trace) for trace in envelope.runs[: None if envelope.mode == "statistical" else 1]]


def _run(trace: _Trace) -> Run:
    steps = sorted(trace.steps, key=lambda step: step.step_index)
    parents: dict[str, str | None] = {}
    for step in steps:
        if step.step_id in parents:
            raise AgentdiffError(f"two steps have the step_id '{step.step_id}'")
        parents[step.step_id] = step.parent_id
    # Here `parent_id` means "depends on", not "ran inside".
    made = [_step(step, group) for step, group in zip(steps, _parallel_groups(steps), strict=True)]
    run = run_of(
        made,
        run_id=trace.trace_id,
        agent=trace.agent_name,
        given=trace.task_input,
        returned=trace.final_output,
    )
    # That package writes 0 for a total that it was not told, so a sum over the steps is worth more.
    stated = (trace.total_tokens or _Tokens()).usage()
    # It also lets a step that is no model request have usage.
    for field in stated:
        if other := known_sum(getattr(step, field) for step in made if step.kind != "llm"):
            run = replace(run, **{field: other + (getattr(run, field) or 0)})
    stated["duration_ms"] = trace.total_latency_ms
    totals = {field: value for field, value in stated.items() if value or getattr(run, field) is None}
    cycles = _count_cycles(parents)
    return replace(run, **totals, measures={PARENT_CYCLES: cycles} if cycles else {})


def _step(step: _Step, group: int | None) -> Step:
    error = None if step.status == "success" else as_text(step.error_message or step.status)
    return Step(
        kind=_KINDS[step.step_type],
        name=as_text(step.name) or "",
        arguments=as_arguments(step.input_payload),
        output=as_text(step.output_payload),
        is_error=step.status != "success",
        error=error,
        parallel=group,
        duration_ms=step.latency_ms,
        **(step.tokens or _Tokens()).usage(),
    )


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
    name="envelope",
    title="agent-trajectory-diff envelopes",
    recognises=lambda opening: opening.get("kind") == ENVELOPE_KIND,
    runs=_read_envelope,
    peer_rules=True,
)
TRACE = Format(
    name="generic",
    title="agent-trajectory-diff traces",
    recognises=lambda opening: (
        "agent_name" in opening or "task_input" in opening or {"trace_id", "steps"} <= opening.keys()
    ),
    runs=_read_trace,
    peer_rules=True,
)
