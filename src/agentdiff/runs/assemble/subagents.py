"""Finding the subagents that no span declares."""

from agentdiff.runs.assemble.acts import Act
from agentdiff_collector.normalize import Facts


def with_undeclared_subagents(acts: list[Act]) -> list[Act]:
    """A call that names a subagent has one inside it. So has a call with a conversation of its own."""
    if not any(
        act.parent or act.delegates or act.span_id is None or act.kind == "agent" or _delegate(act)
        for act in acts
    ):
        return acts
    _move_into_spanless_calls(acts)
    _move_into_logged_calls(acts)
    _move_into_namesakes(acts)
    names = {act: name for act in acts if (name := _delegate(act))}
    for act in acts:
        tool, facts = act.parent, act.facts
        converses = facts.system_prompt or facts.tool_definitions or facts.calls
        if act.delegates:
            names.setdefault(act, facts.name or "")
        elif tool and tool.kind == "tool" and act.kind == "llm" and converses:
            names.setdefault(tool, tool.facts.name or "")
    declared = {act.parent: act for act in acts if act.kind == "agent" and act.parent in names}
    agents = {
        tool: Act("agent", Facts(name=name), tool.start_ns, None, None, tool, tool.agent)
        for tool, name in names.items()
        if tool not in declared
    }
    # An instrumentor may also put a subagent's steps beside the span that names it.
    parents = {act.parent for act in acts}
    homes = {tool: agent for tool, agent in declared.items() if agent not in parents} | agents
    for act in acts:
        if act.parent in homes and act.kind != "agent":
            act.parent = homes[act.parent]
            act.agent = act.parent.facts.name
    return acts + list(agents.values())


def _delegate(act: Act) -> str | None:
    if act.kind == "tool" and type(act.facts.arguments) is dict:
        name = act.facts.arguments.get("subagent_type") or act.facts.arguments.get("coworker")
        return name if type(name) is str else None
    return None


def _move_into_namesakes(acts: list[Act]) -> None:
    """An agent that is called as a tool may have its span beside the call, and not inside it."""
    agents = [act for act in acts if act.kind == "agent" and not (act.parent and act.parent.kind == "tool")]
    calls = (
        sorted((act for act in acts if act.kind == "tool"), key=lambda act: -act.start_ns) if agents else []
    )
    names = {str(call.facts.name).lower() for call in calls}
    for agent in agents:
        if not any(str(agent.facts.name).lower() in name for name in names):
            continue
        if call := next((call for call in calls if _invokes(call, agent)), None):
            calls.remove(call)
            agent.parent = call


def _invokes(call: Act, agent: Act) -> bool:
    if call.parent is not agent.parent or call.start_ns > agent.start_ns:
        return False
    if call.end_ns is None:
        return call.facts.name == agent.facts.name
    return agent.start_ns < call.end_ns and str(agent.facts.name).lower() in str(call.facts.name).lower()


def _move_into_logged_calls(acts: list[Act]) -> None:
    """Log records have no parents: a subagent's are those of no known agent, while the call to it ran."""
    for call in acts:
        if call.from_log and _delegate(call):
            for act in acts:
                inside = call.start_ns < act.start_ns <= (call.end_ns or 0)
                if inside and act.from_log and act.facts.agent is None:
                    act.parent = call


def _move_into_spanless_calls(acts: list[Act]) -> None:
    """What happens between a call and its result happens inside that call."""
    calls = [act for act in acts if act.answered_by and act.span_id is None and act.kind == "tool"]
    if not calls:
        return
    places = {act: place for place, act in enumerate(acts)}
    batches: dict[tuple[int, int], list[Act]] = {}
    for call in calls:
        # After a handoff it is the other agent that is told the result.
        if call.issuer and call.answered_by and call.answered_by.parent is call.parent:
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
