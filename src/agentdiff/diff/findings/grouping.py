"""One cause, one finding: which changes are only the effects of another."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache

import numpy as np

from agentdiff.diff.features import IndexedRuns
from agentdiff.diff.features.metrics import USAGE_KINDS
from agentdiff.diff.findings.changes import Change, in_tasks
from agentdiff.diff.significance.evidence import Evidence

# Earlier kinds may explain later ones.
_KINDS = ("subagent", "skill", "loop", "error", "tool", "argument", "order", "model", "prompt", "output")
_ASPECTS = ("type", "key", "value", "number", "meaning")
_CALLS = ("subagent", "skill", "loop", "tool")
_BEHAVIOR = (*_CALLS, "error", "argument", "order")
_METRICS = ("steps", "input_tokens", "output_tokens", "uncached_input_tokens", "cost_usd", "duration_ms")
_SAMPLE = 50


@dataclass
class Cause:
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
        if change.variable.kind not in ("tool", "loop"):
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


def _same_subject(cause: Change, effect: Change, _: CallContext) -> bool:
    """Two readings of one argument or answer."""
    one, other = cause.variable, effect.variable
    return one.kind == other.kind and one.kind in ("argument", "output") and one.subject == other.subject


def _same_keys(cause: Change, effect: Change, _: CallContext) -> bool:
    """Keys that a tool's calls gain together, or lose together, are one new form of call."""
    one, other = cause.variable, effect.variable
    return one.aspect == other.aspect == "key" and one.tool == other.tool and cause.rising == effect.rising


def _same_tool(cause: Change, effect: Change, around: CallContext) -> bool:
    """More or fewer calls bring more or fewer errors, values and orders with them."""
    if cause.variable.kind not in _CALLS or cause.variable.subject not in (
        effect.variable.tool,
        effect.variable.other,
    ):
        return False
    return effect.variable.kind != "argument" or around.one_way(effect)


def _retries(cause: Change, effect: Change, around: CallContext) -> bool:
    """A call that fails is made again, perhaps with other arguments."""
    if cause.variable.kind != "error" or cause.variable.tool != effect.variable.tool:
        return False
    if effect.variable.kind == "argument":
        return around.one_way(effect)
    return effect.variable.kind == "tool" and cause.rising == effect.rising and bool(effect.codes.all())


def _nested(cause: Change, effect: Change, around: CallContext) -> bool:
    """A subagent or skill comes and goes with the tool that starts it and all that it calls."""
    outer, inner = cause.variable, effect.variable
    if outer.kind not in _CALLS or outer.kind == "loop":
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
    return related and inner.kind in _CALLS and cause.rising == effect.rising


def _same_cycle(cause: Change, effect: Change, _: CallContext) -> bool:
    """Tools that loop in turn are one loop, and a tool that moves passes several others."""
    kind = cause.variable.kind
    return kind == effect.variable.kind and (
        kind == "order" or (kind == "loop" and cause.rising == effect.rising)
    )


def _downstream(cause: Change, effect: Change, _: CallContext) -> bool:
    """Whatever an agent does differently shows in its answer and in what it uses."""
    kind = effect.variable.kind
    if cause.variable.kind in USAGE_KINDS:
        return kind in USAGE_KINDS and cause.rising == effect.rising
    if cause.variable.kind in _CALLS and kind in USAGE_KINDS:
        return cause.rising == effect.rising or not effect.diffuse
    return cause.variable.kind in _BEHAVIOR and (
        kind == "output" or (kind in USAGE_KINDS and not effect.diffuse)
    )


_EXPLANATIONS: tuple[Callable[[Change, Change, CallContext], bool], ...] = (
    _same_subject,
    _same_keys,
    _same_tool,
    _retries,
    _nested,
    _same_cycle,
    _downstream,
)


def find_causes(changes: list[Change], around: CallContext) -> list[Cause]:
    causes: list[Cause] = []
    by_task: dict[int, list[Cause]] = defaultdict(list)
    for change in sorted(changes, key=_precedence):
        nearby = {id(cause): cause for task in change.tasks[:_SAMPLE] for cause in by_task[task]}
        able = [cause for cause in nearby.values() if cause.lead.confirmed or not change.confirmed]
        if replaced := next((cause for cause in able if _replaces(cause, change, around)), None):
            replaced.replacement = change
            continue
        likely = [cause for cause in able if cause.explains(change, around)]
        if likely and _covered(change, likely, around.evidence):
            _attach(change, likely, around.evidence)
            continue
        if change.minor:
            continue
        causes.append(Cause(change))
        for task in change.tasks:
            by_task[task].append(causes[-1])
    return causes


def _attach(change: Change, causes: list[Cause], evidence: Evidence) -> None:
    """In each task, the first cause gets the change as that task's test found it. One cause gets the rest."""
    told: set[int | None] = set()
    for cause in causes:
        if cause.lead.task not in told and (
            hit := change.own.get(-1 if cause.lead.task is None else cause.lead.task)
        ):
            cause.effects.append(in_tasks(evidence, [hit]))
            told.add(hit.task)
    if not told.issuperset(change.moved) or not told:
        tasks = set(change.tasks)
        max(causes, key=lambda cause: len(tasks.intersection(cause.lead.tasks))).effects.append(change)


def _precedence(change: Change) -> tuple[int, int, bool, bool, float]:
    variable = change.variable
    if variable.kind in _KINDS:
        within = _ASPECTS.index(variable.aspect) if variable.aspect in _ASPECTS else 0
        return _KINDS.index(variable.kind), within, not change.confirmed, change.rising, change.strength
    within = _METRICS.index(variable.subject) if variable.kind in USAGE_KINDS else 0
    return len(_KINDS), within, not change.confirmed, change.rising, change.strength


def _covered(change: Change, causes: list[Cause], evidence: Evidence) -> bool:
    """Whether nothing is left of a change outside the tasks of its likely causes."""
    explained = [
        task for cause in causes for task in (cause.lead.scope if cause.lead.diffuse else cause.lead.tasks)
    ]
    rest = np.setdiff1d(change.scope if change.diffuse else change.tasks, explained)
    if not change.diffuse:
        return not len(rest)
    tail, rising = evidence.tail(change.number, int(change.codes[0]), rest)
    return rising != change.rising or tail > 0.001


def _replaces(cause: Cause, change: Change, around: CallContext) -> bool:
    gone, new = cause.lead, change
    if (
        cause.replacement
        or not gone.variable.kind == new.variable.kind == "tool"
        or gone.rising
        or not new.rising
    ):
        return False
    shared = len({*gone.tasks} & {*new.tasks}) / len({*gone.tasks, *new.tasks})
    same_place = around.positions(gone)[:1] == around.positions(new)[:1] or gone.tasks[0] != new.tasks[0]
    return gone.confirmed == new.confirmed and shared > 0.75 and same_place
