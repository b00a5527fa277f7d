"""Reads single members of a zip file.

Importing :mod:`zipfile` and letting it parse the directory of a large bundle takes many times as
long as a cache hit. This searches the directory's bytes for the few names that are wanted.
"""
from __future__ import annotations

import os
import struct
import zlib
from typing import TYPE_CHECKING, BinaryIO, NamedTuple


if TYPE_CHECKING:
    from collections.abc import Iterator

# The fields that are needed of the end record, a directory entry and a member's own header.
_END = struct.Struct("<4s8xII2x")
_ENTRY = struct.Struct("<4s6xH8xIIHHH8xI")
_HEADER = struct.Struct("<4s22xHH")
_END_SIGNATURE, _ENTRY_SIGNATURE, _HEADER_SIGNATURE = b"PK\5\6", b"PK\1\2", b"PK\3\4"
_MAX_COMMENT = 0xffff
_STORED, _DEFLATED = 0, 8


class Member(NamedTuple):
    name: str
    method: int
    packed_size: int
    size: int
    offset: int


def _read_at(file: BinaryIO, offset: int, size: int) -> bytes:
    if offset + size > os.fstat(file.fileno()).st_size:
        raise ValueError("it is cut short")
    file.seek(offset)
    return file.read(size)


def read_directory(file: BinaryIO) -> bytes:
    """Return the central directory. All functions here raise :exc:`ValueError` for a bad file."""
    total = os.fstat(file.fileno()).st_size
    length = min(total, _END.size + _MAX_COMMENT)
    tail = _read_at(file, total - length, length)
    start = tail.rfind(_END_SIGNATURE, 0, max(0, length - _END.size + len(_END_SIGNATURE)))
    if start < 0:
        raise ValueError("it is cut short, or not a zip file")
    _, size, offset = _END.unpack_from(tail, start)
    return _read_at(file, offset, size)


def _entry_at(directory: bytes, start: int) -> tuple[Member, int]:
    """Return a member, and where the next one's entry starts."""
    name_start = start + _ENTRY.size
    if name_start > len(directory) or directory[start:start + 4] != _ENTRY_SIGNATURE:
        raise ValueError("its list of members cannot be read")
    _, method, packed_size, size, name_size, extra_size, comment_size, offset = (
        _ENTRY.unpack_from(directory, start))
    name = directory[name_start:name_start + name_size].decode("utf-8", "replace")
    return (Member(name, method, packed_size, size, offset),
            name_start + name_size + extra_size + comment_size)


def members(directory: bytes) -> Iterator[Member]:
    start = 0
    while start < len(directory):
        member, start = _entry_at(directory, start)
        yield member


def find(directory: bytes, prefix: str) -> Member | None:
    """Return a member whose name starts with *prefix*, which no name may hold elsewhere."""
    position = directory.find(prefix.encode())
    if position < 0:
        return None
    member, _ = _entry_at(directory, position - _ENTRY.size)
    return member


def unpack(file: BinaryIO, member: Member, limit: int) -> bytes:
    """Return a member's content. Never more than *limit* bytes are unpacked."""
    if member.size > limit:
        raise ValueError(f"{member.name} has {member.size} bytes, and may have {limit} at most")
    signature, name_size, extra_size = _HEADER.unpack(_read_at(file, member.offset, _HEADER.size))
    if signature != _HEADER_SIGNATURE or member.method not in (_STORED, _DEFLATED):
        raise ValueError(f"{member.name} is neither stored nor deflated")
    content = _read_at(
        file, member.offset + _HEADER.size + name_size + extra_size, member.packed_size)
    if member.method == _DEFLATED:
        try:
            content = zlib.decompressobj(-zlib.MAX_WBITS).decompress(content, member.size + 1)
        except zlib.error as error:
            raise ValueError(f"{member.name} cannot be unpacked: {error}") from None
    if len(content) != member.size:
        raise ValueError(f"{member.name} does not have the size that is declared for it")
    return content
