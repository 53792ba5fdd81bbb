import json

import pytest
from google.protobuf.json_format import MessageToJson

from agentdiff_collector import limits
from agentdiff_collector.errors import InvalidInput, TooLarge
from agentdiff_collector.normalize import facts_of
from agentdiff_collector.otlp import Signal, gather, json_items
from agentdiff_collector.otlp.encode import requests_of
from tests.collector.payloads import SPAN_ID, TRACE_ID, json_request, json_span
from tests.support.collector import span

CHAT = {"gen_ai.operation.name": {"stringValue": "chat"}, "gen_ai.usage.output_tokens": {"intValue": 7}}


def decoded(*spans):
    return gather(json_items(json_request(*spans), Signal.TRACES))


def only(sent):
    (record,) = decoded(sent).records
    return record


def test_ids_are_hex_in_either_case_in_spans_links_and_logs():
    ids = {"traceId": TRACE_ID.upper(), "spanId": SPAN_ID.upper()}
    record = only(json_span(**ids, parentSpanId="ABCDEF0123456789", links=[ids]))
    request = {"resourceLogs": [{"scopeLogs": [{"logRecords": [ids]}]}]}
    (log,) = gather(json_items(json.dumps(request).encode(), Signal.LOGS)).records
    assert {(each.trace_id, each.span_id) for each in (record, record.links[0], log)} == {(TRACE_ID, SPAN_ID)}
    assert record.parent_span_id == "abcdef0123456789"


@pytest.mark.parametrize("time", ["1700000000123456789", 1700000000123456789])
def test_a_time_is_exact_as_a_string_or_a_number(time):
    assert only(json_span(startTimeUnixNano=time)).start_ns == 1700000000123456789


def test_absent_null_and_unknown_fields_all_mean_the_default():
    bare = {"traceId": TRACE_ID, "spanId": SPAN_ID}
    nulls = dict.fromkeys(["status", "kind", "attributes", "events", "parentSpanId", "name"])
    assert only(bare) == only(bare | nulls) == only(bare | {"future": {"a": [1]}, "parentSpanId": ""})
    assert (only(bare).status_code, only(bare).attributes) == (0, {})


@pytest.mark.parametrize(
    ("sent", "value"),
    [
        ({}, None),
        ({"stringValue": ""}, ""),
        ({"boolValue": False}, False),
        ({"intValue": "25"}, 25),
        ({"intValue": "-9223372036854775808"}, -(2**63)),
        ({"intValue": 1e21}, 1e21),
        ({"doubleValue": 3}, 3.0),
        ({"doubleValue": "-Infinity"}, float("-inf")),
        ({"bytesValue": "+/8="}, b"\xfb\xff"),
        ({"bytesValue": "-_8"}, b"\xfb\xff"),
        ({"arrayValue": {}}, []),
        (
            {"kvlistValue": {"values": [{"key": "k", "value": {"arrayValue": {"values": [{}]}}}]}},
            {"k": [None]},
        ),
    ],
)
def test_every_kind_of_value_is_read(sent, value):
    assert repr(only(json_span({"a": sent})).attributes) == repr({"a": value})


@pytest.mark.parametrize(
    ("sent", "tokens"), [({"intValue": "25"}, 25), ({"stringValue": "25"}, 25), ({"doubleValue": None}, None)]
)
def test_a_count_is_read_however_it_is_sent_and_javascripts_nan_is_unknown(sent, tokens):
    usage = facts_of(only(json_span(CHAT | {"gen_ai.usage.input_tokens": sent}))).usage
    assert (usage.input, usage.output) == (tokens, 7)


@pytest.mark.parametrize(
    ("sent", "kept"),
    [
        ("cut \ud83d", "cut \ufffd"),
        ("\ude00 \ud83d😀", "\ufffd \ufffd😀"),
        ("\\ud83d in nested JSON", "\\ud83d in nested JSON"),
        ("\\\ud83d", "\\\ufffd"),
    ],
)
def test_half_an_emoji_is_replaced_and_the_span_kept(sent, kept):
    assert only(json_span({"text": {"stringValue": sent}})).attributes == {"text": kept}


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ({"traceId": "0" * 32}, "trace id"),
        ({"traceId": TRACE_ID[:24]}, "trace id"),
        ({"spanId": "not hex at all!!"}, "span id"),
        ({"spanId": None}, "span id"),
        ({"name": 5}, "$.name"),
        ({"startTimeUnixNano": "yesterday"}, "startTimeUnixNano"),
        ({"endTimeUnixNano": -1}, "time"),
        ({"attributes": {"a": 1}}, "$.attributes"),
    ],
)
def test_one_bad_span_does_not_lose_its_batch(fault, cause):
    records, rejected, message = decoded(json_span(name="a"), json_span(**fault), json_span(name="b"))
    assert ([record.name for record in records], rejected) == (["a", "b"], 1)
    assert message.startswith("record 2: ") and cause in message


@pytest.mark.parametrize("parent", ["0" * 16, "abc", "xyz"])
def test_an_invalid_parent_id_only_means_no_parent(parent):
    assert only(json_span(parentSpanId=parent)).parent_span_id is None


@pytest.mark.parametrize("snake_case", [False, True])
def test_what_protobufs_own_printer_writes_is_read(snake_case):
    sent = span(kind=3, status_code=2, parent_span_id=SPAN_ID, attributes={"a_b": '{"trace_id": 1}'})
    text = MessageToJson(requests_of([sent])[0], preserving_proto_field_name=snake_case)
    assert gather(json_items(text.encode(), Signal.TRACES)).records == [sent]


@pytest.mark.parametrize("body", [b"{", b"[]", b'{"resourceSpans": 3}', b"\xff\xfe", b'{"a":' * 100_000])
def test_what_is_no_request_is_refused(body):
    with pytest.raises(InvalidInput):
        gather(json_items(body, Signal.TRACES))


def test_spans_sent_as_logs_are_refused_and_not_silently_dropped():
    with pytest.raises(InvalidInput, match="/v1/traces"):
        gather(json_items(json_request(json_span()), Signal.LOGS))


def test_only_commas_outside_strings_count_as_values(monkeypatch):
    monkeypatch.setattr(limits, "VALUES", 100)
    assert only(json_span({"csv": {"stringValue": '\\",' * 500}})).attributes == {"csv": '\\",' * 500}
    with pytest.raises(TooLarge):
        decoded(*[{}] * 200)
