"""Collects the spans and log records of one block of code, while other blocks may run beside it."""

import time
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any

from opentelemetry import trace
from opentelemetry.sdk.trace import ReadableSpan, Span

from agentdiff.capture.recording import tap
from agentdiff.capture.recording.marks import run_span
from agentdiff.capture.recording.otlp_json import logs_request, spans_request
from agentdiff.model.conventions import present

if TYPE_CHECKING:
    from agentdiff_collector.records import Record

_enclosing: ContextVar[tuple["BlockCapture", ...]] = ContextVar("agentdiff_captures", default=())
_open: list["BlockCapture"] = []


class BlockCapture:
    def __init__(self, *, task: str | None = None, run_id: str | None = None) -> None:
        self.tags = present({"agentdiff.task": task, "agentdiff.run_id": run_id or uuid.uuid4().hex})
        self.root: trace.Span = trace.INVALID_SPAN
        self.paused = False
        self._holds_tasks = False
        self._within: tuple[BlockCapture, ...] = ()
        self._traces: set[int] = set()
        self._begun: set[tuple[int, int]] = set()
        self._spans: list[ReadableSpan] = []
        self._logs: list[Any] = []

    @contextmanager
    def running(self, tracer: trace.Tracer, name: str, attributes: Mapping[str, Any]) -> Iterator[None]:
        """Listen, inside a span that makes the block one run."""
        self._within = _enclosing.get()
        token = _enclosing.set((*self._within, self))
        _open.append(self)
        try:
            with tap.listening(self), run_span(tracer, name, attributes) as self.root, self._tagging():
                yield
        finally:
            _open.remove(self)
            _enclosing.reset(token)

    @contextmanager
    def _tagging(self) -> Iterator[None]:
        """Tasks inside a block that is no task are runs of their own, which its run id would merge."""
        if "agentdiff.task" in self.tags:
            self.root.set_attributes(self.tags)
        try:
            yield
        finally:
            if not self._holds_tasks:
                self.root.set_attributes(self.tags)

    def on_start(self, span: Span) -> None:
        if span.context is None or not self._owns(span.context.trace_id):
            return
        self._holds_tasks = self._holds_tasks or "agentdiff.task" in (span.attributes or ())
        # A thread that was given no context starts a trace of its own. The tags join it to the run.
        if self._begun and span.parent is None:
            span.set_attributes(
                {key: value for key, value in self.tags.items() if key not in (span.attributes or ())}
            )
        self._traces.add(span.context.trace_id)
        self._begun.add((span.context.trace_id, span.context.span_id))

    def on_end(self, span: ReadableSpan) -> None:
        if span.context is not None and (span.context.trace_id, span.context.span_id) in self._begun:
            self._spans.append(span)

    def on_emit(self, log: Any) -> None:
        if self._owns(log.log_record.trace_id):
            self._logs.append(log)

    def records(self) -> "list[Record]":
        """The spans and log records that have ended so far, and the block's own span."""
        from agentdiff_collector.otlp import Signal, gather, json_items

        spans = [*self._spans, *self._unfinished_root()]
        requests = {Signal.TRACES: spans_request(spans), Signal.LOGS: logs_request(self._logs)}
        return [
            record for signal, body in requests.items() for record in gather(json_items(body, signal)).records
        ]

    def _unfinished_root(self) -> Iterator[ReadableSpan]:
        root = self.root
        if isinstance(root, Span) and root.is_recording():
            yield ReadableSpan(
                root.name,
                root.context,
                root.parent,
                root.resource,
                root.attributes,
                start_time=root.start_time,
                end_time=time.time_ns(),
                instrumentation_scope=root.instrumentation_scope,
            )

    def _owns(self, trace_id: int) -> bool:
        if self.paused:
            return False
        if here := [capture for capture in _enclosing.get() if capture in _open]:
            return self in here
        # This is outside every block's context, as in a worker thread. It is ours if no other could claim it.
        rivals = (
            other
            for other in _open
            if other is not self and other not in self._within and self not in other._within
        )
        return trace_id in self._traces or not any(rivals)
