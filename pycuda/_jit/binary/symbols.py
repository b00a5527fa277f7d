"""The kernels, functions and variables that compiled code defines and needs."""
from __future__ import annotations

import re
from typing import Literal, NamedTuple

from pycuda._errors import InputError
from pycuda._jit.binary import elf, fatbin
from pycuda._jit.binary.image import Code, CodeKind, ptx_statements


SymbolKind = Literal["kernel", "function", "variable"]
Linkage = Literal["global", "weak", "local", "undefined"]

_ELF_KINDS: dict[int, SymbolKind] = {1: "variable", 2: "function", 13: "variable"}
_ELF_LINKAGES: dict[int, Linkage] = {0: "local", 1: "global"}
_ELF_KERNEL = 0x10
_ELF_SHARED = 0x40
_ELF_COMMON = 0xfff2

_PTX_LINKAGES: dict[bytes, Linkage] = {b"": "local", b"visible": "global", b"extern": "undefined"}
_PTX_KINDS: dict[bytes, SymbolKind] = {b"entry": "kernel", b"func": "function"}
PTX_DECLARATION = re.compile(
    rb"(?:(?<![\w.$])\.(visible|extern|weak|common)\s+|(?<![\w.$]))\.(entry|func|global|const)\b"
    rb"(?:\s*(?:\.\w+|\((?:[^(){};]|\([^(){};]*\))*\)|\d+\b)){0,8}\s*([A-Za-z_$%][\w$]*)(?![\w$])"
    rb"(?:\s*=\s*(?:generic\()?([A-Za-z_$][\w$]*))?")

#: The names that the device runtime, cudadevrt, supplies.
FROM_RUNTIME = re.compile(r"(__)?cuda[A-Z]")
# The driver supplies these when it loads an image.
FROM_DRIVER = re.compile(
    r"vprintf|malloc|free|__assertfail|__profile|cnp[A-Z].*|__cuda_syscall.*|__U[DF]T.*|\.nv\..*")


class Symbol(NamedTuple):
    name: str
    kind: SymbolKind
    linkage: Linkage


def read(code: Code, gpu: int | None = None) -> list[Symbol] | None:
    """Return the symbols, or None for code that is opaque.

    Of a fatbin, they are those of the piece that *gpu* would run, or else of every piece.
    """
    pieces = readable_pieces(code, gpu)
    try:
        found = [_of_cubin(data) if kind == "cubin" else _of_ptx(data) for kind, data in pieces]
    except ValueError as error:
        raise InputError(f"{code.label} cannot be used: {error}.") from None
    if len(found) > 1:
        return list(dict.fromkeys(symbol for piece in found for symbol in piece))
    return found[0] if found else None


def needed(symbols: list[Symbol]) -> list[str]:
    """Return the names that another unit has to define."""
    return [symbol.name for symbol in symbols
            if symbol.linkage == "undefined" and not FROM_DRIVER.fullmatch(symbol.name)]


def pointers(code: Code, prefix: str) -> dict[str, str]:
    """Map each pointer whose name starts with *prefix* to its target. *code* is not damaged."""
    if prefix.encode() not in code.data:
        return {}
    found: dict[str, str] = {}
    for kind, data in readable_pieces(code, None):
        if kind == "ptx":
            found |= {name.decode(): target.decode()
                      for _, _, name, target in PTX_DECLARATION.findall(ptx_statements(data))
                      if target and name.startswith(prefix.encode())}
        else:
            file = elf.Elf(data)
            table = file.symbols()
            places = {(s.section, s.value): s.name for s in table if s.name.startswith(prefix)}
            found |= {places[section, offset]: table[at].name
                      for section, offset, at in file.relocations() if (section, offset) in places}
    return found


def readable_pieces(code: Code, gpu: int | None) -> list[tuple[CodeKind, bytes]]:
    """Return the cubins and PTX in *code*: the one that *gpu* would run, or else all."""
    if code.kind != "fatbin":
        return [(code.kind, code.data)] if code.kind in ("cubin", "ptx") and code.pieces else []
    entries = [entry for entry in fatbin.read(code.data)
               if entry.kind != "ltoir" and not entry.compressed]
    if gpu and (best := fatbin.best_for(entries, gpu)):
        entries = [best]
    return [(entry.kind, entry.data) for entry in entries]


def from_elf(file: elf.Elf, symbol: elf.ElfSymbol) -> Symbol | None:
    """Return None for sections, shared memory, parameters and the like."""
    kind = _ELF_KINDS.get(symbol.type)
    if kind is None or symbol.other & 0xe0 == _ELF_SHARED:
        return None
    if kind == "variable" and 0 < symbol.section < len(file.sections) and not (
            file.sections[symbol.section].name.startswith((".nv.global", ".nv.constant3"))):
        return None
    linkage = _ELF_LINKAGES.get(symbol.binding, "weak")
    if symbol.section == _ELF_COMMON:
        linkage = "weak"
    if kind == "function" and symbol.other & _ELF_KERNEL:
        kind = "kernel"
    return Symbol(symbol.name, kind, linkage if symbol.section else "undefined")


def _of_cubin(data: bytes) -> list[Symbol]:
    file = elf.Elf(data)
    return list(filter(None, (from_elf(file, symbol) for symbol in file.symbols())))


def _of_ptx(data: bytes) -> list[Symbol]:
    # A later definition replaces a declaration.
    return list({
        name: Symbol(name.decode(), _PTX_KINDS.get(space, "variable"),
                     _PTX_LINKAGES.get(linkage, "weak"))
        for linkage, space, name, _ in PTX_DECLARATION.findall(ptx_statements(data))}.values())
