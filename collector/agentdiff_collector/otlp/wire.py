"""Just enough of protobuf's wire format to cut a request into its records without parsing them.

The library parses a message whole: one bad string would lose the batch, and a few megabytes of empty
submessages would take gigabytes. https://protobuf.dev/programming-guides/encoding/
"""

from collections.abc import Iterator
from typing import Any

from agentdiff_collector import limits
from agentdiff_collector.errors import InvalidInput
from agentdiff_collector.otlp.items import too_deep

VARINT, FIXED64, LENGTH, FIXED32 = 0, 1, 2, 5

_DEEPEST_MESSAGE = 100


def fields(data: memoryview) -> Iterator[tuple[int, int, int, int]]:
    """The number and wire type of each field of a message, and where its bytes start and end."""
    position, end = 0, len(data)
    try:
        while position < end:
            tag, start = data[position], position + 1
            if tag > 127:
                tag, start = _varint(data, position)
            kind = tag & 7
            if kind == LENGTH:
                length, start = _varint(data, start)
                position = start + length
            elif kind == VARINT:
                position = _varint(data, start)[1]
            elif kind in (FIXED64, FIXED32):
                position = start + (8 if kind == FIXED64 else 4)
            else:
                tag = 0
            if tag < 8:
                raise InvalidInput("this is not OTLP protobuf: a field has an impossible tag")
            if position > end:
                raise IndexError
            yield tag >> 3, kind, start, position
    except IndexError:
        raise InvalidInput("the protobuf message is cut short, or is not OTLP") from None


def count_values(data: memoryview, descriptor: Any) -> int:
    """How many values a message holds, without allocating them. Counting stops just past the limit."""
    count = 0

    def walk(message: memoryview, shape: Any, depth: int) -> None:
        nonlocal count
        known = shape.fields_by_number
        holds_one_value = shape.name in ("KeyValue", "AnyValue")
        for index, (number, kind, start, end) in enumerate(fields(message)):
            count += index > 1 or not holds_one_value
            if count > limits.VALUES:
                return
            if kind == LENGTH and start < end and number in known and known[number].message_type:
                if depth == _DEEPEST_MESSAGE:
                    raise too_deep()
                walk(message[start:end], known[number].message_type, depth + 1)

    walk(data, descriptor, 0)
    return count


def _varint(data: memoryview, position: int) -> tuple[int, int]:
    value = shift = 0
    while (byte := data[position]) > 127:
        value |= (byte & 127) << shift
        position += 1
        shift += 7
        if shift > 63:
            raise InvalidInput("this is not OTLP protobuf: a number never ends")
    return value | byte << shift, position + 1
