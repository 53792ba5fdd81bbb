"""Files of protobuf requests, and the length-prefixed form of the OpenTelemetry Collector's file exporter."""

import io
from collections.abc import Iterator
from itertools import count
from typing import BinaryIO

from agentdiff_collector import limits
from agentdiff_collector.errors import InvalidInput
from agentdiff_collector.files.compression import codec_of, decompressed
from agentdiff_collector.files.parts import Part, too_large
from agentdiff_collector.otlp import Item, json_items, protobuf_items

_RESOURCE_TAG = b"\n"
_LONGEST_LENGTH = 5


def framed_parts(stream: BinaryIO) -> Iterator[Part]:
    """Each message follows its length. It is protobuf or JSON, and may be compressed alone."""
    for number in count(1):
        if not (prefix := stream.read(4)):
            return
        try:
            message = _exactly(stream, int.from_bytes(prefix) if len(prefix) == 4 else 1)
        except InvalidInput as error:
            yield Part.failed(f"message {number}", error)
            return
        yield Part(f"message {number}", _message_items(message))


def unframed_parts(stream: BinaryIO) -> Iterator[Part]:
    """Requests back to back parse as one, whose resources can be read one at a time."""
    position = 0
    while head := stream.read(1):
        try:
            if head != _RESOURCE_TAG:
                raise InvalidInput("this is not OTLP protobuf")
            length = 0
            for shift in range(0, 7 * _LONGEST_LENGTH, 7):
                head += _exactly(stream, 1)
                length |= (head[-1] & 127) << shift
                if head[-1] < 128:
                    break
            request = head + _exactly(stream, length)
        except InvalidInput as error:
            yield Part.failed(f"byte {position:,}", error)
            return
        yield Part(f"byte {position:,}", protobuf_items(request))
        position += len(request)


def _message_items(message: bytes) -> Iterator[Item]:
    if codec_of(message):
        message = io.BufferedReader(decompressed(io.BytesIO(message))).read(limits.DOCUMENT_BYTES + 1)
        if len(message) > limits.DOCUMENT_BYTES:
            raise too_large()
    yield from json_items(message) if message.startswith(b"{") else protobuf_items(message)


def _exactly(stream: BinaryIO, size: int) -> bytes:
    if size > limits.DOCUMENT_BYTES:
        raise too_large()
    if len(data := stream.read(size)) < size:
        raise InvalidInput("the file ends in the middle of a record. Is it still being written?")
    return data
