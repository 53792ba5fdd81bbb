"""Records as rows."""

from collections.abc import Iterable, Sequence
from hashlib import blake2b
from typing import Any

import msgspec
import pyarrow as pa

from agentdiff_collector import normalize
from agentdiff_collector.errors import InvalidInput
from agentdiff_collector.records import Event, Link, Log, Origin, Record, Span
from agentdiff_collector.rows.inexact import inexact_in
from agentdiff_collector.rows.pointers import stored_facts
from agentdiff_collector.rows.schema import JSON_COLUMNS, NO_FACTS, SCHEMA, Extra, Scope

# OTLP's times are unsigned. One past this is stored as this, and kept exactly in `extra`.
_LATEST_NS = 2**63 - 1
_INT32 = 2**31

_encode = msgspec.json.Encoder().encode
_encode_sorted = msgspec.json.Encoder(order="deterministic").encode


class _EncodedOrigin:
    """The columns that all records of one resource and scope share."""

    def __init__(self, origin: Origin) -> None:
        self.origin = origin
        self.resource = _encode(origin.resource)
        self.scope = _encode(
            Scope(
                origin.scope_name,
                origin.scope_version,
                origin.scope_attributes,
                origin.scope_schema_url,
                origin.scope_dropped_attributes,
            )
        )
        self.inexact = inexact_in(origin.resource, "resource")
        self.inexact += inexact_in(origin.scope_attributes, "scope", "attributes")


def table_of(records: Iterable[Record], *, with_facts: bool = True) -> pa.Table:
    """The records as rows of `SCHEMA`, in the order given.

    Working out the facts takes over half of the time. Without them, that is left to whoever reads the rows.
    """
    rows, shared = [], None
    try:
        for record in records:
            if shared is None or record.origin is not shared.origin:
                shared = _EncodedOrigin(record.origin)
            rows.append(_row(record, shared, with_facts))
        columns = zip(*rows, strict=True) if rows else [()] * len(SCHEMA)
        arrays = list(map(_array, columns, SCHEMA))
    except UnicodeEncodeError as error:
        raise InvalidInput(f"a record holds text that is not valid Unicode: {error}") from error
    return pa.Table.from_arrays(arrays, schema=SCHEMA)


def _array(values: Sequence[Any], column: pa.Field) -> pa.Array:
    # Encoded JSON is valid UTF-8, so Arrow need not check it again.
    if column.name in JSON_COLUMNS:
        return pa.array(values, pa.binary()).view(column.type)
    return pa.array(values, column.type)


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


def _row(record: Record, shared: _EncodedOrigin, with_facts: bool) -> tuple[Any, ...]:
    tags = normalize.tags_of(record)
    extra = Extra(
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
    attributes = _encode(record.attributes)
    facts, version = b"{}", NO_FACTS
    if with_facts:
        facts = stored_facts(normalize.facts_of(record, tags), attributes + events + (body or b""))
        version = normalize.VERSION
    return (
        _record_id(record, tags), isinstance(record, Log), record.trace_id, record.span_id, parent, name,
        start, end, tags.ref, tags.run_id, kind, status, message,
        facts, version, attributes,
        shared.resource, shared.scope, events, links, body, _encode(extra),
    )  # fmt: skip


def _encode_each(items: Sequence[Event | Link], column: str, extra: Extra) -> bytes:
    for index, item in enumerate(items):
        extra.inexact += inexact_in(item.attributes, column, index, "attributes")
    return _encode(items)
