"""One agent for each way of being written. The task's input names the one to use."""

import asyncio
import subprocess
import sys
import threading
from pathlib import Path

from opentelemetry import trace

CALL = {"id": "1", "function": {"name": "refund", "arguments": '{"amount": 5}'}}
MESSAGES = [{"role": "assistant", "tool_calls": [CALL]}, {"role": "assistant", "content": "Done."}]
TOLD = {
    "messages": MESSAGES,
    "usage": {"model": "gpt-4o-mini", "prompt_tokens": 100, "completion_tokens": 10},
}


def span(operation, **attributes):
    named = {f"gen_ai.{key.replace('__', '.')}": value for key, value in attributes.items()}
    return trace.get_tracer("shop").start_as_current_span(
        operation, attributes={"gen_ai.operation.name": operation, **named}
    )


def chat():
    with span("chat", request__model="gpt-4o-mini", usage__input_tokens=100, usage__output_tokens=10):
        pass


def refund():
    with span("execute_tool", tool__name="refund", tool__call__arguments='{"amount": 5}'):
        pass


def untraced():
    return TOLD


async def asynchronous():
    await asyncio.sleep(0)
    return TOLD


def traced():
    with span("invoke_agent", agent__name="shop"):
        chat()
        refund()
    return "Done."


def traced_and_told():
    traced()
    return TOLD


def only_requests_traced():
    chat()
    return TOLD


def only_tools_traced():
    refund()
    return TOLD


def in_a_thread():
    thread = threading.Thread(target=traced)
    thread.start()
    thread.join()
    return TOLD


def in_another_process():
    script = "from agentdiff.capture.recording.relay import relay; relay(); import agent; agent.traced()"
    subprocess.run([sys.executable, "-c", script], cwd=Path(__file__).parent, check=True)
    return TOLD


def with_tracediffs_classes():
    from tracediff import Step, Trace

    steps = [
        Step("llm", "gpt-4o-mini", tokens_in=100, tokens_out=10),
        Step("tool_call", "refund", {"amount": 5}),
    ]
    return Trace(steps=steps, final_output="Done.")


def run(name):
    return globals()[name]()
