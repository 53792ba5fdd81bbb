"""The variables cut up by task. A cell is one label, or one number, in one task."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from itertools import pairwise
from typing import Self

import numpy as np

from agentdiff.diff.features.layout import Layout
from agentdiff.diff.features.variables import Variable
from agentdiff.diff.stats.arrays import Bools, Floats, Hashes, Ints, distinct, joined, sizes_of, starts_of
from agentdiff.diff.stats.permutation import Sums, count_sums, rank_sums

# How many times wider than the groups on either side of it a gap must be, to be loose and to be tight.
_LOOSE, _TIGHT = 0.75, 10
_LEAST_LOOSE_GAP = 0.5
_LABELS_AT_ONCE = 1_000_000
"""Counting takes some 50 bytes for each label of each run, so variables are counted a few at a time."""


@dataclass(frozen=True, kw_only=True)
class Cells:
    """In order of variable, label and task. The cells of one label over all tasks are a *test*."""

    variable: Ints
    code: Ints
    task: Ints
    n_base: Ints
    n_head: Ints
    base: Ints
    head: Ints
    """Runs that have the label. Zero for a number."""
    pattern: Hashes
    population: Hashes
    """Digests of which runs score what, and of which runs take part."""

    def __getitem__(self, kept: Bools) -> Self:
        return replace(self, **{field.name: getattr(self, field.name)[kept] for field in fields(self)})

    def __len__(self) -> int:
        return len(self.task)

    @cached_property
    def test(self) -> Ints:
        return (self.variable << 32) + self.code

    @cached_property
    def signature(self) -> Hashes:
        return signature(self.pattern, self.population)

    @cached_property
    def unsteady(self) -> Bools:
        """Whether a side disagrees with itself."""
        return np.asarray((self.base % self.n_base > 0) | (self.head % self.n_head > 0))

    def span(self, variable: int, code: int | None = None) -> Ints:
        """The indices of a variable's cells, or of one of its labels."""
        first = (variable << 32) + (code or 0)
        return np.arange(*np.searchsorted(self.test, [first, first + (1 << 32 if code is None else 1)]))


@dataclass(frozen=True)
class Tested:
    """The cells that vary, with their distributions under no change."""

    cells: Cells
    sums: Sums


def signature(pattern: Hashes, population: Hashes) -> Hashes:
    """Equal for features that divide the runs in the same way, and so are one test and not several."""
    return np.asarray(np.minimum(pattern, population - pattern) + population * np.uint64(0x9E3779B97F4A7C15))


def label_runs(layout: Layout, variables: Sequence[Variable]) -> tuple[Ints, Ints, Ints]:
    """Labels numbered across variables: each variable's first number, then every label beside each run."""
    size, offsets = len(layout.runs), np.cumsum([0, *(len(variable.labels) for variable in variables)])
    pairs = joined([(v.codes + first) * size + v.runs for v, first in zip(variables, offsets, strict=False)])
    label, run = np.divmod(distinct(pairs), size)
    return offsets, label, run


def count_labels(layout: Layout, variables: Sequence[Variable]) -> Cells:
    """Each label in each task that has it, where both sides have something to say."""
    ends = np.cumsum([len(variable.runs) for variable in variables], dtype=np.int64)
    cuts, hashes = [0, *starts_of(ends // _LABELS_AT_ONCE)[1:].tolist(), len(variables)], _hashes(layout)
    parts = [_counted(layout, variables[start:end], start, hashes) for start, end in pairwise(cuts)]
    return Cells(**{f.name: np.concatenate([getattr(part, f.name) for part in parts]) for f in fields(Cells)})


def _counted(layout: Layout, variables: Sequence[Variable], first: int, hashes: Hashes) -> Cells:
    """`first` is the number of the first of these variables."""
    tasks = len(layout.names)
    offsets, label, run = label_runs(layout, variables)
    starts = starts_of(label * tasks + layout.task[run])
    variable = np.searchsorted(offsets, label[starts], side="right") - 1
    task = layout.task[run[starts]]
    head = np.add.reduceat(layout.is_head[run].astype(np.int64), starts)

    # Many variables are observed in the very same runs, which are then counted once.
    shared = {id(v.observed): v.observed for v in variables if len(v.labels)}
    numbers = {key: number for number, key in enumerate(shared)}
    members = joined(list(shared.values()))
    groups = joined([number * tasks + layout.task[runs] for number, runs in enumerate(shared.values())])
    bounds = starts_of(groups)
    group_of = np.array([numbers.get(id(v.observed), 0) for v in variables], dtype=np.int64)
    at = np.searchsorted(groups[bounds], group_of[variable] * tasks + task)
    n_head = np.add.reduceat(layout.is_head[members].astype(np.int64), bounds)[at]
    cells = Cells(
        variable=first + variable,
        code=label[starts] - offsets[variable],
        task=task,
        n_base=sizes_of(bounds, len(members))[at] - n_head,
        n_head=n_head,
        base=sizes_of(starts, len(run)) - head,
        head=head,
        pattern=np.add.reduceat(hashes[run], starts),
        population=np.add.reduceat(hashes[members], bounds)[at],
    )
    return cells[(cells.n_base > 0) & (cells.n_head > 0)]


def weigh_labels(counts: Cells) -> Tested:
    cells = counts[counts.base + counts.head < counts.n_base + counts.n_head]
    return Tested(cells, count_sums(cells.n_base, cells.n_head, cells.base, cells.head))


class Ranking:
    """Every number, in order within its task."""

    def __init__(self, layout: Layout, variables: Sequence[Variable]) -> None:
        self._layout, self._variables = layout, variables
        tasks = len(layout.names)
        keys, runs, values = [], [], [np.zeros(0)]
        for number, variable in enumerate(variables):
            if variable.numbers is not None:
                order = np.lexsort((variable.numbers, layout.task[variable.observed]))
                runs.append(variable.observed[order])
                keys.append(number * tasks + layout.task[runs[-1]])
                values.append(variable.numbers[order])
        key, run, value = joined(keys), joined(runs), np.concatenate(values)
        starts = starts_of(key)
        size = sizes_of(starts, len(key))
        n_head = np.add.reduceat(layout.is_head[run].astype(np.int64), starts)
        kept = np.repeat((n_head > 0) & (n_head < size) & (value[starts] < value[starts + size - 1]), size)
        self._run, self._value, self._starts = run[kept], value[kept], starts_of(key[kept])
        self._size = sizes_of(self._starts, len(self._run))
        self._variable, self._task = np.divmod(key[kept][self._starts], max(tasks, 1))

    def tested(self) -> Tested:
        is_head, hashes = self._layout.is_head[self._run], _hashes(self._layout)[self._run]
        n_head = np.add.reduceat(is_head.astype(np.int64), self._starts)
        level = np.cumsum(np.diff(self._value, prepend=0) != 0)
        level = (level - np.repeat(level[self._starts], self._size)).astype(np.uint64)
        zeros = np.zeros(len(n_head), dtype=np.int64)
        cells = Cells(
            variable=self._variable,
            code=zeros,
            task=self._task,
            n_base=self._size - n_head,
            n_head=n_head,
            base=zeros,
            head=zeros,
            pattern=np.add.reduceat(hashes * level, self._starts),
            population=np.add.reduceat(hashes, self._starts),
        )
        return Tested(cells, rank_sums(self._value, is_head, self._starts))

    def gaps(self) -> dict[Variable, int]:
        """Numbers that fall into two groups within a task, as the label "high", each with its source.

        A label can share a test with the tool call that causes the gap, and can be steady. Ranks can do
        neither. Groups that are not tight count as volatile.
        """
        metrics = [variable.metric for variable in self._variables]
        margin = np.array([metric.margin if metric else 0 for metric in metrics])[self._variable]
        floor = np.array([metric.floor if metric else 0 for metric in metrics])[self._variable]
        drifts = np.array([bool(metric and metric.drift) for metric in metrics], dtype=bool)[self._variable]
        first, last = self._starts, self._starts + self._size - 1
        positive = np.repeat(self._value[first] > 0, self._size)
        scaled = np.where(positive, np.log(self._value.clip(1e-300)), self._value)
        steps = np.diff(scaled, append=0)
        steps[last] = -1
        widest = np.maximum.reduceat(steps, first)
        candidates = np.flatnonzero(steps == np.repeat(widest, self._size))
        at = candidates[np.searchsorted(candidates, first)].clip(max=last - 1)
        width = np.maximum(scaled[at] - scaled[first], scaled[last] - scaled[at + 1])
        gap, below = self._value[at + 1] - self._value[at], np.abs(self._value[at])
        matters = (gap >= floor) & (gap >= margin * below) & (self._size >= 6)
        tight = matters & (widest >= _TIGHT * width) & ~drifts
        loose = matters & ~tight & (widest >= _LOOSE * width) & (gap >= _LEAST_LOOSE_GAP * below)
        high = np.arange(len(self._run)) > np.repeat(at, self._size)
        return self._as_labels(tight, high, volatile=False) | self._as_labels(loose, high, volatile=True)

    def _as_labels(self, chosen: Bools, high: Bools, *, volatile: bool) -> dict[Variable, int]:
        rows = np.flatnonzero(np.repeat(chosen, self._size))
        owner = np.repeat(self._variable, self._size)[rows]
        starts, found = starts_of(owner), {}
        for source, part in zip(owner[starts].tolist(), np.split(rows, starts[1:]), strict=False):
            runs = self._run[part[high[part]]]
            labels = replace(
                self._variables[source],
                observed=np.sort(self._run[part]),
                runs=runs,
                codes=np.zeros(len(runs), dtype=np.int64),
                labels=("high",),
                numbers=None,
                volatile=volatile,
            )
            found[labels] = source
        return found


def least_by(keys: Hashes, values: Floats) -> tuple[Ints, Floats]:
    """One index for each distinct key, and for every element the least value among those with its key."""
    _, first, inverse = np.unique(keys, return_index=True, return_inverse=True)
    least = np.full(len(first), np.inf)
    np.minimum.at(least, inverse, values)
    return first, least[inverse]


def _hashes(layout: Layout) -> Hashes:
    return np.random.default_rng(0).integers(0, 2**64, len(layout.runs), dtype=np.uint64)
