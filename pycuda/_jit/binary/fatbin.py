"""Reads and writes the framing of a fatbin: one piece of code for each of several GPUs."""
from __future__ import annotations

import struct
import sys
from collections.abc import Iterable
from typing import Literal, NamedTuple

from pycuda._jit.base.arch import Arch


#: Code for one architecture, which is what a fatbin holds.
PieceKind = Literal["cubin", "ptx", "ltoir"]

MAGIC = b"\x50\xed\x55\xba"

_HEADER = struct.Struct("<4sHHQ")
# The fixed part of a record: its kind, its format, the sizes of its header and of its data, the
# offset of its settings, its minor and major version, its architecture, and flags.
_RECORD = struct.Struct("<HHIQ4xIHHI8xQ16x")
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
    compressed: bytes = b""  # its whole record, if the data is compressed


def read(data: bytes) -> list[Entry]:
    """Return the entries of one or more fatbins in a row. Raise :exc:`ValueError` on damage.

    A fatbin from nvcc's ``--concat`` is opaque, and gives none.
    """
    records, at = [], 0
    while data.startswith(MAGIC, at):
        if at + _HEADER.size > len(data):
            raise ValueError("it is truncated")
        _, _, header_size, size = _HEADER.unpack_from(data, at)
        end = at + header_size + size
        if header_size < _HEADER.size or end > len(data):
            raise ValueError("it is truncated")
        at += header_size
        while at + _RECORD.size <= end:
            kind, _, header_size, size, *_ = _RECORD.unpack_from(data, at)
            if header_size < _RECORD.size:
                break
            records.append((kind, data[at:at + header_size + size]))
            at += header_size + size
        if at != end:
            raise ValueError("its fatbin framing is damaged")
        at = _aligned(end)
    if any(kind == _GROUP for kind, _ in records):
        return []
    if entries := [_entry(record) for kind, record in records if kind in _KINDS]:
        return entries
    raise ValueError("it holds no code")


def _aligned(size: int) -> int:
    return size + -size % 8


def _entry(record: bytes) -> Entry:
    code, _, start, _, settings_at, minor, major, number, flags = _RECORD.unpack_from(record)
    kind = _KINDS[code]
    suffix = next((name for name, bit in _SUFFIXES.items() if flags & bit), "")
    settings = record[settings_at + _SPAN.size:start] if settings_at else b""
    return Entry(kind, Arch(number, suffix, virtual=kind != "cubin"), (major, minor),
                 record[start:], settings.rstrip(b"\0"), record if flags & _COMPRESSED else b"")


def best_for(entries: Iterable[Entry], gpu: int) -> Entry | None:
    """Return the entry that the driver loads on the *gpu*: machine code first, then the newest."""
    usable = [entry for entry in entries if entry.kind != "ltoir" and entry.arch.runs_on(gpu)]
    return max(usable, key=lambda entry: (entry.kind == "cubin", entry.arch), default=None)


def write(entries: Iterable[Entry]) -> bytes:
    """Return a fatbin of the *entries*."""
    records = b"".join(entry.compressed or _record(entry) for entry in entries)
    return _HEADER.pack(MAGIC, 1, _HEADER.size, len(records)) + records


def _record(entry: Entry) -> bytes:
    data = entry.data.rstrip(b"\0") + b"\0" if entry.kind == "ptx" else entry.data
    data = data.ljust(_aligned(len(data)), b"\0")
    settings = _settings(entry)
    flags = _HOST | _SUFFIXES.get(entry.arch.suffix, 0)
    if entry.kind == "cubin" and entry.arch.number >= 100:
        flags |= _FINALIZABLE
    code = next(number for number, name in _KINDS.items() if name == entry.kind)
    return _RECORD.pack(
        code, 0x101, _RECORD.size + len(settings), len(data), _RECORD.size if settings else 0,
        entry.version[1], entry.version[0], entry.arch.number, flags) + settings + data


def _settings(entry: Entry) -> bytes:
    size = len(entry.settings)
    if entry.kind == "cubin":
        if not entry.settings:
            return b""
        size -= 1  # the leading NUL does not count
    text = entry.settings.ljust(_aligned(len(entry.settings) + 1), b"\0")
    return _SPAN.pack(_RECORD.size + _SPAN.size, size) + text
