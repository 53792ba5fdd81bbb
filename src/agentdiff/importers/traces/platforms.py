"""Traces as Langfuse, LangSmith, the OpenAI Agents SDK and Phoenix export them."""

from collections.abc import Iterator
from typing import Any

import msgspec
from msgspec.structs import replace

from agentdiff.importers.traces.nodes import Format, Node, run_of, step_of
from agentdiff.model.run import Run, StepKind
from agentdiff_collector.normalize.values import first, mapping, number

Object = dict[str, Any]

# The four name their kinds of step alike.
_KINDS: dict[str, StepKind] = {
    "generation": "llm",
    "response": "llm",
    "llm": "llm",
    "tool": "tool",
    "function": "tool",
    "retriever": "retrieval",
    "agent": "agent",
}


def _kind(declared: object) -> StepKind:
    return _KINDS.get(str(declared).lower(), "other")


def _objects(value: Any) -> list[Object]:
    return msgspec.convert(value, list[Object])


def _spans(data: Any) -> Any:
    return first(data, ("spans", "spans_list")) if isinstance(data, dict) else data


def _first_span(data: Any) -> Object:
    spans = _spans(data)
    return mapping(spans[0]) if isinstance(spans, list) and spans else {}


def _named_by_root(nodes: list[Node], run_id: object) -> list[Run]:
    root = next((node.step for node in nodes if node.parent_id is None), step_of("other", None))
    return [run_of(nodes, run_id=run_id, agent=root.name, given=root.arguments, returned=root.output)]


def _read_langfuse(data: Any) -> list[Run]:
    trace = msgspec.convert(data, Object)
    nodes = [_observation(observation) for observation in _objects(trace.get("observations"))]
    run = run_of(
        nodes,
        run_id=trace.get("id"),
        agent=trace.get("name"),
        given=trace.get("input"),
        returned=trace.get("output"),
    )
    seconds = number(first(trace, ("duration", "latency")))
    return [replace(run, duration_ms=seconds * 1000) if seconds else run]


def _observation(item: Object) -> Node:
    seconds = number(first(item, ("duration", "latency")))
    failed = str(item.get("level")).upper() == "ERROR"
    costs = {key: item[key] for key in ("calculatedTotalCost", "totalCost", "cost") if key in item}
    step = step_of(
        _kind(item.get("type")),
        item.get("name"),
        given=item.get("input"),
        returned=item.get("output"),
        error=failed and (first(item, ("statusMessage", "status_message")) or "error"),
        start=first(item, ("startTime", "start_time")),
        end=first(item, ("endTime", "end_time")),
        duration_ms=seconds and seconds * 1000,
        usage=costs | mapping(first(item, ("usage", "usageDetails"))),
    )
    return Node(item.get("id"), first(item, ("parentObservationId", "parent_observation_id")), step)


def _read_langsmith(data: Any) -> list[Run]:
    listed = data.get("runs", [data]) if isinstance(data, dict) else data
    traces: dict[str, list[Node]] = {}
    for run in _objects(listed):
        traces.setdefault(str(run.get("trace_id") or ""), []).extend(_tree(run, run.get("parent_run_id")))
    return [run for key, nodes in traces.items() for run in _named_by_root(nodes, key or nodes[0].id)]


def _tree(run: Object, parent_id: object) -> Iterator[Node]:
    own_id = first(run, ("id", "run_id")) or id(run)
    is_root = parent_id is None and run.get("run_type") == "chain"
    step = step_of(
        "agent" if is_root else _kind(run.get("run_type")),
        run.get("name"),
        given=run.get("inputs"),
        returned=run.get("outputs"),
        error=run.get("error"),
        start=run.get("start_time"),
        end=run.get("end_time"),
        usage=run.get("usage_metadata")
        or mapping(mapping(run.get("extra")).get("metadata")).get("usage")
        or run,
    )
    yield Node(own_id, parent_id, step)
    for child in _objects(run.get("child_runs") or []):
        yield from _tree(child, own_id)


def _read_openai_agents(data: Any) -> list[Run]:
    trace = data if isinstance(data, dict) else {}
    spans = _objects(_spans(data))
    # The SDK wraps the run and each turn in a span that only keeps accounts.
    wrappers = {str(span.get("id")): span.get("parent_id") for span in spans if _only_wraps(span)}
    nodes = [_sdk_span(span, wrappers) for span in spans if not _only_wraps(span)]
    requests = [node.step for node in nodes if node.step.kind == "llm"] or [step_of("llm", None)]
    return [
        run_of(
            nodes,
            run_id=first(trace, ("id", "trace_id")) or _first_span(data).get("trace_id"),
            agent=trace.get("workflow_name"),
            given=requests[0].arguments,
            returned=requests[-1].output,
        )
    ]


def _only_wraps(span: Object) -> bool:
    facts = mapping(span.get("span_data"))
    return facts.get("name" if facts.get("type") == "custom" else "type") in ("task", "turn")


def _sdk_span(span: Object, wrappers: dict[str, Any]) -> Node:
    facts, error = mapping(span.get("span_data")), span.get("error")
    step = step_of(
        _kind(facts.get("type")),
        first(facts, ("name", "model", "type")),
        given=facts.get("input"),
        returned=facts.get("output"),
        error=mapping(error).get("message") or error,
        start=span.get("started_at"),
        end=span.get("ended_at"),
        usage=facts.get("usage"),
    )
    parent = span.get("parent_id")
    return Node(first(span, ("id", "span_id")), wrappers.get(str(parent), parent), step)


def _read_openinference(data: Any) -> list[Run]:
    nodes = [_openinference_span(span) for span in _objects(_spans(data))]
    opening = _first_span(data)
    return _named_by_root(nodes, (opening | mapping(opening.get("context"))).get("trace_id"))


def _openinference_span(span: Object) -> Node:
    attributes, status = mapping(span.get("attributes")), span | mapping(span.get("status"))
    failed = "ERROR" in str(status.get("status_code")).upper()
    step = step_of(
        _kind(attributes.get("openinference.span.kind") or first(span, ("span_kind", "kind"))),
        attributes.get("tool.name") or span.get("name"),
        given=attributes.get("input.value", span.get("input")),
        returned=attributes.get("output.value", span.get("output")),
        error=failed and (first(status, ("message", "description", "status_message")) or "error"),
        start=span.get("start_time"),
        end=span.get("end_time"),
        duration_ms=number(span.get("latency_ms")),
        usage={
            "input": attributes.get("llm.token_count.prompt"),
            "output": attributes.get("llm.token_count.completion"),
            "cost": first(attributes, ("llm.cost.total", "llm.cost")),
        },
    )
    own_id = (span | mapping(span.get("context"))).get("span_id")
    return Node(own_id, first(span, ("parent_span_id", "parent_id")), step)


def _is_langsmith(data: Any) -> bool:
    if isinstance(data, dict):
        return "run_type" in data or "child_runs" in data or "run_type" in _first_span(data.get("runs"))
    return "run_type" in _first_span(data)


def _is_openinference(data: Any) -> bool:
    # With a resource it is the OpenTelemetry SDK's console output, which the collector reads in full.
    span = _first_span(data)
    return "attributes" in span and "resource" not in span


LANGFUSE = Format("langfuse", lambda data: isinstance(data, dict) and "observations" in data, _read_langfuse)
LANGSMITH = Format("langsmith", _is_langsmith, _read_langsmith)
OPENAI_AGENTS = Format("openai_agents", lambda data: "span_data" in _first_span(data), _read_openai_agents)
OPENINFERENCE = Format("openinference", _is_openinference, _read_openinference)
