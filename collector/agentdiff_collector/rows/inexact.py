"""The values that OTLP has and JSON lacks.

The JSON columns stay plain, so that any engine reads them: bytes are base64 text there, and a NaN or an
infinity is null. A mark beside them says where each such value is, and what it was.
"""

import math
from base64 import b64decode
from typing import Any

from msgspec import Struct

_EXACT = frozenset({str, int, bool, type(None)})


class Inexact(Struct, frozen=True, gc=False):
    path: tuple[str | int, ...]
    """The column, then the keys and indexes that lead to the value."""
    was: str
    """`bytes`, `nan`, `inf` or `-inf`."""


def inexact_in(value: Any, *path: str | int) -> list[Inexact]:
    if isinstance(value, dict):
        inside: Any = value.items()
    elif isinstance(value, list):
        inside = enumerate(value)
    elif isinstance(value, float):
        return [] if math.isfinite(value) else [Inexact(path, str(value))]
    else:
        return [Inexact(path, "bytes")] if isinstance(value, bytes) else []
    marks = []
    for key, item in inside:
        if type(item) not in _EXACT:
            marks += inexact_in(item, *path, key)
    return marks


def restore(value: Any, column: str, marks: list[Inexact]) -> Any:
    """A column's decoded JSON, with the marked values as they were sent."""
    row = {column: value}
    for mark in marks:
        if mark.path[0] == column:
            holder: Any = row
            for key in mark.path[:-1]:
                holder = holder[key]
            last = mark.path[-1]
            holder[last] = b64decode(holder[last]) if mark.was == "bytes" else float(mark.was)
    return row[column]
