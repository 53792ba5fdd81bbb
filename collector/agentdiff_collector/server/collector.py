"""A collector's life: open the store and both ports, compact now and then, and drain at the end."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from agentdiff_collector.access import Access
from agentdiff_collector.redaction import Redaction
from agentdiff_collector.server.discovery import Endpoints
from agentdiff_collector.server.forwarding import Forwarder
from agentdiff_collector.server.grpc import GrpcServer
from agentdiff_collector.server.http import HttpServer
from agentdiff_collector.server.intake import Intake
from agentdiff_collector.server.monitor import Monitor
from agentdiff_collector.server.sockets import listen
from agentdiff_collector.store import Store, Writer

DRAIN_SECONDS = 10.0


@contextmanager
def running_collector(
    location: str,
    grpc_port: int = 0,
    http_port: int = 0,
    *,
    access: Access | None = None,
    redaction: Redaction | None = None,
    compact_every: float = 10.0,
    forwarder: Forwarder | None = None,
) -> Iterator[Endpoints]:
    """Serve OTLP from background threads. Port 0 is any free port."""
    access = access or Access()
    with ExitStack() as stack:
        listener = stack.enter_context(listen(access.host, http_port, "--http-port"))
        store = Store.open(location, create=True)
        intake = Intake(Writer(store), redaction or Redaction(), forwarder)
        monitor = Monitor(lambda: intake.budget.used, store)
        with ExitStack() as serving:
            serving.callback(intake.close)
            http = HttpServer(listener, access, intake, monitor)
            grpc = GrpcServer(grpc_port, access, intake, monitor)
            # gRPC starts first, so that /healthz speaks for both ports.
            grpc.start()
            http.start()
            stack.enter_context(_compacting(store, compact_every, monitor))
            serving.callback(_drain, grpc, http)
            http_port = listener.getsockname()[1]
            yield Endpoints(
                http_endpoint=access.url(http_port),
                grpc_endpoint=access.url(grpc.port),
                http_port=http_port,
                grpc_port=grpc.port,
            )


def _drain(grpc: GrpcServer, http: HttpServer) -> None:
    grpc_stopped = grpc.stop(DRAIN_SECONDS)
    http.stop(DRAIN_SECONDS)
    grpc_stopped.wait()


@contextmanager
def _compacting(store: Store, interval: float, monitor: Monitor) -> Iterator[None]:
    """Compact at intervals, and once more at the end."""
    stop = threading.Event()

    def compact(*, last: bool) -> None:
        # All that was acknowledged is durable already, so a failure here loses nothing.
        try:
            done = store.compact() if last else store.compact(wait=False, stop=stop)
            monitor.compacted(done.damaged)
        except Exception as error:
            monitor.compaction_failed(error)

    def repeat() -> None:
        while not stop.wait(interval):
            compact(last=False)

    thread = threading.Thread(target=repeat, name="agentdiff-compact", daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()
        compact(last=True)
