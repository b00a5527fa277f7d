"""Describes a checked call to C++, which repeats it for values of the same types and dtypes.

C++ checks what may differ from call to call: ranges, addresses, strides, flags and GPUs. If any
check fails, it launches nothing, and Python checks the call in whole and explains.
"""
from __future__ import annotations

import functools
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from pycuda._jit.calls import conversions, libraries, strides
from pycuda._jit.calls.arrays import Group, Memory
from pycuda._jit.cxx.types import Pointer, Scalar, Span


if TYPE_CHECKING:
    from collections.abc import Callable, Mapping, Sequence

    from pycuda._jit.calls.arguments import Value
    from pycuda._jit.calls.arrays import Reader

_LARGEST = (1 << 63) - 1  # of the integers that C++ reads


class Step(NamedTuple):
    """How to pack a value of exactly this Python *type* into *size* bytes at *offset*."""

    kind: Reader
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
    address_name: str = ""  # these two are from libraries.plain_array
    current_stream: Callable[[], int] | None = None
    is_written: bool = False
    flags: Sequence[Callable[[Any], bool]] = ()  # each has to be false for the array


def step_for(values: Sequence[Value], size: int) -> Step | None:
    """Return the step for a tuple of arguments, or None if only Python can read one of them."""
    return _group(Step("items", tuple, 0, size), dict(enumerate(values)))


def _group(step: Step, values: Mapping[Any, Value]) -> Step | None:
    parts = []
    for key, value in values.items():
        if not (part := _step(value)):
            return None
        parts.append(part._replace(key=key))
    return step._replace(parts=parts)


def _step(value: Value) -> Step | None:
    argument, wanted = value.argument, value.type
    if not isinstance(argument, Group | Memory):
        return _plain(Step("converted", type(argument), value.offset, wanted.size), value)
    if argument.reader is None:
        return None
    step = Step(argument.reader, type(argument.source), value.offset, wanted.size)
    if isinstance(argument, Group):
        return _group(step, value.parts)

    found = conversions.pointer_in(wanted)
    assert found
    offset, pointer = found
    if isinstance(wanted, Span):
        step = step._replace(
            convert=functools.lru_cache(maxsize=64)(functools.partial(strides.pack_span, wanted)))
    if plain := libraries.plain_array(argument.source):
        step = step._replace(address_name=plain[0], current_stream=plain[1])
    if argument.reader == "exchange":
        step = step._replace(flags=list(libraries.lazy_flags(argument.source)))
    return step._replace(
        address_offset=value.offset + offset, alignment=pointer.pointee.alignment,
        is_written=not pointer.is_const, dtype=argument.dtype, dlpack_type=argument.dlpack_type,
        rank=len(argument.shape))


def _plain(step: Step, value: Value) -> Step:
    argument, wanted = value.argument, value.type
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

    def convert(later: Any) -> bytes:
        if form and (later.dtype, later.shape) != form:
            raise TypeError("it may select another kernel")
        return conversions.convert(later, wanted)

    return step._replace(convert=convert)
