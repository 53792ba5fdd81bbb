"""The shapes of OTLP/JSON. Any field may be absent or null, and unknown ones are ignored."""

from typing import Annotated

from msgspec import Meta, Raw, Struct

Count = Annotated[int, Meta(ge=0, lt=2**32)] | None
Enum = Annotated[int, Meta(ge=0, lt=2**31)] | str | None
Time = int | float | None

_NULL = Raw(b"null")


class _Shape(Struct, rename="camel", gc=False):
    pass


class Array(_Shape):
    values: "list[Value | None] | None" = None


class Map(_Shape):
    values: "list[Pair] | None" = None


class Value(_Shape):
    string_value: str | None = None
    int_value: int | float | None = None
    double_value: float | None = None
    bool_value: bool | None = None
    array_value: Array | None = None
    kvlist_value: Map | None = None
    bytes_value: str | None = None


class Pair(_Shape):
    key: str = ""
    value: Value | None = None


class _Attributed(_Shape):
    attributes: list[Pair] | None = None
    dropped_attributes_count: Count = None


class Resource(_Attributed):
    pass


class Scope(_Attributed):
    name: str | None = None
    version: str | None = None


class Event(_Attributed):
    name: str | None = None
    time_unix_nano: Time = None


class Link(_Attributed):
    trace_id: str | None = None
    span_id: str | None = None
    trace_state: str | None = None
    flags: Count = None


class Status(_Shape):
    code: Enum = None
    message: str | None = None


class Span(Link):
    parent_span_id: str | None = None
    name: str | None = None
    kind: Enum = None
    start_time_unix_nano: Time = None
    end_time_unix_nano: Time = None
    status: Status | None = None
    events: list[Event] | None = None
    links: list[Link] | None = None
    dropped_events_count: Count = None
    dropped_links_count: Count = None


class Log(_Attributed):
    trace_id: str | None = None
    span_id: str | None = None
    event_name: str | None = None
    time_unix_nano: Time = None
    observed_time_unix_nano: Time = None
    severity_number: Enum = None
    severity_text: str | None = None
    body: Value | None = None
    flags: Count = None


class ScopePart(_Shape):
    """Its records stay unparsed, so that each can fail alone."""

    scope: Raw = _NULL
    schema_url: str | None = None
    spans: list[Raw] | None = None
    log_records: list[Raw] | None = None


class ResourcePart(_Shape):
    resource: Raw = _NULL
    schema_url: str | None = None
    scope_spans: list[ScopePart] | None = None
    scope_logs: list[ScopePart] | None = None


class Request(_Shape):
    resource_spans: list[ResourcePart] | None = None
    resource_logs: list[ResourcePart] | None = None
