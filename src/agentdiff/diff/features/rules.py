"""Applying the user's rules for arguments."""

import math
import re
from collections.abc import Callable, Sequence
from pathlib import PurePosixPath
from typing import Any

from agentdiff.model.selection import matches
from agentdiff.model.settings import ArgumentRule, Normalizer

_NORMALIZERS: dict[Normalizer, tuple[type, Callable[[Any], Any]]] = {
    "lowercase": (str, str.casefold),
    "trim": (str, lambda text: " ".join(text.split())),
    "basename": (str, lambda text: PurePosixPath(text).name),
    "sort": (list, lambda items: sorted(items, key=repr)),
}


def rules_at(rules: Sequence[ArgumentRule], path: str) -> list[ArgumentRule]:
    """The rules for a path, or for anything that it lies under."""
    return [rule for rule in rules if any(matches(path, rule.path + end) for end in ("", ".*", "[]*"))]


def normalized(value: Any, rule: ArgumentRule) -> Any:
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
