"""Spans and log records in the current conventions, with times in milliseconds."""

import json
from itertools import count

from agentdiff.runs.scan import runs_from_records
from agentdiff_collector.files import read_file
from agentdiff_collector.records import Log, Origin, Span

EPOCH = 1_780_000_000 * 10**9
_numbers = count(1)


def at(milliseconds):
    return EPOCH + int(milliseconds * 1e6)


def span(name, start, end, attributes=None, *, parent=None, trace=1, scope="app", resource=None, **fields):
    fields.setdefault("span_id", f"{next(_numbers):016x}")
    return Span(
        origin=Origin(resource=resource or {}, scope_name=scope),
        trace_id=parent.trace_id if parent else f"{trace:032x}",
        parent_span_id=parent.span_id if parent else fields.pop("parent_span_id", None),
        name=name,
        start_ns=at(start),
        end_ns=at(end),
        attributes=attributes or {},
        **fields,
    )


def agent(name="support", start=0, end=1000, attributes=None, **fields):
    own = {"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": name}
    return span(f"invoke_agent {name}", start, end, own | (attributes or {}), **fields)


def chat(start, end, attributes=None, *, tokens=(100, 10), asks=None, says=None, sent=None, **fields):
    own = {"gen_ai.operation.name": "chat", "gen_ai.request.model": "gpt-4o-mini"}
    if tokens:
        own |= {"gen_ai.usage.input_tokens": tokens[0], "gen_ai.usage.output_tokens": tokens[1]}
    if asks or says:
        own["gen_ai.output.messages"] = json.dumps([assistant(*asks or (), text=says)])
    if sent:
        own["gen_ai.input.messages"] = json.dumps([user(sent)] if isinstance(sent, str) else sent)
    return span("chat gpt-4o-mini", start, end, own | (attributes or {}), **fields)


def tool(name, start, end, arguments=None, attributes=None, *, call_id=None, **fields):
    own = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": name, "gen_ai.tool.call.id": call_id}
    own["gen_ai.tool.call.arguments"] = json.dumps(arguments) if isinstance(arguments, dict) else arguments
    return span(f"execute_tool {name}", start, end, own | (attributes or {}), **fields)


def log(event, time, attributes=None, *, on=None, resource=None, **fields):
    return Log(
        origin=Origin(resource=resource or {}),
        trace_id=on and on.trace_id,
        span_id=on and on.span_id,
        event_name=event,
        observed_ns=at(time),
        attributes=attributes or {},
        **fields,
    )


def user(text):
    return {"role": "user", "parts": [{"type": "text", "content": text}]}


def assistant(*calls, text=None):
    """Each call is (id, name, arguments)."""
    parts = [{"type": "tool_call", "id": id, "name": name, "arguments": given} for id, name, given in calls]
    return {"role": "assistant", "parts": parts + ([{"type": "text", "content": text}] if text else [])}


def result(call_id, text):
    return {"role": "tool", "parts": [{"type": "tool_call_response", "id": call_id, "response": text}]}


def runs(*records, **options):
    return runs_from_records(records, **options)


def the_run(*records, **options):
    (run,) = runs(*records, **options)
    return run


def outline(run):
    """Each step as `kind name`, indented under the step that it ran inside."""
    depths = []
    for step in run.steps:
        depths.append(0 if step.parent is None else depths[step.parent] + 1)
    names = ("llm" if step.kind == "llm" else f"{step.kind} {step.name}" for step in run.steps)
    return ["  " * depth + name for depth, name in zip(depths, names, strict=True)]


def records_in(*paths):
    return [record for path in paths for batch in read_file(path) for record in batch]
