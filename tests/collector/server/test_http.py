import gzip
import json
import socket
import zlib

import pytest
from google.rpc.status_pb2 import Status
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceResponse
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse

from agentdiff_collector import limits
from agentdiff_collector.records import Log, Origin
from tests.collector.payloads import SPAN_ID, TRACE_ID, json_request, json_span
from tests.support.collector import JSON, PROTOBUF, post, request, serialized, span, stored

BODY = serialized(span())


def test_success_is_200_with_an_empty_response_of_the_requests_type(collector, store):
    answer = post(collector, BODY)
    assert (answer.status, answer.headers["Content-Type"], answer.body) == (200, PROTOBUF, b"")
    assert stored(store) == [span()]


def test_json_with_a_charset_is_accepted_with_its_ids_unchanged(collector, store):
    answer = post(collector, json_request(json_span()), "application/json; charset=utf-8")
    assert (answer.status, answer.headers["Content-Type"], answer.body) == (200, JSON, b"{}")
    assert [(record.trace_id, record.span_id) for record in stored(store)] == [(TRACE_ID, SPAN_ID)]


def test_empty_requests_and_metrics_succeed_and_store_nothing(collector, store):
    for signal, body, kind in [
        ("traces", b"", PROTOBUF),
        ("logs", b"{}", JSON),
        ("traces", b'{"resourceSpans": []}', JSON),
        ("metrics", BODY, PROTOBUF),
    ]:
        assert post(collector, body, kind, signal=signal).status == 200
    assert stored(store) == []


def test_logs_are_stored_and_bad_ones_counted(collector, store):
    good = Log(origin=Origin(), body={"content": "Hi"}, observed_ns=5)
    answer = post(collector, serialized(good, Log(origin=Origin(), time_ns=2**63)), signal="logs")
    assert ExportLogsServiceResponse.FromString(answer.body).partial_success.rejected_log_records == 1
    assert stored(store) == [good]


@pytest.mark.parametrize(
    ("encoding", "body"),
    [
        ("gzip", gzip.compress(BODY)),
        ("GZIP", gzip.compress(BODY[:20]) + gzip.compress(BODY[20:])),
        ("deflate", zlib.compress(BODY)),
        ("identity", BODY),
    ],
    ids=["gzip", "two members", "deflate", "identity"],
)
def test_a_compressed_body_is_read_in_chunks_with_no_length(collector, store, encoding, body):
    chunks = (body[at : at + 7] for at in range(0, len(body), 7))
    assert post(collector, chunks, headers={"Content-Encoding": encoding}).status == 200
    assert stored(store) == [span()]


@pytest.mark.parametrize("extra", [0, 1, 200])
def test_a_body_that_inflates_in_several_steps_arrives_whole(collector, store, extra):
    padding = 2 * limits.MIB - len(serialized(span(name="x" * limits.MIB))) + limits.MIB + extra
    sent = span(name="x" * padding)
    assert (
        post(collector, gzip.compress(serialized(sent)), headers={"Content-Encoding": "gzip"}).status == 200
    )
    assert stored(store) == [sent]


def test_bad_spans_give_200_with_a_partial_success(collector, store):
    answer = post(collector, serialized(span(1), span(2, trace_id="0" * 32)))
    partial = ExportTraceServiceResponse.FromString(answer.body).partial_success
    assert (answer.status, partial.rejected_spans, stored(store)) == (200, 1, [span(1)])
    assert "trace id" in partial.error_message
    as_json = json.loads(post(collector, json_request(json_span(spanId="")), JSON).body)
    assert as_json["partialSuccess"]["rejectedSpans"] == "1"


def test_each_malformed_request_gets_a_status_message_and_the_collector_goes_on(collector, store):
    for method, path, body, headers, status in [
        ("POST", "/v1/traces", b"garbage", {}, 400),
        ("POST", "/v1/traces", BODY, {"Content-Encoding": "gzip"}, 400),
        ("POST", "/v1/traces", gzip.compress(BODY)[:-4], {"Content-Encoding": "gzip"}, 400),
        ("POST", "/v1/traces", BODY, {"Content-Encoding": "br"}, 415),
        ("POST", "/", BODY, {}, 404),
        ("GET", "/v1/traces", None, {}, 405),
    ]:
        answer = request(collector, method, path, body, {"Content-Type": PROTOBUF, **headers})
        assert (answer.status, answer.headers["Content-Type"]) == (status, PROTOBUF)
        assert Status.FromString(answer.body).message
    broken, wrong_type = post(collector, b'{"resourceSpans', JSON), post(collector, BODY, "text/plain")
    assert (broken.status, broken.headers["Content-Type"], json.loads(broken.body)["code"]) == (400, JSON, 3)
    assert wrong_type.status == 415 and PROTOBUF in json.loads(wrong_type.body)["message"]
    with socket.create_connection(("127.0.0.1", collector.http_port)) as raw:
        raw.sendall(b"\x16\x03\x01 not HTTP\r\n\r\n")
        assert b" 400 " in raw.recv(100)
    assert (post(collector, BODY).status, stored(store)) == (200, [span()])


def test_the_size_limit_holds_before_and_after_decompression(start, store, monkeypatch):
    monkeypatch.setattr(limits, "REQUEST_BYTES", limits.MIB)
    collector, body = start(), serialized(span(name="x" * 3 * limits.MIB))
    for sent, headers in [
        (body, {}),
        (iter([body]), {}),
        (gzip.compress(body), {"Content-Encoding": "gzip"}),
    ]:
        answer = post(collector, sent, headers=headers)
        assert (answer.status, answer.headers["Retry-After"]) == (413, None)
        assert "1 MiB" in Status.FromString(answer.body).message
    assert stored(store) == []


def test_too_many_refs_in_a_batch_are_refused(collector, store):
    answer = post(collector, serialized(*(span(n, ref=f"r{n}") for n in range(1, limits.REFS + 2))))
    assert (answer.status, stored(store)) == (413, [])
    assert "distinct refs" in Status.FromString(answer.body).message


def test_a_client_that_waits_for_100_continue_is_told_to(collector):
    head = f"POST /v1/traces HTTP/1.1\r\nHost: localhost\r\nContent-Type: {PROTOBUF}\r\n"
    with socket.create_connection(("127.0.0.1", collector.http_port), timeout=30) as raw:
        raw.sendall(f"{head}Content-Length: {len(BODY)}\r\nExpect: 100-continue\r\n\r\n".encode())
        assert raw.recv(100).startswith(b"HTTP/1.1 100")
        raw.sendall(BODY)
        assert raw.recv(100).startswith(b"HTTP/1.1 200")


def test_headers_tag_only_the_resources_that_have_no_tag_of_their_own(collector, store):
    untagged = span(2, origin=Origin(resource={"vcs.ref.head.revision": "abc"}))
    headers = {"X-Agentdiff-Ref": "pr-7", "x-agentdiff-task": "caf%C3%A9", "x-agentdiff-run-id": "r1"}
    post(collector, serialized(span(1), untagged), headers=headers)
    tags = {"agentdiff.task": "café", "agentdiff.run_id": "r1"}
    assert [record.origin.resource for record in stored(store)] == [
        {"agentdiff.ref": "main", **tags},
        {"vcs.ref.head.revision": "abc", "agentdiff.ref": "pr-7", **tags},
    ]


def test_metrics_count_what_was_stored_rejected_and_refused(collector):
    post(collector, serialized(span(1), span(2), span(3, span_id="")))
    post(collector, b"garbage")
    assert request(collector, "GET", "/healthz").status == 200
    assert {
        'agentdiff_records_stored_total{signal="traces"} 2.0',
        'agentdiff_records_rejected_total{signal="traces"} 1.0',
        'agentdiff_requests_total{code="INVALID_ARGUMENT",protocol="http",signal="traces"} 1.0',
        "agentdiff_acknowledge_seconds_count 1.0",
        "agentdiff_pending_bytes 0.0",
    } <= set(request(collector, "GET", "/metrics").body.decode().splitlines())
