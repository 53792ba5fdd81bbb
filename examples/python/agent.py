"""A small agent that answers questions about sales, traced with the OpenTelemetry SDK and nothing else."""

import json
from pathlib import Path

from model import MODEL, complete
from opentelemetry import trace
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

# No address is given: the exporter reads OTEL_EXPORTER_OTLP_ENDPOINT, which agentdiff sets.
provider = TracerProvider()
provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
trace.set_tracer_provider(provider)
tracer = trace.get_tracer("sales-agent")

INSTRUCTIONS = Path(__file__).with_name("instructions.md").read_text()
REVENUE = {"north": 120_000, "south": 95_000}


def lookup_revenue(region):
    return f"Revenue in the {region} was ${REVENUE[region]:,}."


def reporter(facts):
    return run_agent("reporter", "Write the facts up for an executive.", facts)


TOOLS = {"lookup_revenue": lookup_revenue}
SUBAGENTS = {"reporter": reporter}


def answer(question):
    return run_agent("analyst", INSTRUCTIONS, question)


def run_agent(name, instructions, question):
    with span("invoke_agent", name, {"gen_ai.agent.name": name}):
        messages = [question]
        while (reply := ask_model(instructions, messages)).call:
            messages.append(act(reply.call, reply.arguments))
        return reply.text


def ask_model(instructions, messages):
    with span("chat", MODEL, {"gen_ai.request.model": MODEL}) as request:
        reply = complete(instructions, messages)
        request.set_attribute("gen_ai.usage.input_tokens", reply.input_tokens)
        request.set_attribute("gen_ai.usage.output_tokens", reply.output_tokens)
        return reply


def act(name, arguments):
    if name in SUBAGENTS:
        return SUBAGENTS[name](**arguments)
    attributes = {"gen_ai.tool.name": name, "gen_ai.tool.call.arguments": json.dumps(arguments)}
    with span("execute_tool", name, attributes):
        return TOOLS[name](**arguments)


def span(operation, name, attributes):
    attributes = {"gen_ai.operation.name": operation, **attributes}
    return tracer.start_as_current_span(f"{operation} {name}", attributes=attributes)
