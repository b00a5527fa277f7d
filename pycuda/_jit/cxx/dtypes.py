"""Gives a C++ type its NumPy dtype."""
from __future__ import annotations

import importlib
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from pycuda._jit.cxx.types import Array, Complex, Field, Opaque, Pointer, Scalar, Type, fields_of


_REASONS = {"bit-fields": "has bit-fields", "virtual": "has virtual functions or bases",
            "declared": "is only declared"}


def dtype_of(whole: Type) -> np.dtype[Any]:
    """Return the dtype with the same offsets and size, or raise :exc:`TypeError` with the reason.

    A pointer is ``uintp``. Without ``ml_dtypes``, its floats are unsigned integers of their size.
    """
    if isinstance(whole, Scalar):
        return _of_scalar(whole)
    if isinstance(whole, Pointer):
        return np.dtype(np.uintp)
    if isinstance(whole, Complex):
        return np.dtype(f"c{whole.size}")
    if isinstance(whole, Array):
        element = dtype_of(whole.element)
        return np.dtype((element.base, (whole.length, *element.shape)))
    if isinstance(whole, Opaque) and whole.kind != "union":
        raise TypeError(f"{whole.name} {_REASONS.get(whole.kind, 'has no known layout')}")

    fields = list(_named(whole.members if isinstance(whole, Opaque) else fields_of(whole)))
    return np.dtype({"names": [field.name for field in fields],
                     "formats": [dtype_of(field.type) for field in fields],
                     "offsets": [field.offset for field in fields], "itemsize": whole.size})


def _named(fields: Sequence[Field], start: int = 0) -> Iterator[Field]:
    """Put the members of each anonymous union in its place."""
    for field in fields:
        if not field.name and isinstance(field.type, Opaque) and field.type.members:
            yield from _named(field.type.members, start + field.offset)
        else:
            yield field._replace(offset=start + field.offset)


def _of_scalar(scalar: Scalar) -> np.dtype[Any]:
    if scalar.size > 8:
        raise TypeError(f"NumPy has no type like {scalar.name}")
    if scalar.kind in ("bool", "float"):
        return np.dtype(f"{scalar.kind[0]}{scalar.size}")
    if scalar.kind in ("signed", "unsigned", "char", "enum"):
        return np.dtype(f"{'i' if scalar.is_signed else 'u'}{scalar.size}")
    try:
        dtype: np.dtype[Any] = np.dtype(getattr(importlib.import_module("ml_dtypes"), scalar.kind))
    except (ImportError, AttributeError):
        return np.dtype(f"u{scalar.size}")
    return dtype
