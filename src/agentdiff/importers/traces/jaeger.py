"""Jaeger's JSON, as its UI downloads it and as `/api/traces` returns it.

https://opentelemetry.io/docs/specs/otel/trace/sdk_exporters/jaeger/
"""

from collections.abc import Iterator
from typing import Any

from agentdiff.importers.files.source import Source
from agentdiff.importers.traces.format import Format, Object, first_in
from agentdiff.importers.traces.spans import Clock, new_event, new_span, storable
from agentdiff_collector.normalize.values import first, label, listed, mapping, number, truth
from agentdiff_collector.records import Origin, Record, Span


def _read(source: Source) -> Iterator[list[Record]]:
    clock = Clock(source.saved_ns)
    for trace in source.objects("data"):
        processes = mapping(trace.get("processes"))
        yield [_span(mapping(span), processes, clock) for span in listed(trace.get("spans"))]


def _span(span: Object, processes: Object, clock: Clock) -> Span:
    tags = _tags(span.get("tags"))
    process = mapping(span.get("process") or processes.get(str(span.get("processID"))))
    origin = Origin(
        resource=storable(_tags(process.get("tags")) | {"service.name": process.get("serviceName")}),
        scope_name=label(first(tags, ("otel.scope.name", "otel.library.name"))) or "",
        scope_version=label(first(tags, ("otel.scope.version", "otel.library.version"))) or "",
    )
    parents = [
        each.get("spanID")
        for each in map(mapping, listed(span.get("references")))
        if each.get("refType") == "CHILD_OF"
    ]
    parent = next(iter(parents), span.get("parentSpanID"))
    start, end = clock.times(span.get("startTime"), None, (number(span.get("duration")) or 0) / 1000)
    failed = tags.get("otel.status_code") == "ERROR" or truth(tags.get("error"))
    logs = [
        (log.get("timestamp"), _tags(log.get("fields"))) for log in map(mapping, listed(span.get("logs")))
    ]
    return new_span(
        origin,
        # Jaeger leaves out an id's leading zeros.
        (
            str(span.get("traceID")).zfill(32),
            str(span.get("spanID")).zfill(16),
            parent and str(parent).zfill(16),
        ),
        span.get("operationName"),
        (start, end or start),
        tags,
        error=failed and (tags.get("otel.status_description") or True),
        events=[new_event(fields.pop("event", None), time, fields) for time, fields in logs],
    )


def _tags(pairs: Any) -> Object:
    return {str(pair.get("key")): pair.get("value") for pair in map(mapping, listed(pairs))}


FORMAT = Format(
    name="jaeger",
    title="Jaeger traces",
    recognises=lambda opening: {"traceID", "spans"} <= (first_in(opening.get("data")) or opening).keys(),
    records=_read,
    unit="trace",
)
