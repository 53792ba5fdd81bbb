"""Files as their writers make them."""

import io

from opentelemetry.sdk.logs import LoggerProvider
from opentelemetry.sdk.logs.export import (
    ConsoleLogRecordExporter,
    InMemoryLogRecordExporter,
    SimpleLogRecordProcessor,
)
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import ConsoleSpanExporter, SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from opentelemetry.trace import Link, SpanKind, StatusCode


def framed(messages):
    return b"".join(len(message).to_bytes(4) + message for message in messages)


def console_output(between=""):
    """The SDK's own spans and logs, and what its console exporters printed for them."""
    out, spans, logs = io.StringIO(), InMemorySpanExporter(), InMemoryLogRecordExporter()
    resource = Resource({"vcs.ref.head.revision": "abc1234"})
    tracers, loggers = TracerProvider(resource=resource), LoggerProvider(resource=resource)
    for exporter in (spans, ConsoleSpanExporter(out=out)):
        tracers.add_span_processor(SimpleSpanProcessor(exporter))
    for exporter in (logs, ConsoleLogRecordExporter(out=out)):
        loggers.add_log_record_processor(SimpleLogRecordProcessor(exporter))
    tracer = tracers.get_tracer("test")
    with tracer.start_as_current_span("invoke_agent clerk") as agent:
        out.write(between)
        with tracer.start_as_current_span(
            "chat", kind=SpanKind.CLIENT, links=[Link(agent.get_span_context())]
        ) as chat:
            chat.set_attributes({"tokens": 25, "reasons": ["stop"], "text": 'é😀 {"a":\n1}', "heat": 0.5})
            chat.add_event("retry", {"attempt": 2})
            chat.set_status(StatusCode.ERROR, "timed out")
        out.write(between)
        loggers.get_logger("events").emit(event_name="gen_ai.choice", body={"message": {"content": "Hi"}})
    out.write(between)
    return (spans.get_finished_spans(), logs.get_finished_logs()), out.getvalue()
