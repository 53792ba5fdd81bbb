"""Counting a request or a tool call once, however many layers of instrumentation describe it."""

from agentdiff.runs.assemble.drafts import DraftStep
from agentdiff.runs.assemble.merging import merged
from agentdiff_collector.normalize import Facts

_Layer = tuple[str | None, bool]


def without_layers(drafts: list[DraftStep]) -> list[DraftStep]:
    """`drafts` in order of time, less those that only describe another, which has gained what they knew."""
    kept = []
    has_ids = is_layered = False
    for draft in drafts:
        if draft.wraps:
            _hand_down(draft)
        else:
            kept.append(draft)
    for draft in kept:
        facts = draft.facts
        has_ids = has_ids or facts.request_id is not None
        is_layered = is_layered or facts.scope != kept[0].facts.scope or draft.from_log != kept[0].from_log
    drafts = sorted(kept, key=_order)
    if has_ids:
        # A retry has the same id too, but it begins later.
        drafts = list({(d.facts.request_id or d, d.start_ns): d for d in drafts}.values())
    if not is_layered:
        return drafts
    twins = _repeated_descriptions(drafts)
    for draft in drafts:
        if draft in twins:
            facts = twins[draft].facts = merged(twins[draft].facts, draft.facts)
            # Claude Code's spans have a few of the arguments, and its log records all.
            if draft.from_log and draft.facts.arguments is not None:
                facts.arguments = draft.facts.arguments
            # Only one of the layers may know of the subagent that it happened in.
            if draft.parent and draft.parent.kind == "agent" and draft.parent not in twins:
                twins[draft].parent, twins[draft].agent = draft.parent, draft.agent
    for draft in drafts:
        draft.parent = twins.get(draft.parent, draft.parent) if draft.parent else None
    return [draft for draft in drafts if draft not in twins]


def _order(draft: DraftStep) -> tuple[int, int, int]:
    # Of two requests that began in the same millisecond, the later has the longer history.
    return draft.start_ns, draft.facts.history or 0, draft.end_ns or 0


def _layer(draft: DraftStep) -> _Layer:
    return draft.facts.scope, draft.from_log


def _hand_down(wrapper: DraftStep) -> None:
    """A span around several requests describes none of them, unless all but the last were failed tries."""
    *earlier, last = wrapper.wraps
    for draft in earlier:
        known = wrapper.facts
        shared = Facts(
            model=known.model, provider=known.provider, prompt=known.prompt, system_prompt=known.system_prompt
        )
        draft.facts = merged(draft.facts, shared)
    if all(draft.facts.error or draft.facts.usage is None for draft in earlier):
        last.facts = merged(last.facts, wrapper.facts)


def _repeated_descriptions(drafts: list[DraftStep]) -> dict[DraftStep, DraftStep]:
    """For each draft that another layer described first, beside it and not around it, that description."""
    twins = {}
    layers: dict[DraftStep, set[_Layer]] = {}
    running: list[DraftStep] = []
    for draft in sorted(drafts, key=lambda draft: draft.from_log):
        # A log record may be written at any time after its span began.
        running = [other for other in running if (other.end_ns or 0) >= draft.start_ns]
        others = (
            other for other in (layers if draft.from_log else running) if _layer(draft) not in layers[other]
        )
        if twin := next((other for other in others if _describe_same_step(other, draft)), None):
            twins[draft] = twin
            layers[twin].add(_layer(draft))
        else:
            layers[draft] = {_layer(draft)}
            running.append(draft)
    return twins


def _describe_same_step(first: DraftStep, second: DraftStep) -> bool:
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
