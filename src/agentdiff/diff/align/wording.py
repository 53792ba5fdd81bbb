"""Puts a change into words, with or without the values in it."""

import json

from rapidfuzz.distance import Prefix

from agentdiff.diff.align.changes import Change
from agentdiff.model.text import one_line

_WIDTH = 70
_LEAD = 20


def describe(change: Change, *, show_values: bool) -> str:
    """Such as `amount: 49.99 → 499.99`, or `amount changed`."""
    subject = subject_of(change, show_values=show_values)
    if change.part == "error" and change.status != "changed":
        what = "now fails" if change.status == "added" else "no longer fails"
        return f"{what}: {one_line(change.after or change.before, _WIDTH)}" if show_values else what
    if not show_values and change.part != "name":
        return f"{subject} {change.status}"
    if change.status != "changed":
        value = change.after if change.status == "added" else change.before
        return f"{subject} {change.status}: {value_text(value)}"
    before, after = _from_difference(change.before, change.after)
    return f"{subject}: {value_text(before)} → {value_text(after)}"


def subject_of(change: Change, *, show_values: bool) -> str:
    """Without values, a result's path is left out too: a tool may key its result by anything."""
    if change.part == "arguments":
        return one_line(change.path if show_values else change.public_path) or "arguments"
    part = "system prompt" if change.part == "prompt" else change.part
    return one_line(f"{part} {change.path}") if show_values else part


def value_text(value: object, width: int = _WIDTH) -> str:
    return "none" if value is None else one_line(json.dumps(value, ensure_ascii=False), width)


def _from_difference(before: object, after: object) -> tuple[object, object]:
    """Cut off the common beginning of two long texts, up to just before they differ."""
    if isinstance(before, str) and isinstance(after, str) and max(len(before), len(after)) > _WIDTH:
        start = Prefix.similarity(before, after) - _LEAD
        if start > _LEAD:
            return f"…{before[start:]}", f"…{after[start:]}"
    return before, after
