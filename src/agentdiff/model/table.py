"""Many runs, read a column at a time. Counting on columns is what keeps a million runs cheap.

A `RunTable` is a sequence of runs that builds a `Run` only when one is asked for. It stands either over runs
that are in memory already or over a store's derived tables, and whoever reads it cannot tell which.

Every field of `Run` and of `Step` is a column of the same name, and so is any function of a run. A function
that a store has not worked out beforehand (see `model.summaries`) has to build the runs that it is asked for.
"""

from abc import ABC, abstractmethod
from bisect import bisect_right
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, chain, compress, count, pairwise
from operator import attrgetter, not_
from typing import Any, overload

import numpy as np
from numpy.typing import NDArray

from agentdiff.model.run import Run, Step

Indices = NDArray[np.integer[Any]]
Field = str | Callable[[Any], Any]
Items = Callable[[Run], Sequence[Any]]
"""Lists the things of one kind in a run, such as its steps."""

_BUILT_AT_ONCE = 5000
_MOST_VALUES_KEPT = 50_000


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
            different = list(dict.fromkeys(values))
        except TypeError:
            keys = cls.of(list(map(_key, values)))
            return cls(
                keys.codes, [values[at] for at in np.unique(keys.codes, return_index=True)[1].tolist()]
            )
        if len(different) == len(values):
            return cls(np.arange(len(values), dtype=np.int32), different)
        if len(different) == 1:
            return cls(np.zeros(len(values), dtype=np.int32), different)
        numbers = dict(zip(different, count()))
        return cls(np.fromiter(map(numbers.__getitem__, values), np.int32, len(values)), different)

    @classmethod
    def repeated(cls, value: Any, times: int) -> "Coded":
        return cls(np.broadcast_to(np.int32(0), times), [value])

    @classmethod
    def joined(cls, columns: Sequence["Coded"]) -> "Coded":
        """The rows of one column after those of another."""
        values = cls.of([value for column in columns for value in column.values])
        starts = accumulate((len(column.values) for column in columns), initial=0)
        codes = [values.codes[start:][column.codes] for start, column in zip(starts, columns, strict=False)]
        return cls(np.concatenate(codes), values.values)

    def tolist(self) -> list[Any]:
        return list(map(self.values.__getitem__, self.codes.tolist()))

    def map(self, read: Callable[[Any], Any]) -> "Coded":
        """The column of `read(value)`, which is called once for each different value."""
        mapped = Coded.of(list(map(read, self.values)))
        return Coded(mapped.codes[self.codes], mapped.values)

    def beside(self, other: "Coded") -> "Coded":
        """The column of pairs of this column's values and the other's."""
        pairs, codes = np.unique(self.codes.astype(np.int64) << 32 | other.codes, return_inverse=True)
        values = [(self.values[pair >> 32], other.values[pair & 0xFFFFFFFF]) for pair in pairs.tolist()]
        return Coded(codes, values).take(np.arange(len(codes)))

    def groups(self) -> Iterator[tuple[Any, Indices]]:
        """Each value, with the rows that have it."""
        # Narrow integers are sorted in linear time.
        order = np.argsort(self.codes.astype(np.min_scalar_type(len(self.values))), kind="stable")
        ends = np.cumsum(np.bincount(self.codes, minlength=len(self.values))).tolist()
        for value, start, end in zip(self.values, [0, *ends], ends, strict=False):
            if start < end:
                yield value, order[start:end]

    def test(self, holds: Callable[[Any], object]) -> NDArray[np.bool_]:
        """For each row, whether `holds` is true of its value."""
        return np.array([bool(holds(value)) for value in self.values], dtype=bool)[self.codes]

    def take(self, rows: Indices | NDArray[np.bool_]) -> "Coded":
        """Those rows alone, without the values that none of them has."""
        codes = self.codes[rows]
        if len(self.values) == 1 and len(codes):
            return Coded(codes, self.values)
        if len(codes) < len(self.values) // 16:
            few = Coded.of(codes.tolist())
            return Coded(few.codes, list(map(self.values.__getitem__, few.values)))
        first = np.full(len(self.values), len(codes), dtype=np.int32)
        np.minimum.at(first, codes, np.arange(len(codes), dtype=np.int32))
        kept = np.argsort(first)[: np.count_nonzero(first < len(codes))]
        renumbered = np.zeros(len(self.values), dtype=np.int32)
        renumbered[kept] = np.arange(len(kept))
        return Coded(renumbered[codes], list(map(self.values.__getitem__, kept.tolist())))


class Columns(ABC):
    """The rows of one kind in one part of a table. `rows` are always ascending."""

    size: int

    @abstractmethod
    def coded(self, field: Field, rows: Indices) -> Coded: ...

    @abstractmethod
    def numbers(self, field: Field, rows: Indices) -> NDArray[np.float64]: ...

    @abstractmethod
    def known(self, field: Field, rows: Indices) -> NDArray[np.bool_]: ...

    def among(self, field: Field, rows: Indices, texts: Collection[str]) -> NDArray[np.bool_]:
        return self.coded(field, rows).test(texts.__contains__)

    def tolist(self, field: Field, rows: Indices) -> list[Any]:
        return self.coded(field, rows).tolist()


class Part(ABC):
    """Some runs."""

    runs: Columns

    def __init__(self) -> None:
        self._items: dict[Items, tuple[Columns, Indices]] = {}

    def items(self, listed: Items) -> tuple[Columns, Indices]:
        """What `listed` gives for one run after another, and how many each run has."""
        if listed not in self._items:
            lists = list(map(listed, self.build(np.arange(self.runs.size))))
            self._items[listed] = (
                Objects(list(chain.from_iterable(lists))),
                np.array(list(map(len, lists)), np.int32),
            )
        return self._items[listed]

    @abstractmethod
    def build(self, rows: Indices) -> list[Run]: ...


class Rows:
    """Some rows of several parts, in any order."""

    def __init__(self, columns: Sequence[Columns], rows: Indices) -> None:
        self._columns, self.rows = columns, rows
        self._bounds = [0, *accumulate(part.size for part in columns)]

    def __len__(self) -> int:
        return len(self.rows)

    def column(self, field: Field) -> Coded:
        codes = np.zeros(self._bounds[-1], dtype=np.int32)
        values: list[Any] = []
        numbers: dict[Hashable, int] = {}
        for part, start, rows in self._by_part():
            own = part.coded(field, rows)
            if len(self._columns) == 1:
                codes[rows], values = own.codes, own.values
                break
            keys = [value if type(value) is str else _key(value) for value in own.values]
            new = dict(
                compress(zip(keys, own.values, strict=True), map(not_, map(numbers.__contains__, keys)))
            )
            numbers.update(zip(new, count(len(values))))
            values += new.values()
            codes[start + rows] = np.fromiter(map(numbers.__getitem__, keys), np.int32, len(keys))[own.codes]
        return Coded(codes, values).take(self.rows)

    def numbers(self, field: Field) -> NDArray[np.float64]:
        """A column of numbers or booleans. What was not reported is NaN."""
        return self._gathered(np.float64, lambda part, rows: part.numbers(field, rows))

    def known(self, field: Field) -> NDArray[np.bool_]:
        """For each row, whether the field is not None. That is cheaper than reading long texts."""
        return self._gathered(np.bool_, lambda part, rows: part.known(field, rows))

    def among(self, field: Field, texts: Collection[str]) -> NDArray[np.bool_]:
        """For each row, whether the field is one of `texts`. That is cheaper than reading many keys."""
        return self._gathered(np.bool_, lambda part, rows: part.among(field, rows, texts))

    def _gathered(self, kind: type, read: Callable[[Columns, Indices], NDArray[Any]]) -> NDArray[Any]:
        found: NDArray[Any] = np.zeros(self._bounds[-1], dtype=kind)
        for part, start, rows in self._by_part():
            found[start + rows] = read(part, rows)
        return found[self.rows]

    def _by_part(self) -> Iterator[tuple[Columns, int, Indices]]:
        """Each part that holds some of the rows, with where it starts and those rows within it."""
        wanted = np.zeros(self._bounds[-1], dtype=bool)
        wanted[self.rows] = True
        for part, (start, end) in zip(self._columns, pairwise(self._bounds), strict=True):
            if len(rows := wanted[start:end].nonzero()[0]):
                yield part, start, rows


def _key(value: Any) -> Hashable:
    """What equal values share. It keeps 1, 1.0 and True apart, and works for dicts and lists too."""
    return type(value).__name__, repr(value) if isinstance(value, dict | list | tuple) else value


def steps_in(run: Run) -> Sequence[Step]:
    return run.steps


class ItemTable(Rows):
    """Steps, or other things that runs have several of, in the order of their runs."""

    def __init__(self, columns: Sequence[Columns], rows: Indices, run: Indices) -> None:
        super().__init__(columns, rows)
        self.run = run
        """For each row, the index of its run in the table that it came from."""

    def take(self, rows: Indices | NDArray[np.bool_]) -> "ItemTable":
        return ItemTable(self._columns, self.rows[rows], self.run[rows])

    def tolist(self, field: Field) -> list[Any]:
        """Each row's value. That is cheaper than `column` for values that do not repeat."""
        found = [value for part, _, rows in self._by_part() for value in part.tolist(field, rows)]
        ranks = np.unique(self.rows, return_inverse=True)[1]
        return list(np.fromiter(found, object, len(found))[ranks].tolist())


class RunTable(Rows, Sequence[Run]):
    """Reading a column is quick. Iterating builds every run, so keep that for the few that are shown."""

    def __init__(self, parts: Sequence[Part], rows: Indices | None = None) -> None:
        self.parts = parts
        every = np.arange(sum(part.runs.size for part in parts)) if rows is None else rows
        super().__init__([part.runs for part in parts], every)
        self._kept: dict[Field, Coded] = {}

    def column(self, field: Field) -> Coded:
        column = self._kept.get(field) or super().column(field)
        if len(column.values) <= _MOST_VALUES_KEPT:
            self._kept[field] = column
        return column

    @classmethod
    def of(cls, runs: Iterable[Run]) -> "RunTable":
        return runs if isinstance(runs, RunTable) else cls([_RunsInMemory(list(runs))])

    def __add__(self, other: Iterable[Run]) -> "RunTable":
        more = RunTable.of(other)
        if list(more.parts) == list(self.parts):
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

    @property
    def step_counts(self) -> Indices:
        return self._counts(steps_in)[self.rows]

    def steps(self) -> ItemTable:
        return self.items(steps_in)

    def items(self, listed: Items) -> ItemTable:
        every = self._counts(listed)
        counts = every[self.rows]
        shifts = (np.cumsum(every) - every)[self.rows] - (np.cumsum(counts) - counts)
        kind = np.int32 if max(every.sum(), counts.sum()) < 2**31 else np.int64
        rows = np.repeat(shifts.astype(kind), counts)
        rows += np.arange(len(rows), dtype=kind)
        run = np.repeat(np.arange(len(self), dtype=np.int32), counts)
        return ItemTable([part.items(listed)[0] for part in self.parts], rows, run)

    def _counts(self, listed: Items) -> Indices:
        return np.concatenate([np.zeros(0, dtype=np.int64), *(part.items(listed)[1] for part in self.parts)])


class Objects(Columns):
    """Rows that are Python objects."""

    def __init__(self, objects: Sequence[Any]) -> None:
        self._objects, self.size = objects, len(objects)

    def coded(self, field: Field, rows: Indices) -> Coded:
        values = self._values(field, rows)
        # Arguments can be of any type, and 1 and True must not become one value.
        return Coded(np.arange(len(values)), values) if field == "arguments" else Coded.of(values)

    def numbers(self, field: Field, rows: Indices) -> NDArray[np.float64]:
        return np.array(self._values(field, rows), dtype=float)

    def known(self, field: Field, rows: Indices) -> NDArray[np.bool_]:
        return np.array([value is not None for value in self._values(field, rows)], dtype=bool)

    def _values(self, field: Field, rows: Indices) -> list[Any]:
        chosen = self._objects if len(rows) == self.size else map(self._objects.__getitem__, rows.tolist())
        return list(map(attrgetter(field) if isinstance(field, str) else field, chosen))


class _RunsInMemory(Part):
    def __init__(self, runs: list[Run]) -> None:
        super().__init__()
        self._runs, self.runs = runs, Objects(runs)

    def build(self, rows: Indices) -> list[Run]:
        return list(map(self._runs.__getitem__, rows.tolist()))
