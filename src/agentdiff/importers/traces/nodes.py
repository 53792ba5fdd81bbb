"""What most trace formats have in common: a list of steps that point at their parents by id."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from msgspec.structs import replace

from agentdiff.model.run import Run, Step, StepKind
from agentdiff_collector.normalize.values import as_arguments, as_text, count, first, mapping, number

_INPUT_TOKENS = ("input_tokens", "prompt_tokens", "promptTokens", "input")
_OUTPUT_TOKENS = ("output_tokens", "completion_tokens", "completionTokens", "output")
_COST = ("estimated_cost_usd", "total_cost", "totalCost", "calculatedTotalCost", "cost")


@dataclass(frozen=True)
class Format:
    name: str
    """As `--adapter` spells it."""
    recognises: Callable[[Any], bool]
    read: Callable[[Any], list[Run]]


@dataclass(frozen=True)
class Node:
    id: object
    parent_id: object
    step: Step


def step_of(
    kind: StepKind,
    name: object,
    *,
    given: Any = None,
    returned: Any = None,
    error: Any = None,
    start: Any = None,
    end: Any = None,
    duration_ms: float | None = None,
    usage: Any = None,
) -> Step:
    began, ended = nanoseconds(start), nanoseconds(end)
    return Step(
        kind=kind,
        name=as_text(name) or "",
        arguments=as_arguments(given),
        output=as_text(returned),
        is_error=bool(error),
        error=as_text(error) if error else None,
        start_ns=began,
        duration_ms=(ended - began) / 1e6 if began and ended and ended >= began else duration_ms,
        **usage_of(usage),
    )


def usage_of(usage: Any) -> dict[str, Any]:
    """The token and cost fields of a step or a run, under any of their usual names."""
    fields = mapping(usage)
    return {
        "input_tokens": count(first(fields, _INPUT_TOKENS)),
        "output_tokens": count(first(fields, _OUTPUT_TOKENS)),
        "cost_usd": number(first(fields, _COST)),
    }


def nanoseconds(time: Any) -> int | None:
    """An ISO 8601 time, or a number of seconds, milliseconds or nanoseconds since the epoch."""
    if isinstance(time, str) and number(time) is None:
        try:
            moment = datetime.fromisoformat(time)
        except ValueError:
            return None
        time = moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    if (value := number(time)) is None or not 1e9 <= value < 4e18:
        return None
    while value < 4e15:
        value *= 1000
    return round(value)


def run_of(nodes: Sequence[Node], *, run_id: object, agent: object, given: Any, returned: Any) -> Run:
    """The run that `nodes` make. Its totals are sums over the steps that report them."""
    steps = _nested(nodes)
    prompt = _sole_text(given)
    name = as_text(agent) or None
    # If only some of the requests have a cost, their sum is not the run's.
    priced = [step.cost_usd is not None for step in steps if step.kind == "llm"]
    return Run(
        task=prompt or name or "task",
        task_source="prompt" if prompt else "agent",
        steps=steps,
        run_id=as_text(run_id) or "",
        agent=name,
        prompt=prompt,
        output=_sole_text(returned),
        start_ns=min((step.start_ns for step in steps if step.start_ns), default=None),
        duration_ms=_sum(step.duration_ms for step in steps if step.parent is None),
        llm_calls=sum(step.kind == "llm" for step in steps),
        input_tokens=_sum(_own(steps, "input_tokens")),
        output_tokens=_sum(_own(steps, "output_tokens")),
        cost_usd=_sum(_own(steps, "cost_usd")) if len(set(priced)) < 2 else None,
    )


def _nested(nodes: Sequence[Node]) -> list[Step]:
    """The steps in the order they began, each inside its nearest ancestor that is an agent."""
    if all(node.step.start_ns for node in nodes):
        # Of two that began together, the longer holds the other.
        nodes = sorted(nodes, key=lambda node: (node.step.start_ns, -(node.step.duration_ms or 0)))
    holders: dict[str, int | None] = {}
    steps = []
    for index, node in enumerate(nodes):
        parent = None if node.parent_id is None else holders.get(str(node.parent_id))
        holders[str(node.id)] = index if node.step.kind == "agent" else parent
        steps.append(replace(node.step, parent=parent))
    return _overlaps_marked(steps)


def _overlaps_marked(steps: list[Step]) -> list[Step]:
    for index in range(1, len(steps)):
        earlier, later = steps[index - 1], steps[index]
        siblings = earlier.kind == later.kind == "tool" and earlier.parent == later.parent
        if not (siblings and earlier.start_ns and later.start_ns):
            continue
        # Times in these files are rounded to the millisecond.
        if later.start_ns < earlier.start_ns + ((earlier.duration_ms or 0) - 1) * 1e6:
            group = index if earlier.parallel is None else earlier.parallel
            steps[index - 1], steps[index] = replace(earlier, parallel=group), replace(later, parallel=group)
    return steps


def _own(steps: Sequence[Step], field: str) -> list[Any]:
    """Each step's `field`, except where a parent only repeats the total of its children."""
    repeating: set[int | None] = set()
    for index in reversed(range(len(steps))):
        if index in repeating or getattr(steps[index], field):
            repeating.add(steps[index].parent)
    return [getattr(step, field) for index, step in enumerate(steps) if index not in repeating]


def _sum(values: Iterable[Any]) -> Any:
    known = [value for value in values if value is not None]
    return sum(known) if known else None


def _sole_text(payload: Any) -> str | None:
    """A payload as text, without the wrapper of one that has a single key."""
    if isinstance(payload, dict) and len(payload) <= 1:
        payload = next(iter(payload.values()), None)
    return as_text(payload) or None
