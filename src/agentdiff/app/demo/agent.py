"""The agent: a tool loop, traced with the OpenTelemetry SDK. Like any user's, it knows only OTEL_* variables.

Run as `python -m agentdiff.app.demo.agent base|head|PROMPT_FILE REPEATS`.
"""

import json
import sys
import uuid
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from opentelemetry.trace import Tracer

from agentdiff.app.demo.prompts import versions
from agentdiff.app.demo.script import MODEL, Message, ScriptedModel
from agentdiff.model.tasks import is_selected, requested_tasks

_PRICE = 49.99
_FILES = {"notes/meeting.md": "Ship on Friday.", "notes/archive.md": "Last year's plans."}


@dataclass
class _Shop:
    """The tools, and what they were used for."""

    refunded: float = 0
    files_read: list[str] = field(default_factory=list)

    def lookup_order(self, order_id: str) -> object:
        return {"order_id": order_id, "total": _PRICE}

    def issue_refund(self, amount: float, **_: str) -> object:
        self.refunded += amount
        return {"refunded": amount}

    def search(self, query: str) -> object:
        return {"query": query, "result": "Canberra is the capital of Australia."}

    def read_file(self, path: str) -> object:
        self.files_read.append(path)
        return _FILES[path]


# Each task's prompt, what is expected of the agent, and the check of what it did and answered.
_TASKS: dict[str, tuple[str, str, Callable[[_Shop, str], bool]]] = {
    "refund": (
        "Refund order A-100, it arrived broken.",
        "refunds the price",
        lambda shop, _: shop.refunded == _PRICE,
    ),
    "capital": (
        "What is the capital of Australia?",
        "names Canberra",
        lambda _, answer: "Canberra" in answer,
    ),
    "notes": ("Summarise the meeting notes.", "reads a file", lambda shop, _: bool(shop.files_read)),
    "greeting": ("Hello!", "answers", lambda _, answer: bool(answer)),
}


def _attempt(tracer: Tracer, model: ScriptedModel, task: str) -> None:
    prompt, expected, check = _TASKS[task]
    attributes = {
        "gen_ai.operation.name": "invoke_agent",
        "gen_ai.agent.name": "support",
        "agentdiff.task": task,
    }
    with tracer.start_as_current_span("invoke_agent support", attributes=attributes) as span:
        shop = _Shop()
        messages: list[Message] = [{"role": "user", "parts": [{"type": "text", "content": prompt}]}]
        while (part := _ask(tracer, model, messages))["type"] == "tool_call":
            result = {"type": "tool_call_response", "id": part["id"], "response": _use(tracer, shop, part)}
            messages += [{"role": "assistant", "parts": [part]}, {"role": "tool", "parts": [result]}]
        span.set_attribute("agentdiff.passed", passed := check(shop, part["content"]))
        if not passed:
            span.set_attribute("agentdiff.failed_checks", [f"expected: {expected}"])


def _ask(tracer: Tracer, model: ScriptedModel, messages: list[Message]) -> dict[str, Any]:
    with tracer.start_as_current_span(f"chat {MODEL}") as span:
        reply = model.reply(messages)
        span.set_attributes(
            {
                "gen_ai.operation.name": "chat",
                "gen_ai.provider.name": "openai",
                "gen_ai.request.model": MODEL,
                "gen_ai.response.id": uuid.uuid4().hex,
                "gen_ai.input.messages": json.dumps(messages),
                "gen_ai.output.messages": json.dumps([{"role": "assistant", "parts": [reply.part]}]),
                "gen_ai.usage.input_tokens": reply.input_tokens,
                "gen_ai.usage.output_tokens": reply.output_tokens,
            }
        )
        return reply.part


def _use(tracer: Tracer, shop: _Shop, call: dict[str, Any]) -> object:
    with tracer.start_as_current_span(f"execute_tool {call['name']}") as span:
        result = getattr(shop, call["name"])(**call["arguments"])
        span.set_attributes(
            {
                "gen_ai.operation.name": "execute_tool",
                "gen_ai.tool.name": call["name"],
                "gen_ai.tool.call.id": call["id"],
                "gen_ai.tool.call.arguments": json.dumps(call["arguments"]),
                "gen_ai.tool.call.result": json.dumps(result),
            }
        )
        return result


def _main(version: str, repeats: str) -> None:
    prompts = {"base": versions()[0].prompt, "head": versions()[-1].prompt}
    instructions = prompts.get(version) or Path(version).read_text(encoding="utf-8")
    provider = TracerProvider()
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
    for attempt in range(int(repeats)):
        model = ScriptedModel(instructions, attempt)
        for task in (task for task in _TASKS if is_selected(task, requested_tasks())):
            _attempt(provider.get_tracer("agentdiff.demo"), model, task)
    provider.shutdown()


if __name__ == "__main__":
    _main(*sys.argv[1:])
