"""What tools answer. A result is compared only with those of the same call, made in the same circumstances.

Otherwise an agent that asks for something else, or that changed something first, would read as a change in
the tool. Results are told apart by their digests, and each different one is read and parsed once.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from agentdiff.diff.features.arguments import Column, variables_of
from agentdiff.diff.features.indexed_runs import IndexedRuns
from agentdiff.diff.features.like_calls import Compared, answered_calls, comparable
from agentdiff.diff.features.variables import Variable, flag, indices
from agentdiff.diff.stats.arrays import Bools, Ints, distinct, joined, mixed, numbered, starts_of
from agentdiff.model.summaries import answers_with_error, result_digest
from agentdiff.model.table import Coded
from agentdiff.model.values import ArgumentValue, ValueType, is_bookkeeping, is_clipped, values_by_path
from agentdiff_collector.normalize.values import parsed

_MOST_PATHS = 200
_TEXTS_AT_ONCE = 250_000
"""Tools are read together up to this many different results, since each read passes over all of a table."""
_ROOT = "result"
"""A result is read under this key, so that its own keys are hidden if they are users' data."""
_NUMBER = re.compile(r"-?\d{1,15}(?:\.\d+)?")


class _Results(NamedTuple):
    """The compared calls of one tool."""

    tool: str
    calls: Compared
    codes: Ints
    """For each call, the number of its result among the different ones."""
    firsts: Ints
    """For each different result, the index in `IndexedRuns.steps` of a call that has it."""


def tool_results(indexed: IndexedRuns) -> Iterator[Variable]:
    answered = answered_calls(indexed)
    every = joined([calls.places for calls in answered.values()])
    digests, errs = np.zeros(len(indexed.steps), np.int64), np.zeros(len(indexed.steps), bool)
    digests[every] = indexed.steps.take(every).numbers(result_digest)
    errs[every] = indexed.steps.take(every).column(answers_with_error).test(bool)
    found: dict[str, list[Variable]] = {tool: [] for tool in answered}
    varying = []
    for tool, own in found.items():
        calls = answered.pop(tool)
        runs = indices(indexed.steps.run[calls.places])
        if len(erring := distinct(runs[errs[calls.places]])):
            own.append(flag(erring).of("result", tool, "errors", distinct(runs), tool=tool))
        compared = comparable(indexed, calls)
        if _differ_within(compared.groups, digests[compared.places]):
            codes, firsts = numbered(digests[compared.places])
            compared = compared._replace(has_values=compared.has_values & ~errs[compared.places])
            varying.append(_Results(tool, compared, codes, compared.places[firsts]))
    del every, digests, errs
    for results, texts in _with_texts(indexed, varying):
        found[results.tool] += _variables(indexed, results, texts)
    return chain.from_iterable(found.values())


def result_values(output: str) -> list[ArgumentValue]:
    """The value at every path of a result. One that is not JSON has only the empty path."""
    return [ArgumentValue(_own_path(path), *rest) for path, *rest in _values(output, False)]


def _differ_within(groups: Ints, values: Ints) -> bool:
    some_value = np.zeros(int(groups.max(initial=0)) + 1, dtype=values.dtype)
    some_value[groups] = values
    return bool((some_value[groups] != values).any())


def _with_texts(indexed: IndexedRuns, waiting: list[_Results]) -> Iterator[tuple[_Results, list[str]]]:
    """Each with its different results. `waiting` is emptied as it goes, to free its memory."""
    while waiting:
        sizes = np.cumsum([len(results.firsts) for results in waiting])
        together = max(int(np.searchsorted(sizes, _TEXTS_AT_ONCE)), 1)
        places = joined([results.firsts for results in waiting[:together]])
        texts = indexed.steps.take(places).tolist("output")
        for end in sizes[:together].tolist():
            results = waiting.pop(0)
            yield results, texts[end - len(results.firsts) : end]


def _variables(indexed: IndexedRuns, results: _Results, texts: list[str]) -> Iterator[Variable]:
    tool, runs = results.tool, indices(indexed.steps.run[results.calls.places])
    task = indexed.layout.task[runs]
    # JSON that was clipped cannot be parsed, which is no change of shape.
    is_cut = np.array(list(map(is_clipped, texts)), dtype=bool)[results.codes]
    as_text, has_values = np.bincount(task, is_cut)[task] > 0, results.calls.has_values
    readings, firsts = numbered(4 * results.codes + 2 * as_text + has_values)
    outputs = map(texts.__getitem__, results.codes[firsts].tolist())
    parts = _parts(map(_values, outputs, as_text[firsts].tolist()), has_values[firsts])
    columns = _columns(parts, readings, runs, results.calls.groups)
    for variable in variables_of(indexed, tool, columns):
        path = _own_path(variable.path or "")
        subject = f"{tool}.{path}".replace(".[", "[") if path else tool
        metric = variable.metric and replace(variable.metric, name=subject, kind="result", label=path)
        yield replace(variable, kind="result", subject=subject, path=path, metric=metric)


class _Parts(NamedTuple):
    """A row for the value at each path of each reading. A reading is one result, read in one way."""

    readings: Ints
    paths: Coded
    types: Coded
    values: Coded


def _parts(readings: Iterable[Sequence[tuple[str, ValueType, Any]]], has_values: Bools) -> _Parts:
    sizes: list[int] = []
    cells: list[Any] = []
    for reading in readings:
        sizes.append(len(reading))
        for part in reading:
            cells += part
    owner = np.repeat(np.arange(len(sizes)), sizes)
    paths, types, values = (Coded.of(cells[at::3]) for at in range(3))
    if not (known := has_values[owner] & ~paths.test(is_bookkeeping)).all():
        hidden = Coded.joined([values, Coded.repeated(None, 1)])
        values = Coded(np.where(known, hidden.codes[:-1], hidden.codes[-1]), hidden.values)
    return _Parts(owner, paths, types, values)


def _columns(parts: _Parts, readings: Ints, runs: Ints, groups: Ints) -> dict[str, Column]:
    """`readings`, `runs` and `groups` are each call's."""
    owner, paths, types, values = parts
    count = int(owner[-1]) + 1
    pairs = numbered(groups * count + readings)[1]
    columns = {
        "": Column(runs, Coded.repeated("object", len(runs)), Coded.repeated(None, len(runs)), is_steady=True)
    }
    for _, (path, rows) in zip(range(_MOST_PATHS - 1), paths.groups(), strict=False):
        starts, content = starts_of(owner[rows]), np.zeros(count, dtype=np.uint64)
        content[owner[rows[starts]]] = np.add.reduceat(mixed(values.codes[rows], types.codes[rows]), starts)
        is_steady = not _differ_within(groups[pairs], content[readings[pairs]].view(np.int64))
        if len(rows) == len(starts) == count:
            own, at = runs, readings
        else:
            sizes = np.bincount(owner[rows], minlength=count)
            counts = sizes[readings]
            shifts = (np.cumsum(sizes) - sizes)[readings] - (np.cumsum(counts) - counts)
            own, at = np.repeat(runs, counts), np.repeat(shifts, counts) + np.arange(counts.sum())
        columns[path] = Column(
            own, _expanded(types.take(rows), at), _expanded(values.take(rows), at), is_steady
        )
    return columns


def _expanded(column: Coded, rows: Ints) -> Coded:
    """A quicker `take`, for `rows` in which every row of the column comes, and first comes in order."""
    if len(column.values) == 1:
        return Coded.repeated(column.values[0], len(rows))
    return Coded(column.codes[rows], column.values)


def _values(output: str, as_text: bool) -> Sequence[tuple[str, ValueType, Any]]:
    whole = output if as_text else float(output) if _NUMBER.fullmatch(output) else parsed(output)
    return ((_ROOT, "text", whole),) if isinstance(whole, str) else values_by_path({_ROOT: whole})[1:]


def _own_path(path: str) -> str:
    return path.removeprefix(_ROOT).removeprefix(".")
