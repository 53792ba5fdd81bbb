"""Writes conversations as spans of the GenAI conventions: one trace for each run, one span for each request.

Tool calls get no spans. The proxy does not see a tool run, so it knows the call only from the response that
asks for it, and the result from the next request. The assembler reads both from the messages.
"""

import secrets
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from agentdiff.capture.proxy.apis.api import Json, Message, Part
from agentdiff.capture.proxy.calls import UNREADABLE, Call, Task, read_tools
from agentdiff.capture.proxy.conversations import Exchange, conversations_of
from agentdiff.model.conventions import PROXY_SCOPE, as_text, outcome_attributes, present
from agentdiff.model.run import Run
from agentdiff_collector.records import STATUS_ERROR, Attributes, Origin, Span

_CLIENT_SPAN = 3
_OUTCOME = ("agentdiff.passed", "agentdiff.failed_checks")
# The conventions' name for each parameter, by its names in the APIs, in lower case and without underscores.
_PARAMETERS = {
    "temperature": "temperature",
    "topp": "top_p",
    "topk": "top_k",
    "seed": "seed",
    "frequencypenalty": "frequency_penalty",
    "presencepenalty": "presence_penalty",
    "maxtokens": "max_tokens",
    "maxcompletiontokens": "max_tokens",
    "maxoutputtokens": "max_tokens",
    "stop": "stop_sequences",
    "stopsequences": "stop_sequences",
    "n": "choice.count",
    "candidatecount": "choice.count",
    "toolchoice": "tool_choice",
    "toolconfig": "tool_choice",
    "paralleltoolcalls": "parallel_tool_calls",
    "reasoningeffort": "reasoning_effort",
    "reasoning": "reasoning",
    "thinking": "reasoning",
    "thinkingconfig": "reasoning",
    "responseformat": "response_format",
    "responsemimetype": "response_format",
    "text": "response_format",
    "outputconfig": "response_format",
    "servicetier": "service_tier",
}


@dataclass(kw_only=True)
class Trace:
    """The requests of one run, or of one turn of a suite's run."""

    trace_id: str = field(default_factory=lambda: secrets.token_hex(16))
    span_id: str = field(default_factory=lambda: secrets.token_hex(8))
    attributes: Attributes = field(default_factory=dict)
    task: Task | None = None
    exchanges: list[Exchange] = field(default_factory=list)

    @property
    def run_id(self) -> str:
        return str(self.attributes.get("agentdiff.run_id", self.trace_id))

    @property
    def calls(self) -> list[Call]:
        return [exchange.call for exchange in self.exchanges]


def traces_of(calls: Sequence[Call], tasks: Sequence[Task], own_runs: Sequence[Run] = ()) -> list[Trace]:
    """Group the calls by the task that was announced, else by the agent's own runs, else by conversation.

    `own_runs` are made of the spans that the agent exported itself. They give only tasks and outcomes.
    """
    traces: dict[object, Trace] = {task.span_id: _task_trace(task, own_runs) for task in tasks}
    by_response = {step.response_id: run for run in own_runs for step in run.steps if step.response_id}
    for conversation in conversations_of([call for call in calls if call.api.operation]):
        _name_calls(conversation)
        first = conversation[0].call
        own = _own_run(first, own_runs, by_response)
        for exchange in conversation:
            task = exchange.call.task
            key = task.span_id if task else own.key if own else id(conversation)
            if key not in traces:
                traces[key] = Trace(attributes=_tags_of(own) if own else {})
            traces[key].exchanges.append(exchange)
            if not task:
                traces[key].attributes |= {k: v for k, v in first.tags.items() if k != "agentdiff.role"}
    return list(traces.values())


def spans_of(trace: Trace, resource: Mapping[str, str], *, was_stopped: bool = False) -> Iterator[Span]:
    """`was_stopped` says that the agent's process did not end by itself, so the run may be unfinished."""
    origin, task = Origin(resource=dict(resource), scope_name=PROXY_SCOPE), trace.task
    times = [time for call in trace.calls for time in (call.start_ns, call.end_ns) if time]
    times += [task.start_ns, task.end_ns or task.start_ns] if task else []
    is_cut_off = any(call.is_refused for call in trace.calls) or (was_stopped and not _is_finished(trace))
    attributes = {k: v for k, v in trace.attributes.items() if not (is_cut_off and k in _OUTCOME)}
    if attributes.get("agentdiff.passed") is False and not trace.exchanges:
        # A test that breaks before its first request is a failed run, and not a task that has gone missing.
        attributes["gen_ai.operation.name"] = "invoke_workflow"
    yield Span(
        origin=origin,
        trace_id=trace.trace_id,
        span_id=trace.span_id,
        name=str(attributes.get("agentdiff.task", "conversation")),
        start_ns=min(times),
        end_ns=max(times),
        attributes=attributes,
        status_code=STATUS_ERROR if is_cut_off else 0,
        status_message="the process was stopped during this run" if is_cut_off else "",
    )
    for exchange in trace.exchanges:
        if not exchange.call.is_refused:
            yield _request_span(exchange, trace, origin)


def _task_trace(task: Task, own_runs: Sequence[Run]) -> Trace:
    same = [run for run in own_runs if run.task == task.name]
    tags = {
        "agentdiff.task": task.name,
        "agentdiff.run_id": task.run_id,
        "agentdiff.workspace": task.workspace,
        "agentdiff.failed_checks": list(task.failed_checks) or None,
    }
    outcome = outcome_attributes(task.passed, same[0].scores if len(same) == 1 else {})
    return Trace(trace_id=task.trace_id, span_id=task.span_id, attributes=present(tags) | outcome, task=task)


def _own_run(call: Call, runs: Sequence[Run], by_response: Mapping[str, Run]) -> Run | None:
    """The run that was under way when the call was made. Of several, the one that has its response."""
    during = [run for run in runs if 0 <= call.start_ns - (run.start_ns or 0) <= (run.duration_ms or 0) * 1e6]
    return during[0] if len(during) == 1 else by_response.get(call.response.id or "")


def _tags_of(run: Run) -> Attributes:
    task = run.task if run.task_source == "tag" else None
    tags = {"agentdiff.task": task, "agentdiff.failed_checks": list(run.failed_checks) or None}
    return present(tags) | outcome_attributes(run.passed, run.scores)


def _is_finished(trace: Trace) -> bool:
    if trace.task:
        return trace.task.end_ns is not None
    last = trace.exchanges[-1].call
    return not last.error and not _parts(last.response.messages, "tool_call")


def _name_calls(conversation: list[Exchange]) -> None:
    """Give an id to each tool call that has none, as in Gemini, and the same id to its result.

    Results come in the order of the calls, which is all that tells two calls of one tool apart.
    """
    for exchange in conversation:
        for call in _parts(exchange.call.response.messages, "tool_call"):
            call["id"] = call["id"] or f"call_{secrets.token_hex(8)}"
        asker = exchange.previous
        while asker and asker.call.error:
            asker = asker.previous
        waiting = _parts(asker.call.response.messages[:1], "tool_call") if asker else []
        roles = [message["role"] for message in exchange.history]
        for at in range(
            len(roles) - roles[::-1].index("assistant") if "assistant" in roles else 0, len(roles)
        ):
            message = exchange.history[at]
            exchange.history[at] = message | {"parts": [_with_id(part, waiting) for part in message["parts"]]}


def _with_id(part: Part, waiting: list[Part]) -> Part:
    if part["type"] != "tool_call_response":
        return part
    same = [call for call in waiting if call["id"] == part["id"]]
    if not (same := same or [call for call in waiting if call["name"] == part.get("name")]):
        return part
    waiting.remove(same[0])
    return part | {"id": same[0]["id"]}


def _parts(messages: Sequence[Message], kind: str) -> list[Part]:
    return [part for message in messages for part in message["parts"] if part["type"] == kind]


def _request_span(exchange: Exchange, trace: Trace, origin: Origin) -> Span:
    call = exchange.call
    response, usage, error = call.response, call.response.usage, call.error
    tools = [tool for each in call.sections if each.kind == "tool" for tool in read_tools(call.api, each)]
    reasons = [str(message["finish_reason"]) for message in response.messages if message["finish_reason"]]
    waited = call.is_streamed and call.answered_ns and (call.answered_ns - call.start_ns) / 1e9
    attributes = {
        "gen_ai.operation.name": call.api.operation,
        "gen_ai.provider.name": call.provider,
        "gen_ai.request.model": call.model,
        "gen_ai.request.stream": call.is_streamed,
        **_parameters(call),
        "gen_ai.system_instructions": _json(_instructions(call)),
        "gen_ai.tool.definitions": _json(tools),
        "gen_ai.input.messages": _json(exchange.history),
        "gen_ai.output.messages": _json(response.messages),
        "gen_ai.response.id": response.id,
        "gen_ai.response.model": response.model,
        "gen_ai.response.finish_reasons": reasons or None,
        "gen_ai.response.time_to_first_chunk": waited or None,
        "gen_ai.usage.input_tokens": usage.input,
        "gen_ai.usage.output_tokens": usage.output,
        "gen_ai.usage.cache_read.input_tokens": usage.cache_read,
        "gen_ai.usage.cache_creation.input_tokens": usage.cache_write,
        "gen_ai.usage.reasoning.output_tokens": usage.reasoning,
        "gen_ai.usage.cost": usage.cost_usd,
        **{f"agentdiff.usage.{name}": amount for name, amount in usage.details},
        "http.response.status_code": call.status,
        "http.request.resend_count": _resends(exchange) or None,
        "error.type": error and error[0],
        "agentdiff.role": call.tags.get("agentdiff.role"),
        "agentdiff.replayed": call.is_replayed or None,
    }
    return Span(
        origin=origin,
        trace_id=trace.trace_id,
        span_id=secrets.token_hex(8),
        parent_span_id=trace.span_id,
        name=f"{call.api.operation} {call.model or ''}".strip(),
        kind=_CLIENT_SPAN,
        start_ns=call.start_ns,
        end_ns=call.end_ns or call.start_ns,
        attributes=present(attributes),
        status_code=STATUS_ERROR if error else 0,
        status_message=error[1] if error else "",
    )


def _resends(exchange: Exchange) -> int:
    count, earlier = 0, exchange.previous
    while earlier and earlier.call.error and earlier.said == exchange.said:
        count, earlier = count + 1, earlier.previous
    return count


def _instructions(call: Call) -> list[Part]:
    with suppress(*UNREADABLE):
        return [part for value in call.values("instructions") for part in call.api.read_instructions(value)]
    return []


def _parameters(call: Call) -> Attributes:
    """Keeps the parameters that are known to steer the model. Others may identify a user or hold a key."""
    given: Json = {}
    for section in call.sections:
        if section.kind == "parameter":
            value = section.value
            is_group = section.key in ("generationConfig", "generation_config") and isinstance(value, dict)
            given |= value if is_group else {section.key: value}
    named = {_PARAMETERS.get(key.replace("_", "").lower()): value for key, value in given.items()}
    return {
        f"gen_ai.request.{name}": as_text(value) if isinstance(value, dict) else value
        for name, value in named.items()
        if name
    }


def _json(items: list[Any]) -> str | None:
    return as_text(items) if items else None
