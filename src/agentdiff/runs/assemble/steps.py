"""Draft steps put in order, and turned into steps."""

from collections.abc import Iterator

from msgspec.structs import replace

from agentdiff.model.run import Step
from agentdiff.runs.assemble.calls import TOLERANCE_NS
from agentdiff.runs.assemble.drafts import DraftStep
from agentdiff_collector.normalize import Usage

_NO_USAGE = Usage()


def steps_of(drafts: list[DraftStep]) -> tuple[list[Step], list[DraftStep]]:
    """The steps, each followed by those inside it, and the draft that each was made from."""
    inside: dict[DraftStep | None, list[DraftStep]] = {}
    for draft in _in_order(drafts):
        if draft.parent in inside:
            inside[draft.parent].append(draft)
        else:
            inside[draft.parent] = [draft]
    together: dict[DraftStep, DraftStep] = {}
    for siblings in inside.values():
        _add_groups(together, siblings)

    steps: list[Step] = []
    ordered: list[DraftStep] = []
    numbers: dict[DraftStep, int] = {}
    turn, previous = 0, None
    stack: list[tuple[Iterator[DraftStep], int | None]] = [(iter(inside.get(None, ())), None)]
    while stack:
        following, parent = stack[-1]
        for draft in following:
            if parent is None:
                if previous is not None and previous.kind == draft.kind == "llm":
                    turn += _begins_turn(previous, draft)
                previous = draft
            parallel = numbers.setdefault(together[draft], len(numbers)) if draft in together else None
            steps.append(_step(draft, parent, parallel, turn))
            ordered.append(draft)
            if draft in inside:
                stack.append((iter(inside[draft]), len(steps) - 1))
                break
        else:
            stack.pop()
    return steps, ordered


def _in_order(drafts: list[DraftStep]) -> list[DraftStep]:
    """A call follows the request that made it, in the model's order, whatever the clocks say."""
    if _is_in_order(drafts):
        return drafts
    places = {draft: place for place, draft in enumerate(drafts)}

    def order(draft: DraftStep) -> tuple[int, int, int, int]:
        if (issuer := draft.issuer) and issuer.parent is draft.parent:
            return issuer.start_ns, places[issuer], 1, draft.rank
        return draft.start_ns, places[draft], 0, 0

    return sorted(drafts, key=order)


def _is_in_order(drafts: list[DraftStep]) -> bool:
    """Most drafts are, and that takes a quarter of the time to see that sorting would."""
    leader, rank = None, 0
    for draft in drafts:
        if draft.issuer is None:
            if leader is not None and draft.start_ns < leader.start_ns:
                return False
            leader, rank = draft, 0
        elif draft.issuer is leader and draft.rank >= rank and draft.parent is leader.parent:
            rank = draft.rank
        else:
            return False
    return True


def _add_groups(together: dict[DraftStep, DraftStep], siblings: list[DraftStep]) -> None:
    """Give each draft that was issued with others, or really overlapped them, the first of its group."""
    first, reach = siblings[0], siblings[0].end_ns or 0
    for draft in siblings[1:]:
        end = draft.end_ns or 0
        if draft.issuer is not None:
            # A second span for the same call is a retry.
            joins = first.issuer is draft.issuer and first.rank != draft.rank
        else:
            joins = (
                reach > draft.start_ns
                and _may_overlap(first, draft)
                and min(reach, end) - draft.start_ns > _tolerance(draft)
            )
        if joins:
            together[first] = together[draft] = first
            reach = max(reach, end)
        else:
            first, reach = draft, end


def _may_overlap(first: DraftStep, draft: DraftStep) -> bool:
    # A streamed request is still open while the tools that it asked for run.
    return first.issuer is None and (first.kind == "llm") == (draft.kind == "llm")


def _tolerance(draft: DraftStep) -> int:
    return TOLERANCE_NS if draft.start_ns % TOLERANCE_NS == 0 else 0


def _begins_turn(previous: DraftStep, request: DraftStep) -> bool:
    """A turn begins when the agent has answered, and is invoked again or is sent a new message."""
    before, now = previous.facts, request.facts
    if before.error:
        return False
    if request.invocation is not None or previous.invocation is not None:
        return None not in (request.invocation, previous.invocation) and (
            request.invocation is not previous.invocation
        )
    has_grown = bool(before.history and now.history and now.history > before.history + 1)
    return has_grown and now.prompt != before.prompt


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
