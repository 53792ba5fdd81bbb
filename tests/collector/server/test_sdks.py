"""The real Python and Node SDKs, over every protocol that they offer, with TLS and a token."""

import os
import subprocess
from importlib import import_module
from pathlib import Path

import grpc
import pytest
import trustme
from opentelemetry.exporter.otlp.proto.http import Compression
from opentelemetry.sdk.logs import LoggerProvider
from opentelemetry.sdk.logs.export import SimpleLogRecordProcessor
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import InMemoryMetricReader, MetricExportResult
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor

from agentdiff_collector.records import Log, Span
from tests.support.collector import post, serving, stored
from tests.support.places import program

NODE = Path(__file__).with_name("node")


@pytest.fixture(scope="module")
def secured(tmp_path_factory):
    folder, authority = tmp_path_factory.mktemp("secured"), trustme.CA()
    certificate = authority.issue_cert("localhost", "127.0.0.1")
    authority.cert_pem.write_to_path(folder / "ca.pem")
    certificate.cert_chain_pems[0].write_to_path(folder / "cert.pem")
    certificate.private_key_pem.write_to_path(folder / "key.pem")
    flags = ("--tls-cert", folder / "cert.pem", "--tls-key", folder / "key.pem")
    with serving(folder / "store", *flags, env={"AGENTDIFF_TOKEN": "open-sesame"}) as collector:
        collector.store = folder / "store"
        collector.variables = {
            "OTEL_EXPORTER_OTLP_CERTIFICATE": str(folder / "ca.pem"),
            "OTEL_EXPORTER_OTLP_HEADERS": "authorization=Bearer%20open-sesame",
        }
        yield collector


def arrived(collector, name):
    records = stored(collector.store)
    spans = [record for record in records if isinstance(record, Span) and record.name == name]
    return spans, [record for record in records if isinstance(record, Log) and record.event_name == name]


@pytest.mark.parametrize(
    ("protocol", "compression"),
    [*(("http", each) for each in Compression), *(("grpc", each) for each in grpc.Compression)],
)
def test_the_python_sdk_delivers(secured, monkeypatch, protocol, compression):
    endpoint = {"OTEL_EXPORTER_OTLP_ENDPOINT": getattr(secured, f"{protocol}_endpoint")}
    for variable, value in (secured.variables | endpoint).items():
        monkeypatch.setenv(variable, value)
    # The requests library lets these overrule the exporter's own certificate.
    for variable in ("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"):
        monkeypatch.delenv(variable, raising=False)

    def exporter(module, kind):
        module = import_module(f"opentelemetry.exporter.otlp.proto.{protocol}.{module}_exporter")
        return getattr(module, f"OTLP{kind}Exporter")(compression=compression)

    name, tracers, loggers = f"python {protocol} {compression.name}", TracerProvider(), LoggerProvider()
    tracers.add_span_processor(SimpleSpanProcessor(exporter("trace", "Span")))
    loggers.add_log_record_processor(SimpleLogRecordProcessor(exporter("log", "Log")))
    with tracers.get_tracer("test").start_as_current_span(name):
        loggers.get_logger("test").emit(event_name=name, body={"content": "Hi"})
    tracers.shutdown()
    loggers.shutdown()
    (span,), (log,) = arrived(secured, name)
    assert (log.span_id, log.body) == (span.span_id, {"content": "Hi"})

    reader = InMemoryMetricReader()
    MeterProvider([reader]).get_meter("test").create_counter("tokens").add(25)
    assert exporter("metric", "Metric").export(reader.get_metrics_data()) == MetricExportResult.SUCCESS


def test_the_node_sdk_delivers(secured):
    if not (NODE / "node_modules").is_dir():
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"run npm install in {NODE}")
    endpoints = [
        url.replace("127.0.0.1", "localhost") for url in (secured.http_endpoint, secured.grpc_endpoint)
    ]
    subprocess.run(
        [program("node"), NODE / "send.cjs", *endpoints], env=os.environ | secured.variables, check=True
    )
    for protocol in ("http", "proto", "grpc"):
        for compression in ("none", "gzip"):
            (span,), (log,) = arrived(secured, f"{protocol} {compression}")
            assert (span.attributes["tokens"], span.attributes["cut"]) == (25, "\ufffd")
            assert log.body == {"content": "Hi"}


def test_plain_text_is_not_served_beside_tls(secured):
    with pytest.raises(ConnectionError):
        post(secured, b"", headers={"Authorization": "Bearer open-sesame"})
