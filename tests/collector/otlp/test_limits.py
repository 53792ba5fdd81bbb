import pytest

from agentdiff_collector import limits
from agentdiff_collector.errors import InvalidInput, TooLarge
from agentdiff_collector.otlp import Signal, gather, json_items, protobuf_items
from agentdiff_collector.otlp.encode import requests_of, to_json
from agentdiff_collector.records import Event, Origin
from tests.collector.payloads import PROTOBUF_IDS, field, protobuf_request
from tests.support.collector import serialized, span


@pytest.fixture(params=["protobuf", "json"])
def decoded(request):
    def protobuf(*records):
        return gather(protobuf_items(serialized(*records), Signal.TRACES))

    def json(*records):
        return gather(json_items(to_json(requests_of(records)[0]).encode(), Signal.TRACES))

    return protobuf if request.param == "protobuf" else json


def nested(depth):
    return {"k": nested(depth - 1)} if depth else "leaf"


def test_nesting_is_kept_up_to_the_limit_and_past_it_only_that_span_is_rejected(decoded):
    deepest = span(1, events=[Event(name="e", attributes={"a": nested(limits.NESTING)})])
    records, rejected, message = decoded(deepest, span(2, attributes={"a": nested(limits.NESTING + 1)}))
    assert (records, rejected) == ([deepest], 1)
    assert "nested over 30 levels" in message


def test_an_oversized_attribute_rejects_only_its_span(decoded, monkeypatch):
    monkeypatch.setattr(limits, "RECORD_BYTES", 2 * limits.MIB)
    large = span(1, attributes={"image": "x" * limits.MIB})
    records, rejected, message = decoded(large, span(2, attributes={"image": "x" * 2 * limits.MIB}))
    assert (records, rejected) == ([large], 1)
    assert "2 MiB" in message


def test_too_many_records_are_refused(decoded, monkeypatch):
    monkeypatch.setattr(limits, "RECORDS", 3)
    assert len(decoded(*map(span, (1, 2, 3))).records) == 3
    with pytest.raises(TooLarge, match="over 3 records"):
        decoded(*map(span, (1, 2, 3, 4)))


def test_too_many_values_are_refused(decoded, monkeypatch):
    monkeypatch.setattr(limits, "VALUES", 1000)
    with pytest.raises(TooLarge, match="over 1,000"):
        decoded(*(span(number, attributes={"vector": [0.5] * 400}) for number in (1, 2, 3)))


def test_a_large_resource_counts_once_for_each_record_that_will_hold_it(decoded):
    origin = Origin(resource={"blob": "x" * limits.MIB})
    with pytest.raises(TooLarge, match="smaller resource"):
        decoded(*(span(number, origin=origin) for number in range(1, 200)))


def test_a_span_of_countless_empty_attributes_is_not_parsed(monkeypatch):
    monkeypatch.setattr(limits, "VALUES", 1000)
    request = protobuf_request(PROTOBUF_IDS + field(9, b"") * limits.MIB, PROTOBUF_IDS)
    countless, plain = protobuf_items(request, Signal.TRACES)
    assert (countless.record, countless.values, plain.problem) == (None, 1001, "")
    with pytest.raises(TooLarge, match="over 1,000"):
        gather([countless, plain])


@pytest.mark.parametrize(
    "bad", [PROTOBUF_IDS + field(5, b"\xff\xfe"), field(1, bytes(16)) + field(2, b"12345678"), b"\x0a\x7f"]
)
def test_one_unparseable_span_does_not_lose_its_protobuf_batch(bad):
    records, rejected, _ = gather(protobuf_items(protobuf_request(bad, PROTOBUF_IDS), Signal.TRACES))
    assert (len(records), rejected) == (1, 1)


@pytest.mark.parametrize("body", [b"not protobuf", b"\0\0", b"\x0a" + b"\xff" * 20, serialized(span())[:-3]])
def test_what_is_no_protobuf_request_is_refused(body):
    with pytest.raises(InvalidInput):
        gather(protobuf_items(body, Signal.TRACES))
