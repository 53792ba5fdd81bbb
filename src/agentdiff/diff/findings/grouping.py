"""Groups changes into chains. A chain is one finding: a change, and those that are only its effects."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache

import numpy as np

from agentdiff.diff.features import IndexedRuns
from agentdiff.diff.features.actions import OfAction
from agentdiff.diff.features.endings import NO_TOOL_CALL
from agentdiff.diff.features.metrics import USAGE_KINDS
from agentdiff.diff.findings.changes import Change, in_tasks
from agentdiff.diff.significance.evidence import Evidence
from agentdiff.model.actions import action_keys

# Earlier kinds may explain later ones.
_KINDS = (
    "subagent",
    "skill",
    "loop",
    "error",
    "tool",
    "argument",
    "order",
    "model",
    "prompt",
    "result",
    "ending",
    "output",
)
_ASPECTS = ("type", "key", "value", "number", "meaning")
_CALLS = ("subagent", "skill", "loop", "tool")
_BEHAVIOR = (*_CALLS, "error", "argument", "order", "ending")
_METRICS = ("steps", "input_tokens", "output_tokens", "uncached_input_tokens", "cost_usd", "duration_ms")
_SAMPLE = 50


@dataclass
class Chain:
    lead: Change
    effects: list[Change] = field(default_factory=list)
    replacement: Change | None = None
    """The tool that is now called where the lead's was."""

    def explains(self, change: Change, around: "CallContext") -> bool:
        """By itself, or through the calls that it brought with it."""
        # Time also moves with the machine's load, so it is an effect only of more work or of less.
        if change.variable.kind == "duration" and not any(
            part.variable.kind in ("steps", "tokens") and part.rising == change.rising
            for part in (self.lead, *self.effects)
        ):
            return False
        calls = (part for part in (self.replacement, *self.effects) if part and part.variable.kind in _CALLS)
        return any(rule(part, change, around) for part in (self.lead, *calls) for rule in _EXPLANATIONS)


class CallContext:
    """What the calls of a tool or subagent are nested in, and where in a run they come."""

    def __init__(self, indexed: IndexedRuns, evidence: Evidence) -> None:
        self.indexed, self.evidence = indexed, evidence
        self.positions, self.one_way = cache(self._positions), cache(self._one_way)

    def _positions(self, change: Change) -> tuple[int, ...]:
        """The usual place of the call that came or went, on the side that makes it more."""
        if change.variable.kind not in ("tool", "loop") or isinstance(change.variable, OfAction):
            return ()
        layout, task = self.indexed.layout, change.tasks[0]
        code = int(change.codes[change.scope == task][0])
        runs = change.variable.holders(code)
        runs = runs[(layout.task[runs] == task) & (layout.is_head[runs] == change.rising)][:_SAMPLE]
        calls = self.indexed.calls["tool", change.variable.tool or ""]
        positions = self.indexed.call_positions[change.variable.tool or ""]
        bounds = np.searchsorted(calls.runs, [runs, runs + 1]).T.tolist()
        places = [tuple(positions[first + code : last][:10].tolist()) for first, last in bounds]
        return max(places, key=places.count, default=())

    def _one_way(self, change: Change) -> bool:
        """Whether values were only gained, or only lost, as happens when the number of calls changes."""
        counts = self.evidence.counts
        cells = counts.span(change.number)
        cells = cells[counts.task[cells] == change.tasks[0]]
        moved = counts.head[cells] / counts.n_head[cells] - counts.base[cells] / counts.n_base[cells]
        return not len(moved) or min(moved.max(), -moved.min()) < 0.5


def _same_subject(lead: Change, effect: Change, _: CallContext) -> bool:
    """Two readings of one argument or answer."""
    one, other = lead.variable, effect.variable
    return one.kind == other.kind and one.kind in ("argument", "output") and one.subject == other.subject


def _same_result(lead: Change, effect: Change, _: CallContext) -> bool:
    """Whatever differs in one tool's results is one change in that tool."""
    return (
        lead.variable.kind == effect.variable.kind == "result" and lead.variable.tool == effect.variable.tool
    )


def _same_ending(lead: Change, effect: Change, _: CallContext) -> bool:
    """A run that loses its only call makes none, and one that now crashes has a word for how it ended."""
    if effect.variable.kind != "ending" or effect.variable.aspect != "ending":
        return False
    if effect.variable.subject == NO_TOOL_CALL:
        return lead.variable.kind in _CALLS and lead.rising != effect.rising
    return (lead.variable.kind, lead.variable.subject) == ("error", "run") and lead.rising == effect.rising


def _same_command(lead: Change, effect: Change, _: CallContext) -> bool:
    """In the tasks where a tool is given another command, its actions come and go with that."""
    one, other = lead.variable, effect.variable
    is_command = one.kind == "argument" and one.path in action_keys(one.tool or "") and not lead.diffuse
    return is_command and isinstance(other, OfAction) and other.kind == "tool" and one.tool == other.tool


def _same_keys(lead: Change, effect: Change, _: CallContext) -> bool:
    """Keys that a tool's calls gain together, or lose together, are one new form of call."""
    one, other = lead.variable, effect.variable
    return (
        one.aspect == other.aspect == "key"
        and (one.kind, one.tool) == (other.kind, other.tool)
        and lead.rising == effect.rising
    )


def _same_tool(lead: Change, effect: Change, around: CallContext) -> bool:
    """More or fewer calls bring more or fewer errors, values and orders with them."""
    if lead.variable.kind not in _CALLS or lead.variable.subject not in (
        effect.variable.tool,
        effect.variable.other,
    ):
        return False
    # These are counted among the runs that call the tool, and say what the count of its calls does not.
    if effect.variable.kind == "result" or isinstance(effect.variable, OfAction):
        return False
    return effect.variable.kind != "argument" or around.one_way(effect)


def _retries(lead: Change, effect: Change, around: CallContext) -> bool:
    """A call that fails is made again, perhaps with other arguments."""
    if lead.variable.kind != "error" or lead.variable.tool != effect.variable.tool:
        return False
    if effect.variable.kind == "argument":
        return around.one_way(effect)
    is_retry = effect.variable.kind == "tool" and lead.variable.subject == effect.variable.subject
    return is_retry and lead.rising == effect.rising and bool(effect.codes.all())


def _nested(lead: Change, effect: Change, around: CallContext) -> bool:
    """A subagent or skill comes and goes with the tool that starts it and all that it calls."""
    outer, inner = lead.variable, effect.variable
    if outer.kind not in _CALLS or outer.kind == "loop" or isinstance(outer, OfAction):
        return False
    if inner.kind == "model":
        return around.one_way(effect)
    name = inner.tool or inner.subject
    starts_it = outer.kind == "subagent" and (
        name in around.indexed.enclosing[outer.subject]
        or f"_to_{outer.subject}".lower().replace(" ", "_") in name.lower()
    )
    if inner.kind == "argument":
        return starts_it or (outer.kind == "skill" and outer.subject in around.indexed.enclosing[name])
    related = starts_it or outer.subject in around.indexed.enclosing[name]
    return related and inner.kind in _CALLS and lead.rising == effect.rising


def _same_cycle(lead: Change, effect: Change, _: CallContext) -> bool:
    """Tools that loop in turn are one loop, and a tool that moves passes several others."""
    kind = lead.variable.kind
    return kind == effect.variable.kind and (
        kind == "order" or (kind == "loop" and lead.rising == effect.rising)
    )


def _downstream(lead: Change, effect: Change, _: CallContext) -> bool:
    """Whatever an agent does differently shows in its answer and in what it uses."""
    kind = effect.variable.kind
    if lead.variable.kind in USAGE_KINDS:
        return kind in USAGE_KINDS and lead.rising == effect.rising
    if lead.variable.kind in _CALLS and kind in USAGE_KINDS:
        return lead.rising == effect.rising or not effect.diffuse
    return lead.variable.kind in _BEHAVIOR and (
        kind == "output" or (kind in USAGE_KINDS and not effect.diffuse)
    )


_EXPLANATIONS: tuple[Callable[[Change, Change, CallContext], bool], ...] = (
    _same_subject,
    _same_result,
    _same_ending,
    _same_command,
    _same_keys,
    _same_tool,
    _retries,
    _nested,
    _same_cycle,
    _downstream,
)


def group_changes(changes: list[Change], around: CallContext) -> list[Chain]:
    chains: list[Chain] = []
    by_task: dict[int, list[Chain]] = defaultdict(list)
    for change in sorted(changes, key=_precedence):
        nearby = {id(chain): chain for task in change.tasks[:_SAMPLE] for chain in by_task[task]}
        able = [chain for chain in nearby.values() if chain.lead.confirmed or not change.confirmed]
        if replaced := next((chain for chain in able if _replaces(chain, change, around)), None):
            replaced.replacement = change
            continue
        likely = [chain for chain in able if chain.explains(change, around)]
        if likely and _covered(change, likely, around.evidence):
            _attach(change, likely, around.evidence)
            continue
        if change.minor:
            continue
        chains.append(Chain(change))
        for task in change.tasks:
            by_task[task].append(chains[-1])
    return chains


def _attach(change: Change, chains: list[Chain], evidence: Evidence) -> None:
    """In each task, the first chain gets the change as that task's test found it. One chain gets the rest."""
    told: set[int | None] = set()
    for chain in chains:
        if chain.lead.task not in told and (
            hit := change.own.get(-1 if chain.lead.task is None else chain.lead.task)
        ):
            chain.effects.append(in_tasks(evidence, [hit]))
            told.add(hit.task)
    if not told.issuperset(change.moved) or not told:
        tasks = set(change.tasks)
        max(chains, key=lambda chain: len(tasks.intersection(chain.lead.tasks))).effects.append(change)


def _precedence(change: Change) -> tuple[int, int, bool, bool, float]:
    variable = change.variable
    if isinstance(variable, OfAction):
        within = len(_ASPECTS) + (variable.kind == "tool")
        return _KINDS.index("argument"), within, not change.confirmed, change.rising, change.strength
    if variable.kind in _KINDS:
        within = _ASPECTS.index(variable.aspect) if variable.aspect in _ASPECTS else 0
        return _KINDS.index(variable.kind), within, not change.confirmed, change.rising, change.strength
    within = _METRICS.index(variable.subject) if variable.kind in USAGE_KINDS else 0
    return len(_KINDS), within, not change.confirmed, change.rising, change.strength


def _covered(change: Change, chains: list[Chain], evidence: Evidence) -> bool:
    """Whether nothing is left of a change outside the tasks of its likely chains."""
    explained = [
        task for chain in chains for task in (chain.lead.scope if chain.lead.diffuse else chain.lead.tasks)
    ]
    rest = np.setdiff1d(change.scope if change.diffuse else change.tasks, explained)
    if not change.diffuse:
        return not len(rest)
    tail, rising = evidence.tail(change.number, int(change.codes[0]), rest)
    return rising != change.rising or tail > 0.001


def _replaces(chain: Chain, change: Change, around: CallContext) -> bool:
    gone, new = chain.lead, change
    if (
        chain.replacement
        or not gone.variable.kind == new.variable.kind == "tool"
        or isinstance(gone.variable, OfAction)
        or isinstance(new.variable, OfAction)
        or gone.rising
        or not new.rising
    ):
        return False
    shared = len({*gone.tasks} & {*new.tasks}) / len({*gone.tasks, *new.tasks})
    same_place = around.positions(gone)[:1] == around.positions(new)[:1] or gone.tasks[0] != new.tasks[0]
    return gone.confirmed == new.confirmed and shared > 0.75 and same_place
