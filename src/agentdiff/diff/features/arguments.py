"""A tool's arguments, path by path, so that a volatile one cannot hide a change in its neighbor."""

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
from agentdiff.diff.features.readings import is_epoch, names_a_nonce, read_values
from agentdiff.diff.features.rules import normalized, rules_at
from agentdiff.diff.features.scene import Scene
from agentdiff.diff.features.variables import Aspect, Labels, Variable, flag, indices, labelled
from agentdiff.diff.stats.arrays import Ints, distinct, sizes_of, starts_of
from agentdiff.model.selection import matches
from agentdiff.model.settings import ArgumentRule

_DEEPEST = 8
_MOST_KEYS = 64
_TYPES = {str: "text", int: "number", float: "number", bool: "boolean", dict: "object", type(None): "null"}
# Keys of nested objects may be users' data, such as an address or an order number. Paths are posted.
FIELD_NAME = re.compile(r"[$@_-]?[A-Za-z][A-Za-z_-]{0,47}\d{0,2}[A-Za-z_-]{0,16}")
_PARAMETER = re.compile(r"[\w$-]{1,64}")
_IDENTIFIER = re.compile(r"(?:^|[._-])(?:id|seq|seed|pid|port|counter|sequence)$|[a-z]I[dD]$")
_COMMAND_KEYS = ("command", "cmd", "commands", "command_line", "script")
_SHELL_TOOL = re.compile(r"bash|shell|terminal|exec|command|cmd|^sh$|^run$", re.IGNORECASE)
_HAS_SUBCOMMANDS = re.compile(
    r"git|gh|npm|npx|pnpm|yarn|bun|pip3?|uv|poetry|conda|cargo|go|docker|podman|kubectl|helm|terraform|make"
    r"|aws|gcloud|az|apt|apt-get|brew|systemctl|dotnet|mvn|gradle|bundle|rails|ruff"
)


class Json(str):
    """A list, a boolean or a null as JSON text, which must not be taken for a text or for 0 or 1."""

    __slots__ = ()


def arguments(scene: Scene) -> Iterator[Variable]:
    """Among the calls whose arguments were captured: missing arguments are not changed arguments."""
    for name, calls in scene.tools():
        runs = [run for run, step in zip(calls.runs, calls.steps, strict=True) if step.arguments is not None]
        values = [step.arguments for step in calls.steps if step.arguments is not None]
        rules = [rule for rule in scene.rules if matches(name, rule.tool)]
        if values:
            yield from _Place(scene, name, rules).read(runs, values, None)


@dataclass(frozen=True)
class _Place:
    """A path in the arguments of one tool."""

    scene: Scene
    tool: str
    rules: Sequence[ArgumentRule]
    path: str = ""
    depth: int = 0

    def read(self, runs: list[int], values: list[Any], possible: Ints | None) -> Iterator[Variable]:
        """`possible` are the runs in which the object around this key was passed."""
        rules = rules_at(self.rules, self.path)
        if any(rule.ignore for rule in rules):
            return
        present = distinct(indices(runs))
        if possible is not None and len(present) < len(possible):
            yield self._variable(flag(present), "key", possible)
        for rule in rules:
            values = [normalized(value, rule) for value in values]
        types = set(map(type, values))
        # Arguments that are text as a whole were cut short or redacted, which is not a change of type.
        if self.path and len({_TYPES.get(kind, "list") for kind in types}) > 1:
            yield self._variable(
                labelled(runs, [_TYPES.get(type(v), "list") for v in values]), "type", present
            )
        if types <= {str, int, float}:
            yield from self._leaves(runs, values, present, rules)
        elif types == {dict} and self.depth < _DEEPEST:
            yield from self._keys(runs, values, present)
        else:
            yield from self._mixed(runs, values, rules)

    def _mixed(self, runs: list[int], values: list[Any], rules: list[ArgumentRule]) -> Iterator[Variable]:
        objects, items, leaves = _Column(), _Column(), _Column()
        for run, value in zip(runs, values, strict=True):
            if isinstance(value, dict):
                if self.depth < _DEEPEST:
                    objects.add(run, value)
            elif isinstance(value, list | tuple) and any(isinstance(item, dict | list) for item in value):
                for item in value if self.depth < _DEEPEST else ():
                    items.add(run, item)
            elif type(value) in (str, int, float):
                leaves.add(run, value)
            else:
                leaves.add(run, Json(json.dumps(value, ensure_ascii=False, default=str)))
        if objects.runs:
            yield from self._keys(objects.runs, objects.values, distinct(indices(objects.runs)))
        if items.runs:
            yield from self._under(self.path + "[]").read(items.runs, items.values, None)
        if leaves.runs:
            yield from self._leaves(leaves.runs, leaves.values, distinct(indices(leaves.runs)), rules)

    def _keys(self, runs: list[int], objects: list[dict[Any, Any]], present: Ints) -> Iterator[Variable]:
        columns: dict[Any, _Column] = defaultdict(_Column)
        for run, found in zip(runs, objects, strict=True):
            for key, value in found.items():
                column = columns[key]
                column.runs.append(run)
                column.values.append(value)
        name, is_map = FIELD_NAME if self.path else _PARAMETER, len(columns) > _MOST_KEYS
        if data := [key for key in columns if (is_map and self.path) or not name.fullmatch(str(key))]:
            parts = [columns.pop(key) for key in data]
            pairs = (pair for part in parts for pair in zip(part.runs, part.values, strict=True))
            for run, value in sorted(pairs, key=lambda pair: pair[0]):
                columns["*"].add(run, value)
        for key in sorted(columns, key=str):
            place = self._under(f"{self.path}.{key}" if self.path else str(key))
            yield from place.read(columns[key].runs, columns[key].values, present)

    def _leaves(
        self, runs: list[int], values: list[Any], present: Ints, rules: list[ArgumentRule]
    ) -> Iterator[Variable]:
        key, layout = self.path.rpartition(".")[2], self.scene.layout
        if any("exact" in rule.normalize for rule in rules):
            yield self._variable(labelled(runs, values), "value", present)
            return
        if names_a_nonce(key):
            yield self._variable(Labels(present[:0], present[:0], (), volatile=True), "value", present)
            return
        if key in _COMMAND_KEYS and _SHELL_TOOL.search(self.tool):
            programs = {value: _program(value) for value in set(values)}
            values = [programs[value] for value in values]
        if self.scene.judge:
            values, meanings = self.scene.judge.read(runs, values)
            yield self._variable(meanings, "meaning", None)
        yield self._variable(read_values(layout, runs, values), "value", present)
        is_quantity = set(map(type, values)) <= {int, float} and not _IDENTIFIER.search(self.path)
        if is_quantity and len(set(values)) > 2 and not is_epoch(max(values)):
            yield from self._number(runs, values)

    def _number(self, runs: list[int], values: list[float]) -> Iterator[Variable]:
        """Each run's mean, which shows a shift in a number that is never the same twice."""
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

    def _under(self, path: str) -> "_Place":
        return _Place(self.scene, self.tool, self.rules, path, self.depth + 1)

    def _variable(self, labels: Labels, aspect: Aspect, observed: Ints | None) -> Variable:
        return labels.of("argument", self._subject, aspect, observed, tool=self.tool, path=self.path)


@dataclass(slots=True)
class _Column:
    """The values at one path, each beside its run."""

    runs: list[int] = field(default_factory=list)
    values: list[Any] = field(default_factory=list)

    def add(self, run: int, value: Any) -> None:
        self.runs.append(run)
        self.values.append(value)


def _program(command: Any) -> Any:
    """A shell command as its program and subcommand. A model words the rest anew each time."""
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
