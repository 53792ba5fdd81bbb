"""Draft steps put in order, and turned into steps."""

from msgspec.structs import replace

from agentdiff.model.run import Step
from agentdiff.runs.assemble.calls import TOLERANCE_NS
from agentdiff.runs.assemble.drafts import DraftStep
from agentdiff_collector.normalize import Usage

_NO_USAGE = Usage()


def steps_of(drafts: list[DraftStep]) -> tuple[list[Step], list[DraftStep]]:
    """The steps, each followed by those inside it, and the draft that each was made from."""
    places = {draft: place for place, draft in enumerate(drafts)}

    def order(draft: DraftStep) -> tuple[int, int, int, int]:
        # A call follows the request that made it, in the model's order, whatever the clocks say.
        if (issuer := draft.issuer) and issuer.parent is draft.parent:
            return issuer.start_ns, places[issuer], 1, draft.rank
        return draft.start_ns, places[draft], 0, 0

    inside: dict[DraftStep | None, list[DraftStep]] = {}
    for draft in sorted(drafts, key=order):
        inside.setdefault(draft.parent, []).append(draft)
    together = {draft: group for siblings in inside.values() for draft, group in _together(siblings)}
    turns = _turns(inside.get(None, []))

    steps: list[Step] = []
    ordered: list[DraftStep] = []
    numbers: dict[DraftStep, int] = {}
    stack: list[tuple[DraftStep, int | None, int]] = [
        (draft, None, turns[draft]) for draft in reversed(turns)
    ]
    while stack:
        draft, parent, turn = stack.pop()
        if draft in inside:
            stack += [(child, len(steps), turn) for child in reversed(inside[draft])]
        parallel = numbers.setdefault(together[draft], len(numbers)) if draft in together else None
        steps.append(_step(draft, parent, parallel, turn))
        ordered.append(draft)
    return steps, ordered


def _together(siblings: list[DraftStep]) -> list[tuple[DraftStep, DraftStep]]:
    """Each draft that was issued with others or really overlapped them, with the first of its group."""
    found = []
    first, reach = siblings[0], siblings[0].end_ns or 0
    for draft in siblings[1:]:
        end = draft.end_ns or 0
        if draft.issuer is not None:
            # A second span for the same call is a retry.
            joins = first.issuer is draft.issuer and first.rank != draft.rank
        else:
            joins = _may_overlap(first, draft) and min(reach, end) - draft.start_ns > _tolerance(draft)
        if joins:
            found += [(first, first), (draft, first)]
            reach = max(reach, end)
        else:
            first, reach = draft, end
    return found


def _may_overlap(first: DraftStep, draft: DraftStep) -> bool:
    # A streamed request is still open while the tools that it asked for run.
    return first.issuer is None and (first.kind == "llm") == (draft.kind == "llm")


def _tolerance(draft: DraftStep) -> int:
    return TOLERANCE_NS if draft.start_ns % TOLERANCE_NS == 0 else 0


def _turns(outermost: list[DraftStep]) -> dict[DraftStep, int]:
    """A turn begins when the agent has answered, and is invoked again or is sent a new message."""
    turns = {}
    turn = 0
    for previous, draft in zip([None, *outermost], outermost, strict=False):
        if previous and previous.kind == draft.kind == "llm" and not previous.facts.error:
            before, now = previous.facts, draft.facts
            if draft.invocation is not previous.invocation:
                turn += draft.invocation is not None and previous.invocation is not None
            elif (
                draft.invocation is None
                and before.history
                and now.history
                and now.history > before.history + 1
            ):
                turn += now.prompt != before.prompt
        turns[draft] = turn
    return turns


def _step(draft: DraftStep, parent: int | None, parallel: int | None, turn: int) -> Step:
    facts = draft.facts
    is_request = draft.kind == "llm"
    # In two calls, since Python passes more than 15 keywords through a dict, at three times the cost.
    step = Step(
        kind=draft.kind,
        name=(facts.model if is_request else facts.name) or "",
        arguments=facts.arguments,
        output=facts.output,
        is_error=facts.error is not None,
        error=facts.error,
        skill=facts.skill,
        agent=draft.agent,
        parent=parent,
        parallel=parallel,
        turn=turn,
        start_ns=draft.start_ns or None,
        duration_ms=None if draft.end_ns is None else (draft.end_ns - draft.start_ns) / 1e6,
        span_id=draft.span_id,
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
        system_prompt=(facts.system_prompt or _instructions(draft)) if is_request else None,
        tool_definitions=facts.tool_definitions,
        status_code=facts.status_code if is_request else None,
        finish_reason=facts.finish_reason,
        usage_details=usage.details,
    )


def _instructions(request: DraftStep) -> str | None:
    """Some frameworks put the system prompt on the agent's span alone."""
    if request.parent is not None:
        return request.parent.facts.system_prompt
    return request.invocation.facts.system_prompt if request.invocation else None
