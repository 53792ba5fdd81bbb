"""A real `agentdiff serve` process, and plain clients that speak OTLP to a collector."""

import http.client
import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

import grpc

from agentdiff_collector.otlp.encode import requests_of
from agentdiff_collector.records import Origin, Span
from agentdiff_collector.rows import records_of
from agentdiff_collector.store import Store

PROTOBUF, JSON = "application/x-protobuf", "application/json"
SERVICES = {
    "traces": "trace.v1.TraceService",
    "logs": "logs.v1.LogsService",
    "metrics": "metrics.v1.MetricsService",
}


@dataclass
class Served:
    process: subprocess.Popen
    log_file: Path
    http_endpoint: str = ""
    grpc_endpoint: str = ""

    def events(self):
        lines = self.log_file.read_text().splitlines(keepends=True)
        return [json.loads(line) for line in lines if line.startswith("{") and line.endswith("\n")]

    def stop(self):
        """Drain, and return the exit status."""
        self.process.send_signal(signal.SIGTERM)
        return self.process.wait(120)


@contextmanager
def serving(store, *flags, env=None):
    """`agentdiff serve` on free ports of loopback, once it is ready."""
    command = [sys.executable, "-m", "agentdiff", "serve", "--store", store, "--log-format", "json"]
    command += ["--grpc-port", "0", "--http-port", "0", *flags]
    with tempfile.NamedTemporaryFile() as log:
        process = subprocess.Popen(list(map(str, command)), stderr=log, env=os.environ | (env or {}))
        served = Served(process, Path(log.name))
        try:
            while not (ready := [event for event in served.events() if event["event"] == "ready"]):
                assert process.poll() is None, served.log_file.read_text()
                time.sleep(0.01)
            served.http_endpoint, served.grpc_endpoint = ready[0]["http"], ready[0]["grpc"]
            yield served
            served.stop()
        finally:
            process.kill()
            process.wait()


@dataclass
class Answer:
    status: int
    headers: http.client.HTTPMessage
    body: bytes


def request(collector, method, path, body=None, headers=None):
    with closing(http.client.HTTPConnection(urlsplit(collector.http_endpoint).netloc, timeout=60)) as client:
        client.request(method, path, body, headers or {})
        response = client.getresponse()
        return Answer(response.status, response.headers, response.read())


def post(collector, body, content_type=PROTOBUF, *, signal="traces", headers=None):
    return request(
        collector, "POST", f"/v1/{signal}", body, {"Content-Type": content_type, **(headers or {})}
    )


def grpc_method(signal="traces"):
    return f"/opentelemetry.proto.collector.{SERVICES[signal]}/Export"


def call(collector, body, *, signal="traces", headers=None, compression=None):
    """The bytes of the gRPC response. A refusal raises `grpc.RpcError`."""
    with grpc.insecure_channel(urlsplit(collector.grpc_endpoint).netloc) as channel:
        export = channel.unary_unary(grpc_method(signal))
        return export(body, metadata=tuple((headers or {}).items()), compression=compression, timeout=60)


def span(number=1, *, ref="main", attributes=None, **fields):
    defaults = {
        "origin": Origin(resource={"agentdiff.ref": ref} if ref else {}),
        "trace_id": f"{number:032x}",
        "span_id": f"{number:016x}",
        "name": f"span {number}",
        "start_ns": 1_700_000_000_000_000_000 + number * 1000,
        "end_ns": 1_700_000_001_000_000_000 + number * 1000,
    }
    return Span(attributes=attributes or {}, **defaults | fields)


def serialized(*records):
    """One protobuf request of records that are all spans, or all logs."""
    (only,) = requests_of(records)
    return only.SerializeToString()


def stored(location):
    """Every row of the store as a record, the earliest first."""
    import pyarrow.parquet as pq

    store = Store.open(location)
    records = [r for file in store.files() for r in records_of(pq.read_table(file.path))]
    return sorted(records, key=lambda record: getattr(record, "start_ns", 0) or getattr(record, "time_ns", 0))
