import json
import math

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from agentdiff_collector.errors import InvalidInput
from agentdiff_collector.records import Event, Link, Log, Origin, Span
from agentdiff_collector.rows import records_of, table_of
from tests.collector.store.samples import span

text = st.text(max_size=4)
values = st.recursive(
    st.none() | st.booleans() | st.integers(-(2**63), 2**63 - 1) | st.floats() | text | st.binary(max_size=4),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(text, inner, max_size=2),
    max_leaves=4,
)
attributes = st.dictionaries(text, values, max_size=2)
times, counts = st.integers(0, 2**64 - 1), st.integers(0, 2**32 - 1)
trace_ids, span_ids = st.just("ab" * 16), st.just("cd" * 8)
origins = st.builds(
    Origin,
    resource=attributes,
    scope_attributes=attributes,
    **dict.fromkeys(["resource_schema_url", "scope_name", "scope_version", "scope_schema_url"], text),
    **dict.fromkeys(["resource_dropped_attributes", "scope_dropped_attributes"], counts),
)
shared = {"attributes": attributes, "dropped_attributes": counts}
events = st.builds(Event, name=text, time_ns=times, **shared)
links = st.builds(Link, trace_id=trace_ids, span_id=span_ids, trace_state=text, flags=counts, **shared)
spans = st.builds(
    Span,
    origin=origins,
    trace_id=trace_ids,
    span_id=span_ids,
    parent_span_id=st.none() | span_ids,
    events=st.lists(events, max_size=2),
    links=st.lists(links, max_size=2),
    **dict.fromkeys(["name", "status_message", "trace_state"], text),
    **dict.fromkeys(["kind", "status_code"], st.integers(0, 5)),
    **dict.fromkeys(["start_ns", "end_ns"], times),
    **dict.fromkeys(["flags", "dropped_events", "dropped_links"], counts),
    **shared,
)
logs = st.builds(
    Log,
    origin=origins,
    trace_id=st.none() | trace_ids,
    span_id=st.none() | span_ids,
    body=values,
    **dict.fromkeys(["event_name", "severity_text"], text),
    **dict.fromkeys(["time_ns", "observed_ns"], times),
    **dict.fromkeys(["flags", "severity_number"], counts),
    **shared,
)


def record_id(record):
    return table_of([record])["record_id"][0].as_py()


@given(st.lists(spans | logs, max_size=3))
def test_any_record_comes_back_as_it_was(records):
    # Compared as text, which tells 1 from 1.0 and True, and finds NaN equal to itself.
    assert repr(records_of(table_of(records))) == repr(records)


def test_values_that_json_lacks_are_plain_json_in_their_column_and_exact_again_on_reading():
    record = span(1, blob=b"hi", same_text="aGk=", odd=[math.nan, -math.inf, None])
    table = table_of([record])
    assert json.loads(table["attributes"][0].as_py()) == {
        "blob": "aGk=",
        "same_text": "aGk=",
        "odd": [None] * 3,
    }
    assert repr(records_of(table)) == repr([record])


def test_resources_that_look_alike_as_json_stay_apart():
    records = [replace(span(1), origin=Origin(resource={"id": value})) for value in (b"hi", "aGk=")]
    assert records_of(table_of(records)) == records


def test_a_resend_has_the_same_record_id():
    assert record_id(span(1, ref="a")) == record_id(span(1, ref="a"))


def test_seeded_ids_under_other_tags_or_times_are_other_records():
    tagged = [span(1, **{f"agentdiff.{tag}": "x"}) for tag in ("ref", "run_id", "task", "repeat")]
    assert len({record_id(record) for record in [span(1), span(1, start=5), *tagged]}) == 6


def test_logs_at_the_same_instant_are_told_apart_by_what_they_say():
    logs = [Log(origin=Origin(), time_ns=5, body=body) for body in ({"a": 1, "b": 2}, {"b": 2, "a": 1}, "x")]
    first, reordered, other = map(record_id, logs)
    assert first == reordered != other


def test_a_log_without_a_time_is_placed_at_its_observed_time():
    row = table_of([Log(origin=Origin(), observed_ns=7)]).to_pylist()[0]
    assert (row["is_log"], row["start_ns"], row["end_ns"]) == (True, 7, 7)


@pytest.mark.parametrize("record", [span(1, text="\ud83d"), replace(span(1), name="\ud83d")])
def test_half_a_character_is_bad_input(record):
    with pytest.raises(InvalidInput, match="Unicode"):
        table_of([record])
