"""Checks an array's shape and strides, in bytes, against a pointer or a span. It needs no GPU."""
from __future__ import annotations

import math
import struct
from collections.abc import Sequence

from pycuda._jit.cxx.types import Field, Pointer, Scalar, Span


def _dense(shape: Sequence[int], itemsize: int) -> list[int]:
    return [itemsize * math.prod(shape[axis + 1:]) for axis in range(len(shape))]


def _is_dense(shape: Sequence[int], strides: Sequence[int], itemsize: int) -> bool:
    return 0 in shape or all(length == 1 or stride == dense for length, stride, dense
                             in zip(shape, strides, _dense(shape, itemsize), strict=True))


def check_c_order(shape: Sequence[int], strides: Sequence[int] | None, itemsize: int) -> None:
    """Raise :exc:`ValueError` unless the array is C-contiguous, which *strides* of None means."""
    if strides is not None and not _is_dense(shape, strides, itemsize):
        is_fortran = _is_dense(shape[::-1], strides[::-1], itemsize)
        advice = "It is in Fortran order, so pass x.T" if is_fortran else "Pass a contiguous copy"
        raise ValueError("It is not C-contiguous, and the kernel would not know its strides. "
                         f"{advice}, or declare a cuda::std::mdspan with layout_stride.")


def pack_span(span: Span, shape: Sequence[int], strides: Sequence[int] | None, address: int = 0
              ) -> bytes:
    """Return the bytes of *span*, or raise :exc:`ValueError`."""
    pointer = span.pointer.type
    assert isinstance(pointer, Pointer)
    itemsize = pointer.pointee.size
    strides = strides or _dense(shape, itemsize)
    if len(shape) != len(span.extents):
        raise ValueError(f"It has the shape {shape}, and needs a rank of {len(span.extents)}.")
    stored = []
    for axis, (length, extent) in enumerate(zip(shape, span.extents, strict=True)):
        if isinstance(extent, Field):
            stored.append((extent, length))
        elif length != extent:
            raise ValueError(f"It has the shape {shape}, and extent {axis} has to be {extent}.")

    reach = math.prod(shape)
    if span.layout == "right":
        check_c_order(shape, strides, itemsize)
    elif span.layout == "left" and not _is_dense(shape[::-1], strides[::-1], itemsize):
        raise ValueError("It is not F-contiguous, as layout_left needs.")
    elif span.layout == "stride":
        # The stride of an axis that is never stepped along may be anything.
        strides = [stride if reach and length > 1 else itemsize
                   for length, stride in zip(shape, strides, strict=True)]
        if any(stride % itemsize or stride < (0 if pointer.is_const else 1) for stride in strides):
            raise ValueError(f"Its strides are {tuple(strides)}, and layout_stride takes positive "
                             f"multiples of {itemsize} bytes, or 0 for const elements.")
        steps = [stride // itemsize for stride in strides]
        stored += zip(span.strides, steps, strict=True)
        reach = max(reach, 1 + sum((n - 1) * step for n, step in zip(shape, steps, strict=True)))

    packed = bytearray(span.size)
    struct.pack_into("<Q", packed, span.pointer.offset, address)
    for (_, offset, index), value in stored:
        assert isinstance(index, Scalar)
        if max(value, reach) >> (8*index.size - index.is_signed):
            raise ValueError(f"Its extents {shape} and their offsets overflow the index type "
                             f"{index.name}.")
        packed[offset:offset + index.size] = int(value).to_bytes(index.size, "little")
    return bytes(packed)
