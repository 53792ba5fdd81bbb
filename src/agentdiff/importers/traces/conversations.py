"""Runs that were saved as their messages: a LangGraph state or checkpoint, and a CrewAI result."""

from typing import Any

import msgspec
from msgspec.structs import replace

from agentdiff.importers.traces.nodes import Format, Node, run_of, step_of, usage_of
from agentdiff.model.run import Run, Step
from agentdiff_collector.normalize.values import as_text, first, listed, mapping

Object = dict[str, Any]

_ROLES = {"human": "user", "ai": "assistant"}


def _messages(data: Any) -> Any:
    state = mapping(data)
    return mapping(first(state, ("channel_values", "values")) or state).get("messages")


def _tasks(data: Any) -> list[Any]:
    tasks = first(mapping(data), ("tasks_output", "tasks"))
    return tasks if isinstance(tasks, list) else []


def _unwrapped(message: Object) -> tuple[str, Object]:
    """The role and fields of a plain message, or of one that LangChain serialised in either of its ways."""
    if "kwargs" in message and listed(message.get("id")):
        role, fields = str(message["id"][-1]).removesuffix("Chunk").removesuffix("Message"), message["kwargs"]
    else:
        role, fields = str(first(message, ("role", "type"))), message.get("data", message)
    return _ROLES.get(role.lower(), role.lower()), mapping(fields)


def _conversation(messages: Any) -> tuple[Any, list[Step]]:
    """The first user message, and the steps."""
    prompt = None
    steps: list[Step] = []
    waiting: list[tuple[object, int]] = []
    for role, fields in map(_unwrapped, msgspec.convert(messages, list[Object])):
        content = fields.get("content")
        if role == "user":
            prompt = prompt or content
        elif role == "assistant":
            usage = fields.get("usage_metadata") or mapping(fields.get("response_metadata")).get(
                "token_usage"
            )
            steps.append(step_of("llm", None, returned=content or None, usage=usage))
            calls = [mapping(call) for call in listed(fields.get("tool_calls"))]
            waiting = [(call.get("id"), len(steps) + offset) for offset, call in enumerate(calls)]
            group = len(steps) if len(calls) > 1 else None
            steps += [replace(_call(call), parallel=group) for call in calls]
        elif role == "tool" and waiting:
            answered = next((pair for pair in waiting if pair[0] == fields.get("tool_call_id")), waiting[0])
            waiting.remove(answered)
            failed = fields.get("status") == "error"
            steps[answered[1]] = replace(steps[answered[1]], output=as_text(content), is_error=failed)
    return prompt, steps


def _call(call: Object) -> Step:
    fields = mapping(call.get("function")) or call
    return step_of("tool", fields.get("name"), given=first(fields, ("args", "arguments")))


def _read_langgraph(data: Any) -> list[Run]:
    prompt, steps = _conversation(_messages(data))
    return [
        run_of(
            [Node(None, None, step) for step in steps],
            run_id=first(data, ("id", "checkpoint_id")),
            agent=data.get("agent_name"),
            given=prompt,
            returned=steps[-1].output if steps and steps[-1].kind == "llm" else None,
        )
    ]


def _read_crewai(data: Any) -> list[Run]:
    tasks = msgspec.convert(_tasks(data), list[Object])
    steps: list[Step] = []
    for task in tasks:
        own = _conversation(task.get("messages") or [])[1] or [step_of("llm", None, returned=task.get("raw"))]
        steps += [
            replace(
                step, agent=as_text(task.get("agent")), parallel=step.parallel and step.parallel + len(steps)
            )
            for step in own
        ]
    run = run_of(
        [Node(None, None, step) for step in steps],
        run_id=mapping(data).get("id"),
        agent=mapping(data).get("name"),
        given=tasks[0].get("description") if tasks else None,
        returned=tasks[-1].get("raw") if tasks else None,
    )
    totals = usage_of(mapping(data).get("token_usage"))
    return [replace(run, **{field: value for field, value in totals.items() if value})]


LANGGRAPH = Format("langgraph", lambda data: isinstance(_messages(data), list), _read_langgraph)
CREWAI = Format(
    "crewai",
    lambda data: any({"raw", "agent"} <= mapping(task).keys() for task in _tasks(data)),
    _read_crewai,
)
