"""Compares a tool's arguments path by path, so that a volatile one cannot hide a change in its neighbor."""

import json
import math
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import Any

import numpy as np

from agentdiff.diff.features.metrics import Metric
from agentdiff.diff.features.readings import read_values
from agentdiff.diff.features.scene import Scene
from agentdiff.diff.features.variables import Aspect, Labels, Variable, flag, indices, labelled
from agentdiff.diff.stats.arrays import Ints, distinct, sizes_of, starts_of
from agentdiff.model.data_keys import keys_are_data
from agentdiff.model.settings import ArgumentRule
from agentdiff.model.values import (
    Json,
    ValueType,
    argument_values,
    is_exact,
    is_nonce,
    normalized,
    rules_at,
    rules_for,
)
from agentdiff_collector.masks import is_epoch

__all__ = ["Json", "arguments"]

_MOST_KEYS = 64
_EXAMPLE_OF_TYPE = {"text": "", "number": 0, "boolean": False, "list": (), "null": None}
_IDENTIFIER = re.compile(r"(?:^|[._-])(?:id|seq|seed|pid|port|counter|sequence)$|[a-z]I[dD]$")
_COMMAND_KEYS = ("command", "cmd", "commands", "command_line", "script")
_SHELL_TOOL = re.compile(r"bash|shell|terminal|exec|command|cmd|^sh$|^run$", re.IGNORECASE)
_HAS_SUBCOMMANDS = re.compile(
    r"git|gh|npm|npx|pnpm|yarn|bun|pip3?|uv|poetry|conda|cargo|go|docker|podman|kubectl|helm|terraform|make"
    r"|aws|gcloud|az|apt|apt-get|brew|systemctl|dotnet|mvn|gradle|bundle|rails|ruff"
)


@dataclass(slots=True)
class Column:
    """What `argument_values` found at one path in all the calls of a tool, in the order of their runs."""

    runs: list[int] = field(default_factory=list)
    types: list[ValueType] = field(default_factory=list)
    values: list[Any] = field(default_factory=list)


def arguments(scene: Scene) -> Iterator[Variable]:
    """Only calls whose arguments were captured count, since missing arguments are not changed arguments."""
    for tool, calls in scene.tools():
        columns: dict[str, Column] = defaultdict(Column)
        for run, step in zip(calls.runs, calls.steps, strict=True):
            for path, kind, value in () if step.arguments is None else argument_values(step.arguments):
                column = columns[path]
                column.runs.append(run)
                column.types.append(kind)
                column.values.append(value)
        yield from variables_of(scene, tool, columns)


def variables_of(scene: Scene, tool: str, columns: dict[str, Column]) -> Iterator[Variable]:
    """The variables for one tool, from its columns by path."""
    rules = rules_for(tool, scene.rules)
    keys_of_maps: dict[str, Column] = {}
    while found := _outermost_map(columns):
        path, keys = found
        if len(keys) <= _MOST_KEYS:
            named = {key: columns[f"{path}.{key}"].runs for key in keys}
            keys_of_maps[f"{path}.*"] = _merged([(run, "text", key) for key in keys for run in named[key]])
        columns = _with_keys_hidden(columns, path)
    with_object = {
        path: distinct(indices(column.runs)[[kind == "object" for kind in column.types]])
        for path, column in columns.items()
        if "object" in column.types
    }
    for path in sorted(columns, key=lambda path: path.split(".")):
        own = rules_at(path, rules)
        if not any(rule.ignore for rule in own):
            is_key = path and not path.endswith("[]")
            possible = with_object[path.rpartition(".")[0]] if is_key else None
            argument = _Argument(scene, tool, path, own)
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
    """For each run, an object with the keys and types of those that the run passed at `path`."""
    shapes: dict[int, dict[str, Any]] = defaultdict(dict)
    for key in keys[path]:
        column = columns[f"{path}.{key}"]
        record = dict.fromkeys(keys.get(f"{path}.{key}", ()))
        for run, kind in zip(column.runs, column.types, strict=True):
            shapes[run][key] = _EXAMPLE_OF_TYPE.get(kind, record)
    return list(shapes.values())


def _with_keys_hidden(columns: dict[str, Column], path: str) -> dict[str, Column]:
    """Merge the columns under all the keys of the object at `path` into those under `path.*`."""
    key = re.compile(rf"(?<=^{re.escape(path)}\.)[^.\[]+")
    rows: dict[str, list[tuple[int, ValueType, Any]]] = defaultdict(list)
    for old, column in columns.items():
        rows[key.sub("*", old)] += zip(column.runs, column.types, column.values, strict=True)
    return {new: _merged(found) for new, found in rows.items()}


def _merged(rows: list[tuple[int, ValueType, Any]]) -> Column:
    return Column(*map(list, zip(*sorted(rows, key=lambda row: row[0]), strict=True)))


@dataclass(frozen=True)
class _Argument:
    """One path in the arguments of one tool, with the user's rules for it."""

    scene: Scene
    tool: str
    path: str
    rules: Sequence[ArgumentRule]

    def variables(self, column: Column, possible: Ints | None) -> Iterator[Variable]:
        """`possible` are the runs that passed the object around this key, and so could have had the key."""
        runs, values = column.runs, column.values
        present = distinct(indices(runs))
        if possible is not None and len(present) < len(possible):
            yield self._variable(flag(present), "key", possible)
        # Arguments that are text as a whole were cut short or redacted, which is not a change of type.
        if self.path and len(set(column.types)) > 1:
            yield self._variable(labelled(runs, column.types), "type", present)
        if None in values:
            runs = [run for run, value in zip(runs, values, strict=True) if value is not None]
            values = [value for value in values if value is not None]
        for rule in self.rules:
            values = [normalized(value, rule) for value in values]
        if values:
            yield from self._values(runs, values)

    def _values(self, runs: list[int], values: list[Any]) -> Iterator[Variable]:
        present = distinct(indices(runs))
        if is_exact(self.rules):
            yield self._variable(labelled(runs, values), "value", present)
            return
        if is_nonce(self.path):
            yield self._variable(Labels(present[:0], present[:0], (), volatile=True), "value", present)
            return
        if self.path.rpartition(".")[2] in _COMMAND_KEYS and _SHELL_TOOL.search(self.tool):
            programs = {value: _program(value) for value in set(values)}
            values = [programs[value] for value in values]
        if self.scene.judge:
            values, meanings = self.scene.judge.read(runs, values)
            yield self._variable(meanings, "meaning", None)
        yield self._variable(read_values(self.scene.layout, runs, values), "value", present)
        is_quantity = set(map(type, values)) <= {int, float} and not _IDENTIFIER.search(self.path)
        if is_quantity and len(set(values)) > 2 and not is_epoch(max(values)):
            yield from self._means(runs, values)

    def _means(self, runs: list[int], values: list[float]) -> Iterator[Variable]:
        """Each run's mean shows a shift in a number that is never the same twice."""
        numbers = np.array([value if abs(value) < 1e100 else math.nan for value in values], dtype=float)
        called, numbers = indices(runs)[~np.isnan(numbers)], numbers[~np.isnan(numbers)]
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
    """Reduce a shell command to its program and subcommand, since a model words the rest anew each time."""
    if isinstance(command, Json):
        words = json.loads(command)
        command = (
            re.sub(r"^\S*sh -l?c ", "", " ".join(map(str, words))) if isinstance(words, list) else command
        )
    if not isinstance(command, str):
        return command
    for part in re.split(r"&&|\|\||[;\n]", command):
        words = [word for word in part.split() if word != "sudo" and not re.match(r"\w+=", word)]
        if words and words[0] not in ("cd", "export", "source", "set") and not words[0].startswith("#"):
            program = PurePosixPath(words[0]).name
            if words[1:2] == ["-m"]:
                return " ".join([program, *words[1:3]])
            named = [word for word in words[1:] if re.fullmatch(r"[a-z][a-z-]*", word)]
            return " ".join([program, *named[: 1 if _HAS_SUBCOMMANDS.fullmatch(program) else 0]])
    return command.split()[0] if command.split() else command
