"""Attribute values as senders really write them: quoted twice, as Python reprs, cut short or scrubbed."""

import ast
import json
import math
import re
import warnings
from collections.abc import Iterable
from contextlib import nullcontext, suppress
from typing import Any

import msgspec

from agentdiff_collector.normalize.text import LIMIT, clip
from agentdiff_collector.records import Attributes

_SCRUBBED = "[Scrubbed due to "
_SCRUB_MARKER = re.compile(r"""\[Scrubbed due to (?:'[^']{0,500}'|"[^"]{0,500}"|[^\]\[]{0,500})\]?""")
_WITHHELD = frozenset({"__REDACTED__", "<REDACTED>", "[REDACTED]", "<redacted>", "<elided>"})
_OPENS_JSON = re.compile(r"""\s*(?:\{\s*["']|\[\s*[\[{"'])""")
_LONG_NUMBER = re.compile(r"[0-9]{19}")
_WRAPPED = frozenset({"args", "kwargs", "sanitize_inputs_outputs"})
_LONGEST_REPR = 100_000
_DEEPEST = 32

_decode = msgspec.json.Decoder().decode


def first(attributes: Attributes, keys: Iterable[str]) -> Any:
    """The value of the first of `keys` that has one."""
    for key in keys:
        if key in attributes and (value := attributes[key]) is not None and value != "":
            return value
    return None


def unquoted(attributes: Attributes) -> Attributes:
    """MLflow can encode every value as JSON, names and ids included."""
    kind = attributes.get("mlflow.spanType")
    if type(kind) is not str or not kind.startswith('"'):
        return attributes
    return {
        key: None if value == "null" else parsed(value) if type(value) is str and value[:1] == '"' else value
        for key, value in attributes.items()
    }


def is_withheld(text: str) -> bool:
    return (text.startswith(_SCRUBBED) and text.endswith("]")) or (len(text) < 16 and text in _WITHHELD)


def label(value: Any) -> str | None:
    """A name or an id."""
    if value is None:
        return None
    if type(value) is str:
        if not value or (value[0] in "[<_" and is_withheld(value)):
            return None
        return value if len(value) <= LIMIT else clip(value)
    return str(value) if type(value) in (int, float) else None


def number(value: Any) -> float | None:
    if not isinstance(value, int | float | str):
        return None
    try:
        result = float(value)
    except (ValueError, OverflowError):
        return None
    return result if math.isfinite(result) else None


def count(value: Any) -> int | None:
    if value is None:
        return None
    if type(value) is not int:
        if isinstance(value, bool) or (value := number(value)) is None:
            return None
        value = int(value)
    # The bound keeps any sum of counts inside the 64 bits that SQL engines have.
    return value if 0 <= value < 1 << 40 else None


def truth(value: Any) -> bool | None:
    """A boolean, however it is spelt, or a label that plainly means one."""
    word = str(value).strip().lower()
    if word in ("true", "1", "pass", "passed", "success", "correct", "yes"):
        return True
    if word in ("false", "0", "fail", "failed", "failure", "incorrect", "no"):
        return False
    return None


def parsed(value: Any) -> Any:
    """The structure that a text spells, through any number of encodings. Other values are left alone."""
    while type(value) is str and value.lstrip()[:1] in ("{", "[", '"'):
        try:
            value = _decode(value)
        except (ValueError, RecursionError):
            return _loosely_parsed(value)
    return value


def mapping(value: Any) -> dict[str, Any]:
    """The object that `value` is or spells, else an empty one."""
    value = parsed(value)
    return value if type(value) is dict else {}


def is_cut_short(value: Any) -> bool:
    """Whether a value that has been through `parsed` began as a structure, and could not be read as one."""
    return type(value) is str and _OPENS_JSON.match(value) is not None


def as_arguments(value: Any) -> Any:
    """A JSON value with its texts clipped, or None if it cannot be known."""
    if type(value) is str and len(value) <= LIMIT and value[:1] == "{" and _SCRUBBED not in value:
        # Nothing in so short an object needs clipping, and its brackets bound its depth.
        try:
            if value.count("{") + value.count("[") <= _DEEPEST and not _LONG_NUMBER.search(value):
                return _decode(value)
        except ValueError:
            pass
    value = parsed(value)
    if type(value) is str and (not value or is_withheld(value) or is_cut_short(value)):
        return None
    return _plain(value, _DEEPEST)


def call_arguments(value: Any) -> Any:
    """The arguments of a function that was wrapped, and recorded as `(*args, **kwargs)`."""
    given = parsed(value)
    if type(given) is not dict or type(given.get("kwargs")) is not dict or not given.keys() <= _WRAPPED:
        return given
    positional = listed(given.get("args"))
    if len(positional) == 1 and not given["kwargs"]:
        return positional[0]
    return ({"args": positional} if positional else {}) | given["kwargs"]


def as_text(value: Any) -> str | None:
    if value is None:
        return None
    if type(value) is not str:
        value = msgspec.json.encode(_plain(value, _DEEPEST)).decode()
    if len(value) >= 16 and _SCRUBBED not in value:
        return str(value)
    return None if is_withheld(value) else unscrubbed(value)


def unscrubbed(text: str) -> str:
    """Logfire's marker quotes what it matched, which may be the secret itself."""
    return _SCRUB_MARKER.sub("[scrubbed]", text) if _SCRUBBED in text else text


def nested(attributes: Attributes, prefix: str) -> list[Any] | None:
    """The list that was flattened into keys such as `<prefix>0.role`."""
    root: dict[str, Any] = {}
    skip = len(prefix)
    for key, value in attributes.items():
        if key.startswith(prefix):
            *path, last = key[skip:].split(".")
            node = root
            for part in path:
                if type(child := node.get(part)) is not dict:
                    child = node[part] = {}
                node = child
            node.setdefault(last, value)
    return listed(root) or None


def listed(value: Any) -> list[Any]:
    """A list, or the list that an object with numbers for keys stands for."""
    if type(value) is list:
        return value
    if type(value) is dict:
        return [value[key] for key in sorted(filter(str.isdecimal, value), key=int)]
    return []


def _loosely_parsed(text: str) -> Any:
    """What strict JSON refuses: NaN, half of an emoji, or a Python literal."""
    if not text.rstrip().endswith(("}", "]")):
        return text
    with suppress(ValueError, RecursionError):
        return _plain(json.loads(text, strict=False), _DEEPEST)
    if len(text) <= _LONGEST_REPR:
        # A backslash in a user's text is not ours to warn of.
        quiet = warnings.catch_warnings(action="ignore") if "\\" in text else nullcontext()
        with quiet, suppress(ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
            return _plain(ast.literal_eval(text.strip()), _DEEPEST)
    return text


def _plain(value: Any, depth: int) -> Any:
    kind = type(value)
    if kind is str:
        if len(value) <= LIMIT and value.isascii() and _SCRUBBED not in value:
            return value
        return clip(unscrubbed(value if value.isascii() else value.encode(errors="replace").decode()))
    if value is None or kind is bool:
        return value
    if kind is int:
        return value if abs(value) < 1 << 63 else clip(f"{value:#x}")
    if kind is float:
        return value if math.isfinite(value) else None
    if depth == 0:
        return "…"
    if kind is dict:
        return {_plain(str(key), 0): _plain(item, depth - 1) for key, item in value.items()}
    if kind is list or kind is tuple:
        return [_plain(item, depth - 1) for item in value]
    if kind is set:
        return [_plain(item, depth - 1) for item in sorted(value, key=repr)]
    return clip(value.hex() if kind is bytes else str(value))
