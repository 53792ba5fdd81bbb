"""One LangGraph run, as its own state, and as Langfuse's handler and LangSmith's tracer see it."""

from pathlib import Path

import shop
from langchain.agents import create_agent
from langchain_core.load import dumps
from langchain_core.tools import ToolException, tool
from langchain_core.tracers.run_collector import RunCollectorCallbackHandler
from langfuse import Langfuse
from langfuse.langchain import CallbackHandler
from langsmith import schemas
from openai import OpenAI
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter


@tool
def track(order: int) -> str:
    """Track."""
    try:
        return shop.track(order)
    except LookupError as error:
        raise ToolException(str(error)) from None


def flat(run):
    yield schemas.Run(**run.model_dump(exclude={"child_runs"}))
    for child in run.child_runs:
        yield from flat(child)


track.handle_tool_error = True
exporter, collector = InMemorySpanExporter(), RunCollectorCallbackHandler()
client = Langfuse(
    public_key="unused", secret_key="unused", base_url=str(OpenAI().base_url), span_exporter=exporter
)
agent = create_agent("openai:gpt-4o-mini", [track], system_prompt="Be brief.", name="shop")
state = agent.invoke({"messages": [("user", shop.QUESTION)]}, {"callbacks": [CallbackHandler(), collector]})
client.flush()
shop.save_spans(exporter, "out/langfuse-langgraph.binpb")
Path("out/langgraph.json").write_text(dumps(state))
lines = [run.model_dump_json() + "\n" for run in flat(collector.traced_runs[0])]
Path("out/langsmith-langgraph.jsonl").write_text("".join(lines))
