"""The loops that the report on two runs lists, by our rule or by agent-trajectory-diff's."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from typing import Literal, NamedTuple, TypedDict

from agentdiff.model.loops import (
    Repetition,
    loops_in,
    repeated_blocks,
    repetitions_in,
    stable_arguments,
    stable_result,
)
from agentdiff.model.run import CALL_KINDS, PARENT_CYCLES, Run
from agentdiff.model.settings import ArgumentRule
from agentdiff.model.tree import TreeStep


class Loop(TypedDict):
    """A dictionary, since that is how agent-trajectory-diff's users read it."""

    type: Literal["sequence", "identical_call", "graph_cycle"]
    steps: list[str]
    """The names of the steps in one round."""
    iterations: int
    start_index: int
    length: int


class Repeats(NamedTuple):
    loops: list[Loop]
    calls: list[Loop]
    """Single calls that were made again with the same result."""


def own_repeats(run: Run, rules: Sequence[ArgumentRule]) -> Repeats:
    """A call counts from its second time in a row. That is no loop yet, but it may be a double refund."""
    calls = [
        _loop("identical_call", run, Repetition((index,), found.rounds))
        for found in repetitions_in(run, rules, 2)
        for index in found.steps
        # With its result unknown, a call that is made again may well have learnt something new.
        if (step := run.steps[index]).kind != "agent" and (step.output is not None or step.is_error)
    ]
    return Repeats([_loop("sequence", run, found) for found in loops_in(run, rules)] + _cycles(run), calls)


def peer_repeats(run: Run, nodes: Sequence[TreeStep]) -> Repeats:
    """agent-trajectory-diff reads payloads alone. Two rounds are a loop, and a call counts anywhere."""
    calls = [node for node in nodes if node.step.kind in CALL_KINDS or node.arguments is not None]
    keys = list(map(_payloads, calls))
    places: dict[Hashable, list[int]] = defaultdict(list)
    for node, key in zip(calls, keys, strict=True):
        places[key].append(node.index)
    blocks = [
        Repetition(tuple(node.index for node in calls[start : start + length]), rounds)
        for start, length, rounds in repeated_blocks(keys)
    ]
    repeated = [Repetition((same[0],), len(same)) for same in places.values() if len(same) > 1]
    return Repeats(
        [_loop("sequence", run, found) for found in blocks] + _cycles(run),
        [_loop("identical_call", run, found) for found in repeated],
    )


def new_loops(loops: Sequence[Loop], known: Sequence[Loop]) -> list[Loop]:
    """Those of `loops` that no loop in `known` accounts for: the same steps, for at least as many rounds."""
    unused = sorted(known, key=lambda loop: loop["iterations"])
    new = []
    for loop in loops:
        covering = (
            old for old in unused if old["steps"] == loop["steps"] and old["iterations"] >= loop["iterations"]
        )
        if (old := next(covering, None)) is None:
            new.append(loop)
        else:
            unused.remove(old)
    return new


def _loop(type: Literal["sequence", "identical_call"], run: Run, found: Repetition) -> Loop:
    names = [run.steps[index].name for index in found.steps]
    return Loop(
        type=type, steps=names, iterations=found.rounds, start_index=found.steps[0], length=len(names)
    )


def _cycles(run: Run) -> list[Loop]:
    cycle = Loop(type="graph_cycle", steps=[], iterations=2, start_index=-1, length=0)
    return [cycle] * int(run.measures.get(PARENT_CYCLES, 0))


def _payloads(node: TreeStep) -> Hashable:
    if node.arguments is None:
        return node  # Calls whose arguments are unknown are not known to be the same.
    step = node.step
    returned = stable_result(step.output or "", node.run)
    return step.kind, step.name, step.agent, stable_arguments(node.arguments), returned


def loop_text(loop: Loop) -> str:
    """Such as `search → fetch ×4`."""
    return f"{' → '.join(loop['steps'])} ×{loop['iterations']}" if loop["steps"] else "a cycle of parent ids"
