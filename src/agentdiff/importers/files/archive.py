"""The members of a zip archive.

`zipfile` only lists them: it cannot unpack zstd before Python 3.14, or read an archive that is cut short.
"""

import io
import struct
import zipfile
import zlib
from collections.abc import Iterator
from typing import IO

from agentdiff.importers.files.json_stream import LARGEST_ENTRY
from agentdiff_collector.errors import InvalidInput, TooLarge
from agentdiff_collector.files.compression import check_unpacked, decompressed
from agentdiff_collector.limits import in_mib

MAGIC = b"PK\x03\x04"

_LOCAL_HEADER = struct.Struct("<4s4xH4xIIIHH")
_ZSTD = 93


class Archive:
    def __init__(self, file: IO[bytes], packed_bytes: int) -> None:
        """`packed_bytes` is the size of the file on disk, which may itself be compressed."""
        self._file = file
        self.is_cut_short = False
        try:
            listed = zipfile.ZipFile(file).infolist()
        except (zipfile.BadZipFile, NotImplementedError, ValueError):
            self.is_cut_short = True
            listed = list(self._whole_members())
        check_unpacked(sum(member.file_size for member in listed), packed_bytes)
        if any(member.file_size > LARGEST_ENTRY for member in listed):
            raise TooLarge(f"one of its members unpacks to over {in_mib(LARGEST_ENTRY)}")
        self.members = {member.filename: member for member in listed}
        """Of two members with one name, the later replaces the earlier."""

    def read(self, name: str) -> bytes:
        member = self.members[name]
        try:
            self._file.seek(member.header_offset)
            *_, name_size, extra_size = _LOCAL_HEADER.unpack(self._file.read(_LOCAL_HEADER.size))
            self._file.seek(name_size + extra_size, io.SEEK_CUR)
            content = self._file.read(member.compress_size)
            # No more is unpacked than was declared, so a false size cannot pass the limit.
            if member.compress_type == zipfile.ZIP_DEFLATED:
                content = zlib.decompressobj(-zlib.MAX_WBITS).decompress(content, member.file_size + 1)
            elif member.compress_type == _ZSTD:
                content = io.BufferedReader(decompressed(io.BytesIO(content))).read(member.file_size + 1)
        except (struct.error, zlib.error, ValueError, OSError):
            content = b""
        if len(content) != member.file_size or zlib.crc32(content) != member.CRC:
            raise InvalidInput(f"its member {name} is damaged")
        return content

    def _whole_members(self) -> Iterator[zipfile.ZipInfo]:
        """The list of members comes last, but each member also has a header of its own."""
        size, offset = self._file.seek(0, io.SEEK_END), 0
        while self._file.seek(offset) + _LOCAL_HEADER.size <= size:
            magic, method, checksum, packed, unpacked, name_size, extra_size = _LOCAL_HEADER.unpack(
                self._file.read(_LOCAL_HEADER.size)
            )
            member = zipfile.ZipInfo(self._file.read(name_size).decode(errors="replace"))
            if packed == 0xFFFFFFFF and len(extra := self._file.read(20)) == 20:
                unpacked, packed = struct.unpack("<4xQQ", extra)
            member.header_offset, member.compress_type, member.CRC = offset, method, checksum
            member.compress_size, member.file_size = packed, unpacked
            offset += _LOCAL_HEADER.size + name_size + extra_size + packed
            if magic != MAGIC or offset > size:
                return
            yield member
