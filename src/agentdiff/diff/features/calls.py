"""Which tools, subagents and skills a run calls: how often, in what order, and how that goes."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from agentdiff.diff.features.readings import names_a_nonce
from agentdiff.diff.features.scene import Scene
from agentdiff.diff.features.variables import Variable, counted, flag, indices
from agentdiff.diff.stats.arrays import distinct, joined, sizes_of, starts_of
from agentdiff.model.run import Step

_LOOP = 3
_ORDER_WINDOW = 12
_MOST_ORDERS = 200


def counts(scene: Scene) -> Iterator[Variable]:
    for (kind, name), calls in scene.calls.items():
        yield counted(calls.runs).of(kind, name, "calls", scene.whole, tool=name if kind == "tool" else None)


def errors(scene: Scene) -> Iterator[Variable]:
    """Among the runs that made the call, so that fewer calls do not read as fewer errors."""
    for (kind, name), calls in scene.calls.items():
        failed = [run for run, step in zip(calls.runs, calls.steps, strict=True) if step.is_error]
        if failed and kind == "tool":
            yield counted(failed).of("error", name, "errors", distinct(indices(calls.runs)), tool=name)
    requests = (
        pair for found in scene.requests.values() for pair in zip(found.runs, found.steps, strict=True)
    )
    if failed := sorted([run for run, step in requests if step.is_error]):
        yield counted(failed).of("error", "model request", "errors", scene.whole)


def loops(scene: Scene) -> Iterator[Variable]:
    """Three or more calls of a tool, each of which gets no further than the one before."""
    for name, calls in scene.tools():
        starts = starts_of(indices(calls.runs))
        sizes = sizes_of(starts, len(calls.runs))
        often = zip(starts[sizes >= _LOOP].tolist(), sizes[sizes >= _LOOP].tolist(), strict=True)
        repeated = {calls.runs[at]: calls.steps[at : at + size] for at, size in often}
        # Without arguments, three tries at one thing look like three different things.
        unknown = {run for run, steps in repeated.items() if any(step.arguments is None for step in steps)}
        if looping := [run for run, steps in repeated.items() if run not in unknown and _has_loop(steps)]:
            known = np.setdiff1d(scene.whole, indices(list(unknown))) if unknown else scene.whole
            yield flag(looping).of("loop", name, "loop", known, tool=name)


def _has_loop(calls: list[Step]) -> bool:
    streak = 1
    for before, after in pairwise(calls):
        streak = streak + 1 if _repeats(before, after) else 1
        if streak >= _LOOP:
            return True
    return False


def _repeats(before: Step, after: Step) -> bool:
    if before.turn != after.turn or (before.parallel is not None and before.parallel == after.parallel):
        return False
    return before.is_error or _gist(before.arguments) == _gist(after.arguments)


def _gist(arguments: Any) -> Any:
    """A retry carries a fresh request id."""
    if not isinstance(arguments, dict):
        return arguments
    return {key: value for key, value in arguments.items() if not names_a_nonce(key)}


def order(scene: Scene) -> Iterator[Variable]:
    """For two tools, whose first call came first, among the runs that call both and not in parallel."""
    tools = scene.tools()
    numbers = {name: number for number, (name, _) in enumerate(tools)}
    firsts: list[int] = []
    for index in scene.whole.tolist():
        seen = set()
        steps = scene.layout.runs[index].steps
        for step in steps:
            if step.name in numbers and step.name not in seen and step.kind in ("tool", "retrieval"):
                seen.add(step.name)
                batch = step.parallel if step.parent is None else _batch(step, steps)
                firsts += (index, numbers[step.name], -1 if batch is None else batch)
    run, tool, group = indices(firsts).reshape(-1, 3).T
    early, late = [], []
    for gap in range(1, _ORDER_WINDOW):
        at = np.flatnonzero((run[:-gap] == run[gap:]) & ((group[:-gap] != group[gap:]) | (group[gap:] < 0)))
        early.append(at)
        late.append(at + gap)
    first, second, runs = tool[joined(early)], tool[joined(late)], run[joined(early)]
    forward = first < second
    pairs = np.minimum(first, second) * len(tools) + np.maximum(first, second)

    # Only a pair that comes both ways round within a task can show a change.
    tasks = len(scene.layout.names)
    cells = pairs * tasks + scene.layout.task[runs]
    contested = np.intersect1d(distinct(cells[forward]), distinct(cells[~forward]), assume_unique=True)
    found, sizes = np.unique(pairs[np.isin(cells, contested)], return_counts=True)
    for pair in found[np.argsort(-sizes, kind="stable")[:_MOST_ORDERS]].tolist():
        one, other = (tools[number][0] for number in divmod(pair, len(tools)))
        both = np.flatnonzero(pairs == pair)
        yield flag(runs[both[forward[both]]]).of(
            "order", one, "order", np.sort(runs[both]), tool=one, other=other
        )


def _batch(step: Step, steps: Sequence[Step]) -> int | None:
    """The outermost parallel group that a step is in or under, since branches interleave freely."""
    batch = step.parallel
    for _ in steps:
        if step.parent is None or not 0 <= step.parent < len(steps):
            break
        step = steps[step.parent]
        batch = batch if step.parallel is None else step.parallel
    return batch
