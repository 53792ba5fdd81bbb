import json
import math

from hypothesis import given, settings
from hypothesis import strategies as st

from agentdiff_collector.otlp import Signal, gather, json_items, protobuf_items
from agentdiff_collector.otlp.encode import requests_of, to_json
from tests.collector.payloads import decoded, logs, spans
from tests.support.collector import span


@settings(max_examples=15)
@given(st.lists(spans, min_size=1, max_size=2), st.lists(logs, min_size=1, max_size=2))
def test_records_come_back_unchanged_from_protobuf_and_from_json(some_spans, some_logs):
    requests = traces, log_request = requests_of(some_logs + some_spans)
    # Comparing reprs tells 1 from 1.0 and from True.
    sent = repr(some_spans + some_logs)
    assert repr(decoded(traces, Signal.TRACES) + decoded(log_request, Signal.LOGS)) == sent
    assert repr([r for each in requests for r in gather(json_items(to_json(each).encode())).records]) == sent
    unlabelled = b"".join(each.SerializeToString() for each in requests)
    assert repr(gather(protobuf_items(unlabelled)).records) == sent


def test_json_has_hex_ids_numeric_enums_and_quoted_nan():
    (request,) = requests_of([span(255, kind=3, attributes={"score": math.nan})])
    (written,) = json.loads(to_json(request))["resourceSpans"][0]["scopeSpans"][0]["spans"]
    assert (written["spanId"], written["kind"]) == ("00000000000000ff", 3)
    assert math.isnan(gather(json_items(to_json(request).encode())).records[0].attributes["score"])


def test_no_records_make_no_requests():
    assert requests_of([]) == []
