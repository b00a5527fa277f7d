"""Reads the sections, symbols and relocations of a 64-bit ELF file, and writes a minimal one."""
from __future__ import annotations

import struct
from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple


MAGIC = b"\x7fELF"
MAGIC_64 = MAGIC + b"\x02\x01"  # little-endian
RELOCATABLE = 1
MACHINE_CUDA = 190
SECTION = 3  # the type of a symbol that stands for one

_HEADER = struct.Struct("<16sHHIQQQIHHHHHH")
_SECTION = struct.Struct("<IIQQQQIIQQ")
_SYMBOL = struct.Struct("<IBBHQQ")
_PROGBITS, _SYMTAB, _STRTAB, _RELA, _NOBITS, _REL = 1, 2, 3, 4, 8, 9
# From sm_100 on, a cubin has a second one, for finishing its code on a related GPU.
_SYMBOL_TABLES = (_SYMTAB, 0x70000085)


class Section(NamedTuple):
    name: str
    type: int
    offset: int
    size: int
    link: int
    info: int


class ElfSymbol(NamedTuple):
    name: str
    type: int
    binding: int
    other: int
    section: int  # 0 if undefined
    value: int
    size: int


class Elf:
    """Raises :exc:`ValueError`, here or on later reading, if the file is cut short or damaged."""

    def __init__(self, data: bytes) -> None:
        if len(data) < _HEADER.size or not data.startswith(MAGIC_64):
            raise ValueError("it is not a whole 64-bit ELF file")
        (ident, self.type, self.machine, self.version, _, segments_at, sections_at, self.flags,
         _, segment_size, segments, section_size, count, names_at) = _HEADER.unpack_from(data)
        self.data, self.abi, self._sections_at = data, ident[8], sections_at

        if section_size != _SECTION.size:
            raise ValueError("its ELF header is damaged")
        first = _SECTION.unpack(part(self.data, sections_at, section_size))
        count = count or first[5]  # large numbers overflow into the first section header
        names_at = first[6] if names_at == 0xffff else names_at
        part(self.data, segments_at, segments*segment_size)
        table = list(_SECTION.iter_unpack(part(self.data, sections_at, count*section_size)))
        if names_at >= count:
            raise ValueError("its ELF header is damaged")
        names = part(self.data, *table[names_at][4:6])
        self.sections = [
            Section(_string(names, name), kind, offset, size, link, info)
            for name, kind, _, _, offset, size, link, info, _, _ in table]
        for section in self.sections:
            if (section.type in (_PROGBITS, _SYMTAB, _STRTAB, _RELA, _REL)
                    and section.offset + section.size > len(data)):
                raise ValueError("it is truncated")

    def _table(self, section: Section, layout: struct.Struct) -> Iterator[tuple[int, ...]]:
        if section.size % layout.size:
            raise ValueError(f"its section {section.name} is damaged")
        return layout.iter_unpack(part(self.data, section.offset, section.size))

    def contents(self, name: str) -> bytes:
        """Return the bytes of the section *name*, which are none if it is missing."""
        return next((part(self.data, section.offset, section.size) for section in self.sections
                     if section.name == name and section.type != _NOBITS), b"")

    def symbols(self) -> list[ElfSymbol]:
        table = next((section for section in self.sections if section.type == _SYMTAB), None)
        return self._symbols(table) if table else []

    def _symbols(self, table: Section) -> list[ElfSymbol]:
        if table.link >= len(self.sections):
            raise ValueError("its symbol table is damaged")
        names = part(self.data, self.sections[table.link].offset, self.sections[table.link].size)
        return [ElfSymbol(_string(names, name), info & 15, info >> 4, other, section, value, size)
                for name, info, other, section, value, size in self._table(table, _SYMBOL)]

    def with_symbols(self, edit: Callable[[list[ElfSymbol]], list[ElfSymbol]]) -> bytes:
        """Return the file with each of its symbol tables as *edit* gives it, at the same length."""
        data, tables = bytearray(self.data), [s for s in self.sections if s.type in _SYMBOL_TABLES]
        strings = self.sections[tables[0].link]
        names = bytearray(part(self.data, strings.offset, strings.size))
        for table in tables:
            old = self._symbols(table)
            for index, (was, new) in enumerate(zip(old, edit(list(old)), strict=True)):
                at = table.offset + index*_SYMBOL.size
                name, = struct.unpack_from("<I", data, at)
                if new.name != was.name:
                    name = len(names)
                    names += new.name.encode() + b"\0"
                _SYMBOL.pack_into(data, at, name, new.binding << 4 | new.type, *new[3:])
        if len(names) > strings.size:  # which then move to the end
            place = self._sections_at + tables[0].link*_SECTION.size + 24
            struct.pack_into("<QQ", data, place, len(data), len(names))
            data += names
        return bytes(data)

    def relocations(self) -> Iterator[tuple[int, int, int]]:
        """Yield the section that each patches, the offset in it, and the symbol."""
        for section in self.sections:
            if section.type in (_REL, _RELA):
                layout = struct.Struct("<QII" if section.type == _REL else "<QII8x")
                for offset, _, symbol in self._table(section, layout):
                    yield section.info, offset, symbol


def part(data: bytes, offset: int, size: int) -> bytes:
    if offset + size > len(data):
        raise ValueError("it is truncated")
    return data[offset:offset + size]


def _string(table: bytes, start: int) -> str:
    end = table.find(b"\0", start)
    if end < 0:
        raise ValueError("its string table is damaged")
    return table[start:end].decode("utf-8", "replace")


def host_object(machine: int, sections: Mapping[str, bytes]) -> bytes:
    """Return a relocatable object for the processor *machine* that holds only *sections*."""
    names = "\0".join(["", ".shstrtab", *sections, ""]).encode()
    body, table = b"", bytes(_SECTION.size)
    for name, data in {".shstrtab": names, **sections}.items():
        kind, flags = (_STRTAB, 0) if data is names else (_PROGBITS, 2)
        table += _SECTION.pack(names.index(f"\0{name}\0".encode()) + 1, kind, flags, 0,
                               _HEADER.size + len(body), len(data), 0, 0, 8, 0)
        body += data + bytes(-len(data) % 8)
    return _HEADER.pack(
        MAGIC_64 + b"\x01", RELOCATABLE, machine, 1, 0, 0, _HEADER.size + len(body), 0,
        _HEADER.size, 0, 0, _SECTION.size, len(sections) + 2, 1) + body + table
