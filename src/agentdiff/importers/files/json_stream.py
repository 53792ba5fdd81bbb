"""JSON of any size, read one entry at a time.

The standard library parses each entry, because Python programs write NaN and half of an emoji, and the
streaming parsers refuse both.
"""

import json
import re
from collections.abc import Collection, Iterator
from typing import Any, TextIO

from agentdiff_collector.errors import InvalidInput
from agentdiff_collector.limits import MIB, in_mib

LARGEST_ENTRY = 256 * MIB

_STEP = 4096
_LONGEST_TOKEN = 16
_NOT_BLANK = re.compile(r"\S")
_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")
_DECODER = json.JSONDecoder(strict=False)

Entry = tuple[dict[str, Any], Any]
"""The fields that came before the entry's list, and the entry."""


class JsonStream:
    def __init__(self, text: TextIO) -> None:
        self._text = text
        self._buffer = ""
        self._position = 0
        self._counted = 0
        self._line = 1
        self._unreadable: str | None = None
        self.place = ""
        """Where the latest entry is, such as "line 7" or "item 2"."""
        self.damage: str | None = None
        """Where the first part that could not be read is, and what is wrong with it."""

    @property
    def line(self) -> int:
        """The line that reading has reached."""
        self._line += self._buffer.count("\n", self._counted, self._position)
        self._counted = self._position
        return self._line

    def entries(self, lists: Collection[str] = ()) -> Iterator[Entry]:
        """Each line of JSON Lines, each item of an array, or each item of an object's list with such a key.

        An object with none of `lists` is itself an entry. Damage ends the reading, except in JSON Lines.
        """
        while True:
            try:
                if not (opening := self._peek()):
                    self._expect_whole()
                    return
                self.place = f"line {self.line}"
                if opening == "[":
                    yield from (({}, item) for item in self._items())
                elif opening == "{" and lists:
                    yield from self._object(lists)
                else:
                    yield {}, self._value()
            except InvalidInput as error:
                self.damage = self.damage or str(error)
                if not self._skip_line():
                    return

    def _object(self, lists: Collection[str]) -> Iterator[Entry]:
        fields: dict[str, Any] = {}
        has_list = False
        for _ in self._members("}"):
            key = str(self._value())
            self._take(":")
            if key in lists and self._peek() == "[":
                has_list = True
                yield from ((fields, item) for item in self._items())
            else:
                fields[key] = self._value()
        if not has_list:
            yield {}, fields

    def _items(self) -> Iterator[Any]:
        for number, _ in enumerate(self._members("]"), 1):
            self.place = f"item {number}"
            yield self._value()

    def _members(self, closing: str) -> Iterator[None]:
        """Stop at the start of each member of the array or object that opens here."""
        self._position += 1
        if self._peek() != closing:
            yield
            while self._peek() == ",":
                self._position += 1
                yield
        self._take(closing)

    def _take(self, mark: str) -> None:
        if not (found := self._peek()):
            raise self._ended()
        if found != mark:
            raise InvalidInput(f"line {self.line:,}: not valid JSON: expecting '{mark}'")
        self._position += 1

    def _value(self) -> Any:
        self._peek()
        while True:
            try:
                value, end = _DECODER.raw_decode(self._buffer, self._position)
                if end == len(self._buffer) and self._read_more():
                    continue
                if _SURROGATE.search(self._buffer, self._position, end):
                    value = _without_lone_surrogates(value)
            except json.JSONDecodeError as error:
                if error.msg.startswith("Unterminated") or error.pos > len(self._buffer) - _LONGEST_TOKEN:
                    if self._read_more():
                        continue
                    raise self._ended() from None
                line = self.line + self._buffer.count("\n", self._position, error.pos)
                raise InvalidInput(f"line {line:,}: not valid JSON: {error.msg.lower()}") from None
            except (RecursionError, ValueError):
                raise InvalidInput(
                    f"line {self.line:,}: the JSON is nested too deeply, or has an endless number"
                ) from None
            self._position = end
            return value

    def _peek(self) -> str:
        """Move to the next character that is not blank, and return it. It is empty at the end."""
        while not (found := _NOT_BLANK.search(self._buffer, self._position)):
            self._position = len(self._buffer)
            if not self._read_more():
                return ""
        self._position = found.start()
        return found[0]

    def _skip_line(self) -> bool:
        """In JSON Lines, move past a damaged line. Return whether another follows it."""
        while (end := self._buffer.find("\n", self._position)) in (-1, len(self._buffer) - 1):
            if not self._read_more():
                return False
        self._position = end + 1
        return self._buffer.startswith('{"', self._position)

    def _read_more(self) -> bool:
        """Growing fourfold keeps a long entry from being parsed many times."""
        pieces, size = [self._buffer[self._position :]], 0
        if len(pieces[0]) >= LARGEST_ENTRY:
            self._unreadable = f"one entry takes over {in_mib(LARGEST_ENTRY)}"
        wanted = min(3 * len(pieces[0]) + MIB, LARGEST_ENTRY - len(pieces[0]))
        try:
            # A read that meets damage returns nothing, so small ones save the most.
            while size < wanted and not self._unreadable and (piece := self._text.read(_STEP)):
                pieces.append(piece)
                size += len(piece)
        except InvalidInput as error:
            self._unreadable = str(error)
        except UnicodeError:
            self._unreadable = f"what follows is not {self._text.encoding} text"
        if size:
            self._line = self.line
            self._buffer, self._position, self._counted = "".join(pieces), 0, 0
        return size > 0

    def _expect_whole(self) -> None:
        if self._unreadable:
            raise self._ended()

    def _ended(self) -> InvalidInput:
        line = self.line + self._buffer.rstrip().count("\n", self._position)
        return InvalidInput(
            f"line {line:,}: {self._unreadable or 'not valid JSON: the file is cut short here'}"
        )


def _without_lone_surrogates(value: Any) -> Any:
    text = json.dumps(value, ensure_ascii=False)
    return json.loads(text.encode("utf-16", "surrogatepass").decode("utf-16", "replace"))
