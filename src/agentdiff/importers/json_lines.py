"""Text that holds one JSON value, or several in a row as JSON Lines does."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

_NOT_BLANK = re.compile(r"\S")


def opening_of(path: Path, size: int) -> tuple[str, str]:
    """How a file that may be JSON begins, and its encoding."""
    with path.open("rb") as file:
        opening = file.read(size)
    encoding = json.detect_encoding(opening)
    return opening.decode(encoding, errors="replace"), encoding


def json_values(text: str) -> Iterator[tuple[int, Any]]:
    """Each value, after the line that it starts on. Raises `json.JSONDecodeError`."""
    decoder, line, previous, position = json.JSONDecoder(), 1, 0, 0
    while found := _NOT_BLANK.search(text, position):
        line += text.count("\n", previous, previous := found.start())
        value, position = decoder.raw_decode(text, previous)
        yield line, value
