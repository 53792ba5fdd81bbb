"""Export to wherever the OTEL_* variables point, which `agentdiff exec` and `agentdiff run` set."""

import sys
from importlib import import_module
from importlib.metadata import distribution
from pkgutil import resolve_name

from opentelemetry import _logs, trace
from opentelemetry.exporter.otlp.proto.http._log_exporter import OTLPLogExporter
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk._logs import LoggerProvider
from opentelemetry.sdk._logs.export import BatchLogRecordProcessor
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

tracer = trace.get_tracer("library")

# These two rewrite a framework's own spans, so they must come before the exporter.
PROCESSORS = {
    "openinference-instrumentation-pydantic-ai": "pydantic_ai:OpenInferenceSpanProcessor",
    "openinference-instrumentation-strands-agents": "strands_agents:StrandsAgentsToOpenInferenceProcessor",
}


def start():
    """Set up export, and switch on what the command line names.

    That is any number of instrumentation packages, or one integration such as `logfire.openai` or
    `mlflow.langchain`.
    """
    names = sys.argv[1:]
    vendor, _, integration = "".join(names).partition(".")
    if vendor == "logfire":
        logfire = import_module("logfire")
        logfire.configure(send_to_logfire=False, console=False, scrubbing=False)
        getattr(logfire, f"instrument_{integration}")()
    elif vendor == "mlflow":
        import_module(f"mlflow.{integration}").autolog()
    else:
        start_sdk(names)


def start_sdk(packages):
    provider = TracerProvider()
    for package in PROCESSORS.keys() & packages:
        provider.add_span_processor(resolve_name(f"openinference.instrumentation.{PROCESSORS[package]}")())
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
    trace.set_tracer_provider(provider)
    # Some instrumentors send the messages as log records.
    logs = LoggerProvider()
    logs.add_log_record_processor(BatchLogRecordProcessor(OTLPLogExporter()))
    _logs.set_logger_provider(logs)
    for package in packages:
        for entry in distribution(package).entry_points.select(group="opentelemetry_instrumentor"):
            entry.load()().instrument()


def conversation(session):
    """A span for one turn, which joins it to the others. Needed where the framework sends no session id."""
    return tracer.start_as_current_span("turn", attributes={"session.id": str(session)})
