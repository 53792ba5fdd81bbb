"""Making spans out of other tools' ids, times and values."""

import base64
import re
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from hashlib import blake2b
from typing import Any

from agentdiff.model.conventions import as_text, present
from agentdiff_collector.normalize.outcomes import EVALUATION_EVENT
from agentdiff_collector.normalize.values import label, number, truth
from agentdiff_collector.records import STATUS_ERROR, Attributes, Event, Origin, Span

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_DECORATION = re.compile(r"^(?:0x|tr-|trace_)|-")
_BASE64 = re.compile(r"[A-Za-z0-9+/]{11}=|[A-Za-z0-9+/]{22}==")


def hex_id(value: object, size: int) -> str:
    """The id of `size` bytes that `value` spells. Any other value gives a digest of itself."""
    text = str(value)
    digits = base64.b64decode(text).hex() if _BASE64.fullmatch(text) else _DECORATION.sub("", text.lower())
    if re.fullmatch(f"[0-9a-f]{{{2 * size}}}", digits) and int(digits, 16):
        return digits
    return blake2b(text.encode(errors="replace"), digest_size=size).hexdigest()


def nanoseconds(time: Any) -> int | None:
    """An ISO 8601 time, or a number of seconds, milliseconds, microseconds or nanoseconds since the epoch."""
    if isinstance(time, str) and number(time) is None:
        try:
            moment = datetime.fromisoformat(time)
        except ValueError:
            return None
        time = (moment.replace(tzinfo=moment.tzinfo or UTC) - _EPOCH) // timedelta(microseconds=1) * 1000
    value = time if type(time) is int else number(time)
    if value is None or not 1e9 <= value < 4e18:
        return None
    while value < 4e15:
        value *= 1000
    return round(value)


def text(value: Any) -> str | None:
    """A text as it is, and a structure as JSON."""
    return None if value is None else as_text(value)


def sole_text(payload: Any) -> Any:
    """A run's input or output, without the wrapper of an object whose only value is a text."""
    values = list(payload.values()) if isinstance(payload, dict) else []
    return values[0] if len(values) == 1 and isinstance(values[0], str) else payload


def storable(attributes: Attributes) -> Attributes:
    """Attributes as OTLP can carry them: structures and very large integers become JSON."""
    return {
        str(key): value if _is_plain(value) else as_text(value) for key, value in present(attributes).items()
    }


def _is_plain(value: Any) -> bool:
    return isinstance(value, str | float) or (isinstance(value, int) and abs(value) < 2**63)


def new_span(
    origin: Origin,
    ids: tuple[object, object, object],
    name: Any,
    times: tuple[int, int | None],
    attributes: Attributes,
    *,
    error: Any = None,
    events: Iterable[Event] = (),
) -> Span:
    """`ids` are those of the trace, the span and its parent. Without an end, its duration is unknown."""
    trace_id, span_id, parent_id = ids
    return Span(
        origin=origin,
        trace_id=hex_id(trace_id, 16),
        span_id=hex_id(span_id, 8),
        parent_span_id=None if parent_id in (None, "") else hex_id(parent_id, 8),
        name=label(name) or "",
        start_ns=times[0],
        end_ns=times[1] or 0,
        status_code=STATUS_ERROR if error else 0,
        status_message="" if not error or error is True else as_text(error),
        attributes=storable(attributes),
        events=list(events),
    )


def new_event(name: Any, time: Any, attributes: Attributes) -> Event:
    return Event(name=label(name) or "", time_ns=nanoseconds(time) or 0, attributes=storable(attributes))


def score_event(name: Any, value: Any, *, error: Any = None) -> Event:
    """A score that a platform keeps beside a trace. Only a label such as "pass" makes it an outcome."""
    attributes = {
        "gen_ai.evaluation.name": label(name),
        "gen_ai.evaluation.score.value": number(truth(value)) if number(value) is None else number(value),
        "gen_ai.evaluation.score.label": value if isinstance(value, str) else None,
        "error.type": "error" if error else None,
    }
    return new_event(EVALUATION_EVENT, None, attributes)


class Clock:
    """Times for the spans of an export, some of which may have none, in the order of the file."""

    def __init__(self, start_ns: int) -> None:
        self._latest = start_ns

    def times(self, start: Any, end: Any, duration_ms: Any = None) -> tuple[int, int | None]:
        self._latest = nanoseconds(start) or self._latest + 1000
        if (ended := nanoseconds(end)) is None and 0 < (length := number(duration_ms) or 0) < 1e11:
            ended = self._latest + round(length * 1e6)
        return self._latest, ended
