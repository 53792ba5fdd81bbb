"""OTLP protobuf. Requests of every signal share one outline: resources, then scopes, then records."""

from array import array
from collections.abc import Iterator
from typing import Any, NamedTuple, TypeVar

from google.protobuf.message import DecodeError, Message
from opentelemetry.proto.common.v1.common_pb2 import AnyValue, InstrumentationScope
from opentelemetry.proto.logs.v1 import logs_pb2
from opentelemetry.proto.resource.v1.resource_pb2 import Resource
from opentelemetry.proto.trace.v1 import trace_pb2

from agentdiff_collector import limits
from agentdiff_collector.errors import InvalidInput
from agentdiff_collector.otlp import wire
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

M = TypeVar("M", bound=Message)

_RESOURCES = 1
_HEAD, _CHILDREN, _SCHEMA_URL = 1, 2, 3
_SURELY_SMALL = limits.MIB
_REUSED_BYTES = 2**16


def protobuf_items(request: bytes | bytearray | memoryview, signal: Signal | None = None) -> Iterator[Item]:
    """The records of an export request. Without `signal`, as in a file, each one's shape tells it."""
    outline = _Outline(limited=signal is not None)
    for resource_part in outline.split(memoryview(request), _RESOURCES).children:
        resource = outline.split(resource_part)
        for scope_part in resource.children:
            yield from _scope_items(resource, outline.split(scope_part), signal)


class _Level(NamedTuple):
    head: memoryview
    """The resource or scope, unparsed."""
    schema_url: str
    children: Iterator[memoryview]


class _Outline:
    """Walks the levels above the records, and gives up on a request made of countless empty parts."""

    def __init__(self, *, limited: bool) -> None:
        self._fields_left = limits.VALUES if limited else float("inf")

    def split(self, part: memoryview, children: int = _CHILDREN) -> _Level:
        # The head may follow the children, so they wait, in far less memory than their views would take.
        head, url, starts, ends = part[:0], "", array("I"), array("I")
        for number, kind, start, end in wire.fields(part):
            self._fields_left -= 1
            if self._fields_left < 0:
                raise too_many_values()
            if kind != wire.LENGTH:
                continue
            if number == children:
                starts.append(start)
                ends.append(end)
            elif number == _HEAD:
                head = part[start:end]
            elif number == _SCHEMA_URL:
                url = str(part[start:end], errors="replace")
        return _Level(head, url, (part[start:end] for start, end in zip(starts, ends, strict=True)))


def _scope_items(resource: _Level, scope: _Level, signal: Signal | None) -> Iterator[Item]:
    origin: Origin | None = None
    problem = ""
    origin_size = sum(len(level.head) + len(level.schema_url) for level in (resource, scope))
    reader = _Reader()
    readers = {Signal.TRACES: reader.span, Signal.LOGS: reader.log, Signal.METRICS: None}
    told = signal and readers[signal]
    for content in scope.children:
        try:
            if not (read := told if signal else readers[_signal_of(content)]):
                continue
            if origin is None and not problem:
                try:
                    origin = reader.origin(resource, scope)
                except InvalidInput as error:
                    problem = f"in its resource or scope, {error}"
            if origin is None:
                raise InvalidInput(problem)
            yield Item(read(content, origin), "", len(content) + origin_size, reader.take_count())
        except InvalidInput as error:
            yield Item(None, str(error), 0, reader.take_count())


def _signal_of(record: memoryview) -> Signal:
    """A span has a kind or times, and a metric starts with its name. A log record has neither."""
    first = b""
    for number, kind, start, end in wire.fields(record):
        if (number, kind) in ((6, wire.VARINT), (7, wire.FIXED64), (8, wire.FIXED64)):
            return Signal.TRACES
        if (number, kind) == (1, wire.LENGTH):
            first = bytes(record[start:end])
    if not first:
        return Signal.LOGS
    return Signal.METRICS if first.isascii() and first.decode().isprintable() else Signal.TRACES


class _Reader:
    """Converts records, and counts their values."""

    __slots__ = ("_converted", "_counted", "_message", "_message_bytes")

    def __init__(self) -> None:
        self._counted = self._converted = self._message_bytes = 0
        self._message: Any = None

    def take_count(self) -> int:
        """The values met since it was last called."""
        count = max(self._counted, self._converted)
        self._counted = self._converted = 0
        return count

    def origin(self, resource: _Level, scope: _Level) -> Origin:
        parsed_resource = self._parse(Resource, resource.head)
        parsed_scope = self._parse(InstrumentationScope, scope.head)
        return Origin(
            resource=self._attributes(parsed_resource.attributes),
            resource_schema_url=resource.schema_url,
            resource_dropped_attributes=parsed_resource.dropped_attributes_count,
            scope_name=parsed_scope.name,
            scope_version=parsed_scope.version,
            scope_attributes=self._attributes(parsed_scope.attributes),
            scope_schema_url=scope.schema_url,
            scope_dropped_attributes=parsed_scope.dropped_attributes_count,
        )

    def span(self, content: memoryview, origin: Origin) -> Span:
        span = self._parse(trace_pb2.Span, content)
        status, events, links = span.status, span.events, span.links
        return Span(
            origin=origin,
            trace_id=required_id(span.trace_id, 16, "trace id"),
            span_id=required_id(span.span_id, 8, "span id"),
            parent_span_id=optional_id(span.parent_span_id, 8),
            name=span.name,
            kind=span.kind,
            start_ns=checked_time(span.start_time_unix_nano),
            end_ns=checked_time(span.end_time_unix_nano),
            status_code=status.code,
            status_message=status.message,
            attributes=self._attributes(span.attributes),
            events=[self._event(event) for event in events] if events else [],
            links=[self._link(link) for link in links] if links else [],
            trace_state=span.trace_state,
            flags=span.flags,
            dropped_attributes=span.dropped_attributes_count,
            dropped_events=span.dropped_events_count,
            dropped_links=span.dropped_links_count,
        )

    def log(self, content: memoryview, origin: Origin) -> Log:
        log = self._parse(logs_pb2.LogRecord, content)
        return Log(
            origin=origin,
            trace_id=optional_id(log.trace_id, 16),
            span_id=optional_id(log.span_id, 8),
            event_name=log.event_name,
            time_ns=checked_time(log.time_unix_nano),
            observed_ns=checked_time(log.observed_time_unix_nano),
            severity_number=log.severity_number,
            severity_text=log.severity_text,
            body=self._value(log.body, 0),
            attributes=self._attributes(log.attributes),
            flags=log.flags,
            dropped_attributes=log.dropped_attributes_count,
        )

    def _parse(self, shape: type[M], content: memoryview) -> M:
        """The result holds until the next call for the same shape."""
        if len(content) > _SURELY_SMALL:
            check_record_size(len(content))
            self._counted += wire.count_values(content, shape.DESCRIPTOR)
            if self._counted > limits.VALUES:
                raise too_many_values()
        # One message serves many records, and grows with each. A new one for each would make the library trim
        # the whole heap every few thousand records, and all later work would wait for fresh pages.
        if type(self._message) is not shape or self._message_bytes > _REUSED_BYTES:
            self._message, self._message_bytes = shape(), 0
        self._message_bytes += len(content)
        message: M = self._message
        try:
            message.ParseFromString(content)  # type: ignore[arg-type]
        except DecodeError:
            raise InvalidInput(
                "protobuf cannot parse it: it is damaged, nested too deeply, or has text that is not UTF-8"
            ) from None
        return message

    def _event(self, event: trace_pb2.Span.Event) -> Event:
        self._converted += 1
        return Event(
            name=event.name,
            time_ns=checked_time(event.time_unix_nano),
            attributes=self._attributes(event.attributes),
            dropped_attributes=event.dropped_attributes_count,
        )

    def _link(self, link: trace_pb2.Span.Link) -> Link:
        self._converted += 1
        return Link(
            trace_id=link.trace_id.hex(),
            span_id=link.span_id.hex(),
            trace_state=link.trace_state,
            flags=link.flags,
            attributes=self._attributes(link.attributes),
            dropped_attributes=link.dropped_attributes_count,
        )

    def _attributes(self, pairs: Any, depth: int = 0) -> Attributes:
        self._converted += len(pairs)
        # A slice is read faster than the container, which ends by raising an error.
        # Most values are text or counts, and asking for those is faster than asking which kind is set.
        return {
            pair.key: (value := pair.value).string_value or value.int_value or self._value(value, depth)
            for pair in pairs[:]
        }

    def _value(self, value: AnyValue, depth: int) -> Any:
        kind = value.WhichOneof("value")
        if kind not in ("array_value", "kvlist_value"):
            return kind and getattr(value, kind)
        if depth >= limits.NESTING:
            raise too_deep()
        if kind == "kvlist_value":
            return self._attributes(value.kvlist_value.values, depth + 1)
        items = value.array_value.values
        self._converted += len(items)
        return [item.string_value or self._value(item, depth + 1) for item in items[:]]
