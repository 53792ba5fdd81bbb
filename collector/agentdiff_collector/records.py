"""Spans and log records as they were sent, whatever the transport.

Ids are lower-case hex and times are nanoseconds since the epoch. An attribute value is None, a bool, an
int, a float, a str, bytes, or a list or dict of these.
"""

from typing import Any

from msgspec import Struct

Attributes = dict[str, Any]

STATUS_ERROR = 2


class Origin(Struct, kw_only=True, gc=False):
    """The resource and instrumentation scope. Records sent under one scope share one instance."""

    resource: Attributes = {}
    resource_schema_url: str = ""
    resource_dropped_attributes: int = 0
    scope_name: str = ""
    scope_version: str = ""
    scope_attributes: Attributes = {}
    scope_schema_url: str = ""
    scope_dropped_attributes: int = 0


class Event(Struct, kw_only=True, gc=False, omit_defaults=True):
    name: str
    time_ns: int = 0
    attributes: Attributes = {}
    dropped_attributes: int = 0


class Link(Struct, kw_only=True, gc=False, omit_defaults=True):
    trace_id: str
    span_id: str
    trace_state: str = ""
    flags: int = 0
    attributes: Attributes = {}
    dropped_attributes: int = 0


class Span(Struct, kw_only=True, gc=False):
    origin: Origin
    trace_id: str
    span_id: str
    parent_span_id: str | None = None
    name: str = ""
    kind: int = 0
    start_ns: int = 0
    end_ns: int = 0
    status_code: int = 0
    status_message: str = ""
    attributes: Attributes = {}
    events: list[Event] = []
    links: list[Link] = []
    trace_state: str = ""
    flags: int = 0
    dropped_attributes: int = 0
    dropped_events: int = 0
    dropped_links: int = 0

    @property
    def duration_ms(self) -> float | None:
        return (self.end_ns - self.start_ns) / 1e6 if self.end_ns >= self.start_ns else None


class Log(Struct, kw_only=True, gc=False):
    origin: Origin
    trace_id: str | None = None
    span_id: str | None = None
    event_name: str = ""
    time_ns: int = 0
    observed_ns: int = 0
    severity_number: int = 0
    severity_text: str = ""
    body: Any = None
    attributes: Attributes = {}
    flags: int = 0
    dropped_attributes: int = 0


Record = Span | Log
