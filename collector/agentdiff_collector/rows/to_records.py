"""Rows as the records that they were made from."""

from typing import Any

import msgspec
import pyarrow as pa

from agentdiff_collector.records import Event, Link, Log, Origin, Record, Span
from agentdiff_collector.rows.inexact import restore
from agentdiff_collector.rows.schema import JSON_COLUMNS, Extra, Scope


class _Row(msgspec.Struct, gc=False):
    """The columns that a record is made from."""

    is_log: bool
    trace_id: Any
    span_id: Any
    parent_span_id: str | None
    name: str
    start_ns: int
    end_ns: int
    kind: int
    status_code: int
    status_message: str
    attributes: bytes
    resource: bytes
    scope: bytes
    events: bytes
    links: bytes
    body: bytes | None
    extra: bytes


_decode = msgspec.json.Decoder().decode
_decode_extra = msgspec.json.Decoder(Extra).decode


def records_of(table: pa.Table) -> list[Record]:
    """The inverse of `table_of`. Records of one resource and scope share their `Origin` again."""
    # JSON is decoded from its bytes, which spares making a text of each.
    columns = (
        table[name].cast(pa.binary()) if name in JSON_COLUMNS else table[name]
        for name in _Row.__struct_fields__
    )
    known: dict[tuple[bytes, bytes, bytes], tuple[Extra, Origin]] = {}
    origins: dict[tuple[object, ...], Origin] = {}
    records = []
    for row in map(_Row, *(column.to_pylist() for column in columns)):
        if (found := known.get(key := (row.resource, row.scope, row.extra))) is None:
            extra = _decode_extra(row.extra)
            marks = (mark for mark in extra.inexact if mark.path[0] in ("resource", "scope"))
            shared = (*key[:2], extra.resource_schema_url, extra.resource_dropped_attributes, *marks)
            if shared not in origins:
                origins[shared] = _origin(row, extra)
            found = known[key] = extra, origins[shared]
        records.append(_log(row, *found) if row.is_log else _span(row, *found))
    return records


def _value(stored: bytes | None, column: str, extra: Extra) -> Any:
    value = _decode(stored or b"null")
    return restore(value, column, extra.inexact) if extra.inexact else value


def _origin(row: _Row, extra: Extra) -> Origin:
    scope = msgspec.convert(_value(row.scope, "scope", extra), Scope)
    return Origin(
        resource=_value(row.resource, "resource", extra),
        resource_schema_url=extra.resource_schema_url,
        resource_dropped_attributes=extra.resource_dropped_attributes,
        scope_name=scope.name,
        scope_version=scope.version,
        scope_attributes=scope.attributes,
        scope_schema_url=scope.schema_url,
        scope_dropped_attributes=scope.dropped_attributes,
    )


def _span(row: _Row, extra: Extra, origin: Origin) -> Span:
    span = Span(
        origin=origin,
        trace_id=row.trace_id,
        span_id=row.span_id,
        parent_span_id=row.parent_span_id,
        name=row.name,
        kind=row.kind,
        start_ns=extra.start_ns or row.start_ns,
        end_ns=extra.end_ns or row.end_ns,
        status_code=row.status_code,
        status_message=row.status_message,
        attributes=_value(row.attributes, "attributes", extra),
        trace_state=extra.trace_state,
        flags=extra.flags,
        dropped_attributes=extra.dropped_attributes,
    )
    span.dropped_events, span.dropped_links = extra.dropped_events, extra.dropped_links
    if row.events != b"[]":
        span.events = msgspec.convert(_value(row.events, "events", extra), list[Event])
    if row.links != b"[]":
        span.links = msgspec.convert(_value(row.links, "links", extra), list[Link])
    return span


def _log(row: _Row, extra: Extra, origin: Origin) -> Log:
    return Log(
        origin=origin,
        trace_id=row.trace_id,
        span_id=row.span_id,
        event_name=row.name,
        time_ns=extra.time_ns,
        observed_ns=extra.observed_ns,
        severity_number=extra.severity_number,
        severity_text=extra.severity_text,
        body=_value(row.body, "body", extra),
        attributes=_value(row.attributes, "attributes", extra),
        flags=extra.flags,
        dropped_attributes=extra.dropped_attributes,
    )
