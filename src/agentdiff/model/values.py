"""Reads arguments and results as values by path, so that one that is always new cannot hide its neighbours.

A path such as `items[].price` is the same for every item of a list, and has `*` for a key that may be users'
data. Cohorts are compared by path, and rules name paths. A location such as `items[0].price` names one value,
and two single calls are compared by location.
"""

import hashlib
import json
import math
import re
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache, reduce
from pathlib import PurePosixPath
from typing import Any, Literal, NamedTuple

import msgspec

from agentdiff.model.data_keys import keys_are_data
from agentdiff.model.run import Run, Step
from agentdiff.model.selection import matches
from agentdiff.model.settings import ArgumentRule, Normalizer
from agentdiff_collector.normalize.values import parsed

ValueType = Literal["object", "list", "text", "number", "boolean", "null"]

_DEEPEST_PATH = 8
_TYPES: dict[type, ValueType] = {
    dict: "object",
    str: "text",
    int: "number",
    float: "number",
    bool: "boolean",
    type(None): "null",
}
_UNCHANGED = frozenset({str, int, bool, type(None)})
_PARAMETER_NAME = re.compile(r"[\w$-]{1,64}")
# Other keys of nested objects may be users' data, such as an address or an order number.
_FIELD_NAME = re.compile(r"[$@_-]?[A-Za-z][A-Za-z_-]{0,47}\d{0,2}[A-Za-z_-]{0,16}")
_LOCATION_PART = re.compile(r'\[(\d+)\]|\[("(?:[^"\\]|\\.)*")\]|\.?([^.\[]+)')
_NONCE_KEY = re.compile(
    r"(x|client)?(request|req|trace|span|run|session|correlation|idempotency|conversation|toolcall)"
    r"(id|key|token)|nonce|timestamp|ts|traceparent"
)
_BOOKKEEPING_KEY = re.compile(
    r"(?:created|updated)_?at|(?:elapsed|latency|took|duration_ms)\w*|etag", re.IGNORECASE
)
_DIGEST_OF_WHOLE = re.compile(r"… #[0-9a-f]{16}")
_NORMALIZERS: dict[Normalizer, tuple[type, Callable[[Any], Any]]] = {
    "lowercase": (str, str.casefold),
    "trim": (str, lambda text: " ".join(text.split())),
    "basename": (str, lambda text: PurePosixPath(text).name),
    "sort": (list, lambda items: sorted(items, key=repr)),
}

_encode_sorted = msgspec.json.Encoder(order="sorted").encode
_spell = json.JSONEncoder(ensure_ascii=False, default=str).encode


class Json(str):
    """A list, a boolean or a null as JSON text, which must not be taken for a text or for 0 or 1."""

    __slots__ = ()

    @classmethod
    def of(cls, value: object) -> "Json":
        return cls(_spell(value))


_CONSTANTS = {value: Json.of(value) for value in (True, False, None)}


class ArgumentValue(NamedTuple):
    path: str
    """Empty for the arguments as a whole."""
    type: ValueType
    value: str | float | None
    """None for an object or a list of objects, whose parts have paths of their own."""


class Leaf(msgspec.Struct, frozen=True, gc=False):
    """The text, number or boolean at one location."""

    recorded: Any
    value: Any
    """As it is compared: after the user's rules, and with file paths relative to the workspace."""
    volatile: bool
    """Whether its key says that it is new every time, as `request_id` does."""


Leaves = dict[str, Leaf]
"""By location."""


def argument_values(arguments: Any) -> list[ArgumentValue]:
    """The value at every path of one call's arguments. It depends on no setting, so it can be stored."""
    return list(map(ArgumentValue._make, values_by_path(arguments)))


def values_by_path(arguments: Any) -> list[tuple[str, ValueType, Any]]:
    """`argument_values` as plain tuples, which take half the time, for callers that read every call."""
    found: list[tuple[str, ValueType, Any]] = []
    pending = [("", 0, arguments)]
    for path, depth, value in pending:
        kind = _TYPES.get(type(value), "list")
        if kind == "text" or kind == "number":
            found.append((path, kind, value))
        elif kind == "object":
            found.append((path, kind, None))
            for key, part in value.items() if depth < _DEEPEST_PATH else ():
                pending.append((_path_under(path, str(key)), depth + 1, part))
        elif isinstance(value, list | tuple) and any(map(_is_container, value)):
            found.append((path, kind, None))
            if depth < _DEEPEST_PATH:
                pending += [(f"{path}[]", depth + 1, part) for part in value]
        else:
            found.append((path, kind, _CONSTANTS[value] if kind != "list" else Json.of(value)))
    return found


def argument_leaves(step: Step, run: Run, rules: Sequence[ArgumentRule] = ()) -> Leaves | None:
    """None if the arguments were not captured. A null counts as a key that was left out."""
    if step.arguments is None:
        return None
    return _leaves(step.arguments, run, rules_for(step.name, rules))


def result_leaves(text: str, run: Run) -> Leaves:
    """A result that is not JSON is a single leaf. Keys such as `elapsed_ms` are volatile in a result."""
    leaves = _leaves(parsed(text), run, ())
    for location, leaf in leaves.items():
        if is_bookkeeping(location):
            leaves[location] = Leaf(leaf.recorded, leaf.value, volatile=True)
    return leaves


def _leaves(whole: Any, run: Run, rules: Sequence[ArgumentRule]) -> Leaves:
    leaves: Leaves = {}
    pending = [("", "", whole)]
    for path, location, recorded in pending:
        value, exact = recorded, False
        if rules and (own := rules_at(path, rules)):
            if any(rule.ignore for rule in own):
                continue
            value, exact = reduce(normalized, own, value), is_exact(own)
        if isinstance(value, str | int | float):
            compared = value if exact else relative_to_workspace(value, run)
            leaves[location] = Leaf(recorded, compared, not exact and is_nonce(path))
        elif _is_container(value):
            pending += _parts(path, location, value)
    return leaves


def _is_container(value: object) -> bool:
    return isinstance(value, dict | list | tuple)


def _parts(path: str, location: str, container: Any) -> Iterator[tuple[str, str, Any]]:
    """The path, the location and the value of each part of an object or a list."""
    if isinstance(container, dict):
        return ((*_under(path, location, str(key)), part) for key, part in container.items())
    return ((f"{path}[]", f"{location}[{position}]", part) for position, part in enumerate(container))


@lru_cache(maxsize=4096)
def _under(path: str, location: str, key: str) -> tuple[str, str]:
    if _FIELD_NAME.fullmatch(key):
        location = f"{location}.{key}" if location else key
    else:
        location = f"{location}[{json.dumps(key, ensure_ascii=False)}]"
    return _path_under(path, key), location


@lru_cache(maxsize=4096)
def _path_under(path: str, key: str) -> str:
    name = key if (_FIELD_NAME if path else _PARAMETER_NAME).fullmatch(key) else "*"
    return f"{path}.{name}" if path else name


def public_location(location: str, arguments: Any) -> str:
    """A location in `arguments`, with `[*]` in place of each key that may be users' data."""
    public, inside = "", arguments
    for part in _LOCATION_PART.finditer(location):
        position, quoted, name = part.groups()
        fields = inside if isinstance(inside, dict) else {}
        if position:
            public += part[0]
            items = inside[int(position) :] if isinstance(inside, list | tuple) else ()
            inside = items[0] if items else None
        else:
            public += "[*]" if quoted or keys_are_data(public, [fields]) else part[0]
            inside = fields.get(name or json.loads(quoted))
    return public


@lru_cache(maxsize=4096)
def is_nonce(path: str) -> bool:
    """Whether a path ends in a key that gets a new value for each call, run or process."""
    return _NONCE_KEY.fullmatch(re.sub(r"[_-]", "", path.rpartition(".")[2]).lower()) is not None


def is_bookkeeping(path: str) -> bool:
    """Whether a path in a result ends in a key such as `elapsed_ms`, which says nothing about the answer."""
    return _BOOKKEEPING_KEY.fullmatch(path.rpartition(".")[2]) is not None


def is_clipped(text: str) -> bool:
    """Whether a text is only the beginning of a long one, followed by a digest of the whole."""
    return _DIGEST_OF_WHOLE.fullmatch(text[-19:]) is not None


def relative_to_workspace(value: Any, run: Run) -> Any:
    """Make the file paths in a text relative to the workspace, and write the run's commit as `<ref>`."""
    if not isinstance(value, str):
        return value
    text = value
    if run.workspace and (workspace := run.workspace.rstrip("/")):
        text = text.replace(workspace + "/", "").replace(workspace, ".")
    return type(value)(text.replace(run.ref, "<ref>") if run.ref and len(run.ref) >= 40 else text)


def rules_for(tool: str, rules: Sequence[ArgumentRule]) -> list[ArgumentRule]:
    return [rule for rule in rules if matches(tool, rule.tool)]


def rules_at(path: str, rules: Sequence[ArgumentRule]) -> list[ArgumentRule]:
    """The rules that name a path, or anything that it lies under."""
    return [rule for rule in rules if any(matches(path, rule.path + end) for end in ("", ".*", "[]*"))]


def is_exact(rules: Sequence[ArgumentRule]) -> bool:
    """Whether the user asked for a value to be compared as it is, with nothing masked."""
    return any("exact" in rule.normalize for rule in rules)


def normalized(value: Any, rule: ArgumentRule) -> Any:
    """Apply a rule's mask, rounding and normalizers to a value, or to each item of a list."""
    if isinstance(value, Json):
        return Json.of(normalized(json.loads(value), rule))
    if isinstance(value, list):
        value = [item if isinstance(item, list) else normalized(item, rule) for item in value]
    if rule.mask and isinstance(value, str):
        value = re.sub(rule.mask, "*", value)
    if rule.round is not None and type(value) in (int, float) and abs(value) < math.inf:
        value = round(value, rule.round)
    for name in rule.normalize:
        if name != "exact" and isinstance(value, _NORMALIZERS[name][0]):
            value = _NORMALIZERS[name][1](value)
    return value


def canonical(arguments: object) -> bytes:
    """JSON that is the same for equal arguments, whatever the order of their keys, and for 1 and 1.0."""
    return _encode_sorted(_with_integers(arguments))


def fingerprint(arguments: object) -> str:
    """The `fingerprint` column of the SQL views. Users may have saved it, so it must never change."""
    return hashlib.sha256(canonical(arguments)).hexdigest()[:16]


def _with_integers(value: object) -> object:
    if isinstance(value, dict):
        if _UNCHANGED.issuperset(map(type, value.values())):
            return value
        return {key: _with_integers(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_with_integers, value))
    return int(value) if isinstance(value, float) and value.is_integer() else value
