"""Which tools, subagents and skills a run calls: how often, in what order, and whether they fail or loop."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from agentdiff.diff.features.scene import Scene
from agentdiff.diff.features.variables import Variable, counted, flag, indices
from agentdiff.diff.stats.arrays import Ints, distinct, joined
from agentdiff.model.loops import FEWEST_ROUNDS, loops_in
from agentdiff.model.run import Step, is_provider_fault

_ORDER_WINDOW = 12
_MOST_ORDERS = 200


@dataclass(frozen=True, kw_only=True, eq=False)
class Looping(Variable):
    """Whether a tool is part of a loop."""

    rounds: Ints
    """For each of `runs`, the length of its longest such loop."""


def counts(scene: Scene) -> Iterator[Variable]:
    for (kind, name), calls in scene.calls.items():
        yield counted(calls.runs).of(kind, name, "calls", scene.whole, tool=name if kind == "tool" else None)


def errors(scene: Scene) -> Iterator[Variable]:
    """Errors count only among runs that made the call, so that fewer calls do not read as fewer errors."""
    for (kind, name), calls in scene.calls.items():
        failed = [run for run, step in zip(calls.runs, calls.steps, strict=True) if step.is_error]
        if failed and kind == "tool":
            yield counted(failed).of("error", name, "errors", distinct(indices(calls.runs)), tool=name)
    requests = (
        pair for found in scene.requests.values() for pair in zip(found.runs, found.steps, strict=True)
    )
    if failed := sorted([run for run, step in requests if _is_own_failure(step)]):
        yield counted(failed).of("error", "model request", "errors", scene.whole)


def _is_own_failure(request: Step) -> bool:
    """A provider's rate limit or outage is reported in a note, and is no change in the agent."""
    return request.is_error and not is_provider_fault(request.status_code)


def loops(scene: Scene) -> Iterator[Variable]:
    """A loop of several tools counts for each of them."""
    repeating: set[int] = set()
    unknown: dict[str, set[int]] = defaultdict(set)
    for name, calls in scene.tools():
        often = {run for run, times in Counter(calls.runs).items() if times >= FEWEST_ROUNDS}
        repeating |= often
        # Without arguments, three tries at one thing look like three different things.
        unknown[name] = often.intersection(
            run for run, step in zip(calls.runs, calls.steps, strict=True) if step.arguments is None
        )
    longest: dict[str, dict[int, int]] = defaultdict(dict)
    for index in sorted(repeating):
        run = scene.layout.runs[index]
        for loop in loops_in(run, scene.rules):
            for step in (run.steps[at] for at in loop.steps if run.steps[at].kind != "agent"):
                rounds = longest[step.name or step.kind]
                rounds[index] = max(rounds.get(index, 0), loop.rounds)
    for name, rounds in sorted(longest.items()):
        known = np.setdiff1d(scene.whole, indices(list(unknown[name] - rounds.keys())))
        variable = flag(list(rounds)).of("loop", name, "loop", known, tool=name)
        yield Looping(**vars(variable), rounds=indices(list(rounds.values())))


def order(scene: Scene) -> Iterator[Variable]:
    """Which of two tools was called first, among the runs that call both and not in parallel."""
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
