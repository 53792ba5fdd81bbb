"""A run's spans as bars in time, each with its messages, arguments and attributes."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from agentdiff.model.run import Run, Step
from agentdiff_collector.records import STATUS_ERROR, Log, Record, Span

_LONGEST = 20_000
_DEEPEST = 12
_FLAT = re.compile(r"(.+?)\.(\d{1,6})\.(?:message\.)?(.+)")


@dataclass(frozen=True)
class Bar:
    span: Span
    step: Step | None
    logs: Sequence[Log]
    depth: int
    left: float
    width: float
    """Both in percent of the run."""

    @property
    def failed(self) -> bool:
        return self.span.status_code == STATUS_ERROR or bool(self.step and self.step.is_error)


def waterfall(run: Run, records: Sequence[Record]) -> tuple[list[Bar], list[Log]]:
    """Each span under its parent, and the log records that belong to none. `records` are in order of time."""
    spans = [record for record in records if isinstance(record, Span)]
    logs = defaultdict(list)
    for record in records:
        if isinstance(record, Log):
            logs[record.trace_id, record.span_id].append(record)
    # A call that has no span of its own names that of the request which made it, and comes after it.
    steps = {step.span_id: step for step in reversed(run.steps)}
    start = min((span.start_ns for span in spans if span.start_ns), default=0)
    length = max(max((span.end_ns for span in spans), default=0) - start, 1)
    bars = [
        Bar(
            span,
            steps.get(span.span_id),
            logs.pop((span.trace_id, span.span_id), []),
            min(depth, _DEEPEST),
            left=round(100 * min(max(span.start_ns - start, 0) / length, 0.995), 2),
            width=round(100 * min(max(span.end_ns - span.start_ns, 0) / length, 1), 2),
        )
        for span, depth in _parents_first(spans)
    ]
    return bars, [log for unplaced in logs.values() for log in unplaced]


def readable(value: Any, indent: int | None = 2) -> str:
    """A value as text, with JSON indented."""
    value = _decoded(value)
    text = (
        value
        if isinstance(value, str)
        else json.dumps(value, indent=indent, ensure_ascii=False, default=repr)
    )
    return (
        text
        if len(text) <= _LONGEST
        else f"{text[:_LONGEST]}\n… and {len(text) - _LONGEST:,} more characters"
    )


def conversations(attributes: Mapping[str, Any]) -> dict[str, list[tuple[str, str]]]:
    """The attributes that hold a list of messages, whatever the dialect calls them, as roles and texts."""
    found = {}
    for key, value in {**attributes, **_unflattened(attributes)}.items():
        messages = _decoded(value)
        if (
            messages
            and isinstance(messages, list)
            and all(isinstance(m, dict) and "role" in m for m in messages)
        ):
            found[key] = [(str(message["role"]), _said(message)) for message in messages]
    return found


def _unflattened(attributes: Mapping[str, Any]) -> dict[str, list[dict[str, Any]]]:
    """Messages that are spelled as many attributes, such as `llm.input_messages.0.message.role`."""
    lists: dict[str, dict[int, dict[str, Any]]] = defaultdict(dict)
    for key, value in attributes.items():
        if found := _FLAT.fullmatch(key):
            message, field = lists[found[1]].setdefault(int(found[2]), {"parts": []}), found[3]
            if field == "role":
                message["role"] = value
            elif field.endswith(("content", "text", "name", "arguments")):
                message["parts"].append(value)
    return {key: [messages[number] for number in sorted(messages)] for key, messages in lists.items()}


def _said(message: dict[str, Any]) -> str:
    body = message.get("parts") or message.get("content") or []
    parts = [*(body if isinstance(body, list) else [body]), *filter(None, [message.get("tool_calls")])]
    return "\n".join(readable(_text_of(part), indent=None) for part in parts)


def _text_of(part: Any) -> Any:
    is_text = isinstance(part, dict) and part.get("type") == "text"
    return part.get("content", part.get("text", part)) if is_text else part


def _decoded(value: Any) -> Any:
    if isinstance(value, str) and value.startswith(("{", "[")):
        try:
            return json.loads(value)
        except (ValueError, RecursionError):
            pass
    return value


def _parents_first(spans: Sequence[Span]) -> Iterator[tuple[Span, int]]:
    known = {(span.trace_id, span.span_id) for span in spans}
    children = defaultdict(list)
    for span in spans:
        children[span.trace_id, span.parent_span_id].append(span)
    roots = [span for span in spans if (span.trace_id, span.parent_span_id) not in known]
    seen = set()
    # Spans that claim to be each other's parent have no root, so every span is tried as one at the end.
    waiting = [(span, 0) for span in reversed([*roots, *spans])]
    while waiting:
        span, depth = waiting.pop()
        if id(span) not in seen:
            seen.add(id(span))
            yield span, depth
            waiting += [(child, depth + 1) for child in reversed(children[span.trace_id, span.span_id])]
