"""Senders that are too many or too slow, and a store that cannot keep up."""

import json
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import grpc
import pytest
from google.rpc.error_details_pb2 import RetryInfo
from google.rpc.status_pb2 import Status
from opentelemetry.exporter.otlp.proto.grpc.trace_exporter import OTLPSpanExporter as GrpcExporter
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter as HttpExporter
from opentelemetry.sdk.trace.export import SpanExportResult

from agentdiff_collector import limits
from agentdiff_collector.server.budget import Budget
from tests.collector.files.forms import console_output
from tests.support.collector import call, grpc_method, post, request, serialized, span, stored

HEAD = b"POST /v1/traces HTTP/1.1\r\nHost: localhost\r\n"
HEAD += b"Content-Type: application/json\r\nContent-Length: 999\r\n\r\n"


def connect(collector):
    return socket.create_connection(("127.0.0.1", collector.http_port), timeout=30)


def wait_for_metric(collector, text):
    while text not in request(collector, "GET", "/metrics").body.decode():
        time.sleep(0.01)


@pytest.fixture
def overloaded(start, monkeypatch):
    """A collector whose room for requests is all taken, by the connection that comes with it."""
    monkeypatch.setattr(limits, "PENDING_BYTES", 10)
    monkeypatch.setattr(limits, "QUEUE_SECONDS", 0.05)
    collector = start()
    with connect(collector) as hog:
        hog.sendall(HEAD + b" " * 100)
        wait_for_metric(collector, "agentdiff_pending_bytes 100")
        yield collector, hog


def test_overload_gets_the_retryable_answer_of_each_protocol_with_a_delay(overloaded):
    collector, _ = overloaded
    answer = post(collector, serialized(span()))
    assert (answer.status, answer.headers["Retry-After"]) == (503, "1")
    with pytest.raises(grpc.RpcError) as refused:
        call(collector, serialized(span()))
    assert refused.value.code() == grpc.StatusCode.UNAVAILABLE
    status = Status.FromString(dict(refused.value.trailing_metadata())["grpc-status-details-bin"])
    assert RetryInfo.FromString(status.details[0].value).retry_delay.seconds == 1


@pytest.mark.parametrize("protocol", ["http", "grpc"])
def test_a_real_exporter_recovers_from_overload(overloaded, store, protocol):
    collector, hog = overloaded
    if protocol == "http":
        exporter = HttpExporter(f"{collector.http_endpoint}/v1/traces", timeout=60)
    else:
        exporter = GrpcExporter(collector.grpc_endpoint, timeout=60)
    (spans, _), _ = console_output()
    with ThreadPoolExecutor() as background:
        result = background.submit(exporter.export, spans)
        wait_for_metric(collector, f'code="UNAVAILABLE",protocol="{protocol}"')
        hog.close()
    exporter.shutdown()
    assert (result.result(), len(stored(store))) == (SpanExportResult.SUCCESS, 2)


def test_a_store_that_cannot_be_written_gets_503_and_then_recovers(collector, store):
    assert post(collector, serialized(span(1))).status == 200
    records, aside = Path(store, "records"), Path(store, "aside")
    records.rename(aside)
    records.touch()
    answer = post(collector, serialized(span(2)))
    assert answer.status == 503 and "cannot write to the store" in Status.FromString(answer.body).message
    records.unlink()
    aside.rename(records)
    assert post(collector, serialized(span(2))).status == 200
    assert stored(store) == [span(1), span(2)]


def test_more_senders_than_there_is_room_for_wait_their_turn(start, store, monkeypatch):
    monkeypatch.setattr(limits, "PENDING_BYTES", 300_000)
    monkeypatch.setattr(limits, "QUEUE_SECONDS", 60)
    collector, sent = start(), [span(number, name="x" * 200_000) for number in range(1, 25)]
    with ThreadPoolExecutor(24) as senders:
        list(senders.map(lambda send, each: send(collector, serialized(each)), [post, call] * 12, sent))
    assert stored(store) == sent


def test_only_one_request_at_a_time_goes_past_the_budget():
    budget = Budget(100)
    with budget.share() as second:
        with budget.share() as first:
            assert first.grow(60).done() and second.grow(30).done() and first.grow(500).done()
            waiting = second.grow(20)
            assert not waiting.done() and budget.is_full
        assert waiting.done() and budget.used == 50
    assert budget.used == 0


def test_slow_headers_and_a_slow_body_are_cut_off(start, monkeypatch):
    monkeypatch.setattr(limits, "HEADER_SECONDS", 0.5)
    monkeypatch.setattr(limits, "BODY_SECONDS", 0.2)
    collector = start()
    with connect(collector) as slow_head, connect(collector) as slow_body:
        slow_head.sendall(HEAD[:30])
        slow_body.sendall(HEAD + b"{")
        answer = slow_body.recv(1000)
        assert (
            answer.startswith(b"HTTP/1.1 408")
            and "seconds" in json.loads(answer.split(b"\r\n")[-1])["message"]
        )
        assert slow_head.recv(1) == b""


def test_silent_connections_make_way_for_a_sender(start, monkeypatch):
    monkeypatch.setattr(limits, "CONNECTIONS", 5)
    monkeypatch.setattr(limits, "HEADER_SECONDS", 300)
    collector = start()
    with ExitStack() as stack:
        silent = [stack.enter_context(connect(collector)) for _ in range(5)]
        assert post(collector, serialized(span())).status == 200
        assert silent[0].recv(1) == b""


def test_grpc_calls_that_send_nothing_neither_stop_others_nor_last(start, store, monkeypatch):
    monkeypatch.setattr(limits, "BODY_SECONDS", 2)
    collector, never = start(), threading.Event()
    with grpc.insecure_channel(f"127.0.0.1:{collector.grpc_port}") as channel:
        stalled = [channel.stream_unary(grpc_method()).future(iter(never.wait, True)) for _ in range(4)]
        call(collector, serialized(span()))
        assert {each.code() for each in stalled} == {grpc.StatusCode.CANCELLED}
        never.set()
    assert stored(store) == [span()]


def test_grpc_calls_past_the_limit_of_one_connection_wait_and_are_not_refused(collector, store):
    sent = [span(number) for number in range(1, 401)]
    with grpc.insecure_channel(f"127.0.0.1:{collector.grpc_port}") as channel:
        export = channel.unary_unary(grpc_method())
        calls = [export.future(serialized(each), timeout=60) for each in sent]
        assert {each.code() for each in calls} == {grpc.StatusCode.OK}
    assert stored(store) == sent
