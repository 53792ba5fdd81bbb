"""Stores a text once. Where a row's facts would repeat a text of its record, they point at it instead.

The facts stay JSON. They begin with the key `"@"`, and a string in them may begin with a pointer
`\\u0000START,LENGTH,LEVELS;` into the row's `attributes`, `events` and `body`, taken as one run of bytes.
`LEVELS` says how often the text there has been escaped again, as it is in a message list sent as a string.
"""

import json
import re
from typing import Any

import msgspec
import pyarrow as pa

from agentdiff_collector.normalize import Facts
from agentdiff_collector.normalize.text import LIMIT

SENT_COLUMNS = ("attributes", "events", "body")

_HAS_POINTERS = b'{"@":1,'
_NUL = b"\\u0000"
_POINTER = re.compile(rb"\\u0000(\d+),(\d+),(\d);")
_SHORTEST = 64
_TELLING = 16
# Each text costs a search of the whole record.
_MOST_TEXTS = 16
# A clipped text ends in a digest, which the record does not have.
_BEFORE_DIGEST = LIMIT - 20

_encode = msgspec.json.Encoder().encode
_decode_text = msgspec.json.Decoder(str).decode


def stored_facts(facts: Facts, sent: bytes) -> bytes:
    """`sent` is the row's `attributes`, `events` and `body`, joined."""
    plain = stored = _encode(facts)
    if _NUL in plain:
        return plain
    for text in _long_texts(facts)[:_MOST_TEXTS]:
        beginning = text[:_BEFORE_DIGEST]
        literal = _encode(beginning)[:-1]
        if (pointer := _pointer(beginning, literal[1:], sent)) and (at := _place_of(literal, stored)) >= 0:
            stored = stored[:at] + pointer + stored[at + len(literal) :]
    return plain if stored is plain else _HAS_POINTERS + stored[1:]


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


def _long_texts(facts: Facts) -> list[str]:
    """The system prompt is left out: it is the same in row after row, and compresses to nothing."""
    texts: list[Any] = [facts.output, facts.prompt]
    for result in facts.results:
        texts.append(result.output)
    for arguments in (facts.arguments, *[call.arguments for call in facts.calls]):
        texts += arguments.values() if type(arguments) is dict else [arguments]
    return [text for text in texts if type(text) is str and len(text) >= _SHORTEST]


def _pointer(text: str, literal: bytes, sent: bytes) -> bytes | None:
    if (start := _place_of(literal, sent)) >= 0:
        return b'"%b%d,%d,0;' % (_NUL, start, len(literal))
    # Python's `json.dumps` writes what is not ASCII as escapes, and other senders do not.
    for once in (literal,) if text.isascii() else (literal, json.dumps(text)[1:-1].encode()):
        spelled = once
        for levels in (1, 2) if b"\\" in spelled else ():
            spelled = _encode(spelled.decode())[1:-1]
            if (start := _place_of(spelled, sent)) >= 0:
                return b'"%b%d,%d,%d;' % (_NUL, start, len(spelled), levels)
    return None


def _place_of(text: bytes, within: bytes) -> int:
    """Where `text` is, or -1. The search goes backwards, since a conversation has its news at the end."""
    # A search for a long text takes longer to prepare than to run, and its beginning is nearly always enough.
    at = within.rfind(text[:_TELLING])
    return at if at < 0 or within.startswith(text, at) else within.find(text)
