"""OTLP over gRPC."""

import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import grpc

from agentdiff_collector import limits
from agentdiff_collector.access import Access, with_port
from agentdiff_collector.errors import CollectorError, InvalidInput
from agentdiff_collector.otlp import Signal, protobuf_items
from agentdiff_collector.server.answers import Failure, failure_of, overloaded, response_of, retry_info
from agentdiff_collector.server.budget import Share
from agentdiff_collector.server.intake import Intake
from agentdiff_collector.server.monitor import Monitor
from agentdiff_collector.server.sockets import listen
from agentdiff_collector.server.tuning import make_room

_SERVICES = {
    Signal.TRACES: "opentelemetry.proto.collector.trace.v1.TraceService",
    Signal.LOGS: "opentelemetry.proto.collector.logs.v1.LogsService",
    Signal.METRICS: "opentelemetry.proto.collector.metrics.v1.MetricsService",
}
_THREADS = 256
_CONCURRENT_READS = 2
_READ_TURN_SECONDS = 1.0


class GrpcServer:
    def __init__(self, port: int, access: Access, intake: Intake, monitor: Monitor) -> None:
        self._access, self._intake, self._monitor = access, intake, monitor
        self._read_turns = threading.Semaphore(_CONCURRENT_READS)
        self._reading: dict[grpc.ServicerContext, float] = {}
        self._stopped = threading.Event()
        # On the wire, a unary call is a stream of one message. As a stream it is read when we choose: after
        # the token is checked, and when there is room.
        handlers = [
            grpc.method_handlers_generic_handler(
                service, {"Export": grpc.stream_unary_rpc_method_handler(partial(self._export, signal))}
            )
            for signal, service in _SERVICES.items()
        ]
        self._server = grpc.server(
            ThreadPoolExecutor(_THREADS, "agentdiff-grpc"), handlers, options=_options()
        )
        self.port = self._bind(port)

    def start(self) -> None:
        self._server.start()
        threading.Thread(target=self._cancel_slow_senders, name="agentdiff-deadlines", daemon=True).start()

    def stop(self, grace: float) -> threading.Event:
        """Take no more requests. The event is set when those under way are answered, or after `grace`."""
        self._stopped.set()
        return self._server.stop(grace)

    def _bind(self, port: int) -> int:
        access = self._access
        # gRPC does not say why it cannot bind, so ask the system first.
        listen(access.host, port, "--grpc-port").close()
        address = with_port(access.host or "0.0.0.0", port)
        try:
            if access.tls_cert is None or access.tls_key is None:
                return self._server.add_insecure_port(address)
            pair = (access.tls_key.read_bytes(), access.tls_cert.read_bytes())
            return self._server.add_secure_port(address, grpc.ssl_server_credentials([pair]))
        except RuntimeError:
            raise CollectorError(f"gRPC cannot listen on {address}. Check --host and --grpc-port.") from None

    def _export(self, signal: Signal, messages: Iterator[bytes], context: grpc.ServicerContext) -> bytes:
        started = time.monotonic()
        headers = {key: value for key, value in context.invocation_metadata() if isinstance(value, str)}
        body = b""
        try:
            if not self._access.admits(headers.get("authorization")):
                raise Failure(401, "a valid token is needed: send the header 'authorization: Bearer TOKEN'")
            with self._intake.budget.share() as share:
                body = self._read(messages, context, share)
                receipt = self._intake.export(signal, body, protobuf_items, headers).result()
        except Exception as error:
            failure = failure_of(error)
            self._monitor.refused("grpc", signal, failure)
            # gRPC drops a message that is too large without showing it to us.
            status = 413 if isinstance(error, InvalidInput) and not body else failure.http_status
            self._monitor.lost(signal, status, str(failure), headers, body)
            _refuse(context, failure)
            return b""
        if receipt.rejected:
            self._monitor.lost(signal, 200, receipt.message, headers, body)
        self._monitor.acknowledged("grpc", signal, receipt, started)
        return response_of(signal, receipt).SerializeToString()

    def _read(self, messages: Iterator[bytes], context: grpc.ServicerContext, share: Share) -> bytes:
        """A message's size is unknown until it is in memory, so only a few are read before they have room."""
        deadline = time.monotonic() + limits.QUEUE_SECONDS
        while not (has_turn := self._read_turns.acquire(timeout=_READ_TURN_SECONDS)):
            if not self._intake.budget.is_full:
                break  # Slow senders hold the turns, and must not stop the others.
            if time.monotonic() > deadline:
                raise overloaded()
        try:
            share.grow(0).result(max(0, deadline - time.monotonic()))
            self._reading[context] = time.monotonic() + limits.BODY_SECONDS
            body = next(messages)
            del self._reading[context]
            make_room(len(body))
            share.grow(len(body)).result(max(0, deadline - time.monotonic()))
            return body
        except TimeoutError:
            raise overloaded() from None
        except (StopIteration, grpc.RpcError):
            raise InvalidInput("no whole message arrived: it was too large, too slow or cancelled") from None
        finally:
            self._reading.pop(context, None)
            if has_turn:
                self._read_turns.release()

    def _cancel_slow_senders(self) -> None:
        while not self._stopped.wait(limits.BODY_SECONDS / 10):
            for context, deadline in self._reading.copy().items():
                if time.monotonic() > deadline:
                    context.cancel()


def _options() -> list[tuple[str, int]]:
    return [
        ("grpc.max_receive_message_length", limits.REQUEST_BYTES),
        # By default gRPC shares a port that is in use, and the other process would get half of the spans.
        ("grpc.so_reuseport", 0),
        ("grpc.max_allowed_incoming_connections", limits.CONNECTIONS),
        ("grpc.max_concurrent_streams", limits.CALLS_PER_CONNECTION),
        # Otherwise an answered call counts against that limit until it is freed, and the next is refused.
        ("grpc.http.overload_protection", 0),
        ("grpc.server_handshake_timeout_ms", int(limits.HEADER_SECONDS * 1000)),
        ("grpc.max_connection_idle_ms", int(limits.IDLE_SECONDS * 1000)),
        # Otherwise the flow-control window grows, and messages that we have not asked for fill the memory.
        ("grpc.http2.bdp_probe", 0),
    ]


def _refuse(context: grpc.ServicerContext, failure: Failure) -> None:
    trailers = [("grpc-status-details-bin", failure.status().SerializeToString())]
    if failure.retryable:
        # Python's exporter looks for the delay here, and not in the status.
        trailers.append(("google.rpc.retryinfo-bin", retry_info().SerializeToString()))
    context.set_trailing_metadata(tuple(trailers))
    context.set_code(failure.grpc_code)
    context.set_details(str(failure))
