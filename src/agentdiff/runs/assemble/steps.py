"""Acts put in order, and turned into steps."""

from msgspec.structs import replace

from agentdiff.model.run import Step
from agentdiff.runs.assemble.acts import Act
from agentdiff.runs.assemble.calls import TOLERANCE_NS
from agentdiff_collector.normalize import Usage

_NO_USAGE = Usage()


def steps_of(acts: list[Act]) -> tuple[list[Step], list[Act]]:
    """The steps, each followed by those inside it, and the act that each was made from."""
    places = {act: place for place, act in enumerate(acts)}

    def order(act: Act) -> tuple[int, int, int, int]:
        # A call follows the request that made it, in the model's order, whatever the clocks say.
        if (issuer := act.issuer) and issuer.parent is act.parent:
            return issuer.start_ns, places[issuer], 1, act.rank
        return act.start_ns, places[act], 0, 0

    inside: dict[Act | None, list[Act]] = {}
    for act in sorted(acts, key=order):
        inside.setdefault(act.parent, []).append(act)
    together = {act: group for siblings in inside.values() for act, group in _together(siblings)}
    turns = _turns(inside.get(None, []))

    steps: list[Step] = []
    ordered: list[Act] = []
    numbers: dict[Act, int] = {}
    stack: list[tuple[Act, int | None, int]] = [(act, None, turns[act]) for act in reversed(turns)]
    while stack:
        act, parent, turn = stack.pop()
        if act in inside:
            stack += [(child, len(steps), turn) for child in reversed(inside[act])]
        parallel = numbers.setdefault(together[act], len(numbers)) if act in together else None
        steps.append(_step(act, parent, parallel, turn))
        ordered.append(act)
    return steps, ordered


def _together(siblings: list[Act]) -> list[tuple[Act, Act]]:
    """Each act that was issued with others or really overlapped them, with the first of its group."""
    found = []
    first, reach = siblings[0], siblings[0].end_ns or 0
    for act in siblings[1:]:
        end = act.end_ns or 0
        if act.issuer is not None:
            # A second span for the same call is a retry.
            joins = first.issuer is act.issuer and first.rank != act.rank
        else:
            joins = _may_overlap(first, act) and min(reach, end) - act.start_ns > _tolerance(act)
        if joins:
            found += [(first, first), (act, first)]
            reach = max(reach, end)
        else:
            first, reach = act, end
    return found


def _may_overlap(first: Act, act: Act) -> bool:
    # A streamed request is still open while the tools that it asked for run.
    return first.issuer is None and (first.kind == "llm") == (act.kind == "llm")


def _tolerance(act: Act) -> int:
    return TOLERANCE_NS if act.start_ns % TOLERANCE_NS == 0 else 0


def _turns(outermost: list[Act]) -> dict[Act, int]:
    """A turn begins when the agent has answered, and is invoked again or is sent a new message."""
    turns = {}
    turn = 0
    for previous, act in zip([None, *outermost], outermost, strict=False):
        if previous and previous.kind == act.kind == "llm" and not previous.facts.error:
            before, now = previous.facts, act.facts
            if act.invocation is not previous.invocation:
                turn += act.invocation is not None and previous.invocation is not None
            elif (
                act.invocation is None and before.history and now.history and now.history > before.history + 1
            ):
                turn += now.prompt != before.prompt
        turns[act] = turn
    return turns


def _step(act: Act, parent: int | None, parallel: int | None, turn: int) -> Step:
    facts = act.facts
    is_request = act.kind == "llm"
    # In two calls, since Python passes more than 15 keywords through a dict, at three times the cost.
    step = Step(
        kind=act.kind,
        name=(facts.model if is_request else facts.name) or "",
        arguments=facts.arguments,
        output=facts.output,
        is_error=facts.error is not None,
        error=facts.error,
        skill=facts.skill,
        agent=act.agent,
        parent=parent,
        parallel=parallel,
        turn=turn,
        start_ns=act.start_ns or None,
        duration_ms=None if act.end_ns is None else (act.end_ns - act.start_ns) / 1e6,
        span_id=act.span_id,
    )
    if not (is_request or facts.provider or facts.response_id or facts.tool_definitions is not None):
        return step
    usage = (facts.usage if is_request else None) or _NO_USAGE
    return replace(
        step,
        provider=facts.provider,
        input_tokens=usage.input,
        cache_read_tokens=usage.cache_read,
        cache_write_tokens=usage.cache_write,
        output_tokens=usage.output,
        reasoning_tokens=usage.reasoning,
        cost_usd=usage.cost_usd,
        response_id=facts.response_id,
        system_prompt=(facts.system_prompt or _instructions(act)) if is_request else None,
        tool_definitions=facts.tool_definitions,
        status_code=facts.status_code if is_request else None,
        finish_reason=facts.finish_reason,
        usage_details=usage.details,
    )


def _instructions(request: Act) -> str | None:
    """Some frameworks put the system prompt on the agent's span alone."""
    if request.parent is not None:
        return request.parent.facts.system_prompt
    return request.invocation.facts.system_prompt if request.invocation else None
