"""Arguments and results as values by path, so that one that is always new cannot hide its neighbours."""

import json
import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from agentdiff.model import Run, Step
from agentdiff.verdicts.detectors.arguments import FIELD_NAME, normalized, rules_at
from agentdiff.verdicts.detectors.readings import from_start, names_a_nonce, without_place
from agentdiff.verdicts.selection import matches
from agentdiff.verdicts.settings import ArgumentRule
from agentdiff_collector.normalize.values import parsed

_DEEPEST = 32
_QUOTED_KEY = re.compile(r'\["(?:[^"\\]|\\.)*"\]')
_POSITION = re.compile(r"\[\d+\]")
# Results report on themselves in ways that arguments do not.
_BOOKKEEPING = re.compile(
    r"(?:created|updated)_?at|(?:elapsed|latency|took|duration_ms)\w*|etag", re.IGNORECASE
)


class Leaf(NamedTuple):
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
        return from_start(self.value, self.run)


Leaves = dict[str, Leaf]


def argument_leaves(step: Step, run: Run, rules: Sequence[ArgumentRule]) -> Leaves | None:
    """None if the arguments were not captured. A null is the same as a key left out."""
    if step.arguments is None:
        return None
    own = [rule for rule in rules if matches(step.name, rule.tool)]
    return dict(_flattened(step.arguments, "", run, own, _DEEPEST))


def result_leaves(text: str, run: Run) -> Leaves:
    leaves = _flattened(parsed(text), "", run, (), _DEEPEST)
    return {
        path: leaf._replace(volatile=True) if _BOOKKEEPING.fullmatch(path.rpartition(".")[2]) else leaf
        for path, leaf in leaves
    }


def public_path(path: str) -> str:
    """`path` with `*` for each key that may be users' data, such as an address."""
    return _QUOTED_KEY.sub("[*]", path)


def _flattened(
    value: Any, path: str, run: Run, rules: Sequence[ArgumentRule], room: int
) -> Iterator[tuple[str, Leaf]]:
    shown, exact = value, False
    for rule in rules and rules_at(rules, _QUOTED_KEY.sub(".*", _POSITION.sub("[]", path))):
        if rule.ignore:
            return
        value, exact = normalized(value, rule), exact or "exact" in rule.normalize
    if isinstance(value, dict) and room:
        for key, item in value.items():
            yield from _flattened(item, _under(path, str(key)), run, rules, room - 1)
    elif isinstance(value, list | tuple) and room:
        for position, item in enumerate(value):
            yield from _flattened(item, f"{path}[{position}]", run, rules, room - 1)
    elif value is not None:
        value = value if isinstance(value, str | int | float) else str(value)
        volatile = not exact and names_a_nonce(path.rpartition(".")[2])
        yield path, Leaf(shown, value if exact else without_place(value, run), volatile, run)


@lru_cache(maxsize=4096)
def _under(path: str, key: str) -> str:
    """A key that is no field's name is quoted, which is how `public_path` knows it."""
    if FIELD_NAME.fullmatch(key):
        return f"{path}.{key}" if path else key
    return f"{path}[{json.dumps(key, ensure_ascii=False)}]"
