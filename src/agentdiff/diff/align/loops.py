"""Work that a run did again with nothing changed: the same calls, given the same, returning the same."""

import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from typing import Literal, TypedDict

from agentdiff.diff.align.terms import without_made_up
from agentdiff.diff.align.tree import Node
from agentdiff.diff.align.values import result_leaves
from agentdiff.model.run import PARENT_CYCLES, Run

_LONGEST_BLOCK = 50
_REPEATED = re.compile(rf"(.{{1,{_LONGEST_BLOCK}}}?)\1+", re.DOTALL)


class Loop(TypedDict):
    """A dictionary, since that is how agent-trajectory-diff's users read it."""

    type: Literal["sequence", "identical_call", "graph_cycle"]
    steps: list[str]
    """The names of the steps in one round."""
    iterations: int
    start_index: int
    length: int


def loops_in(run: Run, nodes: Sequence[Node]) -> tuple[list[Loop], list[Loop]]:
    """The blocks of steps that repeat back to back, and the single calls that repeat anywhere."""
    # A model request is known by its answer alone, which is worded anew in each round of a loop.
    calls = [node for node in nodes if node.step.kind in ("tool", "retrieval") or node.arguments is not None]
    keys = _keys(calls)
    letters: dict[Hashable, str] = {}
    spelling = "".join(letters.setdefault(key, chr(len(letters))) for key in keys)
    blocks = [
        _loop("sequence", calls[found.start() : found.end(1)], len(found[0]) // len(found[1]))
        for found in (_REPEATED.finditer(spelling) if len(letters) < len(keys) else ())
    ]
    cycle = Loop(type="graph_cycle", steps=[], iterations=2, start_index=-1, length=0)
    places: dict[Hashable, list[Node]] = defaultdict(list)
    for node, key in zip(calls, keys, strict=True):
        places[key].append(node)
    # With its result unknown, a call made again later may well have learnt something new.
    repeats = [
        _loop("identical_call", same[:1], len(same))
        for same in places.values()
        if len(same) > 1
        and (same[0].step.output is not None or same[0].step.is_error or not run.instrumentation)
    ]
    return blocks + [cycle] * int(run.measures.get(PARENT_CYCLES, 0)), repeats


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


def _loop(type: Literal["sequence", "identical_call"], block: Sequence[Node], iterations: int) -> Loop:
    names = [node.step.name for node in block]
    return Loop(type=type, steps=names, iterations=iterations, start_index=block[0].index, length=len(block))


def _keys(calls: Sequence[Node]) -> list[Hashable]:
    """Equal for calls that differ only in request ids and clock readings."""
    names = Counter(node.step.name for node in calls)
    asked = [_asked(node) if names[node.step.name] > 1 else node for node in calls]
    counts = Counter(asked)
    return [
        (key, _returned(node)) if counts[key] > 1 else node for node, key in zip(calls, asked, strict=True)
    ]


def _asked(node: Node) -> Hashable:
    if node.arguments is None:
        return node  # Calls whose arguments are unknown are not known to be the same.
    given = frozenset((path, leaf.value) for path, leaf in node.arguments.items() if not leaf.volatile)
    return node.step.kind, node.step.name, node.step.agent, given


def _returned(node: Node) -> Hashable:
    leaves = result_leaves(node.step.output or "", node.run).items()
    returned = frozenset(
        (path, without_made_up(str(leaf.value))) for path, leaf in leaves if not leaf.volatile
    )
    # agent-trajectory-diff reads payloads alone, so in its files a failure and its retry can be a loop.
    return returned, node.step.is_error and bool(node.run.instrumentation)
