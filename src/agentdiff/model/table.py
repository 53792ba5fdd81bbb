"""Many runs, read a column at a time. Counting on columns is what keeps a million runs cheap.

A `RunTable` is a sequence of runs that builds a `Run` only when one is asked for. It stands either over runs
that are in memory already or over a store's derived tables, and whoever reads it cannot tell which.
Every field of `Run` and of `Step` is a column of the same name.
"""

from abc import ABC, abstractmethod
from bisect import bisect_right
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from hashlib import blake2b
from itertools import chain, pairwise
from operator import attrgetter
from typing import Any, Self, overload

import numpy as np
from numpy.typing import NDArray

from agentdiff.model.run import Run

Indices = NDArray[np.integer[Any]]

_BUILT_AT_ONCE = 5000


def _responses(run: Run) -> int | None:
    """A digest of the ids of the run's model responses, if every request has one."""
    ids = [step.response_id for step in run.steps if step.kind == "llm"]
    if not ids or not all(ids):
        return None
    # It is short enough for a float to hold it exactly.
    return int.from_bytes(blake2b(repr(ids).encode(), digest_size=7).digest()) >> 3


def _models(run: Run) -> tuple[str, ...]:
    """The models that the run asked, in the order of their first use."""
    return tuple(dict.fromkeys(step.name for step in run.steps if step.kind == "llm" and step.name))


COMPUTED: dict[str, Callable[[Run], Any]] = {"responses": _responses, "models": _models}
"""Further columns of a run. A store works each out once, and takes its type from the return annotation."""


@dataclass(frozen=True)
class Coded:
    """A column as its different values, in the order that they first appear, and each row's index in them.

    None is a value like any other. Equal values may be one object, so none may be changed.
    """

    codes: Indices
    values: list[Any]

    @classmethod
    def of(cls, values: Sequence[Any]) -> "Coded":
        try:
            numbers = {value: code for code, value in enumerate(dict.fromkeys(values))}
        except TypeError:
            return cls(np.arange(len(values)), list(values))
        return cls(np.fromiter(map(numbers.__getitem__, values), np.int32, len(values)), list(numbers))

    def tolist(self) -> list[Any]:
        return list(map(self.values.__getitem__, self.codes.tolist()))

    def map(self, read: Callable[[Any], Any]) -> "Coded":
        """The column of `read(value)`, which is called once for each different value."""
        mapped = Coded.of(list(map(read, self.values)))
        return Coded(mapped.codes[self.codes], mapped.values)

    def test(self, holds: Callable[[Any], object]) -> NDArray[np.bool_]:
        """For each row, whether `holds` is true of its value."""
        return np.array([bool(holds(value)) for value in self.values], dtype=bool)[self.codes]

    def take(self, rows: Indices | NDArray[np.bool_]) -> "Coded":
        """Those rows alone, without the values that none of them has."""
        codes = self.codes[rows]
        first = np.full(len(self.values), len(codes))
        np.minimum.at(first, codes, np.arange(len(codes)))
        kept = np.argsort(first)[: np.count_nonzero(first < len(codes))]
        renumbered = np.zeros(len(self.values), dtype=np.int32)
        renumbered[kept] = np.arange(len(kept))
        return Coded(renumbered[codes], list(map(self.values.__getitem__, kept.tolist())))


class Columns(ABC):
    """The rows of one kind in one part of a table. `rows` are always ascending."""

    size: int

    @abstractmethod
    def coded(self, field: str, rows: Indices) -> Coded: ...

    @abstractmethod
    def numbers(self, field: str, rows: Indices) -> NDArray[np.float64]: ...

    @abstractmethod
    def known(self, field: str, rows: Indices) -> NDArray[np.bool_]: ...


class Part(ABC):
    """Some runs, and their steps one run after another."""

    @property
    @abstractmethod
    def runs(self) -> Columns: ...

    @property
    @abstractmethod
    def steps(self) -> Columns: ...

    @property
    @abstractmethod
    def step_counts(self) -> Indices: ...

    @abstractmethod
    def build(self, rows: Indices) -> list[Run]: ...


class Rows:
    """Some rows of several parts, in any order."""

    def __init__(self, columns: Sequence[Columns], rows: Indices) -> None:
        self._columns, self.rows = columns, rows
        self._bounds = np.cumsum([0, *(part.size for part in columns)]).tolist()

    def __len__(self) -> int:
        return len(self.rows)

    def column(self, field: str) -> Coded:
        codes = np.zeros(self._bounds[-1], dtype=np.int32)
        values: list[Any] = []
        numbers: dict[Hashable, int] = {}
        for at, start, rows in self._by_part():
            own = self._columns[at].coded(field, rows)
            shared = []
            for value in own.values:
                shared.append(numbers.setdefault(value if type(value) is str else _key(value), len(values)))
                if len(numbers) > len(values):
                    values.append(value)
            codes[start + rows] = np.array(shared, dtype=np.int32)[own.codes]
        return Coded(codes, values).take(self.rows)

    def numbers(self, field: str) -> NDArray[np.float64]:
        """A column of numbers or booleans. What was not reported is NaN."""
        found = np.zeros(self._bounds[-1])
        for at, start, rows in self._by_part():
            found[start + rows] = self._columns[at].numbers(field, rows)
        return found[self.rows]

    def known(self, field: str) -> NDArray[np.bool_]:
        """For each row, whether the field is not None. That is cheaper than reading long texts."""
        found = np.zeros(self._bounds[-1], dtype=bool)
        for at, start, rows in self._by_part():
            found[start + rows] = self._columns[at].known(field, rows)
        return found[self.rows]

    def _by_part(self) -> Iterator[tuple[int, int, Indices]]:
        """Each part that holds some of the rows: its number, where it starts, and those rows within it."""
        wanted = np.zeros(self._bounds[-1], dtype=bool)
        wanted[self.rows] = True
        for at, (start, end) in enumerate(pairwise(self._bounds)):
            if len(rows := np.flatnonzero(wanted[start:end])):
                yield at, start, rows


def _key(value: Any) -> Hashable:
    """What equal values share. It keeps 1, 1.0 and True apart, and works for dicts and lists too."""
    return type(value).__name__, repr(value) if isinstance(value, dict | list | tuple) else value


class StepTable(Rows):
    """Steps in the order of their runs, and within a run in the order that they began."""

    def __init__(self, columns: Sequence[Columns], rows: Indices, run: Indices) -> None:
        super().__init__(columns, rows)
        self.run = run
        """For each step, the index of its run in the table that it came from."""

    def take(self, steps: Indices | NDArray[np.bool_]) -> Self:
        return type(self)(self._columns, self.rows[steps], self.run[steps])


class RunTable(Rows, Sequence[Run]):
    """Reading a column is quick. Iterating builds every run, so keep that for the few that are shown."""

    def __init__(self, parts: Sequence[Part], rows: Indices | None = None) -> None:
        self.parts = parts
        every = np.arange(sum(part.runs.size for part in parts)) if rows is None else rows
        super().__init__([part.runs for part in parts], every)

    @classmethod
    def of(cls, runs: Iterable[Run]) -> "RunTable":
        return runs if isinstance(runs, RunTable) else cls([_RunsInMemory(list(runs))])

    def __add__(self, other: Iterable[Run]) -> "RunTable":
        more = RunTable.of(other)
        if more.parts is self.parts:
            return RunTable(self.parts, np.concatenate([self.rows, more.rows]))
        return RunTable([*self.parts, *more.parts], np.concatenate([self.rows, more.rows + self._bounds[-1]]))

    def take(self, runs: Indices | NDArray[np.bool_] | slice) -> "RunTable":
        return RunTable(self.parts, self.rows[runs])

    @overload
    def __getitem__(self, at: int) -> Run: ...

    @overload
    def __getitem__(self, at: slice) -> "RunTable": ...

    def __getitem__(self, at: int | slice) -> "Run | RunTable":
        if isinstance(at, slice):
            return self.take(at)
        part, row = self.locate(at)
        return part.build(np.array([row]))[0]

    def __iter__(self) -> Iterator[Run]:
        for start in range(0, len(self), _BUILT_AT_ONCE):
            rows = self.rows[start : start + _BUILT_AT_ONCE]
            ordered = np.unique(rows)
            cuts = np.searchsorted(ordered, self._bounds).tolist()
            built = chain.from_iterable(
                part.build(ordered[first:last] - offset)
                for part, offset, (first, last) in zip(self.parts, self._bounds, pairwise(cuts), strict=False)
                if first < last
            )
            yield from map(dict(zip(ordered.tolist(), built, strict=True)).__getitem__, rows.tolist())

    def locate(self, at: int) -> tuple[Part, int]:
        """The part that holds a run, and the run's row in it."""
        row = int(self.rows[at])
        number = bisect_right(self._bounds, row) - 1
        return self.parts[number], row - self._bounds[number]

    @cached_property
    def step_counts(self) -> Indices:
        return self._all_step_counts()[self.rows]

    def steps(self) -> StepTable:
        every, counts = self._all_step_counts(), self.step_counts
        shifts = (np.cumsum(every) - every)[self.rows] - (np.cumsum(counts) - counts)
        kind = np.int32 if max(every.sum(), counts.sum()) < 2**31 else np.int64
        rows = np.repeat(shifts.astype(kind), counts)
        rows += np.arange(len(rows), dtype=kind)
        run = np.repeat(np.arange(len(self), dtype=np.int32), counts)
        return StepTable([part.steps for part in self.parts], rows, run)

    def _all_step_counts(self) -> Indices:
        return np.concatenate([np.zeros(0, dtype=np.int64), *(part.step_counts for part in self.parts)])


class _Objects(Columns):
    def __init__(self, objects: Sequence[Any]) -> None:
        self._objects, self.size = objects, len(objects)

    def coded(self, field: str, rows: Indices) -> Coded:
        values = self._values(field, rows)
        # Arguments can be of any type, and 1, 1.0 and True must not become one value.
        return Coded(np.arange(len(values)), values) if field == "arguments" else Coded.of(values)

    def numbers(self, field: str, rows: Indices) -> NDArray[np.float64]:
        return np.array(self._values(field, rows), dtype=float)

    def known(self, field: str, rows: Indices) -> NDArray[np.bool_]:
        return np.array([value is not None for value in self._values(field, rows)], dtype=bool)

    def _values(self, field: str, rows: Indices) -> list[Any]:
        chosen = self._objects if len(rows) == self.size else map(self._objects.__getitem__, rows.tolist())
        return list(map(COMPUTED.get(field) or attrgetter(field), chosen))


class _RunsInMemory(Part):
    def __init__(self, runs: list[Run]) -> None:
        self._runs = runs

    @cached_property
    def runs(self) -> Columns:
        return _Objects(self._runs)

    @cached_property
    def steps(self) -> Columns:
        return _Objects([step for run in self._runs for step in run.steps])

    @cached_property
    def step_counts(self) -> Indices:
        return np.array([len(run.steps) for run in self._runs], dtype=np.int64)

    def build(self, rows: Indices) -> list[Run]:
        return list(map(self._runs.__getitem__, rows.tolist()))
