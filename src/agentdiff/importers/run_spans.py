"""A run as the spans that assemble back to it, so that a run from any source can be stored."""

import json
import time
from collections.abc import Sequence
from hashlib import blake2b
from typing import Any

import msgspec
from msgspec.structs import replace

from agentdiff.model.conventions import (
    SCOPE,
    as_text,
    call_attributes,
    message,
    outcome_attributes,
    present,
    scoring_attributes,
)
from agentdiff.model.run import Run, Step
from agentdiff_collector.records import STATUS_ERROR, Attributes, Origin, Record, Span

_SHORTEST_NS = 1000
_TOTALS = ("input_tokens", "cache_read_tokens", "output_tokens", "cost_usd")


def records_of_run(run: Run) -> list[Record]:
    """One trace. Its ids come from the run's content and start, so storing it twice counts it once."""
    start = time.time_ns() if run.start_ns is None else run.start_ns
    trace_id = _id(b"%d %s" % (start, msgspec.json.encode(run)), 16)
    tags = {"agentdiff.ref": run.ref, "agentdiff.repeat": run.repeat, "agentdiff.workspace": run.workspace}
    origin = Origin(resource=present({"service.name": run.service, **tags}), scope_name=SCOPE)
    steps = _carrying_totals(run)
    times = _times(steps, start)
    end = max((finish for _, finish in times), default=start)

    def span(
        index: int | None, name: str, attributes: Attributes, error: str | None, when: tuple[int, int]
    ) -> Span:
        return Span(
            origin=origin,
            trace_id=trace_id,
            span_id=_id(f"{trace_id} {index}".encode(), 8),
            parent_span_id=None if index is None else _id(f"{trace_id} {steps[index].parent}".encode(), 8),
            name=name,
            start_ns=when[0],
            end_ns=when[1],
            status_code=STATUS_ERROR if error else 0,
            status_message=error or "",
            attributes=present(attributes),
        )

    whole = (start, end if run.duration_ms is None else start + round(run.duration_ms * 1e6))
    records: list[Record] = [span(None, "invoke_agent", _run_attributes(run), run.error, whole)]
    for index, step in enumerate(steps):
        attributes = _step_attributes(step)
        name = f"{attributes['gen_ai.operation.name']} {step.name}".strip()
        error = (step.error or "error") if step.is_error else None
        records.append(span(index, name, attributes, error, times[index]))
    return records


def _id(data: bytes, size: int) -> str:
    return blake2b(data, digest_size=size).hexdigest()


def _carrying_totals(run: Run) -> list[Step]:
    """The steps, with what the run's totals hold beyond its requests added to the last request."""
    steps = list(run.steps)
    requests = [index for index, step in enumerate(steps) if step.kind == "llm"]
    for field in _TOTALS:
        if requests and (total := getattr(run, field)) is not None:
            *earlier, last = requests
            amounts = [getattr(steps[index], field) or 0 for index in earlier]
            for index, amount in zip([*earlier, last], [*amounts, max(total - sum(amounts), 0)], strict=True):
                steps[index] = replace(steps[index], **{field: amount})
    return steps


def _times(steps: Sequence[Step], start: int) -> list[tuple[int, int]]:
    """The steps' own times if all have them. Otherwise times that keep their order, nesting and overlap."""
    lengths = [max(round((step.duration_ms or 0) * 1e6), _SHORTEST_NS) for step in steps]
    begins = [step.start_ns for step in steps if step.start_ns is not None]
    if len(begins) == len(steps):
        return [(begin, begin + length) for begin, length in zip(begins, lengths, strict=True)]
    times: list[tuple[int, int]] = []
    groups: dict[int, int] = {}
    clock = start
    for index, (step, length) in enumerate(zip(steps, lengths, strict=True)):
        begin = (times[-1][0] if index and step.parent == index - 1 else clock) + 1
        if step.parallel is not None:
            begin = groups[step.parallel] = groups.get(step.parallel, begin) + 1
        times.append((begin, begin + length))
        clock = max(clock, begin + length)
    for step, (_, end) in zip(reversed(steps), reversed(times), strict=True):
        if step.parent is not None:
            times[step.parent] = (times[step.parent][0], max(times[step.parent][1], end))
    return times


def _run_attributes(run: Run) -> Attributes:
    has_requests = any(step.kind == "llm" for step in run.steps)
    return {
        **run.attributes,
        "gen_ai.operation.name": "invoke_agent",
        "gen_ai.agent.name": run.agent,
        "gen_ai.input.messages": message("user", run.prompt),
        "gen_ai.output.messages": message("assistant", run.output),
        "agentdiff.run_id": run.run_id or None,
        "agentdiff.task": run.task if run.task_source == "tag" else None,
        **outcome_attributes(run.passed, run.scores),
        "agentdiff.ending": run.ending,
        "agentdiff.failed_checks": list(run.failed_checks) or None,
        "agentdiff.broken_scorers": list(run.broken_scorers) or None,
        **scoring_attributes(run.scorer_versions, run.measures),
        **({} if has_requests else _usage(run)),
    }


def _step_attributes(step: Step) -> dict[str, Any]:
    if step.kind == "llm":
        instructions = [{"type": "text", "content": step.system_prompt}]
        return {
            "gen_ai.operation.name": "chat",
            "gen_ai.request.model": step.name or None,
            "gen_ai.provider.name": step.provider,
            "gen_ai.response.id": step.response_id,
            "gen_ai.response.finish_reasons": step.finish_reason and [step.finish_reason],
            "http.response.status_code": step.status_code,
            "gen_ai.system_instructions": None if step.system_prompt is None else json.dumps(instructions),
            "gen_ai.output.messages": message("assistant", step.output),
            "gen_ai.usage.cache_write.input_tokens": step.cache_write_tokens,
            "gen_ai.usage.reasoning.output_tokens": step.reasoning_tokens,
            **_usage(step),
            **{f"agentdiff.usage.{unit}": amount for unit, amount in step.usage_details},
        }
    if step.kind == "agent":
        return {
            "gen_ai.operation.name": "invoke_agent",
            "gen_ai.agent.name": step.name,
            "gen_ai.output.messages": message("assistant", step.output),
        }
    if step.kind == "retrieval":
        return {
            "gen_ai.operation.name": "retrieval",
            "gen_ai.retrieval.query.text": None if step.arguments is None else as_text(step.arguments),
            "gen_ai.retrieval.documents": step.output,
        }
    if step.kind == "other":
        return {"gen_ai.operation.name": "plan"}
    return {
        **call_attributes(step.name, step.arguments),
        "gen_ai.tool.call.result": step.output,
        "gen_ai.skill.name": step.skill,
    }


def _usage(source: Run | Step) -> Attributes:
    return {
        "gen_ai.usage.input_tokens": source.input_tokens,
        "gen_ai.usage.cache_read.input_tokens": source.cache_read_tokens,
        "gen_ai.usage.output_tokens": source.output_tokens,
        "gen_ai.usage.cost": source.cost_usd,
    }
