"""Finds the calls of a tool that different runs made alike, so that their results can be compared.

Calls are known by 64-bit digests, and the digest of a collection is the sum of its members' digests.
"""

import re
from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np

from agentdiff.diff.features.indexed_runs import IndexedRuns
from agentdiff.diff.features.readings import is_prose
from agentdiff.diff.features.variables import indices
from agentdiff.diff.stats.arrays import (
    Bools,
    Hashes,
    Ints,
    mixed,
    numbered,
    positions_in,
    sizes_of,
    starts_of,
)
from agentdiff.model.actions import only_reads
from agentdiff.model.table import Coded
from agentdiff.model.values import argument_values, is_nonce
from agentdiff_collector.masks import masked

_DIGITS = re.compile(r"\d+")


class Calls(NamedTuple):
    """Some calls of one tool, in the order of their runs."""

    places: Ints
    """Their indices in `IndexedRuns.steps`."""
    same: Hashes
    """Equal for calls with the same arguments, after the same calls of tools that may change something.
    A run that makes such a call twice has another digest for the second."""
    alike: Hashes
    """Equal for calls whose arguments differ only in free text and in digits."""


class Compared(NamedTuple):
    """The calls of one tool whose results are compared."""

    places: Ints
    groups: Ints
    """Equal for the calls of a task that stand for one and the same call."""
    has_values: Bools
    """Whether the values in a call's result can be compared, as well as its shape."""


def call_key(arguments: Any) -> Hashable:
    """The arguments of a single call, without request ids and the like."""
    return frozenset(
        (path, _stable(value)) for path, _, value in argument_values(arguments) if not is_nonce(path)
    )


def answered_calls(indexed: IndexedRuns) -> dict[str, Calls]:
    """By tool, the calls that succeeded, and whose arguments and results were both captured."""
    tools, steps, places = indexed.tools(), indexed.steps, indexed.tool_places
    is_answered = steps.take(places).known("output")
    if not is_answered.any():
        return {}
    has_arguments, exact, without_prose, alike = _argument_digests(indexed, places)
    # No later detector reads these, and they hold every different argument.
    del indexed.passed
    rows = [np.searchsorted(places, calls.places) for _, calls in tools]
    may_change = np.zeros(len(places), dtype=bool)
    for number, ((tool, _), own) in enumerate(zip(tools, rows, strict=True)):
        may_change[own] = not only_reads(tool)
        without_prose[own] = mixed(without_prose[own], np.array([number]))
    runs = indices(steps.run[places])
    same = mixed(exact, _changes_before(runs, without_prose, may_change))
    found = {}
    for (tool, calls), own in zip(tools, rows, strict=True):
        if len(kept := own[has_arguments[own] & is_answered[own] & ~calls.failed]):
            found[tool] = Calls(
                places[kept], mixed(same[kept], _repeats(runs[kept], same[kept])), alike[kept]
            )
    return found


def comparable(indexed: IndexedRuns, calls: Calls) -> Compared:
    """In each task: the call that most runs make, and any other that all of those runs make too.

    Where few runs share a call, it is each run's first of the calls that are most often alike.
    """
    runs = indices(indexed.steps.run[calls.places])
    starts = starts_of(indexed.layout.task[runs])
    task = np.repeat(np.arange(len(starts)), sizes_of(starts, len(runs)))
    groups, is_commonest = _commonest(task, starts, calls.same)
    makers, callers = np.bincount(task, is_commonest), np.bincount(task[starts_of(runs)])
    is_maker = np.zeros(len(indexed.layout.runs), dtype=bool)
    is_maker[runs[is_commonest]] = True
    has_values = (makers >= np.maximum(callers / 4, 2))[task]
    kept = has_values & is_maker[runs] & (np.bincount(groups, is_maker[runs])[groups] == makers[task])
    if not has_values.all():
        usual = np.flatnonzero(_commonest(task, starts, calls.alike)[1] & ~has_values)
        kept[usual[starts_of(runs[usual])]] = True
        groups = np.where(has_values, groups, len(groups) + task)
    return Compared(calls.places[kept], groups[kept], has_values[kept])


def _commonest(task: Ints, starts: Ints, digests: Hashes) -> tuple[Ints, Bools]:
    """A number for each digest of each task, and which rows have their task's commonest, or first, one."""
    groups, _ = numbered(mixed(digests, task))
    sizes = np.bincount(groups)[groups]
    largest = np.flatnonzero(sizes == np.maximum.reduceat(sizes, starts)[task])
    return groups, groups == groups[largest[starts_of(task[largest])]][task]


def _argument_digests(indexed: IndexedRuns, places: Ints) -> tuple[Bools, Hashes, Hashes, Hashes]:
    """For each call: whether it has arguments, and digests of them, without free text, and of their form."""
    passed = indexed.passed
    stable = list(map(_stable, passed.values.values))
    prose = np.array(list(map(is_prose, stable)), dtype=bool)
    forms = ["" if free else _DIGITS.sub("", str(value)) for value, free in zip(stable, prose, strict=True)]
    starts = starts_of(passed.calls)
    rows = np.searchsorted(places, passed.calls[starts])
    of_paths = mixed(np.arange(len(passed.paths.values)), np.array([0])) | np.uint64(1)
    of_paths[list(map(is_nonce, passed.paths.values))] = 0

    def summed(of_values: Hashes) -> Hashes:
        each, sums = of_values[passed.values.codes], np.zeros(len(places), dtype=np.uint64)
        each *= of_paths[passed.paths.codes]
        sums[rows] = np.add.reduceat(each, starts)
        return sums

    has_arguments = np.zeros(len(places), dtype=bool)
    has_arguments[rows] = True
    exact, alike = (mixed(Coded.of(values).codes, np.array([1])) for values in (stable, forms))
    return has_arguments, summed(exact), summed(exact * ~prose), summed(alike)


def _stable(value: Any) -> Any:
    return masked(value) if isinstance(value, str) else value


def _changes_before(runs: Ints, digests: Hashes, may_change: Bools) -> Hashes:
    """For each call, a digest of the different calls before it in its run that may have changed something."""
    changes = np.zeros(len(runs), dtype=np.uint64)
    changes[may_change] = digests[may_change] * (_repeats(runs[may_change], digests[may_change]) == 0)
    before, starts = np.cumsum(changes) - changes, starts_of(runs)
    return np.asarray(before - np.repeat(before[starts], sizes_of(starts, len(runs))))


def _repeats(runs: Ints, digests: Hashes) -> Ints:
    """For each row, how many earlier rows of its run have the same digest."""
    # With the run in its highest bits a key is nearly in order, which is quick to sort.
    bits = max(int(runs.max(initial=0)).bit_length(), 1)
    keys = runs.astype(np.uint64) << np.uint64(64 - bits) | digests >> np.uint64(bits)
    order, repeats = np.argsort(keys, kind="stable"), np.zeros(len(runs), dtype=np.int64)
    repeats[order] = positions_in(starts_of(keys[order]), len(runs))
    return repeats
