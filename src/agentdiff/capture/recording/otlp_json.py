"""Writes the SDK's spans and log records as OTLP/JSON, for any version of the SDK from 1.34.

The SDK's own encoders are in a package that the agent's environment may lack, and ours cannot be lent to it,
because two versions of OpenTelemetry do not work together.
"""

import base64
import json
import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from agentdiff.model.conventions import present

_HAS_IS_REMOTE, _IS_REMOTE = 0x100, 0x200


def spans_request(spans: Iterable[Any]) -> bytes:
    return _request("Spans", "spans", ((s.resource, s.instrumentation_scope, _span(s)) for s in spans))


def logs_request(logs: Iterable[Any]) -> bytes:
    # Before version 1.39, the resource and the count of dropped attributes were on the inner record.
    holders = ((log, log if hasattr(log, "resource") else log.log_record) for log in logs)
    items = ((own.resource, log.instrumentation_scope, _log(log.log_record, own)) for log, own in holders)
    return _request("Logs", "logRecords", items)


def _request(signal: str, key: str, items: Iterable[tuple[Any, Any, dict[str, Any]]]) -> bytes:
    groups: dict[tuple[int, int], tuple[Any, Any, list[dict[str, Any]]]] = {}
    for resource, scope, item in items:
        groups.setdefault((id(resource), id(scope)), (resource, scope, []))[2].append(present(item))
    encoded = [
        {
            "resource": {"attributes": _attributes(resource.attributes)},
            "schemaUrl": resource.schema_url or "",
            f"scope{signal}": [_scope(scope) | {key: records}],
        }
        for resource, scope, records in groups.values()
    ]
    return json.dumps({f"resource{signal}": encoded}, ensure_ascii=False).encode(errors="replace")


def _scope(scope: Any) -> dict[str, Any]:
    if scope is None:
        return {}
    fields = {"name": scope.name, "version": scope.version, "attributes": _attributes(scope.attributes)}
    return {"scope": present(fields), "schemaUrl": scope.schema_url or ""}


def _span(span: Any) -> dict[str, Any]:
    return {
        **_ids(span.context),
        "parentSpanId": f"{span.parent.span_id:016x}" if span.parent else None,
        "traceState": ",".join(f"{key}={value}" for key, value in (span.context.trace_state or {}).items()),
        "flags": _flags(span.parent),
        "name": str(span.name),
        # OTLP reserves 0 for a kind that is not given.
        "kind": span.kind.value + 1,
        "startTimeUnixNano": span.start_time,
        "endTimeUnixNano": span.end_time,
        "status": {"code": span.status.status_code.value, "message": span.status.description or ""},
        "attributes": _attributes(span.attributes),
        "events": [{"name": e.name, "timeUnixNano": e.timestamp, **_attributes_of(e)} for e in span.events],
        "links": [{**_ids(k.context), "flags": _flags(k.context), **_attributes_of(k)} for k in span.links],
        "droppedAttributesCount": span.dropped_attributes,
        "droppedEventsCount": span.dropped_events,
        "droppedLinksCount": span.dropped_links,
    }


def _log(record: Any, holder: Any) -> dict[str, Any]:
    return {
        "traceId": f"{record.trace_id:032x}" if record.trace_id else None,
        "spanId": f"{record.span_id:016x}" if record.span_id else None,
        "flags": int(record.trace_flags or 0),
        "timeUnixNano": record.timestamp,
        "observedTimeUnixNano": record.observed_timestamp,
        "severityNumber": getattr(record.severity_number, "value", None),
        "severityText": record.severity_text,
        "eventName": getattr(record, "event_name", None),
        "body": _value(record.body),
        "attributes": _attributes(record.attributes),
        "droppedAttributesCount": holder.dropped_attributes,
    }


def _ids(context: Any) -> dict[str, str]:
    return {"traceId": f"{context.trace_id:032x}", "spanId": f"{context.span_id:016x}"}


def _flags(context: Any) -> int:
    return _HAS_IS_REMOTE | (_IS_REMOTE if context and context.is_remote else 0)


def _attributes_of(holder: Any) -> dict[str, Any]:
    return {"attributes": _attributes(holder.attributes), "droppedAttributesCount": holder.dropped_attributes}


def _attributes(attributes: Mapping[Any, Any] | None) -> list[dict[str, Any]]:
    return [{"key": str(key), "value": _value(value)} for key, value in (attributes or {}).items()]


def _value(value: Any) -> dict[str, Any]:
    if value is None:
        return {}
    if isinstance(value, bool):
        return {"boolValue": value}
    if isinstance(value, int) and -(2**63) <= value < 2**63:
        return {"intValue": str(int(value))}
    if isinstance(value, float):
        return {"doubleValue": value if math.isfinite(value) else json.dumps(value)}
    if isinstance(value, bytes):
        return {"bytesValue": base64.b64encode(value).decode()}
    if isinstance(value, Mapping):
        return {"kvlistValue": {"values": _attributes(value)}}
    if isinstance(value, Sequence) and not isinstance(value, str):
        return {"arrayValue": {"values": list(map(_value, value))}}
    return {"stringValue": value if isinstance(value, str) else str(value)}
