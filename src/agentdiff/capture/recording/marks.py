"""Marks a task, a tool call and an outcome in an agent that has no instrumentation.

They make ordinary OpenTelemetry spans. With no tracer provider, no recording and no `agentdiff exec`, they
do nothing.
"""

import inspect
import uuid
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import partial, wraps
from typing import Any, ParamSpec, TypeVar, overload

from opentelemetry import trace

from agentdiff.capture.recording.relay import relay
from agentdiff.model.conventions import (
    SCOPE,
    as_text,
    call_attributes,
    message,
    outcome_attributes,
    present,
)

P = ParamSpec("P")
R = TypeVar("R")

_run_span: ContextVar[trace.Span | None] = ContextVar("agentdiff_run_span", default=None)


@dataclass
class ToolCall:
    result: Any = None
    """Set it to what the tool returned."""


@contextmanager
def task(name: str, *, prompt: str | None = None) -> Iterator[None]:
    """All that happens in the block is one run of the task `name`."""
    attributes = {
        "agentdiff.task": name,
        "agentdiff.run_id": uuid.uuid4().hex,
        "gen_ai.operation.name": "invoke_workflow",
        "gen_ai.input.messages": message("user", prompt),
    }
    with run_span(_tracer(), f"task {name}", attributes):
        yield


@contextmanager
def tool_call(name: str, arguments: Any = None) -> Iterator[ToolCall]:
    """The block is one call of the tool `name`. An exception marks it as failed, and is raised on."""
    call = ToolCall()
    with _tracer().start_as_current_span(f"execute_tool {name}") as span:
        if span.is_recording():
            span.set_attributes(call_attributes(name, arguments))
        yield call
        if span.is_recording() and call.result is not None:
            span.set_attribute("gen_ai.tool.call.result", as_text(call.result))


@overload
def tool(function: Callable[P, R], /, *, name: str | None = None) -> Callable[P, R]: ...
@overload
def tool(*, name: str | None = None) -> Callable[[Callable[P, R]], Callable[P, R]]: ...
def tool(function: Any = None, /, *, name: str | None = None) -> Any:
    """Record each call of a function, sync or async, as a tool call with its arguments and result."""
    if function is None:
        return partial(tool, name=name)
    if not callable(function):
        raise TypeError(f"tool decorates a function. To name it, write @tool(name={function!r})")
    signature, label = inspect.signature(function), name or function.__name__

    @wraps(function)
    def called(*positional: Any, **keywords: Any) -> Any:
        with tool_call(label, _named(signature, positional, keywords)) as call:
            call.result = function(*positional, **keywords)
            return call.result

    @wraps(function)
    async def awaited(*positional: Any, **keywords: Any) -> Any:
        with tool_call(label, _named(signature, positional, keywords)) as call:
            call.result = await function(*positional, **keywords)
            return call.result

    return awaited if inspect.iscoroutinefunction(function) else called


def outcome(
    passed: bool | None = None, *, scores: Mapping[str, float] | None = None, output: Any = None
) -> None:
    """Say how the enclosing task, recording or test went, and what its final answer was."""
    span = _run_span.get() or trace.get_current_span()
    span.set_attributes(outcome_attributes(passed, scores or {}))
    if answer := message("assistant", None if output is None else as_text(output)):
        span.set_attributes({"gen_ai.operation.name": "invoke_workflow", "gen_ai.output.messages": answer})


@contextmanager
def run_span(tracer: trace.Tracer, name: str, attributes: Mapping[str, Any]) -> Iterator[trace.Span]:
    """The outermost span of a run, which `outcome` writes to."""
    with tracer.start_as_current_span(name, attributes=present(attributes)) as span:
        token = _run_span.set(span)
        try:
            yield span
        finally:
            _run_span.reset(token)


def _tracer() -> trace.Tracer:
    relay()
    return trace.get_tracer(SCOPE)


def _named(
    signature: inspect.Signature, positional: tuple[Any, ...], keywords: dict[str, Any]
) -> dict[str, Any]:
    """The arguments by name. A call that does not fit still goes ahead, and fails with Python's own error."""
    try:
        given = signature.bind_partial(*positional, **keywords).arguments
    except TypeError:
        return keywords
    named: dict[str, Any] = {}
    for name, value in given.items():
        if signature.parameters[name].kind is inspect.Parameter.VAR_KEYWORD:
            named |= value
        elif name not in ("self", "cls"):
            named[name] = value
    return named
