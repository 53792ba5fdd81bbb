"""Rows as the records that they were made from."""

from collections.abc import Iterator
from typing import Any

import msgspec
import pyarrow as pa

from agentdiff_collector.records import Event, Link, Log, Origin, Record, Span
from agentdiff_collector.rows.inexact import restore
from agentdiff_collector.rows.schema import Extra, Scope

_decode = msgspec.json.Decoder().decode
_decode_extra = msgspec.json.Decoder(Extra).decode


def records_of(table: pa.Table) -> list[Record]:
    """The inverse of `table_of`. Records of one resource and scope share their `Origin` again."""
    return list(_records(table))


def _records(table: pa.Table) -> Iterator[Record]:
    origins: dict[tuple[object, ...], Origin] = {}
    for row in table.to_pylist():
        extra = _decode_extra(row["extra"])
        shared = (
            row["resource"],
            row["scope"],
            extra.resource_schema_url,
            extra.resource_dropped_attributes,
            *(mark for mark in extra.inexact if mark.path[0] in ("resource", "scope")),
        )
        if shared not in origins:
            origins[shared] = _origin(row, extra)
        yield (_log if row["is_log"] else _span)(row, extra, origins[shared])


def _value(row: dict[str, Any], column: str, extra: Extra) -> Any:
    return restore(_decode(row[column] or "null"), column, extra.inexact)


def _origin(row: dict[str, Any], extra: Extra) -> Origin:
    scope = msgspec.convert(_value(row, "scope", extra), Scope)
    return Origin(
        resource=_value(row, "resource", extra),
        resource_schema_url=extra.resource_schema_url,
        resource_dropped_attributes=extra.resource_dropped_attributes,
        scope_name=scope.name,
        scope_version=scope.version,
        scope_attributes=scope.attributes,
        scope_schema_url=scope.schema_url,
        scope_dropped_attributes=scope.dropped_attributes,
    )


def _span(row: dict[str, Any], extra: Extra, origin: Origin) -> Span:
    return Span(
        origin=origin,
        trace_id=row["trace_id"],
        span_id=row["span_id"],
        parent_span_id=row["parent_span_id"],
        name=row["name"],
        kind=row["kind"],
        start_ns=extra.start_ns or row["start_ns"],
        end_ns=extra.end_ns or row["end_ns"],
        status_code=row["status_code"],
        status_message=row["status_message"],
        attributes=_value(row, "attributes", extra),
        events=msgspec.convert(_value(row, "events", extra), list[Event]),
        links=msgspec.convert(_value(row, "links", extra), list[Link]),
        trace_state=extra.trace_state,
        flags=extra.flags,
        dropped_attributes=extra.dropped_attributes,
        dropped_events=extra.dropped_events,
        dropped_links=extra.dropped_links,
    )


def _log(row: dict[str, Any], extra: Extra, origin: Origin) -> Log:
    return Log(
        origin=origin,
        trace_id=row["trace_id"],
        span_id=row["span_id"],
        event_name=row["name"],
        time_ns=extra.time_ns,
        observed_ns=extra.observed_ns,
        severity_number=extra.severity_number,
        severity_text=extra.severity_text,
        body=_value(row, "body", extra),
        attributes=_value(row, "attributes", extra),
        flags=extra.flags,
        dropped_attributes=extra.dropped_attributes,
    )
