"""One port for both OTLP transports.

An agent picks its exporter in code and reads the address from one variable, so the address has to serve both.
"""

import socket
import socketserver
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from urllib.parse import urlsplit

# How every HTTP/2 connection starts (RFC 9113, section 3.4). No HTTP/1 method starts this way.
_HTTP2_PREFACE = b"PRI"


@contextmanager
def single_endpoint(*, http: str, grpc: str) -> Iterator[str]:
    """A loopback address whose connections are passed on to whichever endpoint speaks their protocol."""

    class Connection(socketserver.BaseRequestHandler):
        def handle(self) -> None:
            with suppress(OSError):
                start = self.request.recv(len(_HTTP2_PREFACE), socket.MSG_WAITALL)
                target = urlsplit(grpc if start == _HTTP2_PREFACE else http)
                with socket.create_connection((target.hostname, target.port or 80)) as collector:
                    collector.sendall(start)
                    answers = threading.Thread(target=_copy, args=(collector, self.request), daemon=True)
                    answers.start()
                    _copy(self.request, collector)
                    answers.join()

    class Server(socketserver.ThreadingTCPServer):
        daemon_threads = True
        request_queue_size = socket.SOMAXCONN

    with Server(("127.0.0.1", 0), Connection) as server:
        threading.Thread(target=server.serve_forever, kwargs={"poll_interval": 0.05}, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_address[1]}"
        finally:
            server.shutdown()


def _copy(source: socket.socket, sink: socket.socket) -> None:
    with suppress(OSError):
        sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        while data := source.recv(1 << 16):
            sink.sendall(data)
    with suppress(OSError):
        sink.shutdown(socket.SHUT_WR)
