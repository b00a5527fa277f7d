"""Reads the layout of types from the debug information of a cubin.

NVIDIA's compilers describe a class as the C struct that they lower it to. That has no namespace, no
alignment, and no underlying type of an enum. The virtual table is a member. So are bases in
CUDA 13.0, where 13.5 has entries of their own for them. CUDA 12 mangles the names of types, and
13 spells their template arguments as the source did, typedefs included.
"""
from __future__ import annotations

import io
import math
import re
from collections.abc import Iterator, Mapping
from typing import Any

from elftools.dwarf.dwarf_expr import DWARFExprParser
from elftools.elf.elffile import ELFFile

from pycuda._jit.cxx import builtin_types, demangle, names, spans
from pycuda._jit.cxx.types import (
    POINTER_SIZE,
    Array,
    Complex,
    Field,
    Opaque,
    Pointer,
    Scalar,
    ScalarKind,
    Struct,
    Type,
    sole_scalar,
)


_BASE, _VIRTUAL_TABLE = "__b_", "__vptr"
_WIDEST_ACCESS = 16
_ALIASES = ("typedef", "const_type", "volatile_type", "restrict_type")
_ENCODINGS: dict[int, ScalarKind] = {2: "bool", 4: "float", 5: "signed", 6: "signed"}


def pointees(cubin: bytes, function: str) -> Iterator[tuple[str, Type]]:
    """Yield each instance of the template *function*, demangled, and the ``T`` of its ``T **``.

    ``T`` has to be the third template argument.
    """
    info = ELFFile(io.BytesIO(cubin)).get_dwarf_info(relocate_dwarf_sections=False)
    cores = {}
    for unit in info.iter_CUs():
        for entry in unit.get_top_DIE().iter_children():
            if _tag(entry) == "subprogram" and _name(entry).startswith(f"{function}<"):
                parameter, = _children(entry, "formal_parameter")
                symbol = _value(entry, "MIPS_linkage_name") or _value(entry, "linkage_name")
                core = _target(_target(_target(parameter)))
                while _tag(core) in _ALIASES:
                    core = _target(core)
                cores[demangle.readable(symbol.decode())] = core
    exact = {core: names.template_arguments(instance)[2] for instance, core in cores.items()}
    for instance, core in cores.items():
        yield instance, _read(core, exact, follow_pointers=True)


def _read(entry: Any, exact: Mapping[Any, str], follow_pointers: bool) -> Type:
    """Pointees are read one level deep, which is all that a call can fill, and ends any cycle.

    *exact* has the demangled names of some entries.
    """
    tag, name, size = _tag(entry), _name(entry), _value(entry, "byte_size")
    if tag in _ALIASES:
        return _read(_target(entry), exact, follow_pointers)
    if tag.endswith(("pointer_type", "reference_type")):
        target, is_const = _target(entry), _is_const(_target(entry))
        pointee = _read(target, exact, False) if follow_pointers else Opaque("void", 0, 1, "void")
        return Pointer(f"{pointee.name}{' const'*is_const}*", POINTER_SIZE, POINTER_SIZE,
                       pointee, is_const)
    if tag == "array_type":
        whole = _read(_target(entry), exact, follow_pointers)
        name, bounds = whole.name, ""
        for axis in reversed(_children(entry, "subrange_type")):
            length = _value(axis, "count") or 0
            bounds = f"[{length}]{bounds}"
            whole = Array(f"{name} {bounds}", length*whole.size, whole.alignment, whole, length)
        return whole
    if tag == "base_type":
        kind = "char" if name == "char" else _ENCODINGS.get(_value(entry, "encoding"), "unsigned")
        return Scalar(name, size, size, kind, _value(entry, "encoding") in (4, 5, 6))
    if tag == "enumeration_type":
        # Few enums below 4 bytes are signed, and most others fit an int.
        values = [_value(each, "const_value") for each in _children(entry, "enumerator")]
        is_signed = min(values, default=0) < 0 or (
            size >= 4 and max(values, default=0) < 1 << 8*size - 1)
        return Scalar(name, size, size, "enum", is_signed)
    if tag in ("structure_type", "class_type", "union_type"):
        return _class(entry, exact, follow_pointers) if size else Opaque(name, 0, 1, "declared")
    if tag == "subroutine_type":
        return Opaque("function", 0, 1, "function")
    return Opaque("void", 0, 1, "void")


def _class(entry: Any, exact: Mapping[Any, str], follow_pointers: bool) -> Type:
    name, size = _name(entry), _value(entry, "byte_size")
    if name.startswith("__") and name in builtin_types.SCALARS:  # such as __half
        return builtin_types.SCALARS[name]

    alignment = math.gcd(size, _WIDEST_ACCESS)  # the most that alignas may have made it need
    inherited, entries = _children(entry, "inheritance"), _children(entry, "member")
    if any(_value(each, "virtuality") or _name(each) == _VIRTUAL_TABLE
           for each in [*inherited, *entries]):
        return Opaque(name, size, alignment, "virtual")
    if any(_value(each, "bit_size") is not None for each in entries):
        return Opaque(name, size, alignment, "bit-fields")

    members = [Field(_BASE if each in inherited else _name(each), _offset(each),
                     _read(_target(each), exact, follow_pointers))
               for each in [*inherited, *entries]]
    if _tag(entry) == "union_type":
        return Opaque(name, size, alignment, "union", _fields(members))
    for member in members:
        if member.name.startswith(_BASE) and isinstance(member.type, Opaque):
            return Opaque(name, size, alignment, member.type.kind)

    if name.startswith("mdspan<"):
        name = names.unqualified(exact.get(entry, name))
    whole = Struct(name, size, alignment, _fields(members))
    part = sole_scalar(whole)
    if (part and part.kind == "float" and name == f"complex<{part.name}>" and size == 2*part.size
            and not whole.fields[0].name.lower().startswith("i")):  # a user's {im, re} is a struct
        is_private = len(whole.fields) != 2 or whole.fields[0].name.startswith("_")
        return Complex(name, size, alignment, whole.fields if not is_private else (
            Field("real", 0, part), Field("imag", part.size, part)))
    return spans.recognise(whole) or whole


def _fields(members: list[Field]) -> tuple[Field, ...]:
    """Put the fields of bases and anonymous structs in their place, and qualify hidden names."""
    found: dict[str, Field] = {}
    for member in reversed(members):
        parts = [member]
        if isinstance(member.type, Struct) and (not member.name or member.name.startswith(_BASE)):
            parts = [each._replace(offset=member.offset + each.offset)
                     for each in member.type.fields]
        elif member.name.startswith(_BASE):  # such as __half
            parts = [member._replace(name=member.type.name)]
        for part in reversed(parts):
            while part.name in found:
                part = part._replace(name=f"{member.type.name}::{part.name}")
            found[part.name or str(len(found))] = part
    return tuple(reversed(found.values()))


def _is_const(entry: Any) -> bool:
    tag = _tag(entry)
    return tag == "const_type" or (tag in (*_ALIASES, "array_type") and _is_const(_target(entry)))


def _offset(member: Any) -> int:
    location = _value(member, "data_member_location") or 0
    if isinstance(location, int):
        return location
    addition, = DWARFExprParser(member.cu.structs).parse_expr(location)
    return int(addition.args[0])


def _tag(entry: Any) -> str:
    return str(entry.tag).removeprefix("DW_TAG_") if entry else ""


def _value(entry: Any, attribute: str) -> Any:
    found = entry and entry.attributes.get(f"DW_AT_{attribute}")
    return found.value if found else None


def _name(entry: Any) -> str:
    """The compilers escape accented, Greek and Cyrillic letters, as ``_u03bc``."""
    name = bytes(_value(entry, "name") or b"").decode("utf-8", "replace")
    if name.startswith("_Z"):
        name = names.unqualified(demangle.readable(name))
    return re.sub(r"_u(00[c-f][0-9a-f]|0[1-4][0-9a-f]{2})",
                  lambda code: chr(int(code[1], 16)), name)


def _target(entry: Any) -> Any:
    """Return the entry of the type that *entry* refers to, which is None for ``void``."""
    return entry.get_DIE_from_attribute("DW_AT_type") if _value(entry, "type") else None


def _children(entry: Any, tag: str) -> list[Any]:
    return [child for child in entry.iter_children() if _tag(child) == tag]
