"""gzip and zstd, known by their first bytes."""

import io
from typing import Any, BinaryIO

import pyarrow as pa

from agentdiff_collector import limits
from agentdiff_collector.errors import InvalidInput, TooLarge

UNPACKED_BYTES = 256 * limits.MIB
UNPACKED_RATIO = 500
"""A compressed file may unpack to `UNPACKED_BYTES`, or to this many times its size if that is more."""

_CODECS = {b"\x1f\x8b": "gzip", b"\x28\xb5\x2f\xfd": "zstd"}
_STEP = 4096


def codec_of(head: bytes) -> str | None:
    return next((codec for magic, codec in _CODECS.items() if head.startswith(magic)), None)


def decompressed(file: BinaryIO) -> io.RawIOBase:
    """`file`'s content. It need not be seekable, so it may be a pipe."""
    rewound = _Rewound(file)
    codec = codec_of(rewound.head)
    return _Decompressed(rewound, codec) if codec else rewound


def check_unpacked(unpacked_bytes: int, packed_bytes: int) -> None:
    if unpacked_bytes > max(UNPACKED_BYTES, UNPACKED_RATIO * packed_bytes):
        raise TooLarge(
            f"it unpacks to over {limits.in_mib(UNPACKED_BYTES)}, and to over {UNPACKED_RATIO} "
            "times its size. If that is right, unpack it first."
        )


class _Rewound(io.RawIOBase):
    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self.head = file.read(4)
        self.bytes_read = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data, self.head = self.head + self._file.read(len(buffer) - len(self.head)), b""
        buffer[: len(data)] = data
        self.bytes_read += len(data)
        return len(data)


class _Decompressed(io.RawIOBase):
    def __init__(self, compressed: _Rewound, codec: str) -> None:
        self._compressed, self._unpacked_bytes = compressed, 0
        self._codec = codec
        self._stream = pa.CompressedInputStream(pa.PythonFile(compressed, mode="r"), codec)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        try:
            # A read that meets the damage returns nothing, so small ones save the most of a live file.
            size = int(self._stream.readinto(memoryview(buffer)[:_STEP]))
        except (OSError, pa.ArrowException) as error:
            raise InvalidInput(f"its {self._codec} stream is cut short or damaged ({error})") from None
        self._unpacked_bytes += size
        check_unpacked(self._unpacked_bytes, self._compressed.bytes_read)
        return size
