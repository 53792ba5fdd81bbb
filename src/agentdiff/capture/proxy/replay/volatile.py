"""Finds the values that differ between two runs by construction: ids, today's date and temporary paths."""

import re
from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from hashlib import blake2b
from typing import Any

import msgspec

from agentdiff.capture.proxy.bodies import EVENT_END, data_of, is_event_stream, with_data
from agentdiff_collector.masks import DATE, is_generated

# The directories of pytest's `tmp_path` and of Python's `tempfile`.
_TEMPORARY = r"(?<=/)(?:pytest-\d+(?:/popen-gw\d+)?|tmp[a-z0-9_]{8})(?!\w)"
# In JSON, the letter of an escape such as `\n` must not be read as the start of the next word.
_ESCAPE = r"\\(?:u[0-9a-fA-F]{4}|.)"
_WORD = r"\d\d:\d\d:\d\d(?:\.\d+)?|[0-9A-Za-z][0-9A-Za-z_-]{7,}(?:\.\d+)?"
_PREFIX = re.compile(r"(?:(?![a-fA-F]{8}-)[A-Za-z]+[-_])+")
# Fields of an event that say which text its fragment belongs to.
_POSITIONS = ("index", "output_index", "content_index")


class Masked(msgspec.Struct, frozen=True, array_like=True):
    digest: str
    """Of the text with its volatile values left out."""
    values: tuple[str, ...]


@lru_cache(maxsize=4096)
def masked(text: str, workspaces: tuple[str, ...]) -> Masked:
    """Every date is left out here. `may_stand_for` decides later whether two dates correspond."""
    values = []

    def take(found: re.Match[str]) -> str:
        kind = found.lastgroup
        if kind == "escape" or (kind == "word" and not is_generated(found[0])):
            # A word may hold a date, as in `report_2026-03-04`.
            return DATE.sub(take, found[0]) if kind == "word" else found[0]
        values.append(found[0])
        # The prefix of an id, as in `ticket_3f2a9c1e`, says what it names.
        prefix = _PREFIX.match(found[0]) if kind == "word" else None
        return f"{prefix[0] if prefix else ''}\0{kind if kind in ('word', 'path') else 'date'}"

    skeleton = _pattern(workspaces).sub(take, text)
    return Masked(blake2b(skeleton.encode(), digest_size=8).hexdigest(), tuple(values))


@lru_cache(maxsize=64)
def _pattern(workspaces: tuple[str, ...]) -> re.Pattern[str]:
    paths = "|".join([*map(re.escape, workspaces), _TEMPORARY])
    return re.compile(rf"(?P<escape>{_ESCAPE})|(?P<path>{paths})|(?P<date>{DATE.pattern})|(?P<word>{_WORD})")


def may_stand_for(old: str, old_ns: int, new: str, new_ns: int) -> bool:
    """A date that is not the day of its own request is a fact, such as a due date, and has to be equal."""
    if old == new or not DATE.fullmatch(old):
        return True
    return any(_is_day(old, old_ns, shift) and _is_day(new, new_ns, shift) for shift in (0, -1, 1))


def _is_day(date: str, time_ns: int, shift: int) -> bool:
    """Whether `date` is the day of `time_ns` in UTC plus `shift` days, which allows for any time zone."""
    found = DATE.fullmatch(date)
    day = datetime.fromtimestamp(time_ns / 1e9, UTC) + timedelta(days=shift)
    written = found["day"] if found else ""
    numbers = sorted(map(int, re.findall(r"\d+", written)))
    return numbers == sorted(
        [day.year, day.day] if f"{day:%b}" in written else [day.year, day.month, day.day]
    )


def translated(body: str, replacements: Mapping[str, str]) -> str:
    """A recorded response with the values of the new request in place of those of the recorded one.

    A model that was shown a new ticket's id uses it in its next call, and the old id would not exist.
    """
    if not replacements:
        return body
    pattern = re.compile("|".join(map(re.escape, sorted(replacements, key=len, reverse=True))))
    if not is_event_stream(body):
        return pattern.sub(lambda found: replacements[found[0]], body)
    pieces = EVENT_END.split(body)
    events = {at: data for at in range(0, len(pieces), 2) if (data := data_of(pieces[at]))}
    # A stream splits a text anywhere, so the fragments of each text are searched as one.
    texts: dict[tuple[Any, ...], list[tuple[int, Any, Any]]] = {}
    for at, data in events.items():
        for place, holder, key in _strings(data, (data.get("type"),)):
            texts.setdefault(place, []).append((at, holder, key))
    for fragments in texts.values():
        before = [holder[key] for _, holder, key in fragments]
        for (at, holder, key), text in zip(fragments, _replaced(before, pattern, replacements), strict=True):
            if text != holder[key]:
                holder[key] = text
                pieces[at] = with_data(pieces[at], events[at])
    return "".join(pieces)


def _strings(node: Any, place: tuple[Any, ...]) -> Iterator[tuple[tuple[Any, ...], Any, Any]]:
    """Each text in an event: where it stands, and the container and key under which to replace it."""
    if isinstance(node, dict):
        place += tuple(str(node[name]) for name in _POSITIONS if name in node)
    for key, value in node.items() if isinstance(node, dict) else enumerate(node):
        inner = (*place, key) if isinstance(node, dict) else place
        if isinstance(value, str):
            yield inner, node, key
        elif isinstance(value, dict | list):
            yield from _strings(value, inner)


def _replaced(fragments: Sequence[str], pattern: re.Pattern[str], new: Mapping[str, str]) -> Sequence[str]:
    """The fragments with each match replaced, in the fragment where the match begins."""
    whole = "".join(fragments)
    if not (matches := list(pattern.finditer(whole))):
        return fragments
    letters = list(whole)
    for found in matches:
        letters[found.start() : found.end()] = [new[found[0]], *[""] * (len(found[0]) - 1)]
    result, start = [], 0
    for fragment in fragments:
        result.append("".join(letters[start : start + len(fragment)]))
        start += len(fragment)
    return result
