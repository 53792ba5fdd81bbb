"""What the Python SDK's console exporters print: `ReadableSpan.to_json`, and its like for log records."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from typing import Any

import msgspec
from msgspec import Struct

from agentdiff_collector import limits
from agentdiff_collector.errors import InvalidInput
from agentdiff_collector.otlp.items import Item, checked_time, optional_id, required_id, too_deep
from agentdiff_collector.records import Attributes, Event, Link, Log, Origin, Span

_KINDS = {"INTERNAL": 1, "SERVER": 2, "CLIENT": 3, "PRODUCER": 4, "CONSUMER": 5}
_STATUS_CODES = {"OK": 1, "ERROR": 2}
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_SEVERITY = re.compile(r"(\d{1,2})>?$")


class _Attributed(Struct):
    attributes: Attributes | None = None


class _Source(_Attributed):
    """A resource or a scope."""

    name: str | None = None
    version: str | None = None
    schema_url: str | None = None


class _Context(Struct):
    trace_id: str | None = None
    span_id: str | None = None


class _Event(_Attributed):
    name: str = ""
    timestamp: datetime | None = None


class _Link(_Attributed):
    context: _Context | None = None


class _Status(Struct):
    status_code: str = ""
    description: str | None = None


class _Record(_Attributed):
    resource: _Source | None = None
    instrumentation_scope: _Source | None = None


class _Span(_Record):
    name: str = ""
    context: _Context | None = None
    kind: str = ""
    parent_id: str | None = None
    start_time: datetime | None = None
    end_time: datetime | None = None
    status: _Status | None = None
    events: list[_Event] = []
    links: list[_Link] = []


class _Log(_Record):
    body: Any = None
    event_name: str | None = None
    severity_number: int | str | None = None
    severity_text: str | None = None
    timestamp: datetime | None = None
    observed_timestamp: datetime | None = None
    trace_id: str | None = None
    span_id: str | None = None
    trace_flags: int | None = None
    dropped_attributes: int = 0


def is_console_record(document: Any) -> bool:
    return isinstance(document, dict) and (_is_span(document) or {"body", "severity_number"} <= set(document))


def console_items(document: dict[str, Any], size: int) -> Iterator[Item]:
    try:
        plain = _storable(document)
        record = (
            _span(msgspec.convert(plain, _Span)) if _is_span(plain) else _log(msgspec.convert(plain, _Log))
        )
        yield Item(record, size=size)
    except (InvalidInput, msgspec.ValidationError) as error:
        yield Item(None, str(error))


def _is_span(document: dict[str, Any]) -> bool:
    return {"name", "context", "start_time"} <= document.keys()


def _span(span: _Span) -> Span:
    context, status = span.context or _Context(), span.status or _Status()
    return Span(
        origin=_origin(span),
        trace_id=required_id(_id(context.trace_id), 16, "trace id"),
        span_id=required_id(_id(context.span_id), 8, "span id"),
        parent_span_id=optional_id(_id(span.parent_id), 8),
        name=span.name,
        kind=_KINDS.get(span.kind.rpartition(".")[2], 0),
        start_ns=_time(span.start_time),
        end_ns=_time(span.end_time),
        status_code=_STATUS_CODES.get(status.status_code, 0),
        status_message=status.description or "",
        attributes=span.attributes or {},
        events=[
            Event(name=event.name, time_ns=_time(event.timestamp), attributes=event.attributes or {})
            for event in span.events
        ],
        links=[
            Link(
                trace_id=_id(link.context.trace_id).hex(),
                span_id=_id(link.context.span_id).hex(),
                attributes=link.attributes or {},
            )
            for link in span.links
            if link.context
        ],
    )


def _log(log: _Log) -> Log:
    # Older SDKs print "<SeverityNumber.INFO: 9>".
    severity = _SEVERITY.search(str(log.severity_number))
    return Log(
        origin=_origin(log),
        trace_id=optional_id(_id(log.trace_id), 16),
        span_id=optional_id(_id(log.span_id), 8),
        event_name=log.event_name or "",
        time_ns=_time(log.timestamp),
        observed_ns=_time(log.observed_timestamp),
        severity_number=int(severity[1]) if severity else 0,
        severity_text=log.severity_text or "",
        body=log.body,
        attributes=log.attributes or {},
        flags=int(log.trace_flags or 0) & 0xFF,
        dropped_attributes=int(log.dropped_attributes) & 0xFFFFFFFF,
    )


def _origin(record: _Record) -> Origin:
    resource, scope = record.resource or _Source(), record.instrumentation_scope or _Source()
    return Origin(
        resource=resource.attributes or {},
        resource_schema_url=resource.schema_url or "",
        scope_name=scope.name or "",
        scope_version=scope.version or "",
        scope_attributes=scope.attributes or {},
        scope_schema_url=scope.schema_url or "",
    )


def _storable(value: Any, depth: int = 0) -> Any:
    """Python prints what OTLP cannot carry: half an emoji, and integers of any size."""
    if isinstance(value, str):
        return (
            value if value.isascii() else value.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
        )
    if isinstance(value, int) and not -(2**63) <= value < 2**63:
        return str(value)
    if not isinstance(value, list | dict):
        return value
    if depth > limits.NESTING + 1:
        raise too_deep()
    if isinstance(value, list):
        return [_storable(item, depth + 1) for item in value]
    return {_storable(key, depth): _storable(item, depth + 1) for key, item in value.items()}


def _id(text: str | None) -> bytes:
    try:
        return bytes.fromhex((text or "").removeprefix("0x"))
    except ValueError:
        return b""


def _time(time: datetime | None) -> int:
    if time is None:
        return 0
    since_epoch = time.replace(tzinfo=time.tzinfo or UTC) - _EPOCH
    return checked_time(since_epoch // timedelta(microseconds=1) * 1000)
