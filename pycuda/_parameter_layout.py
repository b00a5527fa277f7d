"""Puts the arguments of a :class:`pycuda.driver.Function` where its kernel reads them.

The host's alignment rules do not know that ``float4`` is aligned to 16 bytes, but the driver knows
each parameter's offset and size. With one argument for each parameter, each goes to that offset.
Any other number is packed by the host's rules, and has to fill the parameters.
"""
from __future__ import annotations

import functools
import re
from collections.abc import Iterator, Sequence
from typing import Any

from pycuda._pvt_struct import calcsize, pack, unpack


#: The offset and size of each parameter.
Layout = tuple[tuple[int, int], ...]
#: The format's code, the offset and the size of one argument in a buffer.
_Field = tuple[str, int, int]

_RECORD = "sp"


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
    fields = list(_fields(format))
    if len(fields) != len(layout):
        if not _fills(fields, calcsize(format), layout):
            raise TypeError(
                f"the {len(fields)} arguments, of {[size for *_, size in fields]} bytes, do not "
                f"fill its {len(layout)} parameters, of {[size for _, size in layout]} bytes. "
                "Pass one argument for each parameter.")
        return None

    for position, (code, _, length) in enumerate(fields):
        if code in _RECORD and not _lacks_only_padding(length, *layout[position]):
            raise TypeError(f"parameter #{position} (0-based) has {layout[position][1]} bytes, but "
                            f"a record of {length} bytes was passed.")
    return None if tuple(field[1:] for field in fields) == layout else fields


def _fields(format: str) -> Iterator[_Field]:
    for item in re.finditer(r"(\d*)([^\d\s@x])", format):
        code, end = item[2], calcsize(format[:item.end()])
        count = 1 if code in _RECORD else int(item[1] or 1)
        size = calcsize(item[0] if code in _RECORD else code)
        yield from ((code, end - left*size, size) for left in range(count, 0, -1))


def _lacks_only_padding(given: int, offset: int, size: int) -> bool:
    """Padding is less than the alignment, which divides both the offset and the size."""
    alignment = (offset | size) & -(offset | size)
    return size // 2 < given <= size and size - given < alignment


def _fills(fields: list[_Field], total: int, layout: Layout) -> bool:
    """Whether the arguments end with the parameters, and no gap between them is part of a value."""
    for offset, size in layout:
        inside = [(start, length) for _, start, length in fields
                  if start < offset + size and offset < start + length]
        if not inside or inside[0][0] > offset:
            return False
        left = offset + size - sum(inside[-1])
        if left >= max(length for _, length in inside):  # which is more than a struct's padding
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
