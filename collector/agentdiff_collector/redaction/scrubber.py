"""Redaction by key and by pattern, in every part of a record and inside the JSON that its texts hold."""

import json
import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from agentdiff_collector import limits
from agentdiff_collector.normalize.values import parsed
from agentdiff_collector.records import Attributes, Record, Span
from agentdiff_collector.tagging import origins_of

MARKER = "[REDACTED]"

_QUOTED_KEY = re.compile(r"""["']([\w.-]{1,100})\\{0,15}["']\s{0,9}:""")
_LONGEST_CACHED_KEY = 200
_DEEPEST = 4 * limits.NESTING


class Scrubber:
    """`keys` are regular expressions for whole names, and `patterns` are searched for in every text."""

    def __init__(self, keys: Sequence[str], patterns: Sequence[re.Pattern[str]]) -> None:
        self._patterns = patterns
        self._keys = re.compile("|".join(keys), re.IGNORECASE) if keys else None
        self._cached_key = lru_cache(maxsize=4096)(self._key)

    def scrub(self, records: list[Record]) -> None:
        for origin in origins_of(records):
            origin.resource = self._map(origin.resource)
            origin.scope_attributes = self._map(origin.scope_attributes)
        for record in records:
            record.attributes = self._map(record.attributes)
            if not isinstance(record, Span):
                record.body = self._value(record.body, 0)
                record.event_name = self._text(record.event_name)
                continue
            record.name = self._text(record.name)
            record.status_message = self._text(record.status_message)
            record.trace_state = self._matches(record.trace_state)
            for event in record.events:
                event.name, event.attributes = self._text(event.name), self._map(event.attributes)
            for link in record.links:
                link.trace_state, link.attributes = (
                    self._matches(link.trace_state),
                    self._map(link.attributes),
                )

    def scrub_log(self, text: str) -> str:
        """Keys are looked for line by line, so that a private value takes only the rest of its own line."""
        return "\n".join(map(self._text, self._matches(text).split("\n")))

    def _map(self, attributes: Attributes, depth: int = 0) -> Attributes:
        scrubbed = {}
        for key, value in attributes.items():
            name, private = (self._cached_key if len(str(key)) < _LONGEST_CACHED_KEY else self._key)(str(key))
            scrubbed[name] = MARKER if private else self._value(value, depth + 1)
        return scrubbed

    def _key(self, key: str) -> tuple[str, bool]:
        """The key as it may be stored, and whether its value is private. A rule may name its last part."""
        private = self._keys and (self._keys.match(key) or self._keys.match(key.rpartition(".")[2]))
        return self._matches(key), bool(private)

    def _value(self, value: Any, depth: int) -> Any:
        if depth > _DEEPEST:
            return MARKER
        match value:
            case str():
                return self._text(value, depth)
            case dict():
                return self._map(value, depth)
            case list() | tuple():
                return [self._value(item, depth + 1) for item in value]
            case bytes():
                text = value.decode(errors="replace")
                return value if self._text(text, depth) == text else MARKER
            case bool() | None:
                return value
        return value if self._matches(str(value)) == str(value) else MARKER

    def _text(self, text: str, depth: int = 0) -> str:
        structure = parsed(text)
        if isinstance(structure, dict | list):
            # Working on the parsed value sees through escapes, and cannot leave broken JSON behind.
            scrubbed = self._value(structure, depth + 1)
            return text if scrubbed == structure else json.dumps(scrubbed, default=str)
        for found in _QUOTED_KEY.finditer(text) if self._keys else ():
            if self._cached_key(found[1])[1]:
                # In JSON that is cut short, or quoted in prose, there is no telling where the value ends.
                text = f"{text[: found.end()]} {MARKER}"
                break
        return self._matches(text)

    def _matches(self, text: str) -> str:
        for pattern in self._patterns:
            text = pattern.sub(_replacement, text)
        return text


def _replacement(found: re.Match[str]) -> str:
    if found.groupdict().get("secret") is None:
        return MARKER
    start, end = (position - found.start() for position in found.span("secret"))
    return found[0][:start] + MARKER + found[0][end:]
