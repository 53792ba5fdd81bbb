"""Puts each call of the agent in a span of its task, and sends on whatever the agent traces."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any


class Tracing:
    """Does nothing where OpenTelemetry cannot be imported, as the agent then has no spans to send."""

    def __init__(self, lifetime: ExitStack) -> None:
        self._tags: dict[str, str] = {}
        try:
            from agentdiff.capture.recording import tap
            from agentdiff.capture.recording.relay import relay

            self._relay = relay()
        except ImportError:
            self._relay = None
        else:
            self._tracer = tap.own_provider().get_tracer("agentdiff")
            lifetime.enter_context(tap.listening(self))

    @contextmanager
    def turn(self, tags: dict[str, str]) -> Iterator[tuple[str, str] | None]:
        """A span around one turn. Gives its trace id and span id, or None without OpenTelemetry."""
        if self._relay is None:
            yield None
            return
        with self._tracer.start_as_current_span("task", attributes=tags) as span:
            context = span.get_span_context()
            ids = (f"{context.trace_id:032x}", f"{context.span_id:016x}")
            self._tags = tags
            # For an agent that is another program, such as Claude Code.
            os.environ["TRACEPARENT"] = f"00-{ids[0]}-{ids[1]}-01"
            yield ids
            self._tags = {}
        self._relay.flush()

    def on_start(self, span: Any) -> None:
        # A span that is started in another thread has lost its parent, and would be a run of its own.
        if span.parent is None:
            span.set_attributes(self._tags)

    def on_end(self, span: Any) -> None:
        pass

    def on_emit(self, log: Any) -> None:
        pass
