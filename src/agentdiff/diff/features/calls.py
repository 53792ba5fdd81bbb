"""Which tools, subagents and skills a run calls: how often, in what order, and whether they fail or loop."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from agentdiff.diff.features.indexed_runs import IndexedRuns
from agentdiff.diff.features.variables import Variable, counted, flag, indices
from agentdiff.diff.stats.arrays import Bools, Ints, distinct, in_both, joined, sizes_of, starts_of, without
from agentdiff.model.loops import FEWEST_ROUNDS
from agentdiff.model.run import is_provider_fault
from agentdiff.model.settings import ArgumentRule
from agentdiff.model.summaries import loop_outlines
from agentdiff.model.table import Coded, RunTable
from agentdiff.model.values import rules_for

_ORDER_WINDOW = 12
_MOST_ORDERS = 200


@dataclass(frozen=True, kw_only=True, eq=False)
class Looping(Variable):
    """Whether a tool is part of a loop."""

    rounds: Ints
    """For each of `runs`, the length of its longest such loop."""


def counts(indexed: IndexedRuns) -> Iterator[Variable]:
    for (kind, name), calls in indexed.calls.items():
        yield counted(calls.runs).of(
            kind, name, "calls", indexed.whole, tool=name if kind == "tool" else None
        )


def errors(indexed: IndexedRuns) -> Iterator[Variable]:
    """Errors count only among runs that made the call, so that fewer calls do not read as fewer errors."""
    for (kind, name), calls in indexed.calls.items():
        if kind == "tool" and calls.failed.any():
            yield counted(calls.runs[calls.failed]).of(
                "error", name, "errors", distinct(calls.runs), tool=name
            )
    # A provider's rate limit or outage is reported in a note, and is no change in the agent.
    failed = [
        requests.steps.take(requests.failed)
        for requests in indexed.requests.values()
        if requests.failed.any()
    ]
    own = joined(
        [indices(steps.run[~steps.column("status_code").test(is_provider_fault)]) for steps in failed]
    )
    if len(own):
        yield counted(np.sort(own)).of("error", "model request", "errors", indexed.whole)


def loops(indexed: IndexedRuns) -> Iterator[Variable]:
    """A loop of several tools counts for each of them."""
    layout, often = indexed.layout, {}
    for name, calls in indexed.tools():
        starts = starts_of(calls.runs)
        often[name] = calls.runs[starts[sizes_of(starts, len(calls.runs)) >= FEWEST_ROUNDS]]
    repeating = distinct(joined(list(often.values())))
    found = loops_of(layout.runs.take(repeating), indexed.rules)
    for name in sorted({name for own in found.values for tools, _ in own for name in tools}):
        longest = [max((rounds for tools, rounds in own if name in tools), default=0) for own in found.values]
        rounds = indices(longest)[found.codes]
        looping, calls = repeating[rounds > 0], indexed.calls["tool", name]
        # Without arguments, three tries at one thing look like three different things.
        unknown = in_both(often[name], calls.runs[~calls.steps.known("arguments")])
        known = without(indexed.whole, without(unknown, looping))
        yield Looping(
            **vars(flag(looping).of("loop", name, "loop", known, tool=name)), rounds=rounds[rounds > 0]
        )


def loops_of(runs: RunTable, rules: Sequence[ArgumentRule]) -> Coded:
    """Each run's `loop_outlines`. The stored ones hold unless the run repeats a call that has a rule."""
    stored = runs.column(loop_outlines)
    if not rules:
        return stored
    steps = runs.steps()
    calls = steps.take(steps.column("kind").test("llm".__ne__))
    names = calls.column("name")
    has_rule = names.test(lambda name: rules_for(name, rules))
    keys, times = np.unique(indices(calls.run[has_rule]) << 32 | names.codes[has_rule], return_counts=True)
    redone, rows = distinct(keys[times >= FEWEST_ROUNDS] >> 32), np.arange(len(runs))
    rows[redone] = len(runs) + np.arange(len(redone))
    return Coded.joined([stored, runs.take(redone).column(partial(loop_outlines, rules=rules))]).take(rows)


def order(indexed: IndexedRuns) -> Iterator[Variable]:
    """Which of two tools was called first, among the runs that call both and not in parallel."""
    tools, tasks = indexed.tools(), len(indexed.layout.names)
    firsts = [calls.places[starts_of(calls.runs)] for _, calls in tools]
    places = joined(firsts)
    in_order = np.argsort(places, kind="stable")
    tool, places = np.repeat(np.arange(len(tools)), list(map(len, firsts)))[in_order], places[in_order]
    run, group = indexed.steps.run[places], _batches(indexed, places)

    def pairs_of_tools() -> Iterator[tuple[Ints, Ints, Bools]]:
        """Runs, each beside a pair of tools that it called, and whether it did so in alphabetical order."""
        for gap in range(1, min(_ORDER_WINDOW, len(tools))):
            at = np.flatnonzero(
                (run[:-gap] == run[gap:]) & ((group[:-gap] != group[gap:]) | (group[gap:] < 0))
            )
            first, second = tool[at], tool[at + gap]
            yield (
                indices(run[at]),
                np.minimum(first, second) * len(tools) + np.maximum(first, second),
                first < second,
            )

    # Only a pair that comes both ways round within a task can show a change.
    ways = [
        distinct((pairs * tasks + indexed.layout.task[runs]) * 2 + forward)
        for runs, pairs, forward in pairs_of_tools()
    ]
    cells = distinct(joined(ways)) // 2
    if not len(contested := cells[1:][cells[1:] == cells[:-1]]):
        return
    kept = []
    for columns in pairs_of_tools():
        wanted = np.isin(columns[1], distinct(contested // tasks))
        kept.append([column[wanted] for column in columns])
    runs, pairs, forward = map(np.concatenate, zip(*kept, strict=True))
    found, sizes = np.unique(
        pairs[np.isin(pairs * tasks + indexed.layout.task[runs], contested)], return_counts=True
    )
    for pair in found[np.argsort(-sizes, kind="stable")[:_MOST_ORDERS]].tolist():
        one, other = (tools[number][0] for number in divmod(pair, len(tools)))
        both = np.flatnonzero(pairs == pair)
        yield flag(runs[both[forward[both]]]).of(
            "order", one, "order", np.sort(runs[both]), tool=one, other=other
        )


def _batches(indexed: IndexedRuns, places: Ints) -> Ints:
    """The outermost parallel group that each step is in or under, or -1. Branches interleave freely."""
    batch = np.full(len(places), -1)
    if not indexed.steps.known("parallel").any():
        return batch
    parallel, inside = np.nan_to_num(indexed.steps.numbers("parallel"), nan=-1), np.arange(len(places))
    while len(inside):
        batch[inside] = np.where(parallel[places] < 0, batch[inside], parallel[places])
        places = indices(indexed.parents[places])
        inside, places = inside[places >= 0], places[places >= 0]
    return batch
