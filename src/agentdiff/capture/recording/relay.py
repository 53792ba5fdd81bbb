"""Sends all that this process traces to the collector of `agentdiff exec` or `agentdiff run`.

The user's own provider may send the same spans too. They arrive unchanged both ways, so they count once.
"""

import atexit
import os
import threading
from collections import deque
from contextlib import ExitStack, closing, suppress
from functools import cache
from http.client import HTTPConnection, HTTPException
from time import sleep
from typing import Any
from urllib.parse import unquote, urlsplit

from opentelemetry.sdk.trace import ReadableSpan, Span

from agentdiff.capture.recording import tap
from agentdiff.capture.recording.otlp_json import logs_request, spans_request

_BATCH = 256
_INTERVAL_SECONDS = 1.0
_RETRY_DELAYS = (0.2, 1.0, 3.0, 0.0)


class Relay:
    """It uses none of the SDK's exporters, since the agent's environment need not have one."""

    def __init__(self, endpoint: str) -> None:
        self._address = urlsplit(endpoint)
        # The tags, for a provider that was given a resource without them.
        pairs = (pair.partition("=") for pair in os.environ.get("OTEL_EXPORTER_OTLP_HEADERS", "").split(","))
        self._headers = {name: unquote(value) for name, _, value in pairs if name.startswith("x-agentdiff-")}
        self._start()
        os.register_at_fork(after_in_child=self._start)

    def _start(self) -> None:
        self._spans: deque[ReadableSpan] = deque()
        self._logs: deque[Any] = deque()
        self._sending = threading.Lock()
        threading.Thread(target=self._flush_at_intervals, name="agentdiff-relay", daemon=True).start()

    def on_start(self, span: Span) -> None:
        pass

    def on_end(self, span: ReadableSpan) -> None:
        self._spans.append(span)

    def on_emit(self, log: Any) -> None:
        self._logs.append(log)

    def flush(self) -> None:
        with self._sending:
            for signal, queue, encode in (
                ("traces", self._spans, spans_request),
                ("logs", self._logs, logs_request),
            ):
                while batch := [queue.popleft() for _ in range(min(_BATCH, len(queue)))]:
                    self._post(signal, encode(batch))

    def _flush_at_intervals(self) -> None:
        while True:
            sleep(_INTERVAL_SECONDS)
            self.flush()

    def _post(self, signal: str, body: bytes) -> None:
        path = f"{self._address.path.rstrip('/')}/v1/{signal}"
        for delay in _RETRY_DELAYS:
            connection = HTTPConnection(self._address.netloc, timeout=30)
            # Plugins that block sockets during a test raise RuntimeError.
            with suppress(OSError, HTTPException, RuntimeError), closing(connection):
                connection.request("POST", path, body, {"Content-Type": "application/json", **self._headers})
                if connection.getresponse().status not in (429, 503):
                    return
            sleep(delay)


@cache
def relay() -> Relay | None:
    """Start sending, for the rest of the process, if it runs under `exec` or `run`."""
    if not (os.environ.get("AGENTDIFF_ACTIVE") and os.environ.get("OTEL_EXPORTER_OTLP_ENDPOINT")):
        return None
    started, until_exit = Relay(os.environ["OTEL_EXPORTER_OTLP_ENDPOINT"]), ExitStack()
    until_exit.enter_context(tap.listening(started))
    until_exit.callback(started.flush)
    atexit.register(until_exit.close)
    return started
