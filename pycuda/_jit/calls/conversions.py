"""Turns one argument into the bytes of one parameter, or refuses it. It needs no GPU."""
from __future__ import annotations

import ctypes
import math
import numbers
import struct
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from pycuda._jit.calls.arrays import Memory, Unreadable
from pycuda._jit.cxx.parameter_types import ARITHMETIC


if TYPE_CHECKING:
    from collections.abc import Callable

    from pycuda._jit.cxx.parameter_types import Type

POINTER_SIZE = 8
REAL_CODES = {2: "e", 4: "f", 8: "d"}

HOST_ARRAY_ADVICE = ("Copy it to the GPU first, as with gpuarray.to_gpu, or wrap it in "
                     "pycuda.driver.In, Out or InOut.")


class Parameter(NamedTuple):
    type: Type | None  # None if only the size is known
    offset: int
    size: int


def convert(argument: Any, parameter: Parameter) -> bytes | Memory:
    """Return the value of an inspected *argument*. A handler, which has no address yet, stays.

    The message of a :exc:`TypeError`, :exc:`ValueError` or :exc:`OverflowError` says what to do.
    """
    if isinstance(argument, Unreadable):
        raise TypeError(argument.reason)
    if parameter.type is None or parameter.type.kind == "dependent":
        return _by_size(argument, parameter.size)
    return _CONVERTERS[parameter.type.kind](argument, parameter.type, parameter.size)


def _pointer(argument: Any, pointer: Type, size: int) -> bytes | Memory:
    if isinstance(argument, np.uintp):
        return argument.tobytes()
    if not isinstance(argument, Memory):
        raise TypeError(advice_for_pointer(argument))
    if not takes_dtype(pointer.pointee, argument.dtype):
        code = ARITHMETIC[pointer.pointee]
        wanted = np.dtype(code) if int(code[1:]) <= 8 else pointer.pointee
        raise TypeError(f"Pass an array of {wanted}.")
    return _address(argument)


def advice_for_pointer(argument: Any) -> str:
    if hasattr(argument, "__array__") and not isinstance(argument, np.generic):
        return HOST_ARRAY_ADVICE
    return "Pass an array on the GPU, an allocation, None, or an address as numpy.uintp."


def takes_dtype(pointee: str, dtype: np.dtype[Any] | None) -> bool:
    if dtype is None or pointee not in ARITHMETIC:
        return True
    own = f"{dtype.kind}{dtype.itemsize}"
    if pointee == "char":  # which stands for bytes of either sign
        return own in ("i1", "u1", "S1")
    return dtype.isnative and own == ARITHMETIC[pointee]


def _address(memory: Memory) -> bytes | Memory:
    if not memory.is_contiguous:
        raise ValueError("It is neither C- nor F-contiguous, and a pointer carries no strides. "
                         "Pass a contiguous copy.")
    return memory if memory.address is None else memory.address.to_bytes(POINTER_SIZE, "little")


def _is_integer(argument: Any) -> bool:
    return isinstance(argument, int) or (
        isinstance(argument, np.generic) and argument.dtype.kind in "biu")


def _is_real(argument: Any) -> bool:
    if isinstance(argument, np.generic):
        return argument.dtype.kind in "biuf"
    return isinstance(argument, numbers.Real)


def _integer(argument: Any, integer: Type, size: int) -> bytes:
    if not _is_integer(argument):
        raise TypeError("Pass an integer.")
    count = 1 << 8*size
    lowest, highest = {
        "bool": (0, 1), "unsigned": (0, count - 1), "signed": (-count // 2, count // 2 - 1),
        "named": (-count // 2, count - 1)}[integer.kind]
    if not lowest <= int(argument) <= highest:
        raise OverflowError(f"Its range is {lowest} to {highest}.")
    return (int(argument) % count).to_bytes(size, "little")


def _real(argument: Any, real: Type, size: int) -> bytes:
    if not _is_real(argument):
        raise TypeError("Pass a real number.")
    if real.text == "__nv_bfloat16":
        return _bfloat16(float(argument))
    return _rounded(float(argument), size)


def _rounded(value: float, size: int) -> bytes:
    try:
        return struct.pack(f"<{REAL_CODES[size]}", value)
    except OverflowError:  # where C++ and NumPy give an infinity
        return _rounded(math.copysign(math.inf, value), size)


def _bfloat16(value: float) -> bytes:
    """Round to the upper half of a float, with ties to even."""
    bits = int.from_bytes(_rounded(value, 4), "little")
    if not math.isnan(value):
        bits += 0x7fff + (bits >> 16 & 1)
    return (bits >> 16).to_bytes(2, "little")


def _complex(argument: Any, pair: Type, size: int) -> bytes:
    is_numeric_array = isinstance(argument, np.ndarray) and argument.dtype.kind in "iufc"
    if pair.kind == "complex" and is_numeric_array:
        argument = argument[()]  # a 0-d float64 has the size of a complex<float>, but not its bytes
    is_complex = isinstance(argument, complex | np.complexfloating)
    if is_complex or (pair.kind == "complex" and _is_real(argument)):
        value = complex(argument)
        return _rounded(value.real, size // 2) + _rounded(value.imag, size // 2)
    return _record(argument, pair, size)


def record_bytes(argument: Any) -> bytes | None:
    """Return the bytes of what can stand for a struct, or None for anything else."""
    if isinstance(argument, Memory) and isinstance(argument.source, np.ndarray):
        argument = argument.source  # a managed array is on the host as well
    if isinstance(argument, np.void) or (isinstance(argument, np.ndarray) and not argument.ndim):
        if argument.dtype.hasobject:
            return None
        if argument.dtype.isnative:
            return argument.tobytes()
        return np.asarray(argument).astype(argument.dtype.newbyteorder("=")).tobytes()
    if isinstance(argument, bytes | bytearray | ctypes.Structure | ctypes.Union):
        return bytes(argument)
    return None


def _record(argument: Any, record: Type | None, size: int) -> bytes:
    data = record_bytes(argument)
    if data is None:
        raise TypeError(f"Pass a NumPy record or 0-d array, a ctypes.Structure or bytes, of {size} "
                        "bytes.")
    if len(data) != size:
        raise TypeError(f"It has {len(data)} bytes, and the parameter has {size}. Check its "
                        "fields, and its padding, for which a dtype needs align=True.")
    return data


def _enum_or_record(argument: Any, named: Type, size: int) -> bytes:
    if _is_integer(argument) and size in (1, 2, 4, 8):
        return _integer(argument, named, size)
    return _record(argument, named, size)


def _by_size(argument: Any, size: int) -> bytes | Memory:
    if isinstance(argument, Memory):
        if size != POINTER_SIZE:
            raise TypeError(f"A pointer has {POINTER_SIZE} bytes.")
        return _address(argument)
    if isinstance(argument, np.number | np.bool_):
        if argument.nbytes != size:
            raise TypeError(f"Pass a NumPy scalar of {size} bytes.")
        return argument.tobytes()
    if isinstance(argument, numbers.Number):
        raise TypeError("A Python number could be of several types, so pass a NumPy scalar.")
    if isinstance(argument, np.ndarray) and argument.ndim:
        raise TypeError(HOST_ARRAY_ADVICE)
    return _record(argument, None, size)


_CONVERTERS: dict[str, Callable[[Any, Type, int], bytes | Memory]] = {
    "pointer": _pointer, "bool": _integer, "signed": _integer, "unsigned": _integer, "real": _real,
    "complex": _complex, "pair": _complex, "record": _record, "named": _enum_or_record}
