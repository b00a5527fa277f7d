"""Describes a checked call to C++, which repeats it for values of the same types and dtypes.

C++ checks what may differ from call to call: ranges, addresses, strides, flags and GPUs. If any
check fails, it launches nothing, and Python checks the call in whole and explains.
"""
from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from pycuda._jit.calls import conversions, strides
from pycuda._jit.calls.arguments import Signature
from pycuda._jit.calls.arrays import Group, Memory, device_address
from pycuda._jit.cxx.types import Pointer, Scalar, Span, Type


_LARGEST = (1 << 63) - 1  # of the integers that C++ reads


class Step(NamedTuple):
    """How to pack a value of exactly this Python *type* into *size* bytes at *offset*."""

    kind: str  # a member of the enum "reader" in wrap_calls.cpp
    type: type
    offset: int
    size: int
    key: Any = None  # by which its group has it
    parts: Sequence[Step] = ()
    lowest: int = 0
    highest: int = _LARGEST
    alignment: int = 1
    #: Returns the bytes for a value, or those of a span for a shape and strides.
    convert: Callable[..., bytes] | None = None
    dtype: np.dtype[Any] | None = None
    dlpack_type: int = 0
    rank: int = 0  # which may select an overload
    address_offset: int = 0
    address_name: str = ""  # the attribute that has the address of a "plain_array"
    current_stream: Callable[[], int] | None = None  # of its library, if that has one
    is_written: bool = False
    flags: Sequence[Callable[[Any], bool]] = ()  # each has to be false for the array


def step_for(arguments: Sequence[Any], signature: Signature) -> Step | None:
    """Return the step for checked *arguments*, or None if only Python can read one of them."""
    return _step(Group((), dict(enumerate(arguments))), signature.packed, 0, None)


def _step(argument: Any, wanted: Any, offset: int, key: Any) -> Step | None:
    source = argument.source if isinstance(argument, Group | Memory) else argument
    step = Step("converted", type(source), offset, wanted.size, key)
    if isinstance(argument, Memory):
        return _memory(step, argument, wanted)
    if not isinstance(argument, Group):
        return _plain(step, argument, wanted)
    if isinstance(source, dict) and type(source) is not dict:  # it may make up a missing item
        return None
    kind = "items" if isinstance(source, dict | tuple | list) else "attributes"
    parts = [_step(argument.parts[own], field.type, offset + field.offset, own)
             for own, field in conversions.fields_for(argument, wanted).items()]
    return step._replace(kind=kind, parts=tuple(filter(None, parts))) if all(parts) else None


def _memory(step: Step, memory: Memory, wanted: Type) -> Step | None:
    if not memory.reader or not (found := conversions.pointer_in(wanted)):
        return None
    offset, pointer = found
    if isinstance(wanted, Span):
        step = step._replace(
            convert=functools.lru_cache(maxsize=64)(functools.partial(strides.pack_span, wanted)))
    return step._replace(
        address_offset=step.offset + offset, alignment=pointer.pointee.alignment,
        is_written=not pointer.is_const, dtype=memory.dtype, rank=len(memory.shape),
        **memory.reader)


def _plain(step: Step, argument: Any, wanted: Type) -> Step:
    is_integer = isinstance(argument, int | np.integer) and int(argument) <= _LARGEST
    if isinstance(wanted, Pointer) and is_integer:
        return step._replace(kind="integer", alignment=wanted.pointee.alignment)
    if is_integer and isinstance(wanted, Scalar) and "float" not in wanted.kind and step.size <= 8:
        lowest, highest = conversions.range_of(wanted)
        return step._replace(kind="integer", lowest=lowest, highest=min(highest, _LARGEST))
    is_real = is_integer or isinstance(argument, float | np.floating)
    if isinstance(wanted, Scalar) and wanted.kind == "float" and wanted.size >= 4 and is_real:
        return step._replace(kind="real")

    form = isinstance(argument, np.void | np.ndarray) and (argument.dtype, argument.shape)
    is_large = isinstance(argument, int) and argument > _LARGEST

    def convert(later: Any) -> bytes:
        if is_large and later <= _LARGEST:
            raise TypeError("NumPy gives it another type, which may select another kernel")
        if form and ((later.dtype, later.shape) != form or device_address(later) is not None):
            raise TypeError("it may select another kernel, or stand for a pointer")
        return conversions.convert(later, wanted)

    return step._replace(convert=convert)
