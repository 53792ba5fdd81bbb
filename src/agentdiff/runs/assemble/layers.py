"""Counting a request or a tool call once, however many layers of instrumentation describe it."""

from agentdiff.runs.assemble.acts import Act
from agentdiff.runs.assemble.merging import merged

_Layer = tuple[str | None, bool]


def without_layers(acts: list[Act]) -> list[Act]:
    """`acts` in order of time, less those that only describe another, which has gained what they knew."""
    for act in acts:
        if act.wraps:
            _hand_down(act)
    acts = sorted((act for act in acts if not act.wraps), key=_order)
    if len({(act.facts.scope, act.from_log) for act in acts}) < 2:
        return acts
    twins = _twins(acts)
    for act in acts:
        if act in twins:
            facts = twins[act].facts = merged(twins[act].facts, act.facts)
            # Claude Code's spans have a few of the arguments, and its log records all.
            if act.from_log and act.facts.arguments is not None:
                facts.arguments = act.facts.arguments
            # Only one of the layers may know of the subagent that it happened in.
            if act.parent and act.parent.kind == "agent" and act.parent not in twins:
                twins[act].parent, twins[act].agent = act.parent, act.agent
    for act in acts:
        act.parent = twins.get(act.parent, act.parent) if act.parent else None
    return [act for act in acts if act not in twins]


def _order(act: Act) -> tuple[int, int, int]:
    # Of two requests that began in the same millisecond, the later has the longer history.
    return act.start_ns, act.facts.history or 0, act.end_ns or 0


def _layer(act: Act) -> _Layer:
    return act.facts.scope, act.from_log


def _hand_down(wrapper: Act) -> None:
    """A span around several requests describes none of them, unless all but the last were failed tries."""
    *earlier, last = wrapper.wraps
    if all(act.facts.error or act.facts.usage is None for act in earlier):
        last.facts = merged(last.facts, wrapper.facts)


def _twins(acts: list[Act]) -> dict[Act, Act]:
    """For each act that another layer described first, beside it and not around it, that description."""
    twins = {}
    layers: dict[Act, set[_Layer]] = {}
    running: list[Act] = []
    for act in sorted(acts, key=lambda act: act.from_log):
        # A log record may be written at any time after its span began.
        running = [other for other in running if (other.end_ns or 0) >= act.start_ns]
        others = (
            other for other in (layers if act.from_log else running) if _layer(act) not in layers[other]
        )
        if twin := next((other for other in others if _is_twin(other, act)), None):
            twins[act] = twin
            layers[twin].add(_layer(act))
        else:
            layers[act] = {_layer(act)}
            running.append(act)
    return twins


def _is_twin(first: Act, second: Act) -> bool:
    a, b = first.facts, second.facts
    if first.kind != second.kind or second.parent is first:
        return False
    if first.kind != "llm":
        if a.call_id and b.call_id:
            return a.call_id == b.call_id
        return a.name == b.name and (a.arguments == b.arguments or None in (a.arguments, b.arguments))
    if a.response_id and b.response_id and (a.response_id == b.response_id or second.from_log):
        return a.response_id == b.response_id
    if a.usage and b.usage:
        return (a.usage.input, a.usage.output) == (b.usage.input, b.usage.output)
    return first.parent is second.parent and (second.end_ns or 0) <= (first.end_ns or 0)
