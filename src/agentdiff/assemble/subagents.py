"""Finding the subagents that no span declares."""

from agentdiff.assemble.acts import Act
from agentdiff_collector.normalize import Facts


def with_undeclared_subagents(acts: list[Act]) -> list[Act]:
    """A conversation of its own inside a tool call is a subagent, named after the tool."""
    _move_into_spanless_calls(acts)
    agents: dict[Act, Act] = {}
    declared = {act.parent for act in acts if act.kind == "agent"}
    for act in acts:
        tool = act.parent
        if act.kind != "llm" or tool is None or tool.kind != "tool" or tool in agents or tool in declared:
            continue
        if act.facts.system_prompt or act.facts.tool_definitions or act.facts.calls:
            facts = Facts(name=tool.facts.name)
            agents[tool] = Act("agent", facts, act.start_ns, None, None, tool, tool.agent)
    for act in acts:
        if act.parent in agents:
            act.parent = agents[act.parent]
            act.agent = act.parent.facts.name
    return acts + list(agents.values())


def _move_into_spanless_calls(acts: list[Act]) -> None:
    """What happens between a call and its result happens inside that call."""
    calls = [act for act in acts if act.answered_by and act.span_id is None and act.kind == "tool"]
    if not calls:
        return
    places = {act: place for place, act in enumerate(acts)}
    batches: dict[tuple[int, int], list[Act]] = {}
    for call in calls:
        if call.issuer and call.answered_by:
            batches.setdefault((places[call.issuer], places[call.answered_by]), []).append(call)
    issued: dict[Act | None, list[Act]] = {}
    for act in acts:
        issued.setdefault(act.issuer, []).append(act)
    for (asked, answered), batch in sorted(batches.items()):
        request = acts[asked]
        for act in acts[asked + 1 : answered]:
            if act.parent is request.parent and _is_another_conversation(act, request):
                for moved in (act, *issued.get(act, ())):
                    moved.parent = _call_behind(act, batch) or moved.parent


def _is_another_conversation(act: Act, request: Act) -> bool:
    if act.kind == "agent":
        return True
    theirs, ours = act.facts, request.facts
    return act.kind == "llm" and theirs.system_prompt != ours.system_prompt


def _call_behind(act: Act, batch: list[Act]) -> Act | None:
    if len(batch) == 1:
        return batch[0]
    for call in batch:
        arguments = call.facts.arguments
        texts = arguments.values() if type(arguments) is dict else ()
        if call.facts.name == act.facts.name or (act.facts.prompt and act.facts.prompt in texts):
            return call
    return None
