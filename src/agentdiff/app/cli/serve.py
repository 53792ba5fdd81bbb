import logging
import os
import signal
import sys
import threading
from contextlib import ExitStack
from typing import TYPE_CHECKING, Annotated, Literal
from urllib.parse import urlsplit

from typer import Option

from agentdiff.app.cli.listening import (
    AllowAnonymousOption,
    HostOption,
    TlsCertOption,
    TlsKeyOption,
    TokenFileOption,
    TokenOption,
)
from agentdiff.app.cli.options import StoreOption
from agentdiff.app.cli.redacting import RedactOption

if TYPE_CHECKING:
    from agentdiff_collector.redaction import Redaction
    from agentdiff_collector.server.forwarding import Forwarder

# The libraries read these on import. Arrow's own allocator keeps the memory that it has freed, and numpy
# would start a thread for each core.
_LEAN_LIBRARIES = {"ARROW_DEFAULT_MEMORY_POOL": "system", "OPENBLAS_NUM_THREADS": "1"}


def serve(
    host: HostOption = "127.0.0.1",
    grpc_port: Annotated[
        int, Option(metavar="PORT", min=0, max=65535, help="For OTLP over gRPC. 0 is any free port.")
    ] = 4317,
    http_port: Annotated[
        int, Option(metavar="PORT", min=0, max=65535, help="For OTLP over HTTP, /healthz and /metrics.")
    ] = 4318,
    store: StoreOption = None,
    redact: RedactOption = None,
    compact_every: Annotated[
        float,
        Option(metavar="SECONDS", min=0.01, max=86400, help="How often to merge the store's small files."),
    ] = 10.0,
    forward: Annotated[
        str | None,
        Option(
            metavar="URL",
            help="Also send what arrives to this OTLP endpoint, with OTEL_EXPORTER_OTLP_HEADERS. "
            "grpc:// and grpcs:// mean gRPC.",
        ),
    ] = None,
    log_format: Annotated[
        Literal["text", "json"], Option(help="How events are written to stderr, one a line.")
    ] = "text",
    token: TokenOption = None,
    token_file: TokenFileOption = None,
    allow_anonymous: AllowAnonymousOption = False,
    tls_cert: TlsCertOption = None,
    tls_key: TlsKeyOption = None,
) -> None:
    """Receive traces and logs over OTLP, and store them, until stopped."""
    for name, value in _LEAN_LIBRARIES.items():
        os.environ.setdefault(name, value)
    from agentdiff.project.config import current_project
    from agentdiff.runs.idle import deriving_when_idle
    from agentdiff_collector.access import Access, is_loopback, read_tokens
    from agentdiff_collector.server import announced, running_collector
    from agentdiff_collector.server.logs import log, logging_to_stderr
    from agentdiff_collector.server.tuning import tune_for_intake

    access = Access(
        host=host,
        tokens=read_tokens(token, token_file),
        allow_anonymous=allow_anonymous,
        tls_cert=tls_cert,
        tls_key=tls_key,
    )
    location, redaction = current_project().store_location(store), current_project().redaction(redact)
    with logging_to_stderr(as_json=log_format == "json"), ExitStack() as stack:
        stop = _stop_on_signal(stack)
        forwarder = _forwarder(forward, (grpc_port, http_port), redaction, stack) if forward else None
        endpoints = stack.enter_context(
            running_collector(
                location,
                grpc_port,
                http_port,
                access=access,
                redaction=redaction,
                compact_every=compact_every,
                forwarder=forwarder,
            )
        )
        # `exec` and `run` use an announced collector, and their telemetry is forwarded only if they ask.
        if not access.tokens and not tls_cert and not forward:
            stack.enter_context(announced(location, endpoints, redaction))
        log(logging.INFO, "ready", http=endpoints.http_endpoint, grpc=endpoints.grpc_endpoint, store=location)
        stack.enter_context(deriving_when_idle(location, compact_every))
        if access.tokens and not tls_cert and not is_loopback(host):
            log(logging.WARNING, "no TLS", reason="tokens and traces cross the network as plain text")
        if log_format == "text" and sys.stderr.isatty():
            _say_how_to_send(endpoints.http_endpoint)
        tune_for_intake()
        # After every system call, the sockets' and the writer's threads wait this long for the decoder's.
        sys.setswitchinterval(0.0002)
        # A signal that lands on another thread is handled only when this one wakes.
        while not stop.wait(0.2):
            pass
        log(logging.INFO, "draining")
        stack.close()
        log(logging.INFO, "stopped")


def _forwarder(url: str, own_ports: tuple[int, int], redaction: "Redaction", stack: ExitStack) -> "Forwarder":
    from agentdiff.capture.destinations import destinations_at
    from agentdiff.model.errors import AgentdiffError
    from agentdiff_collector.access import is_loopback
    from agentdiff_collector.server.forwarding import Forwarder

    destinations = destinations_at(url, os.environ)
    for address in (urlsplit(destination.url) for destination in destinations.values()):
        if is_loopback(address.hostname or "") and address.port in own_ports:
            raise AgentdiffError(f"--forward {url} is this collector, so every batch would go round for ever")
    forwarder = Forwarder(destinations, redaction)
    stack.callback(forwarder.close)
    return forwarder


def _say_how_to_send(endpoint: str) -> None:
    from agentdiff.model.terminal import say

    say(
        "Point an agent here with:\n"
        f"  export OTEL_EXPORTER_OTLP_ENDPOINT={endpoint}\n"
        "  export OTEL_EXPORTER_OTLP_PROTOCOL=http/protobuf\n"
        "  export OTEL_RESOURCE_ATTRIBUTES=vcs.ref.head.revision=$(git rev-parse HEAD)"
    )


def _stop_on_signal(stack: ExitStack) -> threading.Event:
    """The first SIGTERM or Ctrl-C drains. A second ends the process, which loses nothing acknowledged."""
    stop = threading.Event()

    def handle(number: int, _: object) -> None:
        signal.signal(number, signal.SIG_DFL)
        stop.set()

    for number in (signal.SIGTERM, signal.SIGINT):
        stack.callback(signal.signal, number, signal.signal(number, handle))
    return stop
