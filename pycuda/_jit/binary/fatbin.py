"""Reads and writes the framing of a fatbin: one piece of code for each of several GPUs."""
from __future__ import annotations

import struct
import sys
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from pycuda._jit.base.arch import Arch
from pycuda._jit.base.kinds import PieceKind


MAGIC = b"\x50\xed\x55\xba"

_HEADER = struct.Struct("<4sHHQ")
_ENTRY = struct.Struct("<HHIQIIHHIIIQ16x")
_SPAN = struct.Struct("<II")  # an offset or a count, and a size
_KINDS: dict[int, PieceKind] = {1: "ptx", 2: "cubin", 8: "ltoir"}
_GROUP = 0x100  # the kind of a record that holds several entries
_COMPRESSED = 0x2000 | 0x8000  # LZ4, zstd
_SUFFIXES = {"a": 0x100000, "f": 0x200000}
_HOST = 0x1 | (0x40 if sys.platform == "win32" else 0x10)  # 64 bits, and the system
_FINALIZABLE = 0x1000000


class Entry(NamedTuple):
    kind: PieceKind
    arch: Arch
    version: tuple[int, int]  # of the entry's own format
    data: bytes
    settings: bytes = b""  # options for finishing PTX or LTO-IR, or a NUL and a cubin's needs
    compressed: bool = False
    #: Where its record starts and ends in the fatbin that was read.
    record: tuple[int, int] = (0, 0)


class _Header(NamedTuple):
    """The fixed part of a record. Its name and its settings follow, and then its data."""

    kind: int
    format: int
    header_size: int
    size: int
    compressed_size: int
    settings_at: int
    minor: int
    major: int
    number: int
    name_at: int
    name_size: int
    flags: int


def read(data: bytes) -> list[Entry]:
    """Return the entries of one or more fatbins in a row. Raise :exc:`ValueError` on damage.

    A fatbin from nvcc's ``--concat`` is opaque, and gives none.
    """
    records: list[tuple[_Header, int]] = []
    at = 0
    while data.startswith(MAGIC, at):
        if at + _HEADER.size > len(data):
            raise ValueError("it is truncated")
        _, _, header_size, size = _HEADER.unpack_from(data, at)
        end = at + header_size + size
        if header_size < _HEADER.size or end > len(data):
            raise ValueError("it is truncated")
        records += _records(data, at + header_size, end)
        at = _aligned(end)
    if any(header.kind == _GROUP for header, _ in records):
        return []
    if entries := [_entry(data, header, at) for header, at in records if header.kind in _KINDS]:
        return entries
    raise ValueError("it holds no code")


def _aligned(size: int) -> int:
    return size + -size % 8


def _records(data: bytes, at: int, end: int) -> Iterator[tuple[_Header, int]]:
    """Yield the header and the offset of each record from *at* to *end*."""
    while at + _ENTRY.size <= end:
        header = _Header(*_ENTRY.unpack_from(data, at))
        if header.header_size < _ENTRY.size:
            break
        yield header, at
        at += header.header_size + header.size
    if at != end:
        raise ValueError("its fatbin framing is damaged")


def _entry(data: bytes, header: _Header, at: int) -> Entry:
    kind, start = _KINDS[header.kind], at + header.header_size
    stop = start + header.size
    suffix = next((name for name, bit in _SUFFIXES.items() if header.flags & bit), "")
    settings = data[at + header.settings_at + _SPAN.size:start] if header.settings_at else b""
    return Entry(kind, Arch(header.number, suffix, virtual=kind != "cubin"),
                 (header.major, header.minor), data[start:stop], settings.rstrip(b"\0"),
                 bool(header.flags & _COMPRESSED), (at, stop))


def best_for(entries: Iterable[Entry], gpu: int) -> Entry | None:
    """Return the entry that the driver loads on the *gpu*: machine code first, then the newest."""
    usable = [entry for entry in entries if entry.kind != "ltoir" and entry.arch.runs_on(gpu)]
    return max(usable, key=lambda entry: (entry.kind == "cubin", entry.arch), default=None)


def extract(data: bytes, entry: Entry) -> bytes:
    """Return a fatbin with only the record of *entry*, which :func:`read` found in *data*."""
    start, stop = entry.record
    return _framed(data[start:stop])


def write(entries: Iterable[Entry]) -> bytes:
    """Return a fatbin of the *entries*, which are not compressed."""
    return _framed(b"".join(map(_record, entries)))


def _framed(records: bytes) -> bytes:
    return _HEADER.pack(MAGIC, 1, _HEADER.size, len(records)) + records


def _record(entry: Entry) -> bytes:
    data = entry.data.rstrip(b"\0") + b"\0" if entry.kind == "ptx" else entry.data
    data = data.ljust(_aligned(len(data)), b"\0")
    settings = _settings(entry)
    flags = _HOST | _SUFFIXES.get(entry.arch.suffix, 0)
    if entry.kind == "cubin" and entry.arch.number >= 100:
        flags |= _FINALIZABLE
    header = _Header(
        kind=next(number for number, name in _KINDS.items() if name == entry.kind), format=0x101,
        header_size=_ENTRY.size + len(settings), size=len(data), compressed_size=0,
        settings_at=_ENTRY.size if settings else 0, minor=entry.version[1], major=entry.version[0],
        number=entry.arch.number, name_at=0, name_size=0, flags=flags)
    return _ENTRY.pack(*header) + settings + data


def _settings(entry: Entry) -> bytes:
    size = len(entry.settings)
    if entry.kind == "cubin":
        if not entry.settings:
            return b""
        size -= 1  # the leading NUL does not count
    text = entry.settings.ljust(_aligned(len(entry.settings) + 1), b"\0")
    return _SPAN.pack(_ENTRY.size + _SPAN.size, size) + text
