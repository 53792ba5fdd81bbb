"""Tells an object that maps users' data to values from one whose keys are field names.

Posted reports show the paths of arguments, so a key such as a user's name must not become part of a path.
Traces do not carry a tool's schema, so this goes by the object's name and shape.
"""

import re
from collections.abc import Mapping, Sequence
from typing import Any

_WORDS = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_NAMES_A_MAP = frozenset({"by", "per", "map", "mapping", "dict", "people", "children", "staff"})
_PLURAL = re.compile(r".{2,}[^siu]s")
_HOLDS_FIELDS = re.compile(
    r"(?:opt|option|param|parameter|setting|config|arg|kwarg|argument|filter|field|header|flag|detail|prop"
    r"|preference|attr|attribute|propertie|change|update|value|var|variable|input|output|constraint|limit"
    r"|bound|dimension|coordinate|date|credential|override|extra|requirement|condition|spec|feature)s"
)


def keys_are_data(name: str, objects: Sequence[Mapping[Any, Any]]) -> bool:
    """Whether the keys of `objects`, which were all passed under the key `name`, are users' data."""
    words = [word.lower() for word in _WORDS.findall(name.rpartition(".")[2])]
    # The items of a list are records, whatever the list is called.
    if not words or name.endswith("]"):
        return False
    if _NAMES_A_MAP.intersection(words):
        return True
    if _HOLDS_FIELDS.fullmatch(words[-1]):
        return False
    values = [value for found in objects for value in found.values() if value is not None]
    if len({float if type(value) is int else type(value) for value in values}) != 1:
        return False
    if _PLURAL.fullmatch(words[-1]):
        return True
    # Records of one shape, under keys that come and go.
    shapes = {frozenset(value) if isinstance(value, dict) else None for value in values}
    in_every_call = set.intersection(*(set(found) for found in objects))
    return len(shapes) == 1 and None not in shapes and not in_every_call
