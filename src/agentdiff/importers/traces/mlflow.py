"""MLflow's traces, as `Trace.to_json` writes them, alone, in a list, or in the table of `search_traces`.

https://mlflow.org/docs/latest/genai/concepts/trace/
"""

from collections.abc import Iterator

from agentdiff.importers.files.source import Source
from agentdiff.importers.traces.format import Format, Object, first_in
from agentdiff.importers.traces.spans import Clock, new_event, new_span, score_event, storable
from agentdiff_collector.normalize.values import first, listed, mapping
from agentdiff_collector.records import Origin, Record, Span

_TAGS = {"mlflow.trace.session": "session.id", "mlflow.source.git.commit": "mlflow.source.git.commit"}


def _trace(entry: Object) -> Object:
    return mapping(entry.get("trace")) or entry


def _spans(trace: Object) -> list[Object]:
    return [mapping(span) for span in listed((mapping(trace.get("data")) or trace).get("spans"))]


def _read(source: Source) -> Iterator[list[Record]]:
    clock = Clock(source.saved_ns)
    for _, entry in source.entries("traces"):
        trace = _trace(mapping(entry))
        info = mapping(trace.get("info"))
        metadata = mapping(first(info, ("trace_metadata", "request_metadata")))
        resource = storable({tag: metadata.get(key) or None for key, tag in _TAGS.items()})
        spans = [_span(span, Origin(resource=resource, scope_name="mlflow"), clock) for span in _spans(trace)]
        source.drop("traces that were exported without their spans", not spans)
        for assessment in map(mapping, listed(info.get("assessments")) if spans else ()):
            if (feedback := mapping(assessment.get("feedback"))) and assessment.get("valid") is not False:
                name = first(assessment, ("assessment_name", "name"))
                spans[0].events.append(score_event(name, feedback.get("value"), error=feedback.get("error")))
        yield list(spans)


def _span(span: Object, origin: Origin, clock: Clock) -> Span:
    """Version 2 has the ids under `context`, and shorter names for the times."""
    ids, status = span | mapping(span.get("context")), mapping(span.get("status"))
    failed = "ERROR" in str(status.get("code") or span.get("status_code"))
    return new_span(
        origin,
        (ids.get("trace_id"), ids.get("span_id"), first(span, ("parent_span_id", "parent_id"))),
        span.get("name"),
        clock.times(
            first(span, ("start_time_unix_nano", "start_time")),
            first(span, ("end_time_unix_nano", "end_time")),
        ),
        mapping(span.get("attributes")),
        error=failed and (status.get("message") or span.get("status_message") or True),
        events=[
            new_event(
                event.get("name"),
                first(event, ("time_unix_nano", "timestamp")),
                mapping(event.get("attributes")),
            )
            for event in map(mapping, listed(span.get("events")))
        ],
    )


def _recognises(opening: Object) -> bool:
    trace = _trace(first_in(opening.get("traces")) or opening)
    has_info = not mapping(trace.get("info")).keys().isdisjoint(("trace_location", "request_metadata"))
    return has_info or "mlflow.spanType" in mapping(first_in(_spans(trace)).get("attributes"))


FORMAT = Format(name="mlflow", title="MLflow traces", recognises=_recognises, records=_read, unit="trace")
