"""One run of each side, and where in them each behaviour is."""

import math
import re
from collections.abc import Hashable, Iterator, Sequence
from functools import cache, cached_property
from typing import NamedTuple

from rapidfuzz.distance import Indel

from agentdiff.diff.causes.behaviours import Behaviour
from agentdiff.diff.features.actions import OfAction
from agentdiff.diff.features.like_calls import call_key
from agentdiff.diff.features.tool_results import result_values
from agentdiff.diff.features.variables import Variable
from agentdiff.model.actions import actions_of
from agentdiff.model.loops import loops_in
from agentdiff.model.run import CALL_KINDS, Run, Step
from agentdiff.model.settings import ArgumentRule
from agentdiff.model.summaries import answers_with_error
from agentdiff.model.values import argument_values, relative_to_workspace


class Place(NamedTuple):
    """Indices in `Run.steps`. None on the side that lacks the step."""

    base: int | None
    head: int | None


class Example:
    def __init__(self, base: Run, head: Run, rules: Sequence[ArgumentRule] = ()) -> None:
        self.runs, self._rules = (base, head), rules
        self.place = cache(self._place)

    def position(self, behaviour: Behaviour) -> float:
        """How early a behaviour comes, in calls that both runs make. Infinite if it has no step."""
        place = self.place(behaviour)
        side, step = (0, place.base) if place.head is None else (1, place.head)
        if step is None:
            return math.inf
        shared = self._shared_calls[side]
        before = sum(at < step for at in shared)
        if behaviour.role == "setup":
            return before - 0.25
        # A call's arguments come before its result.
        comes_back = behaviour.variable.kind in ("result", "error", "ending", "output")
        return before + 0.5 * (step in shared) + 0.25 * comes_back

    def values(self, behaviour: Behaviour) -> tuple[list[Hashable], list[Hashable]]:
        """The argument or the result in each run, at the behaviour's step."""
        base, head = (
            [] if at is None else _values_at(run, run.steps[at], behaviour.variable)
            for run, at in zip(self.runs, self.place(behaviour), strict=True)
        )
        return base, head

    def same_call(self, head_step: int) -> int | None:
        """Base's call of the same tool with the same arguments."""
        step = self.runs[1].steps[head_step]
        same, before = (
            [
                at
                for at, other in enumerate(run.steps)
                if other.name == step.name and _key(other) == _key(step)
            ]
            for run in reversed(self.runs)
        )
        return (
            before[min(same.index(head_step), len(before) - 1)]
            if before and step.arguments is not None
            else None
        )

    @cached_property
    def _shared_calls(self) -> list[set[int]]:
        calls = [[at for at, step in enumerate(run.steps) if step.kind != "llm"] for run in self.runs]
        names = ([run.steps[at].name for at in own] for run, own in zip(self.runs, calls, strict=True))
        shared: list[set[int]] = [set(), set()]
        for block in Indel.opcodes(*names):
            if block.tag == "equal":
                shared[0].update(calls[0][block.src_start : block.src_end])
                shared[1].update(calls[1][block.dest_start : block.dest_end])
        return shared

    def _place(self, behaviour: Behaviour) -> Place:
        variable, rising = behaviour.variable, behaviour.way in ("gained", "more")
        if behaviour.role in ("usage", "outcome"):
            return Place(None, None)
        if (
            variable.kind in ("ending", "output")
            or (variable.kind, variable.tool, variable.subject) == _CRASH
        ):
            return Place(*(len(run.steps) - 1 if run.steps else None for run in self.runs))
        base, head = (list(_steps_of(variable, run)) for run in self.runs)
        if behaviour.role == "setup":
            return Place(_nth(base, 0), _nth(head, 0))
        if variable.aspect == "calls":
            if behaviour.way in ("gained", "lost"):
                return Place(None, _nth(head, 0)) if rising else Place(_nth(base, 0), None)
            return Place(None, _nth(head, len(base))) if rising else Place(_nth(base, len(head)), None)
        if variable.aspect == "order":
            other = (
                [at for at, step in enumerate(run.steps) if step.name == variable.other] for run in self.runs
            )
            other_base, other_head = (_nth(own, 0) for own in other)
            return Place(other_base, _nth(head, 0)) if rising else Place(_nth(base, 0), other_head)
        if variable.aspect in ("errors", "loop"):
            own, others = (head, base) if rising else (base, head)
            first = self._first_trouble(variable, self.runs[rising], own)
            beside = None if first is None else _nth(others, min(own.index(first), len(others) - 1))
            return Place(beside, first) if rising else Place(first, beside)
        return self._first_difference(variable, base, head)

    def _first_trouble(self, variable: Variable, run: Run, steps: list[int]) -> int | None:
        if variable.aspect == "loop":
            looping = {at for loop in loops_in(run, self._rules) for at in loop.steps}
            return next((at for at in steps if at in looping), None)
        if variable.kind == "result":
            return next((at for at in steps if answers_with_error(run.steps[at])), None)
        return next((at for at in steps if run.steps[at].is_error), None)

    def _first_difference(self, variable: Variable, base: list[int], head: list[int]) -> Place:
        """The first of head's calls whose argument base never passes, or whose result is not base's."""
        before, after = (
            {at: _values_at(run, run.steps[at], variable) for at in own}
            for run, own in zip(self.runs, (base, head), strict=True)
        )
        if variable.kind == "result":
            same = (Place(self.same_call(at), at) for at in head)
            if found := next(
                (p for p in same if p.base in before and before[p.base] != after[p.head or 0]), None
            ):
                return found
        gone = next((at for at in base if before[at] not in after.values()), None)
        new = next((at for at in head if after[at] not in before.values()), None)
        if new is None:
            return Place(gone, None) if gone is not None else Place(_nth(base, 0), _nth(head, 0))
        return Place(_nth(base, min(head.index(new), len(base) - 1)) if gone is None else gone, new)


_CRASH = ("error", None, "run")


def _nth(steps: list[int], number: int) -> int | None:
    return steps[number] if 0 <= number < len(steps) else None


def _key(step: Step) -> Hashable:
    return call_key(step.arguments)


def _steps_of(variable: Variable, run: Run) -> Iterator[int]:
    """The calls or the requests that a variable is about."""
    for at, step in enumerate(run.steps):
        if variable.kind == "subagent":
            fits = step.kind == "agent" and (step.name or step.kind) == variable.subject
        elif variable.kind == "skill":
            fits = step.skill == variable.subject
        elif variable.tool is None:
            agent = variable.subject.rpartition(".")[0]
            fits = step.kind == "llm" and (
                variable.kind == "error" or (step.agent == (agent or run.agent)) or not (agent or step.agent)
            )
        else:
            fits = step.kind in CALL_KINDS and (step.name or step.kind) == variable.tool
            if fits and isinstance(variable, OfAction):
                fits = any(action.name == variable.action for action in actions_of(step.name, step.arguments))
        if fits:
            yield at


def _values_at(run: Run, step: Step, variable: Variable) -> list[Hashable]:
    found = result_values(step.output or "") if variable.kind == "result" else argument_values(step.arguments)
    # A `*` in the variable's path stands for keys that the step spells out.
    path = re.compile(re.escape(variable.path or "").replace(r"\*", r"[^.\[]+"))
    return [
        each.type if each.value is None else relative_to_workspace(each.value, run)
        for each in found
        if path.fullmatch(each.path)
    ]
