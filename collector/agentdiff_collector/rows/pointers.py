"""Stores a text once. Where a row's facts would repeat a text of its record, they point at it instead.

The facts stay JSON. They begin with the key `"@"`, and a string in them may begin with a pointer
`\\u0000START,LENGTH,LEVELS;` into the row's `attributes`, `events` and `body`, taken as one run of bytes.
`LEVELS` says how often the text there has been escaped again, as it is in a message list sent as a string.
"""

import json
import re
from collections.abc import Callable
from typing import Any

import msgspec
import pyarrow as pa
from msgspec.structs import replace

from agentdiff_collector.normalize import Facts
from agentdiff_collector.normalize.text import LIMIT

SENT_COLUMNS = ("attributes", "events", "body")

_HAS_POINTERS = b'{"@":1,'
_NUL = b"\\u0000"
_POINTER = re.compile(rb"\\u0000(\d+),(\d+),(\d);")
_SHORTEST = 64
_TELLING = 24
# Each text costs a search of the whole record.
_MOST_TEXTS = 16
# A clipped text ends in a digest, which the record does not have.
_BEFORE_DIGEST = LIMIT - 20

_encode = msgspec.json.Encoder().encode
_decode_text = msgspec.json.Decoder(str).decode


def stored_facts(facts: Facts, sent: bytes) -> bytes:
    """`sent` is the row's `attributes`, `events` and `body`, joined."""
    searches = pointers = 0

    def pointed(text: Any) -> Any:
        nonlocal searches, pointers
        if type(text) is not str or len(text) < _SHORTEST or (searches := searches + 1) > _MOST_TEXTS:
            return text
        if (pointer := _pointer(text[:_BEFORE_DIGEST], sent)) is None:
            return text
        pointers += 1
        return pointer + text[_BEFORE_DIGEST:]

    stored = _encode(_with_texts(facts, pointed))
    # Facts that have a NUL of their own could not be told from their pointers.
    return _HAS_POINTERS + stored[1:] if 0 < pointers == stored.count(_NUL) else _encode(facts)


def whole_facts(stored: bytes, sent: bytes) -> bytes:
    """The JSON of the facts, from what `stored_facts` gave."""
    if not stored.startswith(_HAS_POINTERS):
        return stored
    parts = _POINTER.split(stored)
    for at in range(1, len(parts), 4):
        start = int(parts[at])
        text = sent[start : start + int(parts[at + 1])]
        if parts[at + 2] != b"0":
            for _ in range(int(parts[at + 2])):
                text = _decode_text(b'"%b"' % text).encode()
        parts[at : at + 3] = text, b"", b""
    return b"".join(parts)


def sent_in(rows: pa.Table) -> list[bytes]:
    """For each row, what its pointers point into."""
    attributes, events, bodies = (rows[name].cast(pa.binary()).to_pylist() for name in SENT_COLUMNS)
    return [own + event + (body or b"") for own, event, body in zip(attributes, events, bodies, strict=True)]


def _with_texts(facts: Facts, change: Callable[[Any], Any]) -> Facts:
    """The system prompt is left alone: it is the same in row after row, and compresses to nothing."""
    facts = replace(facts, output=change(facts.output), prompt=change(facts.prompt))
    if facts.results:
        facts.results = tuple([replace(each, output=change(each.output)) for each in facts.results])
    if facts.arguments:
        facts.arguments = _with_values(facts.arguments, change)
    if facts.calls:
        facts.calls = tuple(
            [replace(each, arguments=_with_values(each.arguments, change)) for each in facts.calls]
        )
    return facts


def _with_values(arguments: Any, change: Callable[[Any], Any]) -> Any:
    if type(arguments) is not dict:
        return change(arguments)
    return {key: change(value) for key, value in arguments.items()}


def _pointer(text: str, sent: bytes) -> str | None:
    literal = _encode(text)[1:-1]
    if (start := _place_of(literal, sent)) >= 0:
        return f"\0{start},{len(literal)},0;"
    # Python's `json.dumps` writes what is not ASCII as escapes, and other senders do not.
    for once in (literal,) if text.isascii() else (literal, json.dumps(text)[1:-1].encode()):
        spelled = once
        for levels in (1, 2) if b"\\" in spelled else ():
            spelled = _encode(spelled.decode())[1:-1]
            if (start := _place_of(spelled, sent)) >= 0:
                return f"\0{start},{len(spelled)},{levels};"
    return None


def _place_of(text: bytes, within: bytes) -> int:
    """Where `text` is, or -1. The search goes backwards, since a conversation has its news at the end."""
    # A search for a long text takes longer to prepare than to run, and its beginning is nearly always enough.
    at = within.rfind(text[:_TELLING])
    return at if at < 0 or within.startswith(text, at) else within.find(text)
