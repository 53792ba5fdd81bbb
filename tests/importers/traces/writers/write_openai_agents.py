import json
from pathlib import Path

import shop
from agents import Agent, Runner, function_tool, set_default_openai_api, set_trace_processors
from agents.tracing.processors import BatchTraceProcessor


class ToFile:
    def export(self, items):
        with Path("out/openai-agents.jsonl").open("a") as file:
            file.writelines(json.dumps(item.export()) + "\n" for item in items)


@function_tool
def track(order: int) -> str:
    """Track."""
    return shop.track(order)


processor = BatchTraceProcessor(ToFile())
set_trace_processors([processor])
set_default_openai_api("chat_completions")
Runner.run_sync(
    Agent(name="shop", instructions="Be brief.", model="gpt-4o-mini", tools=[track]), shop.QUESTION
)
processor.shutdown()
