"""Real instrumented agents export to a real collector process. Only the model is scripted."""

import os
import subprocess
import sys

import pytest

from agentdiff.runs.scan import Reader
from tests.support.collector import serving
from tests.support.model import by_prompt, scripted_model

SET_UP = """
import sys
from opentelemetry.exporter.otlp.proto.grpc.trace_exporter import OTLPSpanExporter as Grpc
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter as Http
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

provider = TracerProvider()
for exporter in (
    Http(f"{sys.argv[1]}/v1/traces", headers={"x-agentdiff-ref": "http"}),
    Grpc(sys.argv[2], headers={"x-agentdiff-ref": "grpc"}),
):
    provider.add_span_processor(BatchSpanProcessor(exporter))

def search(query: str) -> str:
    "Search the web."
    return "Canberra"
"""
AGENTS = {
    "pydantic_ai": """
from pydantic_ai import Agent, InstrumentationSettings
Agent.instrument_all(InstrumentationSettings(tracer_provider=provider))
Agent("openai-chat:gpt-4o-mini", name="guide", tools=[search]).run_sync("The capital of Australia?")
""",
    "agents": """
from agents import Agent, Runner, function_tool
from openinference.instrumentation.openai_agents import OpenAIAgentsInstrumentor
OpenAIAgentsInstrumentor().instrument(tracer_provider=provider, exclusive_processor=True)
guide = Agent("guide", model="gpt-4o-mini", tools=[function_tool(search)])
Runner.run_sync(guide, "The capital of Australia?")
""",
}


@pytest.mark.parametrize("framework", AGENTS)
def test_an_agent_is_seen_as_its_model_saw_it_over_both_protocols(store, framework):
    script = by_prompt({"capital": [[("search", {"query": "capital"})], "Canberra."]})
    with serving(store) as collector, scripted_model(script) as model:
        program = [sys.executable, "-c", SET_UP + AGENTS[framework]]
        endpoints = [collector.http_endpoint, collector.grpc_endpoint]
        subprocess.run([*program, *endpoints], env=os.environ | model.environment, check=True)
        for protocol in ("http", "grpc"):
            (run,) = Reader(store).runs(protocol)
            assert [(step.name, step.arguments) for step in run.tool_calls] == [
                ("search", {"query": "capital"})
            ]
            assert (run.agent, run.llm_calls, run.output) == ("guide", 2, "Canberra.")
            assert run.input_tokens == sum(exchange.input_tokens for exchange in model.served)
            assert run.output_tokens == sum(exchange.output_tokens for exchange in model.served)
