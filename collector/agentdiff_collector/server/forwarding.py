"""Sends a copy of each accepted batch to another OTLP endpoint, from a thread that no sender waits for."""

import logging
import ssl
import threading
import urllib.error
import urllib.request
from collections import deque
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from http.client import HTTPException
from pathlib import Path
from urllib.parse import urlsplit

import grpc

from agentdiff_collector import limits
from agentdiff_collector.errors import CollectorError
from agentdiff_collector.otlp import Signal, protobuf_items
from agentdiff_collector.otlp.encode import requests_of
from agentdiff_collector.redaction import Redaction
from agentdiff_collector.server.batch import Batch
from agentdiff_collector.server.logs import log

QUEUE_BYTES = 64 * limits.MIB
DRAIN_SECONDS = 10.0

_TIMEOUT_SECONDS = 10.0
_RETRY_DELAYS = (0.5, 2.0, 8.0)
# The answers that the OTLP specification calls retryable.
_RETRY_STATUSES = (429, 502, 503, 504)
_RETRY_CODES = ("CANCELLED", "DEADLINE_EXCEEDED", "ABORTED", "OUT_OF_RANGE", "UNAVAILABLE", "DATA_LOSS")
_GRPC_SERVICES = {
    Signal.TRACES: "trace.v1.TraceService",
    Signal.LOGS: "logs.v1.LogsService",
    Signal.METRICS: "metrics.v1.MetricsService",
}


@dataclass(frozen=True)
class Destination:
    """Where one signal goes. For HTTP, `url` is the whole address, with its path."""

    url: str
    is_grpc: bool = False
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    certificate: str | None = None

    def __post_init__(self) -> None:
        try:
            parts = urlsplit(self.url)
            is_valid = parts.scheme in ("http", "https") and parts.port != 0
            is_valid = is_valid and bool(parts.hostname) and parts.username is None
        except ValueError:
            is_valid = False
        if not is_valid:
            raise CollectorError(
                "--forward needs an address such as https://host:4318. "
                "Give credentials in OTEL_EXPORTER_OTLP_HEADERS."
            )

    @property
    def host(self) -> str:
        return urlsplit(self.url).netloc


class _NotDelivered(Exception):
    def __init__(self, reason: str, *, may_retry: bool) -> None:
        super().__init__(reason)
        self.may_retry = may_retry


class _NoRedirects(urllib.request.HTTPRedirectHandler):
    """A redirect would take the credentials to another address, and would drop the body."""

    def redirect_request(self, *_: object, **__: object) -> None:
        return None


class Forwarder:
    def __init__(self, destinations: Mapping[Signal, Destination], redaction: Redaction) -> None:
        self.failure: str | None = None
        """Why the latest copy that was given up could not be sent."""
        self._destinations, self._redaction = destinations, redaction
        self._queue: deque[Batch] = deque()
        self._queued_bytes = self._offered = self._delivered = 0
        self._changed = threading.Condition()
        self._closing = threading.Event()
        self._channels: dict[str, grpc.Channel] = {}
        self._thread = threading.Thread(target=self._run, name="agentdiff-forward", daemon=True)
        self._thread.start()

    def offer(self, batch: Batch) -> None:
        """Queue a copy. It is dropped if the destination has fallen too far behind."""
        # Redaction does not read metrics, and they may have attributes that it would remove.
        if batch.signal not in self._destinations or (
            batch.signal is Signal.METRICS and self._redaction.digest
        ):
            return
        with self._changed:
            self._offered += 1
            if self._queue and self._queued_bytes + len(batch.body) > QUEUE_BYTES:
                self._give_up("the queue is full")
                return
            self._queue.append(batch)
            self._queued_bytes += len(batch.body)
            self._changed.notify()

    def close(self) -> int:
        """Wait a little for what is queued. Returns how many batches were never delivered."""
        with self._changed:
            self._closing.set()
            self._changed.notify()
        self._thread.join(DRAIN_SECONDS)
        with self._changed:
            if self._queued_bytes:
                self._give_up("it did not answer in time")
            self._queue.clear()
        for channel in list(self._channels.values()):
            channel.close()
        return self._offered - self._delivered

    def _run(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._queue or self._closing.is_set())
                if not self._queue:
                    return
                batch = self._queue.popleft()
            try:
                for body, content_type in self._copies(batch):
                    self._deliver(batch, body, content_type)
                self._delivered += 1
            # Nothing that one batch does may end the thread.
            except Exception as error:
                self._give_up(str(error))
            with self._changed:
                self._queued_bytes -= len(batch.body)

    def _give_up(self, reason: str) -> None:
        if reason != self.failure:
            log(logging.WARNING, "not forwarded", reason=reason)
        self.failure = reason

    def _copies(self, batch: Batch) -> Iterator[tuple[bytes, str]]:
        """The batch as it came, unless it has to be redacted or to change from JSON to gRPC."""
        is_json = batch.decoder is not protobuf_items
        if self._redaction.digest or (is_json and self._destinations[batch.signal].is_grpc):
            for request in requests_of(batch.read(self._redaction).records):
                yield request.SerializeToString(), "application/x-protobuf"
        else:
            yield bytes(batch.body), "application/json" if is_json else "application/x-protobuf"

    def _deliver(self, batch: Batch, body: bytes, content_type: str) -> None:
        destination = self._destinations[batch.signal]
        headers = {**batch.headers, **destination.headers}
        for delay in (*_RETRY_DELAYS, None):
            try:
                if destination.is_grpc:
                    return self._call(destination, batch.signal, body, headers)
                return _post(destination, body, headers | {"Content-Type": content_type})
            except _NotDelivered as error:
                if delay is None or not error.may_retry or self._closing.is_set():
                    raise
                self._closing.wait(delay)
        return None

    def _call(
        self, destination: Destination, signal: Signal, body: bytes, headers: Mapping[str, str]
    ) -> None:
        if destination.url not in self._channels:
            if destination.url.startswith("https"):
                roots = Path(destination.certificate).read_bytes() if destination.certificate else None
                channel = grpc.secure_channel(destination.host, grpc.ssl_channel_credentials(roots))
            else:
                channel = grpc.insecure_channel(destination.host)
            self._channels[destination.url] = channel
        method = f"/opentelemetry.proto.collector.{_GRPC_SERVICES[signal]}/Export"
        metadata = tuple((name.lower(), value) for name, value in headers.items())
        export: grpc.UnaryUnaryMultiCallable[bytes, bytes] = self._channels[destination.url].unary_unary(
            method
        )
        try:
            export(body, _TIMEOUT_SECONDS, metadata)
        except grpc.RpcError as error:
            code = error.code().name
            raise _NotDelivered(f"{destination.host} gave {code}", may_retry=code in _RETRY_CODES) from None


def _post(destination: Destination, body: bytes, headers: dict[str, str]) -> None:
    handlers: list[urllib.request.BaseHandler] = [_NoRedirects()]
    if destination.certificate:
        handlers.append(
            urllib.request.HTTPSHandler(context=ssl.create_default_context(cafile=destination.certificate))
        )
    request = urllib.request.Request(destination.url, body, headers)
    try:
        urllib.request.build_opener(*handlers).open(request, timeout=_TIMEOUT_SECONDS).close()
    except urllib.error.HTTPError as error:
        reason = f"{destination.host} answered {error.code}"
        raise _NotDelivered(reason, may_retry=error.code in _RETRY_STATUSES) from None
    except (OSError, HTTPException) as error:
        reason = f"cannot reach {destination.host}: {getattr(error, 'reason', error)}"
        raise _NotDelivered(reason, may_retry=True) from None
    except ValueError:
        # The error's own text would quote the header's value.
        raise _NotDelivered("a header holds characters that HTTP does not allow", may_retry=False) from None
