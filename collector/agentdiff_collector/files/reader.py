"""One file to batches of records: undo its compression, find its form, and account for what was wrong."""

import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from agentdiff_collector import limits
from agentdiff_collector.errors import InvalidInput
from agentdiff_collector.files.binary import framed_parts, unframed_parts
from agentdiff_collector.files.compression import decompressed
from agentdiff_collector.files.parts import Part
from agentdiff_collector.files.text import text_parts
from agentdiff_collector.records import Record

_BATCH_BYTES = 16 * limits.MIB
_BATCH_RECORDS = 20_000
_PROBLEMS_SHOWN = 5
_HEAD_BYTES = 512

# A big-endian length below the limit, then protobuf, JSON, zstd or, after an empty message, another length.
_FRAMED = re.compile(rb"[\x00-\x08]...(?:[\n{]|\x28\xb5\x2f\xfd)|\0\0\0\0", re.DOTALL)
# A request's first byte is also a newline, but every attribute's value has a tag that text never holds.
_PROTOBUF = re.compile(rb"\n.*?\x12", re.DOTALL)


@dataclass
class Progress:
    """How the reading of a file is going."""

    bytes_read: int = 0
    rejected: int = 0
    first_rejection: str = ""


def read_file(path: Path | str, progress: Progress | None = None) -> Iterator[list[Record]]:
    """All that can be read. If some could not be, `InvalidInput` follows the last batch and says where."""
    progress = progress or Progress()
    problems: list[str] = []
    batch: list[Record] = []
    size = failed = 0
    with Path(path).open("rb") as file:
        for where, items in _parts(file):
            try:
                for item in items:
                    if item.record is None:
                        progress.rejected += 1
                        progress.first_rejection = progress.first_rejection or f"{where}: {item.problem}"
                        continue
                    batch.append(item.record)
                    size += item.size
                    if size >= _BATCH_BYTES or len(batch) >= _BATCH_RECORDS:
                        progress.bytes_read = file.tell() if file.seekable() else 0
                        yield batch
                        batch, size = [], 0
            except InvalidInput as error:
                failed += 1
                if failed <= _PROBLEMS_SHOWN:
                    problems.append(f"{path}, {where}: {error}" if where else f"{path}: {error}")
    if batch:
        yield batch
    if failed > _PROBLEMS_SHOWN:
        problems.append(f"{path}: and {failed - _PROBLEMS_SHOWN:,} more like these")
    if problems:
        raise InvalidInput("\n".join(problems))


def _parts(file: BinaryIO) -> Iterator[Part]:
    try:
        stream = io.BufferedReader(decompressed(file), limits.MIB)
        head = stream.peek(_HEAD_BYTES)[:_HEAD_BYTES]
        if _FRAMED.match(head):
            yield from framed_parts(stream)
        elif _PROTOBUF.match(head):
            yield from unframed_parts(stream)
        else:
            yield from text_parts(stream)
    except InvalidInput as error:
        yield Part.failed("", error)
