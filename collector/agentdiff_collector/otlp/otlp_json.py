"""OTLP/JSON: protobuf's JSON mapping, but with ids in hex.

What protobuf's own printer writes is read too (base64 ids, enums by name, snake_case keys), since that is
how many people save a request.
"""

import base64
import codecs
import re
from collections.abc import Iterator
from itertools import islice
from typing import Any, TypeVar

import msgspec
from opentelemetry.proto.logs.v1 import logs_pb2
from opentelemetry.proto.trace.v1 import trace_pb2

from agentdiff_collector import limits
from agentdiff_collector.errors import InvalidInput
from agentdiff_collector.otlp import json_shapes as shapes
from agentdiff_collector.otlp.items import (
    Item,
    Signal,
    check_record_size,
    checked_time,
    optional_id,
    required_id,
    too_deep,
    too_many_values,
)
from agentdiff_collector.records import Attributes, Event, Link, Log, Origin, Span

T = TypeVar("T")

_REQUEST = msgspec.json.Decoder(shapes.Request)
_RESOURCE = msgspec.json.Decoder(shapes.Resource | None, strict=False)
_SCOPE = msgspec.json.Decoder(shapes.Scope | None, strict=False)
_SPAN = msgspec.json.Decoder(shapes.Span, strict=False)
_LOG = msgspec.json.Decoder(shapes.Log, strict=False)

_ANY_SURROGATE = re.compile(rb"\\u[dD][89a-fA-F]")
_LONE_SURROGATE = re.compile(rb"\\(?:\\|ud[89ab]..\\ud[c-f]..|(ud[89a-f][0-9a-f]{2}))", re.IGNORECASE)
_UP_TO_A_COMMA = re.compile(rb'(?:"(?:[^"\\]++|\\.?)*+"?|[^",]++)*+,?', re.DOTALL)
_SNAKE_CASE_REQUEST = re.compile(rb'\s*\{\s*"resource_')
_SNAKE_CASE_KEY = re.compile(rb'"[a-z]++(?:_[a-z]++)++"(?=\s*+:)')


def json_items(request: bytes | bytearray, signal: Signal | None = None) -> Iterator[Item]:
    """The records of an export request. Without `signal`, as in a file, those of either signal."""
    if signal is not None:
        _check_size_in_memory(request)
    parsed = _parse(_REQUEST, _mended(request))
    if signal is not Signal.LOGS:
        for part in parsed.resource_spans or ():
            for scope in part.scope_spans or ():
                yield from _scope_items(part, scope, scope.spans or [], Signal.TRACES)
    if signal is not Signal.TRACES:
        for part in parsed.resource_logs or ():
            for scope in part.scope_logs or ():
                yield from _scope_items(part, scope, scope.log_records or [], Signal.LOGS)
    if signal is Signal.TRACES and parsed.resource_logs and not parsed.resource_spans:
        raise InvalidInput("this request holds logs, which go to /v1/logs")
    if signal is Signal.LOGS and parsed.resource_spans and not parsed.resource_logs:
        raise InvalidInput("this request holds spans, which go to /v1/traces")


def _check_size_in_memory(request: bytes | bytearray) -> None:
    """Each value but the first of its list follows a comma. Those inside strings cost nothing."""
    if request.count(b",") > limits.VALUES and any(
        islice(_UP_TO_A_COMMA.finditer(request), limits.VALUES, None)
    ):
        raise too_many_values()


def _mended(request: bytes | bytearray) -> bytes | bytearray:
    if request.startswith(codecs.BOM_UTF8):
        request = request[len(codecs.BOM_UTF8) :]
    if _SNAKE_CASE_REQUEST.match(request):
        request = _SNAKE_CASE_KEY.sub(lambda key: _camel_case(key[0]), request)
    if not _ANY_SURROGATE.search(request):
        return request
    # JavaScript cuts text by UTF-16 units, which can leave half an emoji.
    mended = bytearray(request)
    for escape in _LONE_SURROGATE.finditer(request):
        if escape[1]:
            mended[escape.start(1) : escape.end(1)] = b"ufffd"
    return mended


def _camel_case(key: bytes) -> bytes:
    first, *others = key.split(b"_")
    return first + b"".join(word.capitalize() for word in others)


def _parse(decoder: msgspec.json.Decoder[T], text: bytes | bytearray | msgspec.Raw) -> T:
    try:
        return decoder.decode(text)
    except msgspec.ValidationError as error:
        raise InvalidInput(f"this is not OTLP/JSON: {str(error)[:300]}") from None
    except msgspec.DecodeError as error:
        raise InvalidInput(f"this is not valid JSON: {error}") from None
    except UnicodeDecodeError:
        raise InvalidInput("it has text that is not UTF-8") from None
    except RecursionError:
        raise too_deep() from None


def _scope_items(
    resource: shapes.ResourcePart, scope: shapes.ScopePart, records: list[msgspec.Raw], signal: Signal
) -> Iterator[Item]:
    if not records:
        return
    reader = _Reader()
    try:
        origin = reader.origin(resource, scope)
    except InvalidInput as error:
        problem = f"in its resource or scope, {error}"
        yield from (Item(None, problem) for _ in records)
        return
    origin_size = sum(
        len(part or "") for part in (resource.resource, resource.schema_url, scope.scope, scope.schema_url)
    )
    for text in records:
        try:
            check_record_size(len(text))
            record = reader.span(text, origin) if signal is Signal.TRACES else reader.log(text, origin)
            yield Item(record, "", len(text) + origin_size, reader.values)
        except InvalidInput as error:
            yield Item(None, str(error), 0, reader.values)
        reader = _Reader()


class _Reader:
    """Converts one record, and counts its values."""

    __slots__ = ("values",)

    def __init__(self) -> None:
        self.values = 0

    def origin(self, resource_part: shapes.ResourcePart, scope_part: shapes.ScopePart) -> Origin:
        resource = _parse(_RESOURCE, resource_part.resource) or shapes.Resource()
        scope = _parse(_SCOPE, scope_part.scope) or shapes.Scope()
        return Origin(
            resource=self._attributes(resource.attributes),
            resource_schema_url=resource_part.schema_url or "",
            resource_dropped_attributes=resource.dropped_attributes_count or 0,
            scope_name=scope.name or "",
            scope_version=scope.version or "",
            scope_attributes=self._attributes(scope.attributes),
            scope_schema_url=scope_part.schema_url or "",
            scope_dropped_attributes=scope.dropped_attributes_count or 0,
        )

    def span(self, text: msgspec.Raw, origin: Origin) -> Span:
        span = _parse(_SPAN, text)
        status = span.status or shapes.Status()
        return Span(
            origin=origin,
            trace_id=required_id(_id(span.trace_id), 16, "trace id"),
            span_id=required_id(_id(span.span_id), 8, "span id"),
            parent_span_id=optional_id(_id(span.parent_span_id), 8),
            name=span.name or "",
            kind=_enum(span.kind, trace_pb2.Span.SpanKind),
            start_ns=_time(span.start_time_unix_nano),
            end_ns=_time(span.end_time_unix_nano),
            status_code=_enum(status.code, trace_pb2.Status.StatusCode),
            status_message=status.message or "",
            attributes=self._attributes(span.attributes),
            events=[self._event(event) for event in span.events or ()],
            links=[self._link(link) for link in span.links or ()],
            trace_state=span.trace_state or "",
            flags=span.flags or 0,
            dropped_attributes=span.dropped_attributes_count or 0,
            dropped_events=span.dropped_events_count or 0,
            dropped_links=span.dropped_links_count or 0,
        )

    def log(self, text: msgspec.Raw, origin: Origin) -> Log:
        log = _parse(_LOG, text)
        return Log(
            origin=origin,
            trace_id=optional_id(_id(log.trace_id), 16),
            span_id=optional_id(_id(log.span_id), 8),
            event_name=log.event_name or "",
            time_ns=_time(log.time_unix_nano),
            observed_ns=_time(log.observed_time_unix_nano),
            severity_number=_enum(log.severity_number, logs_pb2.SeverityNumber),
            severity_text=log.severity_text or "",
            body=self._value(log.body, 0),
            attributes=self._attributes(log.attributes),
            flags=log.flags or 0,
            dropped_attributes=log.dropped_attributes_count or 0,
        )

    def _event(self, event: shapes.Event) -> Event:
        self.values += 1
        return Event(
            name=event.name or "",
            time_ns=_time(event.time_unix_nano),
            attributes=self._attributes(event.attributes),
            dropped_attributes=event.dropped_attributes_count or 0,
        )

    def _link(self, link: shapes.Link) -> Link:
        self.values += 1
        return Link(
            trace_id=_id(link.trace_id).hex(),
            span_id=_id(link.span_id).hex(),
            trace_state=link.trace_state or "",
            flags=link.flags or 0,
            attributes=self._attributes(link.attributes),
            dropped_attributes=link.dropped_attributes_count or 0,
        )

    def _attributes(self, pairs: list[shapes.Pair] | None, depth: int = 0) -> Attributes:
        if not pairs:
            return {}
        self.values += len(pairs)
        return {pair.key: self._value(pair.value, depth) for pair in pairs}

    def _value(self, value: shapes.Value | None, depth: int) -> Any:
        if value is None:
            return None
        if value.string_value is not None:
            return value.string_value
        if (number := value.int_value) is not None:
            return _integer(number)
        if value.bytes_value is not None:
            return _base64(value.bytes_value)
        if (nested := value.array_value or value.kvlist_value) is None:
            return value.bool_value if value.double_value is None else value.double_value
        if depth >= limits.NESTING:
            raise too_deep()
        if isinstance(nested, shapes.Map):
            return self._attributes(nested.values, depth + 1)
        self.values += len(nested.values or ())
        return [self._value(item, depth + 1) for item in nested.values or ()]


def _integer(number: int | float) -> int | float:
    """JavaScript calls any whole number an integer, however large."""
    if -(2**63) <= number < 2**63:
        return int(number) if number == int(number) else number
    try:
        return float(number)
    except OverflowError:
        raise InvalidInput("an integer is out of range") from None


def _id(text: str | None) -> bytes:
    """Empty if it is no id. The base64 of 8 or 16 bytes ends in padding, so it cannot be taken for hex."""
    try:
        return _base64(text) if text and text.endswith("=") else bytes.fromhex(text or "")
    except (ValueError, InvalidInput):
        return b""


def _base64(text: str) -> bytes:
    try:
        return base64.urlsafe_b64decode(text + "==")
    except ValueError:
        raise InvalidInput("a bytesValue is not base64") from None


def _enum(value: int | str | None, names: Any) -> int:
    if not isinstance(value, str):
        return value or 0
    if len(value) < 3 and value.isdecimal():
        return int(value)
    known = names.DESCRIPTOR.values_by_name.get(value)
    return int(known.number) if known else 0


def _time(value: int | float | None) -> int:
    return checked_time(int(value or 0) if abs(value or 0) < 2**64 else -1)
