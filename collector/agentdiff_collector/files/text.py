"""Text files: JSON documents one after another, on one line each or on many, perhaps among other output."""

import io
import json
import re
from collections.abc import Iterator
from typing import Any

from agentdiff_collector import limits
from agentdiff_collector.errors import InvalidInput
from agentdiff_collector.files.console import console_items, is_console_record
from agentdiff_collector.files.parts import Part, too_large
from agentdiff_collector.otlp import json_items

_REQUEST_KEYS = {"resourceSpans", "resourceLogs", "resource_spans", "resource_logs"}
_DROPPED_KEYS = {"resourceMetrics", "resourceProfiles", "resource_metrics"}
_KNOWN_START = re.compile(
    r'\[?\s*\{\s*"(?:resource(?:Spans|Logs|_spans|_logs)"|body":|name":.*\s*"context":)'
)
_SPACE = re.compile(r"\s*")
# A document starts a line, or, from the console exporter, ends one that a `print` left open.
_NEXT_START = re.compile(r'^[{\[]|\{(?=\n {4}"(?:name|body)":)', re.MULTILINE)
_MOST_STRAYS = 1000
_NOT_TRACES = "this is neither OTLP JSON, with resourceSpans or resourceLogs, nor console exporter output"


def as_text_stream(stream: "io.BufferedReader[Any]", errors: str) -> io.TextIOWrapper:
    """A stream of JSON as text, in whichever Unicode encoding it has. Every streamed file is decoded here."""
    return io.TextIOWrapper(stream, json.detect_encoding(stream.peek(4)), errors)


def text_parts(stream: "io.BufferedReader[Any]") -> Iterator[Part]:
    """A program's own output may lie between the console exporter's. In any other file it is an error."""
    text = as_text_stream(stream, "surrogateescape")
    strays: list[Part] = []
    from_console = from_otlp = False
    for line, source, value in _Documents(text):
        where = f"line {line}"
        if isinstance(value, InvalidInput):
            if _KNOWN_START.match(source):
                yield Part.failed(where, value)
            elif len(strays) < _MOST_STRAYS:
                strays.append(Part.failed(where, value))
            continue
        for document in value if isinstance(value, list) else [value]:
            keys = document.keys() if isinstance(document, dict) else {None}
            if keys & _REQUEST_KEYS:
                from_otlp = True
                request = source if document is value else json.dumps(document)
                yield Part(where, json_items(request.encode(errors="surrogateescape")))
            elif is_console_record(document):
                from_console = True
                yield Part(where, console_items(document, len(source) if document is value else 0))
            elif keys and not keys & _DROPPED_KEYS and len(strays) < _MOST_STRAYS:
                strays.append(Part.failed(where, InvalidInput(_NOT_TRACES)))
    if not from_console:
        yield from strays if from_otlp else strays[:1]


class _Documents:
    """Each document's line, text and value. The value of one that is not JSON is the error."""

    def __init__(self, text: io.TextIOWrapper) -> None:
        self._text = text
        self._buffer = ""
        self._position = 0
        self._line = 1
        self._cut_short: InvalidInput | None = None

    def __iter__(self) -> Iterator[tuple[int, str, Any]]:
        decoder = json.JSONDecoder()
        while self._skip_space():
            start = self._position
            try:
                value, end = decoder.raw_decode(self._buffer, start)
            except json.JSONDecodeError as error:
                # The buffer ends with a line, and no JSON token spans lines, so only the end can lack text.
                at_end = error.pos >= len(self._buffer)
                if not (at_end and self._read_more()):
                    yield self._skip_broken(error.pos, _cause(error, at_end=at_end))
            except (RecursionError, ValueError):
                yield self._skip_broken(start, "this JSON is nested too deeply, or has an endless number")
            else:
                yield self._line, self._buffer[start:end], value
                self._advance(end)
        if self._cut_short:
            raise self._cut_short

    def _skip_broken(self, failed_at: int, cause: str) -> tuple[int, str, InvalidInput]:
        start = self._position
        following = _NEXT_START.search(self._buffer, start + 1)
        end = following.start() if following else len(self._buffer)
        # A line that was cut short may be found wrong only in the next, which is not to blame.
        last = start + len(self._buffer[start:end].rstrip())
        line = self._line + self._buffer.count("\n", start, min(failed_at, last))
        if failed_at >= end and following:
            cause = "the JSON is cut short"
        source = self._buffer[start : min(end, start + 1000)]
        self._advance(end)
        return line, source, InvalidInput(cause)

    def _skip_space(self) -> bool:
        """Whether any text is left."""
        while True:
            space = _SPACE.match(self._buffer, self._position)
            self._advance(space.end() if space else self._position)
            if self._position < len(self._buffer):
                return True
            if not self._read_more():
                return False

    def _advance(self, position: int) -> None:
        self._line += self._buffer.count("\n", self._position, position)
        self._position = position

    def _read_more(self) -> bool:
        """Add whole lines. Growing fourfold keeps a long document from being parsed many times."""
        pieces, size = [self._buffer[self._position :]], 0
        wanted = 3 * len(pieces[0]) + 2**16
        try:
            while (
                size < wanted and not self._cut_short and (line := self._text.readline(limits.DOCUMENT_BYTES))
            ):
                pieces.append(line)
                size += len(line)
                if len(pieces[0]) + size >= limits.DOCUMENT_BYTES:
                    raise too_large()
        except InvalidInput as error:
            self._cut_short = error
        except UnicodeError:
            self._cut_short = InvalidInput(f"it begins as {self._text.encoding} text, but does not go on so")
        if size:
            self._buffer, self._position = "".join(pieces), 0
        return size > 0


def _cause(error: json.JSONDecodeError, *, at_end: bool) -> str:
    if at_end or error.msg.startswith("Unterminated"):
        return "the file ends in the middle of this JSON. Is it still being written?"
    if error.doc[error.pos] == "\n":
        return "the JSON is cut short"
    return f"this is not valid JSON: {error.msg.lower().removesuffix(' at')} at column {error.colno}"
