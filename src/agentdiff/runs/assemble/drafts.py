"""From a tree of spans to a tree of what the agent did: who acted, and inside which call."""

from msgspec import Struct

from agentdiff.model.run import StepKind
from agentdiff.runs.assemble.merging import merged
from agentdiff.runs.assemble.tree import TreeSpan
from agentdiff_collector.normalize import Facts


class DraftStep(Struct, eq=False):
    """A step while it is being assembled. Later stages still move it and add to its facts."""

    kind: StepKind
    facts: Facts
    start_ns: int
    end_ns: int | None
    span_id: str | None
    parent: "DraftStep | None"
    agent: str | None
    invocation: TreeSpan | None = None
    """The outermost span of the agent's invocation that it is part of."""
    from_log: bool = False
    wraps: list["DraftStep"] = []
    """The requests whose spans lie inside this request's."""
    delegates: bool = False
    """An agent with no name was invoked inside this tool call."""
    issuer: "DraftStep | None" = None
    """The request that asked for this tool call."""
    rank: int = 0
    """Its place among the calls of that request."""
    answered_by: "DraftStep | None" = None
    """The request that told the model this call's result."""

    @property
    def enclosing_call(self) -> "DraftStep | None":
        outer = self.parent
        while outer is not None and outer.kind == "agent":
            outer = outer.parent
        return outer


class Walk(Struct):
    """What a walk over the spans of one run has found."""

    drafts: list[DraftStep] = []
    agent: str | None = None
    """The first agent to be invoked. Any other is a subagent, and a step."""
    invocations: list[TreeSpan] = []
    """The agent, workflow and chain spans that are outside any tool call or subagent, in order."""
    nodes: list[TreeSpan] = []
    """Every span that is not an evaluator's, parents first."""
    agents: dict[tuple[DraftStep | None, str], DraftStep] = {}
    """The latest subagent of each name inside each step."""
    latest: dict[DraftStep | None, DraftStep] = {}
    """The latest draft directly inside each step."""


class _Place(Struct, gc=False):
    parent: DraftStep | None = None
    agent: str | None = None
    invocation: TreeSpan | None = None
    request: DraftStep | None = None


def walk(tops: list[TreeSpan]) -> Walk:
    result = Walk()
    claims = []
    stack = [(iter(tops), _Place())]
    while stack:
        siblings, around = stack[-1]
        for node in siblings:
            facts = node.facts
            if facts.is_evaluator:
                continue
            result.nodes.append(node)
            place = around if facts.kind is None else _visit(result, node, around)
            if facts.usage is not None and facts.kind in ("agent", "workflow"):
                claims.append((node, place))
            if node.children:
                stack.append((iter(node.children), place))
                break
        else:
            stack.pop()
    if claims:
        _add_remote_usage(result, claims)
    return result


def _visit(result: Walk, node: TreeSpan, place: _Place) -> _Place:
    """The place of the spans inside `node`."""
    facts = node.facts
    kind = facts.kind
    if kind == "agent":
        place = _enter(result, node, place, facts.name)
        if place.parent and place.parent.kind == "tool":
            place.parent.delegates = True
    elif facts.agent and facts.agent != place.agent and not _is_outer_agent(place, facts.agent):
        place = _enter(result, node, place, facts.agent)

    if kind == "llm":
        draft = _add(result, kind, node, place)
        # A stream that is never closed leaves its span as the parent of the next request.
        if (outer := place.request) and not outer.start_ns < (outer.end_ns or 0) <= draft.start_ns:
            outer.wraps.append(draft)
        return _Place(place.parent, place.agent, place.invocation, draft) if node.children else place
    if kind == "tool" or kind == "retrieval" or kind == "other":
        if (outer := place.parent) and _is_same_call(outer, facts):
            outer.facts = merged(outer.facts, facts)
            return place
        draft = _add(result, kind, node, place)
        return _Place(draft, place.agent, place.invocation) if node.children else place
    if kind in ("agent", "workflow", "chain"):
        if place.parent is None:
            result.invocations.append(node)
        if place.invocation is None and kind != "chain":
            return _Place(place.parent, place.agent, node, place.request)
    return place


def _add(result: Walk, kind: StepKind, node: TreeSpan, place: _Place) -> DraftStep:
    row = node.row
    start: int = row.start_ns
    end = row.end_ns if row.end_ns >= start and not row.is_log else None
    if node.facts.duration_ms is not None and row.is_log:
        start, end = start - int(node.facts.duration_ms * 1e6), start
    span_id = None if row.is_log else row.span_id
    draft = DraftStep(
        kind, node.facts, start, end, span_id, place.parent, place.agent, place.invocation, row.is_log
    )
    result.drafts.append(draft)
    result.latest[place.parent] = draft
    return draft


def _enter(result: Walk, node: TreeSpan, place: _Place, name: str | None) -> _Place:
    """The place inside the agent `name`. Several layers of spans often describe one invocation."""
    parent = place.parent
    if name is None or (name == place.agent and (parent is None or parent.kind == "agent")):
        return place
    # kagent's controller and its agent spell one name with a hyphen and with an underscore.
    if parent is None and result.agent and name.replace("_", "-") == result.agent.replace("_", "-"):
        name = result.agent
    declared = node.facts.kind == "agent"
    is_first = result.agent is None and not (declared and _is_at_work(result))
    if parent is None and (is_first or result.agent == name):
        result.agent = name
        return _Place(None, name, place.invocation, place.request)
    draft = result.agents.get((parent, name))
    if draft is None or not _goes_on(result, draft, node):
        draft = result.agents[parent, name] = _add(result, "agent", node, place)
        if not declared:
            draft.facts, draft.span_id = Facts(scope=node.facts.scope), None
        draft.facts = merged(Facts(name=name), draft.facts)
    elif draft.span_id is None:
        draft.end_ns = max(draft.end_ns or 0, node.row.end_ns)
    return _Place(draft, name, place.invocation)


def _is_at_work(result: Walk) -> bool:
    """Whether an agent that has no span, such as a plain tool loop, is waiting for a call to end."""
    draft = result.latest.get(None)
    return draft is not None and draft.kind == "llm" and bool(draft.facts.calls)


def _goes_on(result: Walk, agent: DraftStep, node: TreeSpan) -> bool:
    """Whether `node`, which names the same subagent as `agent`, is part of the same invocation."""
    if node.facts.kind == "agent" and agent.span_id:
        return agent.facts.scope != node.facts.scope and node.row.start_ns < (agent.end_ns or 0)
    return result.latest[agent.parent] is agent or (agent.parent is not None and agent.parent.kind == "tool")


def _is_outer_agent(place: _Place, name: str) -> bool:
    """A name that is passed down as baggage stays on the spans of a subagent."""
    draft = place.parent
    while draft is not None:
        if draft.agent == name:
            return True
        draft = draft.parent
    return False


def _is_same_call(outer: DraftStep, inner: Facts) -> bool:
    """Whether a span directly inside a tool call's is another layer's account of that call."""
    known = outer.facts
    if outer.kind != inner.kind:
        return False
    if known.call_id and known.call_id == inner.call_id and known.name == inner.name:
        return True
    if inner.relayed:
        # A framework may put the server's name before the tool's.
        return (known.name or "").endswith(inner.name or "")
    if known.name != inner.name:
        return outer.kind == "retrieval" and known.arguments == inner.arguments
    if known.call_id and inner.call_id and known.scope == inner.scope:
        return False
    return (
        known.scope != inner.scope
        or None in (known.arguments, inner.arguments)
        or (known.arguments == inner.arguments)
    )


def _add_remote_usage(result: Walk, claims: list[tuple[TreeSpan, _Place]]) -> None:
    """A remote agent's usage stands in for its requests. Any other agent's only repeats theirs."""
    for node, place in reversed(claims):
        if not _holds_request(node):
            call = place.parent and (
                place.parent.enclosing_call if place.parent.kind == "agent" else place.parent
            )
            during = (
                draft for draft in result.drafts if node.row.start_ns <= draft.start_ns <= node.row.end_ns
            )
            if not any(draft.kind == "llm" and draft.enclosing_call is call for draft in during):
                _add(result, "llm", node, place)


def _holds_request(agent: TreeSpan) -> bool:
    nodes = list(agent.children)
    while nodes:
        node = nodes.pop()
        if node.facts.kind == "llm":
            return True
        if node.facts.kind != "tool":
            nodes += node.children
    return False
