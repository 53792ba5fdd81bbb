"""Arguments and results as values by path, so that one that is always new cannot hide its neighbours."""

import json
import re
from collections.abc import Sequence
from functools import lru_cache, reduce
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from agentdiff.diff.features.arguments import FIELD_NAME
from agentdiff.diff.features.readings import from_start, names_a_nonce, without_place
from agentdiff.diff.features.rules import normalized, rules_at
from agentdiff.model.run import Run, Step
from agentdiff.model.selection import matches
from agentdiff.model.settings import ArgumentRule
from agentdiff_collector.normalize.values import parsed

_QUOTED_KEY = re.compile(r'\["(?:[^"\\]|\\.)*"\]')
_YEAR = re.compile(r"20\d\d")
_POSITION = re.compile(r"\[\d+\]")
# Results report on themselves in ways that arguments do not.
_BOOKKEEPING = re.compile(
    r"(?:created|updated)_?at|(?:elapsed|latency|took|duration_ms)\w*|etag", re.IGNORECASE
)


class Leaf(Struct, frozen=True, gc=False):
    shown: Any
    """As it was recorded."""
    value: Any
    """As it is compared: after the user's rules, and with paths relative to the workspace."""
    volatile: bool
    """Its key says that it is new every time, like `request_id`."""
    run: Run

    @property
    def timeless(self) -> Any:
        """`value` with dates counted from the run's start, so that "today" is the same on any day."""
        may_hold_one = not isinstance(self.value, str) or _YEAR.search(self.value)
        return from_start(self.value, self.run) if may_hold_one else self.value


Leaves = dict[str, Leaf]


def argument_leaves(step: Step, run: Run, rules: Sequence[ArgumentRule]) -> Leaves | None:
    """None if the arguments were not captured. A null is the same as a key left out."""
    if step.arguments is None:
        return None
    own = [rule for rule in rules if matches(step.name, rule.tool)]
    return _flattened(step.arguments, run, own)


def result_leaves(text: str, run: Run) -> Leaves:
    leaves = _flattened(parsed(text), run, ()).items()
    return {
        path: replace(leaf, volatile=True) if _BOOKKEEPING.fullmatch(path.rpartition(".")[2]) else leaf
        for path, leaf in leaves
    }


def public_path(path: str) -> str:
    """`path` with `*` for each key that may be users' data, such as an address."""
    return _QUOTED_KEY.sub("[*]", path)


def _flattened(whole: Any, run: Run, rules: Sequence[ArgumentRule]) -> Leaves:
    leaves: Leaves = {}
    pending = [("", whole)]
    for path, shown in pending:
        value, exact = shown, False
        if rules and (own := rules_at(rules, _QUOTED_KEY.sub(".*", _POSITION.sub("[]", path)))):
            if any(rule.ignore for rule in own):
                continue
            value, exact = reduce(normalized, own, value), any("exact" in rule.normalize for rule in own)
        if isinstance(value, (str, int, float)):
            volatile = not exact and names_a_nonce(path.rpartition(".")[2])
            leaves[path] = Leaf(shown, value if exact else without_place(value, run), volatile, run)
        elif isinstance(value, dict):
            pending += [(_under(path, str(key)), item) for key, item in value.items()]
        elif isinstance(value, (list, tuple)):
            pending += [(f"{path}[{position}]", item) for position, item in enumerate(value)]
    return leaves


@lru_cache(maxsize=4096)
def _under(path: str, key: str) -> str:
    """A key that is no field's name is quoted, which is how `public_path` knows it."""
    if FIELD_NAME.fullmatch(key):
        return f"{path}.{key}" if path else key
    return f"{path}[{json.dumps(key, ensure_ascii=False)}]"
