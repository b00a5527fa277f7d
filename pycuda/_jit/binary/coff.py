"""Reads a section of a Windows object file (COFF), and writes a minimal one."""
from __future__ import annotations

import struct
from collections.abc import Mapping

from pycuda._jit.binary.elf import part


_MACHINE_X64 = 0x8664
_MACHINE_ARM64 = 0xaa64
_BIG_MAGIC = b"\x00\x00\xff\xff"  # of an object that was compiled with /bigobj
MAGICS = (struct.pack("<H", _MACHINE_X64), struct.pack("<H", _MACHINE_ARM64), _BIG_MAGIC)

# After the machine, these hold the number of sections, and the symbols' offset and number.
_HEADER = struct.Struct("<HH4xII4x")
_BIG_HEADER = struct.Struct("<6xH36xIII")
_SYMBOL_SIZE, _BIG_SYMBOL_SIZE = 18, 20
_SECTION = struct.Struct("<8s8xII12xI")  # name, size, offset and flags
_READ_ONLY_DATA = 0x40400040  # aligned to 8 bytes


def contents(data: bytes, name: str) -> bytes:
    """Return the bytes of the section *name*, which are none if it is missing.

    *name* has more than eight characters. Raise :exc:`ValueError` if the file is cut short.
    """
    if data.startswith(_BIG_MAGIC):
        header, symbol_size = _BIG_HEADER, _BIG_SYMBOL_SIZE
    else:
        header, symbol_size = _HEADER, _SYMBOL_SIZE
    _, sections, symbols_at, symbols = header.unpack(part(data, 0, header.size))
    names_at = symbols_at + symbols*symbol_size
    names = part(data, names_at, int.from_bytes(part(data, names_at, 4), "little"))

    table = part(data, header.size, sections*_SECTION.size)
    for field, size, offset, _ in _SECTION.iter_unpack(table):
        # A long name is given as "/" and its place among the names.
        place = field.rstrip(b"\0").removeprefix(b"/")
        if place.isdigit() and names.startswith(f"{name}\0".encode(), int(place)):
            return part(data, offset, size)
    return b""


def host_object(sections: Mapping[str, bytes]) -> bytes:
    """Return an x64 object that holds only *sections*."""
    body_at = _HEADER.size + len(sections)*_SECTION.size
    table = body = names = b""
    for name, data in sections.items():
        table += _SECTION.pack(
            b"/%d" % (4 + len(names)), len(data), body_at + len(body), _READ_ONLY_DATA)
        body += data
        names += f"{name}\0".encode()
    header = _HEADER.pack(_MACHINE_X64, len(sections), body_at + len(body), 0)
    return header + table + body + struct.pack("<I", 4 + len(names)) + names
