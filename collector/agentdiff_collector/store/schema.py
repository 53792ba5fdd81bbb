"""The stored row: one schema for spans and logs, and the lossless way to it and back."""

from collections.abc import Iterable, Iterator, Sequence
from hashlib import blake2b
from typing import Any

import msgspec
import pyarrow as pa

from agentdiff_collector import normalize
from agentdiff_collector.errors import InvalidInput
from agentdiff_collector.records import Event, Link, Log, Origin, Record, Span
from agentdiff_collector.store.inexact import Inexact, inexact_in, restore

SCHEMA = pa.schema(
    [
        pa.field("record_id", pa.int64(), nullable=False),
        pa.field("is_log", pa.bool_(), nullable=False),
        pa.field("trace_id", pa.string()),
        pa.field("span_id", pa.string()),
        pa.field("parent_span_id", pa.string()),
        pa.field("name", pa.string(), nullable=False),
        pa.field("start_ns", pa.int64(), nullable=False),
        pa.field("end_ns", pa.int64(), nullable=False),
        pa.field("ref", pa.string()),
        pa.field("run_id", pa.string()),
        pa.field("kind", pa.int32(), nullable=False),
        pa.field("status_code", pa.int32(), nullable=False),
        pa.field("status_message", pa.string(), nullable=False),
        pa.field("facts", pa.string(), nullable=False),
        pa.field("facts_version", pa.int32(), nullable=False),
        pa.field("attributes", pa.string(), nullable=False),
        pa.field("resource", pa.string(), nullable=False),
        pa.field("scope", pa.string(), nullable=False),
        pa.field("events", pa.string(), nullable=False),
        pa.field("links", pa.string(), nullable=False),
        pa.field("body", pa.string()),
        pa.field("extra", pa.string(), nullable=False),
    ]
)

# OTLP's times are unsigned. One past this is stored as this, and kept exactly in `extra`.
_LATEST_NS = 2**63 - 1
_INT32 = 2**31
_TYPES = SCHEMA.types

Key = tuple[str, int, int]
"""Trace id, start and record id: the order of rows in every file."""


class _Scope(msgspec.Struct, omit_defaults=True, gc=False):
    name: str = ""
    version: str = ""
    attributes: dict[str, Any] = {}
    schema_url: str = ""
    dropped_attributes: int = 0


class _Extra(msgspec.Struct, omit_defaults=True, gc=False):
    """What OTLP carries and few queries want."""

    flags: int = 0
    trace_state: str = ""
    dropped_attributes: int = 0
    dropped_events: int = 0
    dropped_links: int = 0
    start_ns: int | None = None
    end_ns: int | None = None
    time_ns: int = 0
    observed_ns: int = 0
    severity_number: int = 0
    severity_text: str = ""
    resource_schema_url: str = ""
    resource_dropped_attributes: int = 0
    inexact: list[Inexact] = []


_encode = msgspec.json.Encoder().encode
_encode_sorted = msgspec.json.Encoder(order="deterministic").encode
_decode = msgspec.json.Decoder().decode
_decode_extra = msgspec.json.Decoder(_Extra).decode


class _EncodedOrigin:
    """The columns that all records of one resource and scope share."""

    def __init__(self, origin: Origin) -> None:
        self.origin = origin
        self.resource = _encode(origin.resource)
        self.scope = _encode(
            _Scope(
                origin.scope_name,
                origin.scope_version,
                origin.scope_attributes,
                origin.scope_schema_url,
                origin.scope_dropped_attributes,
            )
        )
        self.inexact = inexact_in(origin.resource, "resource")
        self.inexact += inexact_in(origin.scope_attributes, "scope", "attributes")


def table_of(records: Iterable[Record]) -> pa.Table:
    """The records as rows of `SCHEMA`, in the order given."""
    rows, shared = [], None
    try:
        for record in records:
            if shared is None or record.origin is not shared.origin:
                shared = _EncodedOrigin(record.origin)
            rows.append(_row(record, shared))
        columns = zip(*rows, strict=True) if rows else [()] * len(SCHEMA)
        arrays = [pa.array(column, kind) for column, kind in zip(columns, _TYPES, strict=True)]
    except UnicodeEncodeError as error:
        raise InvalidInput(f"a record holds text that is not valid Unicode: {error}") from error
    return pa.Table.from_arrays(arrays, schema=SCHEMA)


def _record_id(record: Record, tags: normalize.Tags) -> int:
    """The same for a resend. Seeded ids under other tags, or at another time, give another."""
    identity: list[Any] = [record.trace_id, record.span_id, tags.ref, tags.run_id, tags.task, tags.repeat]
    if isinstance(record, Span):
        identity.append(record.start_ns)
    else:
        # A log has no id of its own, so it is known by all that it says.
        identity += [record.time_ns, record.observed_ns, record.event_name, record.severity_number]
        identity += [record.body, record.attributes, record.origin.resource, record.origin.scope_name]
    return int.from_bytes(blake2b(_encode_sorted(identity), digest_size=8).digest(), signed=True)


def _row(record: Record, shared: _EncodedOrigin) -> tuple[Any, ...]:
    tags = normalize.tags_of(record)
    extra = _Extra(
        flags=record.flags,
        dropped_attributes=record.dropped_attributes,
        resource_schema_url=record.origin.resource_schema_url,
        resource_dropped_attributes=record.origin.resource_dropped_attributes,
        inexact=shared.inexact + inexact_in(record.attributes, "attributes"),
    )
    events = links = b"[]"
    if isinstance(record, Span):
        parent, name, start, end = record.parent_span_id, record.name, record.start_ns, record.end_ns
        kind, status, message, body = record.kind, record.status_code, record.status_message, None
        extra.trace_state = record.trace_state
        extra.dropped_events, extra.dropped_links = record.dropped_events, record.dropped_links
        if start > _LATEST_NS or end > _LATEST_NS:
            extra.start_ns, extra.end_ns = start, end
            start, end = min(start, _LATEST_NS), min(end, _LATEST_NS)
        if record.events:
            events = _encode_each(record.events, "events", extra)
        if record.links:
            links = _encode_each(record.links, "links", extra)
    else:
        parent, name, kind, status, message = None, record.event_name, 0, 0, ""
        start = end = min(record.time_ns or record.observed_ns, _LATEST_NS)
        body = None if record.body is None else _encode(record.body)
        extra.time_ns, extra.observed_ns = record.time_ns, record.observed_ns
        extra.severity_number, extra.severity_text = record.severity_number, record.severity_text
        extra.inexact += inexact_in(record.body, "body")
    if start < 0 or end < 0 or not (-_INT32 <= kind < _INT32 and -_INT32 <= status < _INT32):
        raise InvalidInput("a record has a time, kind or status that OTLP cannot carry")
    return (
        _record_id(record, tags), isinstance(record, Log), record.trace_id, record.span_id, parent, name,
        start, end, tags.ref, tags.run_id, kind, status, message,
        _encode(normalize.facts_of(record, tags)), normalize.VERSION, _encode(record.attributes),
        shared.resource, shared.scope, events, links, body, _encode(extra),
    )  # fmt: skip


def _encode_each(items: Sequence[Event | Link], column: str, extra: _Extra) -> bytes:
    for index, item in enumerate(items):
        extra.inexact += inexact_in(item.attributes, column, index, "attributes")
    return _encode(items)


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


def _value(row: dict[str, Any], column: str, extra: _Extra) -> Any:
    return restore(_decode(row[column] or "null"), column, extra.inexact)


def _origin(row: dict[str, Any], extra: _Extra) -> Origin:
    scope = msgspec.convert(_value(row, "scope", extra), _Scope)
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


def _span(row: dict[str, Any], extra: _Extra, origin: Origin) -> Span:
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


def _log(row: dict[str, Any], extra: _Extra, origin: Origin) -> Log:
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
