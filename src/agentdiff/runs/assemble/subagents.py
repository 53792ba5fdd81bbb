"""Finding the subagents that no span declares."""

from agentdiff.runs.assemble.drafts import DraftStep
from agentdiff_collector.normalize import Facts


def with_undeclared_subagents(drafts: list[DraftStep]) -> list[DraftStep]:
    """A call that names a subagent has one inside it. So has a call with a conversation of its own."""
    if not _may_hide_one(drafts):
        return drafts
    _move_into_spanless_calls(drafts)
    _move_into_logged_calls(drafts)
    _move_into_namesakes(drafts)
    names = {draft: name for draft in drafts if (name := _delegate(draft))}
    for draft in drafts:
        tool, facts = draft.parent, draft.facts
        converses = facts.system_prompt or facts.tool_definitions or facts.calls
        if draft.delegates:
            names.setdefault(draft, facts.name or "")
        elif tool and tool.kind == "tool" and draft.kind == "llm" and converses:
            names.setdefault(tool, tool.facts.name or "")
    declared = {draft.parent: draft for draft in drafts if draft.kind == "agent" and draft.parent in names}
    agents = {
        tool: DraftStep("agent", Facts(name=name), tool.start_ns, None, None, tool, tool.agent)
        for tool, name in names.items()
        if tool not in declared
    }
    # An instrumentor may also put a subagent's steps beside the span that names it.
    parents = {draft.parent for draft in drafts}
    homes = {tool: agent for tool, agent in declared.items() if agent not in parents} | agents
    for draft in drafts:
        if draft.parent in homes and draft.kind != "agent":
            draft.parent = homes[draft.parent]
            draft.agent = draft.parent.facts.name
    return drafts + list(agents.values())


def _may_hide_one(drafts: list[DraftStep]) -> bool:
    for draft in drafts:
        if draft.parent is not None or draft.delegates or draft.span_id is None or draft.kind == "agent":
            return True
        if draft.kind == "tool" and _delegate(draft):
            return True
    return False


def _delegate(draft: DraftStep) -> str | None:
    if draft.kind == "tool" and type(draft.facts.arguments) is dict:
        name = draft.facts.arguments.get("subagent_type") or draft.facts.arguments.get("coworker")
        return name if type(name) is str else None
    return None


def _move_into_namesakes(drafts: list[DraftStep]) -> None:
    """An agent that is called as a tool may have its span beside the call, and not inside it."""
    agents = [
        draft
        for draft in drafts
        if draft.kind == "agent" and not (draft.parent and draft.parent.kind == "tool")
    ]
    calls = (
        sorted((draft for draft in drafts if draft.kind == "tool"), key=lambda draft: -draft.start_ns)
        if agents
        else []
    )
    names = {str(call.facts.name).lower() for call in calls}
    for agent in agents:
        if not any(str(agent.facts.name).lower() in name for name in names):
            continue
        if call := next((call for call in calls if _invokes(call, agent)), None):
            calls.remove(call)
            agent.parent = call


def _invokes(call: DraftStep, agent: DraftStep) -> bool:
    if call.parent is not agent.parent or call.start_ns > agent.start_ns:
        return False
    if call.end_ns is None:
        return call.facts.name == agent.facts.name
    return agent.start_ns < call.end_ns and str(agent.facts.name).lower() in str(call.facts.name).lower()


def _move_into_logged_calls(drafts: list[DraftStep]) -> None:
    """Log records have no parents: a subagent's are those of no known agent, while the call to it ran."""
    for call in drafts:
        if call.from_log and _delegate(call):
            for draft in drafts:
                inside = call.start_ns < draft.start_ns <= (call.end_ns or 0)
                if inside and draft.from_log and draft.facts.agent is None:
                    draft.parent = call


def _move_into_spanless_calls(drafts: list[DraftStep]) -> None:
    """What happens between a call and its result happens inside that call."""
    calls = [
        draft for draft in drafts if draft.answered_by and draft.span_id is None and draft.kind == "tool"
    ]
    if not calls:
        return
    places = {draft: place for place, draft in enumerate(drafts)}
    batches: dict[tuple[int, int], list[DraftStep]] = {}
    for call in calls:
        # After a handoff it is the other agent that is told the result.
        if call.issuer and call.answered_by and call.answered_by.parent is call.parent:
            batches.setdefault((places[call.issuer], places[call.answered_by]), []).append(call)
    issued: dict[DraftStep | None, list[DraftStep]] = {}
    for draft in drafts:
        issued.setdefault(draft.issuer, []).append(draft)
    for (asked, answered), batch in sorted(batches.items()):
        request = drafts[asked]
        for draft in drafts[asked + 1 : answered]:
            if draft.parent is request.parent and _is_another_conversation(draft, request):
                for moved in (draft, *issued.get(draft, ())):
                    moved.parent = _call_behind(draft, batch) or moved.parent


def _is_another_conversation(draft: DraftStep, request: DraftStep) -> bool:
    if draft.kind == "agent":
        return True
    theirs, ours = draft.facts, request.facts
    return draft.kind == "llm" and theirs.system_prompt != ours.system_prompt


def _call_behind(draft: DraftStep, batch: list[DraftStep]) -> DraftStep | None:
    if len(batch) == 1:
        return batch[0]
    for call in batch:
        arguments = call.facts.arguments
        texts = arguments.values() if type(arguments) is dict else ()
        if call.facts.name == draft.facts.name or (draft.facts.prompt and draft.facts.prompt in texts):
            return call
    return None
