"""A YAML or JSON file that people write by hand, whose errors name the line."""

import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path
from typing import Any, ClassVar, TypeVar

import yaml
from pydantic import BaseModel, ConfigDict, ValidationError, model_validator
from pydantic_core import PydanticCustomError

from agentdiff.model.errors import AgentdiffError
from agentdiff.model.files import read_text

MAX_VALUES = 2_000_000
"""Counted after aliases are expanded, since a few lines of them can stand for billions of values."""

Place = Sequence[str | int]
"""The keys and list positions that lead to a value."""

S = TypeVar("S", bound="Section")


class Section(BaseModel):
    """A mapping in a document. An empty key is an absent one, and an unknown key is an error."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True)

    nested: ClassVar[dict[str, type["Section"]]] = {}
    """Inner sections whose keys people put one level too high."""

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        for key in map(str, given):
            if key not in cls.model_fields and not key.startswith("x-"):
                raise PydanticCustomError(
                    "unknown_key", "unknown key '{key}'. {hint}", {"key": key, "hint": cls._hint(key)}
                )
        return {key: value for key, value in given.items() if value is not None}

    @classmethod
    def _hint(cls, key: str) -> str:
        for name, inner in cls.nested.items():
            if key in inner.model_fields:
                return f"It belongs under '{name}'."
        return suggestion(key, cls.model_fields)


def suggestion(word: str, known: Iterable[str]) -> str:
    choices = list(known)
    near = get_close_matches(word.lower(), choices, n=1)
    return f"Did you mean '{near[0]}'?" if near else f"Choose from: {', '.join(choices)}."


@dataclass(frozen=True)
class Document:
    path: Path
    content: Any
    _text: str

    def error(self, place: Place, message: str) -> AgentdiffError:
        return AgentdiffError(f"{self.path}, line {self._line(place)}: {message}")

    def checked(self, shape: type[S], value: Any, place: Place = ()) -> S:
        """`value`, which stands at `place` in the file, as a `shape`."""
        try:
            return shape.model_validate(value)
        except ValidationError as error:
            problem = error.errors()[0]
        place = (*place, *problem["loc"])
        if problem["type"] == "unknown_key":
            raise self.error((*place, problem["ctx"]["key"]), problem["msg"])
        key = next((part for part in reversed(place) if isinstance(part, str)), "the file")
        if problem["type"] == "missing":
            raise self.error(place, f"'{key}' is missing")
        if problem["type"] == "model_type":
            raise self.error(place, f"{key}: expected keys and values, not {problem['input']!r:.60}")
        if problem["type"] == "value_error":
            raise self.error(place, str(problem["ctx"]["error"]))
        raise self.error(place, f"{key}: {problem['msg'].lower()}, not {problem['input']!r:.60}")

    def as_written(self, places: Iterable[Place]) -> Iterator[str | None]:
        """The spelling of each scalar, which YAML loses when it reads `49.90`, `007` or `no`."""
        root = self._root()
        for place in places:
            node, _, found = _descend(root, place)
            yield node.value if found and isinstance(node, yaml.ScalarNode) else None

    def _line(self, place: Place) -> int:
        return _descend(self._root(), place)[1] + 1

    def _root(self) -> yaml.Node | None:
        # JSON is YAML too, except that it may be indented with tabs.
        text = self._text.replace("\t", " ") if _is_json(self.path) else self._text
        try:
            root: yaml.Node | None = yaml.compose(text, yaml.SafeLoader)
        except yaml.YAMLError:
            return None
        return root


def read_document(path: Path) -> Document:
    text = read_text(path)
    with _explained(path):
        return Document(path, json.loads(text) if _is_json(path) else _parse_yaml(text), text)


def _is_json(path: Path) -> bool:
    return path.suffix.lower() == ".json"


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except json.JSONDecodeError as error:
        raise AgentdiffError(f"{path}, line {error.lineno}: not valid JSON: {error.msg}") from None
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        cure = " Indent with spaces, not tabs." if "'\\t'" in str(error.problem) else ""
        cause = ", ".join(filter(None, (error.context, error.problem)))
        raise AgentdiffError(f"{path}{line}: not valid YAML: {cause}.{cure}") from None
    except (yaml.YAMLError, ValueError) as error:
        raise AgentdiffError(f"{path}: {str(error).splitlines()[0]}") from None
    except RecursionError:
        raise AgentdiffError(f"{path} is nested too deeply, or refers to itself") from None


def _parse_yaml(text: str) -> Any:
    loader = yaml.SafeLoader(text)
    if (root := loader.get_single_node()) is None:
        return None
    if _size(root, {}) > MAX_VALUES:
        raise ValueError(f"it holds more than {MAX_VALUES:,} values once its aliases are expanded")
    return loader.construct_document(root)


def _size(node: yaml.Node, sizes: dict[int, int]) -> int:
    """How many values `node` stands for. On the way, refuse a repeated key, which would hide the first."""
    if id(node) not in sizes:
        children = node.value if isinstance(node, yaml.SequenceNode) else []
        if isinstance(node, yaml.MappingNode):
            seen = set()
            for key, value in node.value:
                if (name := str(key.value)) in seen and name != "<<":
                    raise yaml.MarkedYAMLError(
                        problem=f"'{name}' is given twice", problem_mark=key.start_mark
                    )
                seen.add(name)
                children += [key, value]
        sizes[id(node)] = 1 + sum(_size(child, sizes) for child in children)
    return sizes[id(node)]


def _descend(node: yaml.Node | None, place: Place) -> tuple[yaml.Node | None, int, bool]:
    """The deepest node on the way to `place`, its line, and whether it is the whole way."""
    line = node.start_mark.line if node else 0
    for part in place:
        entries = {}
        if isinstance(node, yaml.MappingNode):
            entries = {str(key.value): (key, value) for key, value in node.value}
        elif isinstance(node, yaml.SequenceNode) and isinstance(part, int):
            entries = {str(part): (item, item) for item in node.value[part : part + 1]}
        if str(part) not in entries:
            return node, line, False
        key, node = entries[str(part)]
        line = key.start_mark.line
    return node, line, True
