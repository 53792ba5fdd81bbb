"""Pairing the tool calls that the model asked for with their spans and results, call by call."""

import re
from bisect import bisect_right
from collections.abc import Callable
from functools import lru_cache

from msgspec.structs import replace

from agentdiff.runs.assemble.drafts import DraftStep
from agentdiff_collector.normalize import Call, Facts, Result

# JavaScript's clocks round a span's start to the millisecond.
TOLERANCE_NS = 1_000_000
_LOOK_BACK = 256

_Asked = tuple[DraftStep, int, Call]


def with_calls(drafts: list[DraftStep]) -> list[DraftStep]:
    """`drafts`, in order of time, and after them a call for each that was asked for and has no span."""
    asked: list[_Asked] = []
    tools = []
    is_failure_told = False
    for draft in drafts:
        facts = draft.facts
        if draft.kind == "tool":
            tools.append(draft)
        elif facts.calls and draft.kind == "llm":
            for rank, call in enumerate(facts.calls):
                asked.append((draft, rank, call))
        for result in facts.results:
            is_failure_told = is_failure_told or result.is_error
    unmatched = _match(tools, asked) if asked and tools else asked
    lacks_issuer = lacks_result = False
    for tool in tools:
        lacks_issuer = lacks_issuer or tool.issuer is None
        lacks_result = lacks_result or tool.facts.output is None
    if lacks_issuer:
        _presume_issuers(drafts)
    # A call with a span and a result needs the model's account only if that says it failed.
    if not (unmatched or lacks_result or is_failure_told):
        return drafts
    added = [_spanless(*each) for each in unmatched]
    _add_results(drafts, tools + added)
    taken = [
        draft
        for draft, (_, _, call) in zip(added, unmatched, strict=True)
        if draft.answered_by or not call.tentative
    ]
    return drafts + taken


def _match(tools: list[DraftStep], asked: list[_Asked]) -> list[_Asked]:
    """Pair each tool span with its call, and return the calls that are left."""
    # Some providers number the calls of each response from zero, so an id counts only if it is unique.
    by_id: dict[str | None, _Asked | None] = {None: None}
    for each in asked:
        call_id = each[2].id
        by_id[call_id] = None if call_id in by_id else each
    claimed = set()
    rest = []
    for tool in tools:
        if found := by_id.get(tool.facts.call_id):
            request, rank, call = found
            claimed.add(call.id)
            _pair(tool, request, rank, call)
        else:
            rest.append(tool)
    if len(claimed) == len(asked):
        return []
    waiting = [each for each in asked if each[2].id not in claimed]
    for fits in (_same_call, _same_name, _same_arguments) if rest else ():
        rest = [tool for tool in rest if not _match_by(fits, tool, waiting)]
    return waiting


def _same_call(facts: Facts, call: Call) -> bool:
    return call.arguments == facts.arguments and _same_name(facts, call)


def _same_name(facts: Facts, call: Call) -> bool:
    # A framework may respell a name for the model, or put an MCP server's name before it.
    ours, theirs = _spelling(facts.name or ""), _spelling(call.name)
    return ours == theirs or (facts.relayed and theirs.endswith(ours))


def _same_arguments(facts: Facts, call: Call) -> bool:
    """For a span that is named after a class or a function, and not the tool.

    It may have only the value of a sole argument, or the arguments inside an envelope.
    """
    asked, seen = call.arguments, facts.arguments
    if not asked or facts.call_id is not None:
        return False
    is_bare = type(asked) is dict and list(asked.values()) == [seen]
    return asked == seen or is_bare or (type(seen) is dict and asked in seen.values())


@lru_cache(maxsize=1024)
def _spelling(name: str) -> str:
    return re.sub(r"[\W_]+", "", name.lower())


def _match_by(fits: Callable[[Facts, Call], bool], tool: DraftStep, waiting: list[_Asked]) -> bool:
    """Take the first call that fits, of the latest request that had been answered and has one."""
    begun = bisect_right(waiting, tool.start_ns + TOLERANCE_NS, key=lambda each: each[0].start_ns)
    chosen = None
    for index in reversed(range(max(0, begun - _LOOK_BACK), begun)):
        request, _, call = waiting[index]
        settled = chosen is not None and waiting[chosen][0].start_ns < tool.start_ns
        if chosen is not None and settled and waiting[chosen][0] is not request:
            break
        if fits(tool.facts, call):
            chosen = index
    if chosen is not None:
        request, rank, call = waiting.pop(chosen)
        _pair(tool, request, rank, call)
        tool.facts = replace(tool.facts, name=call.name)
    return chosen is not None


def _pair(tool: DraftStep, request: DraftStep, rank: int, call: Call) -> None:
    facts = tool.facts
    tool.issuer, tool.rank = request, rank
    # What the model sent is free of the defaults, context objects and envelopes that frameworks add.
    arguments = facts.arguments if call.arguments is None else call.arguments
    call_id, skill = call.id or facts.call_id, facts.skill or call.skill
    if arguments != facts.arguments or call_id != facts.call_id or skill != facts.skill:
        tool.facts = replace(facts, arguments=arguments, call_id=call_id, skill=skill)


def _spanless(request: DraftStep, rank: int, call: Call) -> DraftStep:
    facts = Facts(name=call.name, call_id=call.id, arguments=call.arguments, skill=call.skill)
    start = request.end_ns or request.start_ns
    return DraftStep(
        "tool", facts, start, None, None, request.parent, request.agent, issuer=request, rank=rank
    )


def _presume_issuers(drafts: list[DraftStep]) -> None:
    """Without messages: the calls after a request that stopped to use tools are that request's."""
    latest: dict[DraftStep | None, DraftStep] = {}
    for rank, draft in enumerate(drafts):
        if draft.kind == "llm":
            latest[draft.parent] = draft
        elif draft.kind == "tool" and draft.facts.call_id and draft.issuer is None:
            request = latest.get(draft.parent)
            if request and request.facts.wants_tools and not request.facts.calls:
                draft.issuer, draft.rank = request, rank


def _add_results(drafts: list[DraftStep], tools: list[DraftStep]) -> None:
    issued: dict[DraftStep | None, list[DraftStep]] = {}
    for tool in sorted(tools, key=lambda tool: tool.rank):
        issued.setdefault(tool.issuer, []).append(tool)
    waiting: dict[str | None, DraftStep] = {}
    for request in drafts:
        if request.kind != "llm":
            continue
        own = {tool.facts.call_id or tool.facts.name: tool for tool in issued.get(request, ())}
        for result in request.facts.results:
            # A tool that the provider runs has its result in the response that asked for it.
            key = result.id or result.name
            if key in waiting or (result.id and key in own):
                _add_result((waiting if key in waiting else own).pop(key), result, request)
        waiting |= own


def _add_result(tool: DraftStep, result: Result, request: DraftStep) -> None:
    facts, output, is_error = tool.facts, result.output, result.is_error
    if facts.output is None or (is_error and facts.error is None):
        error = facts.error or ((output or "error") if is_error else None)
        tool.facts = replace(facts, output=facts.output or output, error=error)
    tool.answered_by = request
