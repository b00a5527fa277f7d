"""Decides whether data of a dtype can be read as a C++ type. It needs no GPU."""
from __future__ import annotations

import functools
from collections.abc import Iterator
from typing import Any

import numpy as np

from pycuda._jit.cxx.types import (
    Array,
    Opaque,
    Pointer,
    Scalar,
    Struct,
    Type,
    fields_of,
    flatten,
)


_KINDS = {"b": "bool", "i": "signed", "u": "unsigned", "f": "float", "c": "float", "S": "char"}


def named_dtype(kind: str, size: int) -> np.dtype[Any]:
    """Return a dtype that stands for a scalar which NumPy lacks, such as ``bfloat16``."""
    return np.dtype([(f"<{kind}>", f"V{size}")])


def narrow_kind(dtype: np.dtype[Any]) -> str:
    """Return the name of a :func:`named_dtype` or of a dtype from ``ml_dtypes``, or else ``""``."""
    if dtype.names and dtype.names[0].startswith("<"):
        return dtype.names[0][1:-1]
    return dtype.name if dtype.type.__module__ == "ml_dtypes" else ""


@functools.lru_cache(maxsize=256)
def fits(whole: Type, dtype: np.dtype[Any]) -> bool:
    """Whether an array of *dtype* can be read as one of *whole*."""
    if not whole.size:  # void, or a type that is only declared
        return True
    if dtype.hasobject or dtype != dtype.newbyteorder("="):  # isnative overlooks subarrays
        return False
    if _is_raw(whole, dtype.base):
        return True
    if isinstance(whole, Opaque):
        return whole.size % dtype.itemsize == 0 if dtype.itemsize else False

    places = set(_places(whole))
    names = {name for name, _ in places}
    if any(place[0] in names and place not in places for place in _dtype_places(dtype)):
        return False
    given = sorted(_scalars(dtype))
    _, kind, size = given[0] if given else (0, "", 1)
    is_uniform = given == [(offset, kind, size) for offset in range(0, dtype.itemsize, size)]
    return (is_uniform and _consists_of(whole, kind, size)) or (
        whole.size == dtype.itemsize and _have_same_scalars(whole, given))


def _is_raw(whole: Type, dtype: np.dtype[Any]) -> bool:
    while isinstance(whole, Array):
        whole = whole.element
    is_void = dtype.type is np.void and dtype.names is None
    if isinstance(whole, Scalar) and whole.kind == "bfloat16":
        return is_void and dtype.itemsize == 2
    if isinstance(whole, Scalar | Pointer):
        return is_void and isinstance(whole, Scalar) and whole.kind.startswith("float8")
    return is_void or dtype == np.uint8


def _consists_of(whole: Type, kind: str, size: int) -> bool:
    """Whether *whole* has only this scalar, and no padding."""
    if isinstance(whole, Array):
        return not whole.length or _consists_of(whole.element, kind, size)
    if parts := [field.type for field in fields_of(whole)]:
        return whole.size == sum(part.size for part in parts) and all(
            _consists_of(part, kind, size) for part in parts)
    return not isinstance(whole, Struct) and _is_same(whole, kind, size)


def _have_same_scalars(whole: Type, given: list[tuple[int, str, int]]) -> bool:
    wanted = []
    for _, offset, part in sorted(flatten(whole), key=lambda each: each.offset):
        if isinstance(part, Opaque):
            given = [each for each in given if not offset <= each[0] < offset + part.size]
        else:
            wanted.append((offset, part))
    return len(wanted) == len(given) and all(
        offset == its_offset and _is_same(scalar, kind, size)
        for (offset, scalar), (its_offset, kind, size) in zip(wanted, given, strict=True))


def _is_same(scalar: Type, kind: str, size: int) -> bool:
    if size != scalar.size or isinstance(scalar, Opaque):
        return False
    if not isinstance(scalar, Scalar) or scalar.kind in ("char", "enum"):  # or a pointer
        return kind in ("signed", "unsigned", "char")
    if scalar.kind.startswith(("bfloat", "float8")):
        return kind in (scalar.kind, "unsigned")
    return kind == scalar.kind or (kind == "char" and scalar.kind != "bool")


def _scalars(dtype: np.dtype[Any], start: int = 0) -> Iterator[tuple[int, str, int]]:
    """Yield the offset, kind and size of each scalar. Unstructured void counts as padding."""
    if kind := narrow_kind(dtype):
        yield start, kind, dtype.itemsize
    elif dtype.subdtype:
        element = list(_scalars(dtype.base))
        for at in range(start, start + dtype.itemsize, dtype.base.itemsize or 1):
            yield from ((at + offset, kind, size) for offset, kind, size in element)
    elif dtype.fields:
        for name in dtype.names or ():
            yield from _scalars(dtype[name], start + dtype.fields[name][1])
    elif dtype.kind != "V" and dtype.itemsize:
        size = {"c": dtype.itemsize // 2, "S": 1}.get(dtype.kind, dtype.itemsize)
        kind = _KINDS.get(dtype.kind, "") if size <= 8 else ""  # a GPU has no long double
        yield from ((start + offset, kind, size) for offset in range(0, dtype.itemsize, size))


def _places(whole: Type, start: int = 0) -> Iterator[tuple[str, int]]:
    """Yield the name and offset of each field, at any depth. Of an array, the first counts."""
    if isinstance(whole, Array):
        yield from _places(whole.element, start)
    for field in fields_of(whole):
        yield field.name, start + field.offset
        yield from _places(field.type, start + field.offset)


def _dtype_places(dtype: np.dtype[Any], start: int = 0) -> Iterator[tuple[str, int]]:
    for name, (part, offset, *_) in (dtype.base.fields or {}).items():
        yield name, start + offset
        yield from _dtype_places(part, start + offset)
