"""Pairing the tool calls that the model asked for with their spans and results, call by call."""

from collections import Counter

from msgspec.structs import replace

from agentdiff.assemble.acts import Act
from agentdiff_collector.normalize import Call, Facts

# JavaScript's clocks round a span's start to the millisecond.
TOLERANCE_NS = 1_000_000

_Asked = tuple[Act, int, Call]


def with_calls(acts: list[Act]) -> list[Act]:
    """`acts`, in order of time, and after them a call for each that was asked for and has no span."""
    asked = [
        (act, rank, call) for act in acts if act.kind == "llm" for rank, call in enumerate(act.facts.calls)
    ]
    tools = [act for act in acts if act.kind == "tool"]
    unmatched = _match(tools, asked) if asked and tools else asked
    added = [_spanless(*each) for each in unmatched]
    _presume_issuers(acts)
    _add_results(acts, tools + added)
    return acts + added


def _match(tools: list[Act], asked: list[_Asked]) -> list[_Asked]:
    # Some providers number the calls of each response from zero, so an id counts only if it is unique.
    uses = Counter(call.id for _, _, call in asked)
    by_id = {each[2].id: each for each in asked if each[2].id and uses[each[2].id] == 1}
    waiting: dict[str | None, list[_Asked]] = {}
    claimed = {tool.facts.call_id for tool in tools}
    for each in asked:
        if each[2].id not in by_id or each[2].id not in claimed:
            waiting.setdefault(each[2].name, []).append(each)
    rest = []
    for tool in tools:
        if tool.facts.call_id in by_id:
            _pair(tool, *by_id[tool.facts.call_id])
        else:
            rest.append(tool)
    for exact in (True, False):
        rest = [tool for tool in rest if not _match_by_name(tool, waiting, exact)]
    return [each for calls in waiting.values() for each in calls]


def _match_by_name(tool: Act, waiting: dict[str | None, list[_Asked]], exact: bool) -> bool:
    facts = tool.facts
    calls = waiting.get(facts.name) or []
    if not calls and facts.relayed:
        calls = next((calls for name, calls in waiting.items() if f"{name}".endswith(f"{facts.name}")), [])
    fitting = [
        each
        for each in calls
        if each[0].start_ns <= tool.start_ns + TOLERANCE_NS
        and (not exact or each[2].arguments == facts.arguments)
    ]
    if not fitting:
        return False
    # The latest request that had begun, and of its calls the first.
    began = [each for each in fitting if each[0].start_ns < tool.start_ns]
    request = began[-1][0] if began else fitting[0][0]
    chosen = next(each for each in fitting if each[0] is request)
    calls.remove(chosen)
    _pair(tool, *chosen)
    return True


def _pair(tool: Act, request: Act, rank: int, call: Call) -> None:
    facts = tool.facts
    tool.issuer, tool.rank = request, rank
    # What the model sent is free of the defaults, context objects and envelopes that frameworks add.
    arguments = facts.arguments if call.arguments is None else call.arguments
    tool.facts = replace(
        facts, arguments=arguments, call_id=call.id or facts.call_id, skill=facts.skill or call.skill
    )


def _spanless(request: Act, rank: int, call: Call) -> Act:
    facts = Facts(name=call.name, call_id=call.id, arguments=call.arguments, skill=call.skill)
    start = request.end_ns or request.start_ns
    return Act("tool", facts, start, None, None, request.parent, request.agent, issuer=request, rank=rank)


def _presume_issuers(acts: list[Act]) -> None:
    """Without messages: the calls after a request that stopped to use tools are that request's."""
    latest: dict[Act | None, Act] = {}
    for rank, act in enumerate(acts):
        if act.kind == "llm":
            latest[act.parent] = act
        elif act.kind == "tool" and act.facts.call_id and act.issuer is None:
            request = latest.get(act.parent)
            if request and request.facts.wants_tools and not request.facts.calls:
                act.issuer, act.rank = request, rank


def _add_results(acts: list[Act], tools: list[Act]) -> None:
    issued: dict[Act | None, list[Act]] = {}
    for tool in sorted(tools, key=lambda tool: tool.rank):
        issued.setdefault(tool.issuer, []).append(tool)
    waiting: dict[str | None, Act] = {}
    for request in acts:
        if request.kind != "llm":
            continue
        own = {tool.facts.call_id or tool.facts.name: tool for tool in issued.get(request, ())}
        for result in request.facts.results:
            # A tool that the provider runs has its result in the response that asked for it.
            if tool := waiting.pop(result.id or result.name, None) or own.pop(result.id or "", None):
                _add_result(tool, result.output, result.is_error, request)
        waiting |= own


def _add_result(tool: Act, output: str | None, is_error: bool, request: Act) -> None:
    facts = tool.facts
    if facts.output is None or (is_error and facts.error is None):
        error = facts.error or ((output or "error") if is_error else None)
        tool.facts = replace(facts, output=facts.output or output, error=error)
    tool.answered_by = request
