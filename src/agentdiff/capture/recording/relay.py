"""Sends all that this process traces to the collector of `agentdiff exec` or `agentdiff run`.

The user's own provider may send the same spans too. They arrive unchanged both ways, so they count once.
"""

import atexit
import os
from contextlib import ExitStack
from functools import cache
from typing import Any

from opentelemetry.sdk.trace import ReadableSpan, Span
from opentelemetry.sdk.trace.export import BatchSpanProcessor

from agentdiff.capture.recording import tap

# The SDK's default of 2,048 drops spans when a scripted agent makes them faster than they are sent.
_QUEUE = 100_000


class Relay:
    def __init__(self) -> None:
        from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter

        exporter = tap.logs_module("opentelemetry.exporter.otlp.proto.http.{_}log_exporter").OTLPLogExporter
        batches = tap.logs_module("opentelemetry.sdk.{_}logs.export").BatchLogRecordProcessor
        self._spans = BatchSpanProcessor(OTLPSpanExporter(_endpoint("traces")), max_queue_size=_QUEUE)
        self._logs = batches(exporter(_endpoint("logs")), max_queue_size=_QUEUE)

    def on_start(self, span: Span) -> None:
        pass

    def on_end(self, span: ReadableSpan) -> None:
        self._spans.on_end(span)

    def on_emit(self, log: Any) -> None:
        self._logs.on_emit(log)

    def flush(self) -> None:
        self._spans.force_flush()
        self._logs.force_flush()


@cache
def relay() -> Relay | None:
    """Start sending, for the rest of the process, if it runs under `exec` or `run`."""
    if not (os.environ.get("AGENTDIFF_ACTIVE") and os.environ.get("OTEL_EXPORTER_OTLP_ENDPOINT")):
        return None
    started, until_exit = Relay(), ExitStack()
    until_exit.enter_context(tap.listening(started))
    until_exit.callback(started.flush)
    atexit.register(until_exit.close)
    return started


def _endpoint(signal: str) -> str:
    # A signal's own variable may be written for gRPC, and then lacks the path.
    return f"{os.environ['OTEL_EXPORTER_OTLP_ENDPOINT'].rstrip('/')}/v1/{signal}"
