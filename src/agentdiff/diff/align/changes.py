"""What differs between two steps that stand side by side, and how much each difference matters."""

import re
from collections.abc import Iterator
from typing import Any, Literal

from msgspec import Struct
from msgspec.structs import replace

from agentdiff.diff.align.similarity import DOUBTFUL, TextMeasure, similarity
from agentdiff.diff.align.terms import terms_of
from agentdiff.model.dates import relative_to_start
from agentdiff.model.run import Run
from agentdiff.model.tree import TreeStep
from agentdiff.model.values import Leaf, Leaves, public_location, result_leaves
from agentdiff_collector.masks import is_generated

Part = Literal["name", "prompt", "arguments", "error", "result", "text"]

_LONGEST_NAME = 3
_MOST_TERMS = 6
_FREE_TEXT = re.compile(
    r"(?:^|[._])(?:q|query|question|reason|notes?|comment|message|text|body|subject|description|summary)$"
)


class Change(Struct, kw_only=True, frozen=True):
    part: Part
    path: str = ""
    """Within the arguments or the result. Empty for the whole."""
    public_path: str = ""
    """`path` for a report that hides values. It is empty within a result, whose keys may be anything."""
    status: Literal["changed", "added", "removed"] = "changed"
    before: Any = None
    after: Any = None
    similarity: float
    """0 when a number, a flag or a name was changed, which no rewording explains."""
    incidental: bool = False
    """It is a circumstance and not the agent's doing, such as another model, so it is never the fork."""


def changes_between(a: TreeStep, b: TreeStep, measure: TextMeasure) -> list[Change]:
    before, after, runs = a.step, b.step, (a.run, b.run)
    changes: list[Change] = []
    if before.name != after.name:
        renamed = Change(part="name", before=before.name, after=after.name, similarity=0)
        changes.append(incidental(renamed) if before.kind == "llm" else renamed)
    if before.system_prompt and after.system_prompt:
        changes += map(
            incidental, text_changes("prompt", before.system_prompt, after.system_prompt, runs, measure)
        )
    # What was not captured is unknown, and so is not changed.
    if a.arguments is not None and b.arguments is not None:
        given = _leaf_changes("arguments", a.arguments, b.arguments, runs, measure)
        for change in given:
            holder = before if change.status == "removed" else after
            named = replace(change, public_path=public_location(change.path, holder.arguments))
            changes.append(incidental(named) if before.kind == "llm" else named)
    if before.is_error != after.is_error:
        failures = [(step.error or "error") if step.is_error else None for step in (before, after)]
        status: Literal["added", "removed"] = "added" if after.is_error else "removed"
        return [
            *changes,
            Change(part="error", status=status, before=failures[0], after=failures[1], similarity=0),
        ]
    if before.error and after.error:
        changes += map(incidental, text_changes("error", before.error, after.error, runs, measure))
    part: Part = "text" if before.kind == "llm" else "result"
    if before.output is not None and after.output is not None:
        changes += text_changes(part, before.output, after.output, runs, measure)
    elif part == "text" and before.output != after.output:
        changes.append(incidental(Change(part=part, before=before.output, after=after.output, similarity=0)))
    return changes


def text_changes(
    part: Part, before: str, after: str, runs: tuple[Run, Run], measure: TextMeasure
) -> Iterator[Change]:
    """A text that spells JSON is compared by its parts."""
    if before != after:
        yield from _leaf_changes(
            part, result_leaves(before, runs[0]), result_leaves(after, runs[1]), runs, measure
        )


def incidental(change: Change) -> Change:
    """Mark a change as one that is shown but is never the fork."""
    return replace(change, incidental=True, similarity=max(change.similarity, DOUBTFUL))


def _leaf_changes(
    part: Part, before: Leaves, after: Leaves, runs: tuple[Run, Run], measure: TextMeasure
) -> Iterator[Change]:
    for path in before | after:
        old, new = before.get(path), after.get(path)
        if old is not None and new is not None:
            if not _same(old.value, new.value):
                alike = _likeness(path, old, new, runs, measure, is_argument=part == "arguments")
                yield Change(part=part, path=path, before=old.recorded, after=new.recorded, similarity=alike)
        else:
            yield Change(
                part=part,
                path=path,
                status="added" if old is None else "removed",
                before=old and old.recorded,
                after=new and new.recorded,
                similarity=DOUBTFUL if any(leaf and leaf.volatile for leaf in (old, new)) else 0,
            )


def _same(a: object, b: object) -> bool:
    return a == b and isinstance(a, bool) == isinstance(b, bool)


def _likeness(
    path: str, old: Leaf, new: Leaf, runs: tuple[Run, Run], measure: TextMeasure, *, is_argument: bool
) -> float:
    a, b = old.value, new.value
    if (old.volatile and new.volatile) or _same(
        relative_to_start(a, runs[0].start_ns), relative_to_start(b, runs[1].start_ns)
    ):
        return 1.0
    if not (isinstance(a, str) and isinstance(b, str)):
        return DOUBTFUL if str(a).lower() == str(b).lower() else 0.0
    if is_argument and is_generated(a) and is_generated(b):
        # Two ids may name two orders, or one that each run created afresh. A time of day is a real choice.
        return 0.0 if ":" in a else DOUBTFUL
    if (
        is_argument
        and _is_choice(path, a)
        and _is_choice(path, b)
        and a.casefold().split() != b.casefold().split()
    ):
        return 0.0
    return similarity(a, b, measure)


def _is_choice(path: str, text: str) -> bool:
    """Whether an argument names something, as "EUR" and "New York" do, and so cannot be reworded."""
    words = text.split()
    if len(words) > _LONGEST_NAME or _FREE_TEXT.search(path):
        return False
    # Scripts that use no spaces make a sentence one word, but many terms.
    return (
        all(word[0].isupper() for word in words)
        if len(words) > 1
        else len(terms_of(text).words) < _MOST_TERMS
    )
