import threading
import urllib.request
from contextlib import contextmanager

import pytest

from agentdiff.capture.destinations import destinations_at, destinations_in
from agentdiff_collector.errors import CollectorError
from agentdiff_collector.otlp import Signal
from agentdiff_collector.otlp.encode import requests_of, to_json
from agentdiff_collector.records import Origin, Span
from agentdiff_collector.redaction import Redaction
from agentdiff_collector.server import forwarding, running_collector
from agentdiff_collector.server.forwarding import Forwarder
from tests.support.collector import stored
from tests.support.model import raw_server

SPAN = Span(origin=Origin(), trace_id="1" * 32, span_id="2" * 16, name="call", attributes={"card": "4111"})
BODY = to_json(requests_of([SPAN])[0]).encode()


@contextmanager
def sender(folder, url, *rules):
    """Gives a function that exports one span, and the forwarder."""
    forwarder = Forwarder(destinations_at(url, {}), Redaction(rules))
    with running_collector(str(folder), redaction=Redaction(rules), forwarder=forwarder) as collector:
        headers = {"Content-Type": "application/json"}
        request = urllib.request.Request(f"{collector.http_endpoint}/v1/traces", BODY, headers)
        yield lambda: urllib.request.urlopen(request, timeout=60).status, forwarder


def test_a_destination_that_hangs_delays_no_acknowledgement_and_the_queue_is_bounded(tmp_path, monkeypatch):
    monkeypatch.setattr(forwarding, "QUEUE_BYTES", 3 * len(BODY))
    released, copies = threading.Event(), []

    def answer(handler, body):
        assert released.wait(60)
        copies.append(body)
        handler.reply({})

    with raw_server(answer) as url:
        with sender(tmp_path, url) as (export, forwarder):
            assert [export() for _ in range(5)] == [200] * 5 and not copies
        released.set()
        assert (forwarder.close(), forwarder.failure, copies) == (2, "the queue is full", [BODY] * 3)


def test_a_busy_destination_is_tried_again(tmp_path, monkeypatch):
    monkeypatch.setattr(forwarding, "_RETRY_DELAYS", (0, 0))
    statuses, accepted = [200, 503], threading.Event()

    def answer(handler, body):
        handler.reply({}, statuses.pop())
        statuses or accepted.set()

    with raw_server(answer) as url, sender(tmp_path, url) as (export, forwarder):
        export()
        assert accepted.wait(60) and forwarder.close() == 0


def test_a_copy_goes_over_grpc_too_and_is_redacted(tmp_path):
    with running_collector(str(tmp_path / "other")) as other:
        with sender(tmp_path / "own", f"grpc://127.0.0.1:{other.grpc_port}", "key:card") as (
            export,
            forwarder,
        ):
            export()
        assert forwarder.close() == 0
    assert [record.attributes for record in stored(tmp_path / "other")] == [{"card": "[REDACTED]"}]


@pytest.mark.parametrize(
    ("env", "url", "is_grpc"),
    [
        (
            {"OTEL_EXPORTER_OTLP_ENDPOINT": "https://a.invalid/otel/"},
            "https://a.invalid/otel/v1/traces",
            False,
        ),
        ({"OTEL_EXPORTER_OTLP_TRACES_ENDPOINT": "https://a.invalid/in"}, "https://a.invalid/in", False),
        ({"OTEL_EXPORTER_OTLP_ENDPOINT": "http://a.invalid:4317"}, "http://a.invalid:4317", True),
        ({"PHOENIX_COLLECTOR_ENDPOINT": "http://a.invalid:6006"}, "http://a.invalid:6006/v1/traces", False),
    ],
)
def test_the_endpoint_is_read_as_an_exporter_reads_it(env, url, is_grpc):
    destination = destinations_in(env)[Signal.TRACES]
    assert (destination.url, destination.is_grpc) == (url, is_grpc)


def test_serve_refuses_an_address_that_is_none_or_its_own(cli):
    with pytest.raises(CollectorError, match="needs an address"):
        destinations_at("file:///tmp", {})
    with raw_server(lambda *_: None) as url:
        done = cli("serve", "--grpc-port", "0", "--http-port", url.rpartition(":")[2], "--forward", url)
    assert done.returncode == 2 and "is this collector" in done.stderr
