"""Records back to OTLP, losing nothing: the inverse of `decode`."""

import base64
import json
from collections.abc import Iterable
from typing import Any

from google.protobuf.json_format import MessageToDict
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.common.v1.common_pb2 import AnyValue

from agentdiff_collector.records import Attributes, Log, Origin, Record, Span

Request = ExportTraceServiceRequest | ExportLogsServiceRequest

_ID_KEYS = ("traceId", "spanId", "parentSpanId")


def requests_of(records: Iterable[Record]) -> list[Request]:
    """One request for the spans and one for the log records, if there are any of each."""
    traces, logs = ExportTraceServiceRequest(), ExportLogsServiceRequest()
    span_origin = log_origin = None
    for record in records:
        if isinstance(record, Span):
            if record.origin != span_origin:
                span_origin, part = record.origin, traces.resource_spans.add()
                spans = _set_origin(part, part.scope_spans.add(), record.origin).spans
            _set_span(spans.add(), record)
        else:
            if record.origin != log_origin:
                log_origin, log_part = record.origin, logs.resource_logs.add()
                log_records = _set_origin(log_part, log_part.scope_logs.add(), record.origin).log_records
            _set_log(log_records.add(), record)
    return [request for request in (traces, logs) if request.ListFields()]


def to_json(request: Request) -> str:
    """The request as one line of OTLP/JSON."""
    return json.dumps(
        _with_hex_ids(MessageToDict(request, use_integers_for_enums=True)), separators=(",", ":")
    )


def _with_hex_ids(node: Any) -> Any:
    if isinstance(node, list):
        return [_with_hex_ids(item) for item in node]
    if not isinstance(node, dict):
        return node
    return {
        key: base64.b64decode(value).hex() if key in _ID_KEYS else _with_hex_ids(value)
        for key, value in node.items()
    }


def _set_origin(resource_part: Any, scope_part: Any, origin: Origin) -> Any:
    resource_part.schema_url = origin.resource_schema_url
    _set_attributes(resource_part.resource, origin.resource, origin.resource_dropped_attributes)
    scope_part.schema_url = origin.scope_schema_url
    scope_part.scope.name = origin.scope_name
    scope_part.scope.version = origin.scope_version
    _set_attributes(scope_part.scope, origin.scope_attributes, origin.scope_dropped_attributes)
    return scope_part


def _set_span(message: Any, span: Span) -> None:
    message.trace_id = bytes.fromhex(span.trace_id)
    message.span_id = bytes.fromhex(span.span_id)
    message.parent_span_id = bytes.fromhex(span.parent_span_id or "")
    message.name = span.name
    message.kind = span.kind
    message.start_time_unix_nano = span.start_ns
    message.end_time_unix_nano = span.end_ns
    message.status.code = span.status_code
    message.status.message = span.status_message
    message.trace_state = span.trace_state
    message.flags = span.flags
    message.dropped_events_count = span.dropped_events
    message.dropped_links_count = span.dropped_links
    _set_attributes(message, span.attributes, span.dropped_attributes)
    for event in span.events:
        added = message.events.add(name=event.name, time_unix_nano=event.time_ns)
        _set_attributes(added, event.attributes, event.dropped_attributes)
    for link in span.links:
        added = message.links.add(
            trace_id=bytes.fromhex(link.trace_id),
            span_id=bytes.fromhex(link.span_id),
            trace_state=link.trace_state,
            flags=link.flags,
        )
        _set_attributes(added, link.attributes, link.dropped_attributes)


def _set_log(message: Any, log: Log) -> None:
    message.trace_id = bytes.fromhex(log.trace_id or "")
    message.span_id = bytes.fromhex(log.span_id or "")
    message.event_name = log.event_name
    message.time_unix_nano = log.time_ns
    message.observed_time_unix_nano = log.observed_ns
    message.severity_number = log.severity_number
    message.severity_text = log.severity_text
    message.flags = log.flags
    _set_value(message.body, log.body)
    _set_attributes(message, log.attributes, log.dropped_attributes)


def _set_attributes(message: Any, attributes: Attributes, dropped: int) -> None:
    message.dropped_attributes_count = dropped
    for key, value in attributes.items():
        _set_value(message.attributes.add(key=key).value, value)


def _set_value(message: AnyValue, value: Any) -> None:
    match value:
        case str():
            message.string_value = value
        case bool():
            message.bool_value = value
        case int() if -(2**63) <= value < 2**63:
            message.int_value = value
        case int() | float():
            message.double_value = value
        case bytes():
            message.bytes_value = value
        case list() | tuple():
            message.array_value.SetInParent()
            for item in value:
                _set_value(message.array_value.values.add(), item)
        case dict():
            message.kvlist_value.SetInParent()
            for key, item in value.items():
                _set_value(message.kvlist_value.values.add(key=key).value, item)
