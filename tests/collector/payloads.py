"""OTLP to test with: generated records, JSON written by hand, and damaged copies of either encoding."""

import json

from hypothesis import strategies as st

from agentdiff_collector.otlp import gather, protobuf_items
from agentdiff_collector.records import Event, Link, Log, Origin, Span

TRACE_ID, SPAN_ID = "5b8efff798038103d269b633813fc60c", "eee19b7ec3c1b174"

_text = st.text(max_size=8)
_count = st.integers(0, 2**32 - 1)
_time = st.integers(0, 2**63 - 1)
_values = st.recursive(
    st.none()
    | st.booleans()
    | st.integers(-(2**63), 2**63 - 1)
    | st.floats(allow_nan=False)
    | _text
    | st.binary(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(_text, inner, max_size=3),
    max_leaves=4,
)
_attributed = {"attributes": st.dictionaries(_text, _values, max_size=3), "dropped_attributes": _count}
_placed = {
    "trace_id": st.integers(1, 2**128 - 1).map("{:032x}".format),
    "span_id": st.integers(1, 2**64 - 1).map("{:016x}".format),
    "flags": _count,
    **_attributed,
}
_origins = st.builds(
    Origin,
    resource=_attributed["attributes"],
    resource_schema_url=_text,
    resource_dropped_attributes=_count,
    scope_name=_text,
    scope_version=_text,
    scope_attributes=_attributed["attributes"],
    scope_schema_url=_text,
    scope_dropped_attributes=_count,
)
spans = st.builds(
    Span,
    origin=_origins,
    parent_span_id=st.none() | _placed["span_id"],
    name=_text,
    kind=st.integers(0, 5),
    start_ns=st.integers(1, 2**63 - 1),
    end_ns=_time,
    status_code=st.integers(0, 2),
    status_message=_text,
    events=st.lists(st.builds(Event, name=_text, time_ns=_time, **_attributed), max_size=2),
    links=st.lists(st.builds(Link, trace_state=_text, **_placed), max_size=2),
    trace_state=_text,
    dropped_events=_count,
    dropped_links=_count,
    **_placed,
)
logs = st.builds(
    Log,
    origin=_origins,
    event_name=_text,
    time_ns=_time,
    observed_ns=_time,
    severity_number=st.integers(0, 24),
    severity_text=_text,
    body=_values,
    **_placed,
)


def json_span(values=None, **fields):
    attributes = [{"key": key, "value": value} for key, value in (values or {}).items()]
    return {"traceId": TRACE_ID, "spanId": SPAN_ID, "name": "chat", "attributes": attributes} | fields


def json_request(*spans):
    return json.dumps({"resourceSpans": [{"scopeSpans": [{"spans": spans}]}]}).encode()


def field(number, content):
    """One length-delimited field of protobuf, for messages that the library would not write."""
    length, encoded = len(content), bytearray([number << 3 | 2])
    while length > 127:
        encoded.append(length & 127 | 128)
        length >>= 7
    return bytes([*encoded, length]) + content


def protobuf_request(*spans):
    return field(1, field(2, b"".join(field(2, span) for span in spans)))


PROTOBUF_IDS = field(1, bytes.fromhex(TRACE_ID)) + field(2, bytes.fromhex(SPAN_ID))

_SPLINTERS = [
    b"",
    b"\0",
    b"\xff",
    b"\x80" * 11,
    b'"',
    b"{",
    b"]",
    b"\n",
    b"-1",
    b"1e999",
    b"9" * 30,
    b"\\ud83d",
]


def damaged(data, random):
    data = bytearray(data)
    for _ in range(random.randint(1, 3)):
        at, other = random.randrange(len(data) + 1), random.randrange(len(data) + 1)
        splinter = random.choice([random.choice(_SPLINTERS), random.randbytes(1), data[other : other + 20]])
        data[at : at + random.choice([0, 1, 1, 1, 8, len(data)])] = splinter
    return bytes(data)


def decoded(request, signal):
    return gather(protobuf_items(request.SerializeToString(), signal)).records
