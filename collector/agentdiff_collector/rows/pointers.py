"""Stores a text once. Where a row's facts would repeat a text of its record, they point at it instead.

The facts stay JSON, and a string in them may begin with a pointer: the character DEL and 15 digits. Nine
give a start and five a length within the row's `attributes`, `events` and `body`, taken as one run of bytes.
The last says how often the text there has been escaped again, as it is in a message list sent as a string.
Pointers have a fixed width so that those of many rows can be read at once.
"""

import json
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
from msgspec.structs import replace

from agentdiff_collector.normalize import Facts
from agentdiff_collector.normalize.text import LIMIT

SENT_COLUMNS = ("attributes", "events", "body")

_MARK = b"\x7f"
_DIGITS = 15
_START, _LENGTH = 10**6, 10
"""What a pointer's start and length are multiplied by."""
_FURTHEST_START = 10**9 - 1
_SHORTEST = 64
_TELLING = 24
# Each text costs a search of the whole record.
_MOST_TEXTS = 16
# A clipped text ends in a digest, which the record does not have.
_BEFORE_DIGEST = LIMIT - 20

_encode = msgspec.json.Encoder().encode
_decode_text = msgspec.json.Decoder(str).decode


def stored_facts(facts: Facts, sent: bytes) -> bytes:
    """`sent` is the row's `attributes`, `events` and `body`, joined.

    The system prompt is left alone: it is the same in row after row, and compresses to nothing.
    """
    found: list[bool] = []
    short = replace(facts)
    if facts.output:
        short.output = _pointed(facts.output, sent, found)
    if facts.prompt:
        short.prompt = _pointed(facts.prompt, sent, found)
    if facts.results:
        short.results = ()
        for result in facts.results[:_MOST_TEXTS]:
            short.results += (replace(result, output=_pointed(result.output, sent, found)),)
        short.results += facts.results[_MOST_TEXTS:]
    if facts.arguments:
        short.arguments = _with_pointers(facts.arguments, sent, found)
    for at, call in enumerate(facts.calls):
        if (arguments := _with_pointers(call.arguments, sent, found)) is not call.arguments:
            short.calls = (*short.calls[:at], replace(call, arguments=arguments), *short.calls[at + 1 :])
    stored = _encode(short)
    if stored.count(_MARK) == sum(found):
        return stored
    # The facts have a DEL of their own, which must not be taken for a pointer.
    return _encode(facts).replace(_MARK, rb"\u007f")


def whole_facts(rows: pa.Table) -> bytes:
    """The facts of `rows` as a JSON array, with each text in place of its pointer."""
    each = rows["facts"].cast(pa.binary()).to_pylist()
    stored = b"[%b]" % b",".join(each)
    characters = np.frombuffer(stored, dtype=np.uint8)
    marks = np.flatnonzero(characters == ord(_MARK))
    if not len(marks):
        return stored
    digits = characters[marks[:, None] + 1 + np.arange(_DIGITS)] - ord("0")
    numbers = digits @ 10 ** np.arange(_DIGITS)[::-1]
    starts, lengths, levels = numbers // _START, numbers % _START // _LENGTH, numbers % _LENGTH
    holders = np.searchsorted(np.cumsum(np.fromiter(map(len, each), np.int64) + 1), marks)
    texts = _sent_at(rows, holders, starts, lengths)
    for level in range(levels.max()):
        for at in np.flatnonzero(levels > level).tolist():
            texts[at] = _decode_text(b'"%b"' % texts[at]).encode()
    between = zip([0, *(marks + 1 + _DIGITS).tolist()], [*marks.tolist(), None], strict=True)
    parts = [b""] * (2 * len(texts) + 1)
    parts[::2], parts[1::2] = [stored[start:end] for start, end in between], texts
    return b"".join(parts)


def _sent_at(rows: pa.Table, holders: Any, starts: Any, lengths: Any) -> list[bytes]:
    """What some pointers point at. Most often all of that is in `attributes`, and no row need be copied."""
    attributes = rows["attributes"].combine_chunks()
    _, offsets, content = attributes.buffers()
    bounds, view = np.frombuffer(offsets, np.int32)[attributes.offset :], memoryview(content)
    begins = bounds[holders] + starts
    if ((ends := begins + lengths) <= bounds[holders + 1]).all():
        return [view[begin:end].tobytes() for begin, end in zip(begins.tolist(), ends.tolist(), strict=True)]
    sent, stretches = sent_in(rows), zip(holders.tolist(), starts.tolist(), lengths.tolist(), strict=True)
    return [sent[row][start : start + length] for row, start, length in stretches]


def sent_in(rows: pa.Table) -> list[bytes]:
    """For each row, what its pointers point into."""
    attributes, events, bodies = (rows[name].cast(pa.binary()).to_pylist() for name in SENT_COLUMNS)
    return [own + event + (body or b"") for own, event, body in zip(attributes, events, bodies, strict=True)]


def _with_pointers(arguments: Any, sent: bytes, found: list[bool]) -> Any:
    """`arguments` themselves if none of their values is a long text."""
    if type(arguments) is not dict:
        return _pointed(arguments, sent, found)
    for value in arguments.values():
        if type(value) is str and len(value) >= _SHORTEST:
            return {key: _pointed(each, sent, found) for key, each in arguments.items()}
    return arguments


def _pointed(text: Any, sent: bytes, found: list[bool]) -> Any:
    """A long text as a pointer, if `sent` has it. `found` gains the result of each search."""
    if type(text) is not str or len(text) < _SHORTEST or len(found) == _MOST_TEXTS:
        return text
    spelled, levels = _encode(text[:_BEFORE_DIGEST])[1:-1], 0
    if (start := _place_of(spelled, sent)) < 0:
        start, spelled, levels = _escaped_again(text[:_BEFORE_DIGEST], spelled, sent)
    found.append(0 <= start <= _FURTHEST_START)
    if not found[-1]:
        return text
    return f"\x7f{start * _START + len(spelled) * _LENGTH + levels:015}{text[_BEFORE_DIGEST:]}"


def _escaped_again(text: str, literal: bytes, sent: bytes) -> tuple[int, bytes, int]:
    """Where `text` is inside JSON that is itself a string, or -1, with its spelling and depth there."""
    # Python's `json.dumps` writes what is not ASCII as escapes, and other senders do not.
    for once in (literal,) if text.isascii() else (literal, json.dumps(text)[1:-1].encode()):
        spelled = once
        for levels in (1, 2) if b"\\" in spelled else ():
            spelled = _encode(spelled.decode())[1:-1]
            if (start := _place_of(spelled, sent)) >= 0:
                return start, spelled, levels
    return -1, literal, 0


def _place_of(text: bytes, within: bytes) -> int:
    """Where `text` is, or -1. The search goes backwards, since a conversation has its news at the end."""
    # A search for a long text takes longer to prepare than to run, and its beginning is nearly always enough.
    at = within.rfind(text[:_TELLING])
    return at if at < 0 or within.startswith(text, at) else within.find(text)
