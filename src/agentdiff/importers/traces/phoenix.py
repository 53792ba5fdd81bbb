"""OpenInference spans as Phoenix exports them: from `get_spans`, or the rows of `get_spans_dataframe`.

https://arize.com/docs/phoenix/tracing/how-to-tracing/importing-and-exporting-traces
"""

from collections.abc import Iterator
from typing import Any

from agentdiff.importers.files.source import Source
from agentdiff.importers.traces.format import Format, Object, first_in
from agentdiff.importers.traces.spans import Clock, new_event, new_span
from agentdiff_collector.normalize.values import first, listed, mapping
from agentdiff_collector.records import Origin, Record

_LISTS = ("data", "spans", "spans_list")
_KIND = "openinference.span.kind"
# These attributes hold JSON, and are not made of further attributes.
_WHOLE = ("value", "metadata", "parameters", "json_schema", "arguments", "result")


def _read(source: Source) -> Iterator[list[Record]]:
    clock, origin = Clock(source.saved_ns), Origin(scope_name="agentdiff.import.phoenix")
    for index, span in enumerate(source.objects(*_LISTS)):
        columns = {key.removeprefix("context."): value for key, value in span.items()}
        ids, status = columns | mapping(span.get("context")), span | mapping(span.get("status"))
        given = {
            key.removeprefix("attributes."): value
            for key, value in span.items()
            if key.startswith("attributes.")
        }
        attributes = dict(_flattened(given | mapping(span.get("attributes"))))
        defaults = {
            _KIND: first(span, ("span_kind", "kind")),
            "input.value": span.get("input"),
            "output.value": span.get("output"),
            "llm.cost.total": attributes.get("llm.cost"),
            # An id that is not OpenTelemetry's is replaced by a digest, and lives on as the run's.
            "agentdiff.run_id": None if len(str(ids.get("trace_id"))) >= 32 else ids.get("trace_id"),
        }
        failed = "ERROR" in str(status.get("status_code")).upper()
        events = [
            new_event(event.get("name"), event.get("timestamp"), mapping(event.get("attributes")))
            for event in map(mapping, listed(span.get("events")))
        ]
        yield [
            new_span(
                origin,
                (
                    ids.get("trace_id") or source.path,
                    ids.get("span_id") or index,
                    first(span, ("parent_span_id", "parent_id")),
                ),
                span.get("name"),
                clock.times(span.get("start_time"), span.get("end_time"), span.get("latency_ms")),
                defaults | attributes,
                error=failed and (first(status, ("message", "description", "status_message")) or True),
                events=events,
            )
        ]


def _flattened(attributes: Object, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Phoenix stores attributes nested by the dots in their names, and lists by their indices."""
    for key, value in attributes.items():
        name = f"{prefix}{key}"
        if isinstance(value, list) and first_in(value) and not name.startswith("gen_ai."):
            value = {str(index): item for index, item in enumerate(value)}
        if isinstance(value, dict) and not name.endswith(_WHOLE):
            yield from _flattened(value, f"{name}.")
        elif value is not None:
            yield name, value


def _recognises(opening: Object) -> bool:
    span = first_in(first(opening, _LISTS)) or opening
    # With a resource it is the OpenTelemetry SDK's console output, which the collector reads in full.
    return (
        "attributes" in span or {"span_kind", "context.span_id"} <= span.keys()
    ) and "resource" not in span


FORMAT = Format(
    name="phoenix",
    title="Phoenix or OpenInference spans",
    recognises=_recognises,
    records=_read,
    unit="trace",
    peer_rules=True,
)
