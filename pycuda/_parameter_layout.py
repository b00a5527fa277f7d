"""Puts the arguments of a :class:`pycuda.driver.Function` where its kernel reads them.

The host's alignment rules do not know that ``float4`` is aligned to 16 bytes, but the driver knows
each parameter's offset and size. With one argument for each parameter, each goes to that offset.
Any other number is packed by the host's rules, and has to fill the parameters.
"""
from __future__ import annotations

import functools
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from pycuda._pvt_struct import calcsize, pack, unpack


#: The offset and size of each parameter.
Layout = tuple[tuple[int, int], ...]

_RECORD = "sp"


class _Field(NamedTuple):
    """The place of one argument in a buffer."""

    code: str
    offset: int
    size: int


def pack_arguments(function: Any, format: str, values: Sequence[Any]) -> bytes:
    """Return the parameter buffer for *values*, whose types are given by *format*."""
    packed: bytes = pack(format, *values)
    if format == function._format_that_fits:
        return packed
    try:
        layout = function._parameter_layout()
        fields = _fields_to_move(format, layout)
        if not fields:
            function._format_that_fits = format
            return packed
        buffer = bytearray(sum(layout[-1]))
        for position, (code, start, length) in enumerate(fields):
            data, (offset, size) = packed[start:start + length], layout[position]
            if length != size and code not in _RECORD:
                data = _converted(function, position, *unpack(code, data))
            buffer[offset:offset + len(data)] = data
    except (TypeError, OverflowError) as error:
        raise type(error)(f"{function._symbol()}: {error}") from None
    return bytes(buffer)


@functools.lru_cache(maxsize=4096)
def _fields_to_move(format: str, layout: Layout | None) -> list[_Field] | None:
    """Return where *format* packs each parameter's argument, or None if the kernel reads that."""
    if layout is None:
        return None
    fields = _fields(format)
    if len(fields) != len(layout):
        if not _fills(fields, calcsize(format), layout):
            raise TypeError(
                f"the {len(fields)} arguments, of {[field.size for field in fields]} bytes, do not "
                f"fill its {len(layout)} parameters, of {[size for _, size in layout]} bytes. "
                "Pass one argument for each parameter.")
        return None

    for position, (field, (offset, size)) in enumerate(zip(fields, layout, strict=True)):
        if field.code in _RECORD and not _lacks_only_padding(field.size, offset, size):
            raise TypeError(f"parameter #{position} (0-based) has {size} bytes, but a record of "
                            f"{field.size} bytes was passed.")
    return None if tuple(field[1:] for field in fields) == layout else fields


def _fields(format: str) -> list[_Field]:
    fields = []
    so_far = ""
    for count, code in re.findall(r"(\d*)([^\d\s@])", format):
        items = [count + code] if code in _RECORD + "x" else [code] * int(count or 1)
        so_far += f"0{code}" if count == "0" else ""  # which only aligns
        for item in items:
            so_far += item
            size = calcsize(item)
            if code != "x":
                fields.append(_Field(code, calcsize(so_far) - size, size))
    return fields


def _lacks_only_padding(given: int, offset: int, size: int) -> bool:
    """Padding is less than the alignment, which divides both the offset and the size."""
    alignment = (offset | size) & -(offset | size)
    return size // 2 < given <= size and size - given < alignment


def _fills(fields: list[_Field], total: int, layout: Layout) -> bool:
    """Whether the arguments end with the parameters, and no gap between them is part of a value."""
    for offset, size in layout:
        inside = [field for field in fields
                  if field.offset < offset + size and offset < field.offset + field.size]
        if not inside or inside[0].offset > offset:
            return False
        left = offset + size - inside[-1].offset - inside[-1].size
        if left >= max(field.size for field in inside):  # which is more than a struct's padding
            return False
    return total == (sum(layout[-1]) if layout else 0)


def _converted(function: Any, position: int, value: Any) -> bytes:
    """Return the number *value* in the type of a parameter of another size."""
    from pycuda._jit.calls.conversions import convert  # most programs never need these
    from pycuda._jit.module.type_lookup import TypeLookup

    types, size = vars(function).setdefault("_types", {}), function._parameter_layout()[position][1]
    value = ord(value) if isinstance(value, bytes) else value if value.imag else value.real
    try:
        if position not in types:
            lookup = TypeLookup(getattr(function, "_program", None))
            types[position] = lookup.number(function._symbol(), position, size)
        is_integer = "float" not in getattr(types[position], "kind", "float")
        if is_integer and isinstance(value, float) and value.is_integer():
            value = int(value)
        return convert(value, types[position])
    except (TypeError, OverflowError) as error:
        raise type(error)(f"parameter #{position} (0-based) has {size} bytes, and the argument "
                          f"{value} has another size. {error}") from None
