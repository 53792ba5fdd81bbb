"""Langfuse's exports: a trace with its observations, from the UI or the API, or a list of observations.

https://api.reference.langfuse.com
"""

import re
from collections.abc import Iterator
from typing import Any

from agentdiff.importers.files.source import Source
from agentdiff.importers.traces.format import Format, Object, first_in
from agentdiff.importers.traces.peer_steps import UNLISTED
from agentdiff.importers.traces.spans import Clock, new_span, score_event, sole_text, storable
from agentdiff_collector.normalize.values import first, label, listed, mapping, number, parsed
from agentdiff_collector.records import Event, Origin, Record, Span

_SCOPE = "agentdiff.import.langfuse"
_TYPES = (
    "GENERATION",
    "SPAN",
    "EVENT",
    "AGENT",
    "TOOL",
    "CHAIN",
    "RETRIEVER",
    "EVALUATOR",
    "EMBEDDING",
    "GUARDRAIL",
)
_AI_SDK_CALL = "ai.toolCall "


def _read(source: Source) -> Iterator[list[Record]]:
    clock = Clock(source.saved_ns)
    for index, entry in enumerate(map(_camel_case, source.objects("data"))):
        trace = _camel_case(mapping(entry.get("trace"))) | entry
        if "observations" not in trace:
            yield [_observation(entry, entry.get("traceId") or source.path, None, clock, index)]
            continue
        listing = listed(trace["observations"])
        observations = [_camel_case(each) for each in listing if isinstance(each, dict)]
        source.drop("observations that the export lists only by id", len(listing) - len(observations))
        trace_id = trace.get("id") or [str(source.path), index]
        spans = [_observation(each, trace_id, "trace", clock, at) for at, each in enumerate(observations)]
        yield [_root(trace, trace_id, spans), *spans] if spans else []


def _camel_case(fields: Object) -> Object:
    """The Python SDK and the export to blob storage spell the API's keys in snake case."""
    return {re.sub(r"_([a-z])", lambda word: word[1].upper(), key): value for key, value in fields.items()}


def _root(trace: Object, trace_id: object, spans: list[Span]) -> Span:
    start, end = min(span.start_ns for span in spans), max(span.end_ns for span in spans)
    if (
        not all(span.end_ns for span in spans)
        and "timestamp" not in trace
        and 0 < (seconds := number(first(trace, ("duration", "latency"))) or 0) < 1e8
    ):
        end = start + round(seconds * 1e9)
    attributes = {
        "gen_ai.operation.name": "invoke_workflow",
        "gen_ai.workflow.name": trace.get("name"),
        "langfuse.trace.input": sole_text(parsed(trace.get("input"))),
        "langfuse.trace.output": sole_text(parsed(trace.get("output"))),
        "session.id": trace.get("sessionId"),
        "agentdiff.run_id": None if trace.get("sessionId") else label(trace.get("id")),
        UNLISTED: True,
        "service.version": trace.get("release"),
    }
    origin, ids = Origin(scope_name=_SCOPE), (trace_id, "trace", None)
    return new_span(
        origin, ids, trace.get("name"), (start, end), attributes, events=_scores(trace.get("scores"))
    )


def _observation(item: Object, trace_id: object, root: str | None, clock: Clock, index: int) -> Span:
    metadata = mapping(item.get("metadata"))
    name, kind = label(item.get("name")) or "", str(item.get("type")).lower()
    if name.startswith(_AI_SDK_CALL):
        name, kind = name.removeprefix(_AI_SDK_CALL), "tool"
    usage = mapping(first(item, ("usageDetails", "providedUsageDetails"))) or mapping(item.get("usage"))
    # It writes 0 for a count or a cost that it does not know.
    cost = first(item, ("calculatedTotalCost", "totalCost", "cost")) or usage.get("totalCost")
    own = {
        "type": kind,
        "input": parsed(item.get("input")),
        "output": item.get("output"),
        "model.name": first(item, ("model", "providedModelName")),
        "usage_details": usage if any(map(number, usage.values())) else None,
        "cost_details": mapping(item.get("costDetails")) or ({"total": cost} if cost else None),
        "level": item.get("level"),
        "status_message": item.get("statusMessage"),
        "metadata.langgraph_node": metadata.get("langgraph_node"),
    }
    # A span that came by OpenTelemetry keeps its own attributes in the metadata.
    attributes = mapping(metadata.get("attributes")) | {"session.id": item.get("sessionId")}
    attributes |= {f"langfuse.observation.{key}": value for key, value in own.items() if value is not None}
    scope = label(mapping(metadata.get("scope")).get("name")) or _SCOPE
    seconds = number(first(item, ("duration", "latency"))) or 0
    return new_span(
        Origin(resource=storable(mapping(metadata.get("resourceAttributes"))), scope_name=scope),
        (trace_id, item.get("id") or index, item.get("parentObservationId") or root),
        name,
        clock.times(item.get("startTime"), item.get("endTime"), seconds * 1000),
        attributes,
        events=_scores(item.get("scores")),
    )


def _scores(scores: Any) -> list[Event]:
    named = (score for score in map(mapping, listed(scores)) if "name" in score)
    return [
        score_event(
            score["name"],
            first(score, ("stringValue", "value") if score.get("dataType") == "CATEGORICAL" else ("value",)),
        )
        for score in named
    ]


def _recognises(opening: Object) -> bool:
    entry = _camel_case(first_in(opening.get("data")) or opening)
    is_observation = entry.get("type") in _TYPES and {"traceId", "startTime"} <= entry.keys()
    return is_observation or "observations" in entry or "projectId" in mapping(entry.get("trace"))


FORMAT = Format(
    name="langfuse",
    title="Langfuse traces",
    recognises=_recognises,
    records=_read,
    unit="trace",
    peer_rules=True,
)
