"""Compares a tool's arguments path by path, so that a volatile one cannot hide a change in its neighbor."""

import json
import math
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from operator import itemgetter
from typing import Any

import numpy as np

from agentdiff.diff.features.indexed_runs import IndexedRuns
from agentdiff.diff.features.metrics import Metric
from agentdiff.diff.features.readings import read_values
from agentdiff.diff.features.variables import Aspect, Labels, Variable, flag, indices, labelled
from agentdiff.diff.stats.arrays import Ints, distinct, joined, sizes_of, starts_of
from agentdiff.model.actions import action_keys, command_actions, is_shell
from agentdiff.model.data_keys import keys_are_data
from agentdiff.model.settings import ArgumentRule
from agentdiff.model.table import Coded
from agentdiff.model.values import (
    Json,
    is_exact,
    is_nonce,
    normalized,
    rules_at,
    rules_for,
)
from agentdiff_collector.masks import is_epoch

_MOST_KEYS = 64
_EXAMPLE_OF_TYPE = {"text": "", "number": 0, "boolean": False, "list": (), "null": None}
_IDENTIFIER = re.compile(r"(?:^|[._-])(?:id|seq|seed|pid|port|counter|sequence)$|[a-z]I[dD]$")


@dataclass(frozen=True)
class Column:
    """What `argument_values` found at one path in all the calls of a tool, in the order of their runs."""

    runs: Ints
    types: Coded
    values: Coded
    is_steady: bool = False
    """Whether it is known to be the same in every run of a task, so that it has nothing to test."""


def arguments(indexed: IndexedRuns) -> Iterator[Variable]:
    """Only calls whose arguments were captured count, since missing arguments are not changed arguments."""
    passed = indexed.passed
    for tool, rows in sorted(passed.tools.groups(), key=itemgetter(0)):
        at_path = {path: rows[own] for path, own in passed.paths.take(rows).groups()}
        columns = {
            path: Column(
                indices(indexed.steps.run[passed.calls[at]]), passed.types.take(at), passed.values.take(at)
            )
            for path, at in at_path.items()
        }
        yield from variables_of(indexed, tool, columns)


def variables_of(indexed: IndexedRuns, tool: str, columns: dict[str, Column]) -> Iterator[Variable]:
    """The variables for one tool, from its columns by path."""
    rules = rules_for(tool, indexed.rules)
    keys_of_maps: dict[str, Column] = {}
    while found := _outermost_map(columns):
        path, keys = found
        if len(keys) <= _MOST_KEYS:
            named = {key: columns[f"{path}.{key}"].runs for key in keys}
            keys_of_maps[f"{path}.*"] = _merged(
                [
                    Column(runs, Coded.repeated("text", len(runs)), Coded.repeated(key, len(runs)))
                    for key, runs in named.items()
                ]
            )
        columns = _with_keys_hidden(columns, path)
    with_object = {
        path: distinct(column.runs[column.types.test("object".__eq__)])
        for path, column in columns.items()
        if "object" in column.types.values
    }
    for path in sorted(columns, key=lambda path: path.split(".")):
        own = rules_at(path, rules)
        if not columns[path].is_steady and not any(rule.ignore for rule in own):
            is_key = path and not path.endswith("[]")
            possible = with_object[path.rpartition(".")[0]] if is_key else None
            argument = _Argument(indexed, tool, path, own)
            yield from argument.variables(columns[path], possible)
            if path in keys_of_maps:
                yield from argument.variables(keys_of_maps[path], None)


def _outermost_map(columns: dict[str, Column]) -> tuple[str, list[str]] | None:
    """The path and the keys of a nested object whose keys are users' data, and are still spelled out."""
    keys: dict[str, list[str]] = defaultdict(list)
    for path in columns:
        if "." in path and not path.endswith(("[]", "*")):
            parent, _, key = path.rpartition(".")
            keys[parent].append(key)
    for path in sorted(keys, key=len):
        if len(keys[path]) > _MOST_KEYS or keys_are_data(path, _shapes(columns, keys, path)):
            return path, keys[path]
    return None


def _shapes(columns: dict[str, Column], keys: dict[str, list[str]], path: str) -> list[dict[str, Any]]:
    """Objects with the keys and types of those that runs passed at `path`. Alike runs give one."""
    own = [columns[f"{path}.{key}"] for key in keys[path]]
    runs = distinct(joined([column.runs for column in own]))
    types = np.full((len(runs), len(own)), -1, dtype=np.int8)
    for at, column in enumerate(own):
        types[np.searchsorted(runs, column.runs), at] = column.types.codes
    return [
        {
            key: _EXAMPLE_OF_TYPE.get(column.types.values[code], dict.fromkeys(keys.get(f"{path}.{key}", ())))
            for key, column, code in zip(keys[path], own, np.frombuffer(shape, np.int8).tolist(), strict=True)
            if code >= 0
        }
        for shape in set(types.view(f"V{len(own)}").ravel().tolist())
    ]


def _with_keys_hidden(columns: dict[str, Column], path: str) -> dict[str, Column]:
    """Merge the columns under all the keys of the object at `path` into those under `path.*`."""
    key = re.compile(rf"(?<=^{re.escape(path)}\.)[^.\[]+")
    parts: dict[str, list[Column]] = defaultdict(list)
    for old, column in columns.items():
        parts[key.sub("*", old)].append(column)
    return {new: _merged(own) for new, own in parts.items()}


def _merged(columns: list[Column]) -> Column:
    if len(columns) == 1:
        return columns[0]
    runs = joined([column.runs for column in columns])
    order = np.argsort(runs, kind="stable")
    types = Coded.joined([column.types for column in columns]).take(order)
    values = Coded.joined([column.values for column in columns]).take(order)
    return Column(runs[order], types, values, all(column.is_steady for column in columns))


@dataclass(frozen=True)
class _Argument:
    """One path in the arguments of one tool, with the user's rules for it."""

    indexed: IndexedRuns
    tool: str
    path: str
    rules: Sequence[ArgumentRule]

    def variables(self, column: Column, possible: Ints | None) -> Iterator[Variable]:
        """`possible` are the runs that passed the object around this key, and so could have had the key."""
        runs, values = column.runs, column.values
        present = distinct(runs)
        if possible is not None and len(present) < len(possible):
            yield self._variable(flag(present), "key", possible)
        # Arguments that are text as a whole were cut short or redacted, which is not a change of type.
        if self.path and len(column.types.values) > 1:
            yield self._variable(labelled(runs, column.types), "type", present)
        if None in values.values:
            known = values.test(lambda value: value is not None)
            runs, values = runs[known], values.take(known)
            present = distinct(runs)
        if len(runs):
            # This also gives 1 and 1.0 one label.
            if self.rules or set(map(type, values.values)) != {str}:
                values = values.map(lambda value: reduce(normalized, self.rules, value))
            yield from self._values(runs, values, present)

    def _values(self, runs: Ints, values: Coded, present: Ints) -> Iterator[Variable]:
        if is_exact(self.rules):
            yield self._variable(labelled(runs, values), "value", present)
            return
        if is_nonce(self.path):
            yield self._variable(Labels(present[:0], present[:0], (), volatile=True), "value", present)
            return
        if self.path.rpartition(".")[2] in action_keys(self.tool) and is_shell(self.tool):
            values = values.map(_program)
        if self.indexed.meanings:
            values, meanings = self.indexed.meanings.read(runs, values)
            yield self._variable(meanings, "meaning", None)
        yield self._variable(read_values(self.indexed.layout, runs, values), "value", present)
        is_quantity = set(map(type, values.values)) <= {int, float} and not _IDENTIFIER.search(self.path)
        if is_quantity and len(values.values) > 2 and not is_epoch(max(values.values)):
            yield from self._means(runs, values)

    def _means(self, runs: Ints, values: Coded) -> Iterator[Variable]:
        """Each run's mean shows a shift in a number that is never the same twice."""
        finite = [value if abs(value) < 1e100 else math.nan for value in values.values]
        numbers = np.array(finite, dtype=float)[values.codes]
        called, numbers = runs[~np.isnan(numbers)], numbers[~np.isnan(numbers)]
        starts = starts_of(called)
        if len(called):
            yield Variable(
                kind="argument",
                subject=self._subject,
                aspect="number",
                tool=self.tool,
                path=self.path,
                observed=called[starts],
                numbers=np.add.reduceat(numbers, starts) / sizes_of(starts, len(called)),
                metric=Metric(self._subject, "argument", self.path, "number", lambda _: None),
            )

    @property
    def _subject(self) -> str:
        return f"{self.tool}.{self.path}" if self.path else self.tool

    def _variable(self, labels: Labels, aspect: Aspect, observed: Ints | None) -> Variable:
        return labels.of("argument", self._subject, aspect, observed, tool=self.tool, path=self.path)


def _program(command: Any) -> Any:
    """A shell command's first program and subcommand. A model words the rest anew each time."""
    actions = command_actions(json.loads(command) if isinstance(command, Json) else command)
    if actions:
        return actions[0].program
    return next(iter(command.split()), command) if isinstance(command, str) else command
