"""The agent that the writers run: it tracks two orders, of which one does not exist."""

import json
from pathlib import Path

QUESTION = "Where are orders 7 and 8?"
SCHEMA = {"type": "object", "properties": {"order": {"type": "integer"}}}
TOOLS = [{"type": "function", "function": {"name": "track", "description": "Track.", "parameters": SCHEMA}}]


def track(order):
    if order != 7:
        raise LookupError("no such order")
    return "shipped"


def answer(question, create, tool=track):
    messages = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": question}]
    while calls := (
        message := create(model="gpt-4o-mini", messages=messages, tools=TOOLS).choices[0].message
    ).tool_calls:
        messages.append(message.model_dump(exclude_none=True))
        for call in calls:
            try:
                result = tool(**json.loads(call.function.arguments))
            except LookupError as error:
                result = str(error)
            messages.append({"role": "tool", "tool_call_id": call.id, "content": result})
    return message.content


def save_spans(exporter, name):
    from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans

    Path(name).write_bytes(encode_spans(exporter.get_finished_spans()).SerializeToString())


def memory_tracing():
    from opentelemetry import trace
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import SimpleSpanProcessor
    from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

    provider, exporter = TracerProvider(), InMemorySpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    trace.set_tracer_provider(provider)
    return exporter


def drop_makers_prompts(path):
    """Coding assistants log their own instructions, which are their makers' text."""

    def short(value):
        if isinstance(value, dict):
            return {key: short(item) for key, item in value.items()}
        if isinstance(value, list):
            return [short(item) for item in value]
        return value[:24] if isinstance(value, str) and len(value) > 200 else value

    lines = [json.loads(line) for line in path.read_text().splitlines()]
    kept = [
        line
        for line in lines
        if line.get("type") not in ("attachment", "api-request-shape", "api-request-blob")
    ]
    path.write_text("".join(json.dumps(short(line)) + "\n" for line in kept))
