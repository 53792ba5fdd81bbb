"""Functions of one run or one step that comparisons need for all of them.

Any function of a run can be a column of a `RunTable`. A store works out those in `STORED` and in
`STORED_OF_STEPS` once, when it derives its tables, and takes each one's type from its return annotation.
"""

import marshal
import re
from collections.abc import Callable, Sequence
from typing import Any

from msgspec import Struct
from xxhash import xxh3_64_intdigest

from agentdiff.model.loops import loops_in
from agentdiff.model.paths import path_of
from agentdiff.model.run import CALL_KINDS, Run, Step
from agentdiff.model.selection import models_of
from agentdiff.model.settings import ArgumentRule
from agentdiff.model.totals import known_sum
from agentdiff.model.values import ValueType, values_by_path

# This version writes equal values alike. Later ones also record which of them are one object.
_PLAIN_MARSHAL = 2
_SPARE_BITS = 11
"""Without these a digest is short enough for a float to hold it exactly."""
# These are for text in lower case, since ignoring case would make them three times as slow.
_NAMED_ERROR = re.compile(r"\W{0,3}(?:\w++ ){0,2}\w*(?:error|exception)(?::| occurred| -)")
_REFUSAL = re.compile(
    r"\W{0,3}(?:(?:\w++ ){0,2}(?:failed to |could not |unable to |cannot )"
    r"|invalid |unauthori[sz]ed|forbidden|[45]\d\d [a-z])"
)
_ERROR_PHRASES = (
    "not found",
    "permission denied",
    "access denied",
    "timed out",
    "no such file",
    "rate limit exceeded",
    "no replacement was performed",
    "temporarily unavailable",
    "service unavailable",
)
_FURTHEST_PHRASE = 80
_END_OF_OPENING = re.compile(r"[\n{\[]")


def steps_taken(run: Run) -> float | None:
    """The number of model requests, tool calls and retrievals."""
    if not run.steps and run.llm_calls is None:
        return None
    requests = calls = 0
    for step in run.steps:
        if step.kind == "llm":
            requests += 1
        elif step.kind == "tool" or step.kind == "retrieval":
            calls += 1
    return (run.llm_calls or requests) + calls


def tool_call_count(run: Run) -> int:
    return len(run.tool_calls)


def turn_count(run: Run) -> int:
    last = 0
    for step in run.steps:
        if step.turn > last:
            last = step.turn
    return 1 + last


def input_tokens_of(run: Run) -> float | None:
    return _total(run, "input_tokens")


def uncached_tokens_of(run: Run) -> float | None:
    tokens = _total(run, "input_tokens")
    cached = run.cache_read_tokens or sum([step.cache_read_tokens or 0 for step in run.steps])
    return None if tokens is None else max(tokens - cached, 0)


def output_tokens_of(run: Run) -> float | None:
    return _total(run, "output_tokens")


def cost_of(run: Run) -> float | None:
    if run.cost_usd is None and any(step.kind == "llm" and step.cost_usd is None for step in run.steps):
        return None
    return _total(run, "cost_usd")


def duration_of(run: Run) -> float | None:
    if run.duration_ms is not None:
        return run.duration_ms
    outermost = [step for step in run.steps if step.parent is None]
    timed = [(step.start_ns, step.duration_ms) for step in outermost if step.duration_ms is not None]
    spans = [(start / 1e6, start / 1e6 + length) for start, length in timed if start is not None]
    if spans and len(spans) == len(timed):
        return max(end for _, end in spans) - min(start for start, _ in spans)
    return sum(length for _, length in timed) if timed else None


def wasted_effort(run: Run) -> float:
    """The share of steps that failed, or were retried or abandoned."""
    return sum(step.is_error for step in run.steps) / len(run.steps) if run.steps else 0.0


def last_status(run: Run) -> int | None:
    """The HTTP status that the run's last model request failed with."""
    for step in reversed(run.steps):
        if step.kind == "llm":
            return step.status_code
    return None


def responses_digest(run: Run) -> int | None:
    """Equal for runs with the same ids on their model responses. None unless every request has one."""
    ids = [step.response_id for step in run.steps if step.kind == "llm"]
    return _digest(ids) if ids and all(ids) else None


def loop_outlines(run: Run, rules: Sequence[ArgumentRule] = ()) -> tuple[tuple[tuple[str, ...], int], ...]:
    """For each loop, the tools that are part of it and its rounds."""
    outlines = []
    for loop in loops_in(run, rules):
        steps = (run.steps[at] for at in loop.steps)
        outlines.append(
            (tuple(step.name or step.kind for step in steps if step.kind != "agent"), loop.rounds)
        )
    return tuple(outlines)


STORED: tuple[Callable[[Run], Any], ...] = (
    steps_taken,
    tool_call_count,
    turn_count,
    input_tokens_of,
    uncached_tokens_of,
    output_tokens_of,
    cost_of,
    duration_of,
    wasted_effort,
    last_status,
    models_of,
    responses_digest,
    path_of,
    loop_outlines,
)


def result_digest(step: Step) -> int | None:
    """Equal for tool calls with the same result."""
    if step.output is None or step.kind not in CALL_KINDS:
        return None
    return xxh3_64_intdigest(step.output.encode(errors="surrogatepass")) >> _SPARE_BITS


def answers_with_error(step: Step) -> bool:
    """Whether a tool's result begins like an error, which need not mean that it was marked as one."""
    if not step.output or step.kind not in CALL_KINDS or step.output.startswith(("{", "[{")):
        return False
    opening = step.output[:120].lower()
    for phrase in _ERROR_PHRASES:
        if phrase in opening:
            at = opening.index(phrase)
            if at <= _FURTHEST_PHRASE and not _END_OF_OPENING.search(opening, 0, at):
                return True
    may_name_one = "error" in opening or "exception" in opening
    return bool(_REFUSAL.match(opening) or (may_name_one and _NAMED_ERROR.match(opening)))


STORED_OF_STEPS: tuple[Callable[[Step], Any], ...] = (result_digest, answers_with_error)


class PassedValue(Struct, frozen=True, gc=False):
    """An `ArgumentValue`, with the tool that it was passed to."""

    tool: str
    path: str
    type: ValueType
    value: str | float | None


def passed_values(run: Run) -> list[PassedValue]:
    """The value at every path of every call whose arguments were captured. A store keeps them as a table."""
    return [
        PassedValue(step.name or step.kind, path, kind, value)
        for step in run.steps
        if step.arguments is not None and step.kind in CALL_KINDS
        for path, kind, value in values_by_path(step.arguments)
    ]


def _total(run: Run, field: str) -> float | None:
    """The run's own total. Runs collected elsewhere may have it only on their steps."""
    total: float | None = getattr(run, field)
    return known_sum(getattr(step, field) for step in run.steps) if total is None else total


def _digest(content: Any) -> int:
    return xxh3_64_intdigest(marshal.dumps(content, _PLAIN_MARSHAL)) >> _SPARE_BITS
