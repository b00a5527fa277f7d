"""Turns one argument into the bytes of one parameter or field, or refuses it. It needs no GPU.

The message of each :exc:`TypeError`, :exc:`ValueError` and :exc:`OverflowError` says what to do.
"""
from __future__ import annotations

import ctypes
import math
import numbers
import struct
from typing import Any

import numpy as np

from pycuda._jit.calls import libraries, strides
from pycuda._jit.calls.arrays import HOST_ARRAY_ADVICE, MASKED, Group, Memory
from pycuda._jit.calls.fits import fits, narrow_kind
from pycuda._jit.cxx.dtypes import dtype_of
from pycuda._jit.cxx.types import (
    POINTER_SIZE,
    Array,
    Complex,
    Field,
    Opaque,
    Pointer,
    Scalar,
    Span,
    Struct,
    Type,
    sole_scalar,
)


_REAL_CODES = {2: "e", 4: "f", 8: "d"}
_ANY_POINTER = Pointer("", POINTER_SIZE, POINTER_SIZE, Opaque("void", 0, 1, "void"), is_const=True)
_TENSOR_MAP_SIZE = 128


def convert(argument: Any, wanted: Type) -> bytes:
    """Return the bytes of an inspected *argument*."""
    if isinstance(argument, Memory) and (pointer := pointer_in(wanted)):
        return _memory(argument, wanted, pointer[1])
    if isinstance(wanted, Pointer):
        if not isinstance(argument, np.uintp | ctypes.c_void_p):
            raise TypeError(advice_for_pointer(argument))
        return _address(int(plain_scalar(argument)), wanted.pointee)
    if isinstance(wanted, Scalar):
        return _scalar(argument, wanted)

    number, kind = plain_scalar(argument), wanted.kind if isinstance(wanted, Opaque) else None
    if kind == "unknown":
        return _by_size(number, wanted)
    if kind == "named" and wanted.size in (1, 2, 4, 8) and _is_integer(number):  # it may be an enum
        return _integer(number, Scalar(wanted.name, wanted.size, wanted.size, "enum", True))
    is_complex = isinstance(number, complex | np.complexfloating)
    if (isinstance(wanted, Complex) and (is_complex or _is_real(number))) or (
            wanted.name in ("float2", "double2") and is_complex):
        value = complex(number)
        return _rounded(value.real, wanted.size // 2) + _rounded(value.imag, wanted.size // 2)
    return _record(argument, wanted)


def fields_for(group: Group, wanted: Array | Struct) -> dict[Any, Field]:
    """Return the field, or the element of an array, to which each part of *group* goes."""
    fields = wanted.fields if isinstance(wanted, Struct) else tuple(
        Field(f"[{index}]", index*wanted.element.size, wanted.element)
        for index in range(wanted.length))
    names = [field.name for field in fields]

    if isinstance(group.source, tuple | list):
        if len(group.parts) != len(fields):
            listed = f": {', '.join(names)}" if isinstance(wanted, Struct) else ""
            raise TypeError(f"It has {len(group.parts)} values, and needs {len(fields)}{listed}.")
        for name, own in zip(getattr(group.source, "_fields", names), names, strict=True):
            if name != own and name in names:
                raise TypeError(f"Its field {name} is in the place of {own}.")
        return dict(enumerate(fields))
    if len(set(names)) < len(names) or isinstance(wanted, Array):
        raise TypeError("Names do not tell its parts apart, so pass a tuple.")
    mistakes = [f"The field {name!r} is missing." for name in names if name not in group.parts]
    mistakes += [f"There is no field {name!r}." for name in group.parts if name not in names]
    if mistakes:
        raise TypeError(" ".join(mistakes))
    return dict(zip(names, fields, strict=True))


# Pointers

def pointer_in(wanted: Type) -> tuple[int, Pointer] | None:
    """Return the offset and the type of the pointer to which an array for *wanted* goes."""
    if isinstance(wanted, Span):
        assert isinstance(wanted.pointer.type, Pointer)
        return wanted.pointer.offset, wanted.pointer.type
    if isinstance(wanted, Opaque) and (wanted.kind, wanted.size) == ("unknown", POINTER_SIZE):
        return 0, _ANY_POINTER
    return (0, wanted) if isinstance(wanted, Pointer) else None


def _memory(memory: Memory, wanted: Type, pointer: Pointer) -> bytes:
    element, dtype = pointer.pointee, memory.dtype
    if dtype is not None and not fits(element, dtype):
        raise TypeError(f"Pass an array of {_fitting(element)}.")
    if memory.fault:
        raise (ValueError if memory.is_readable else TypeError)(memory.fault)
    if isinstance(wanted, Span) and (dtype is None or dtype.itemsize != element.size):
        raise TypeError(f"Pass an array with elements of {element.size} bytes, for {element.name}.")
    if memory.is_read_only and not pointer.is_const:
        raise ValueError("It is read-only, and the pointee is not const.")
    if dtype is not None and 0 not in memory.shape and memory.address == 0:
        raise ValueError("It has elements, but no memory.")
    address = _address(memory.address, _ANY_POINTER.pointee if 0 in memory.shape else element)

    if isinstance(wanted, Span):
        return strides.pack_span(wanted, memory.shape, memory.strides, memory.address)
    if dtype is not None:
        strides.check_c_order(memory.shape, memory.strides, dtype.itemsize)
    return address


def _address(address: int, element: Type) -> bytes:
    if address % element.alignment:
        raise ValueError(f"Its address is not aligned to the {element.alignment} bytes that "
                         f"{element.name} needs.")
    return address.to_bytes(POINTER_SIZE, "little")


def advice_for_pointer(argument: Any) -> str:
    if hasattr(argument, "__array__") and not isinstance(argument, np.generic):
        return HOST_ARRAY_ADVICE
    return "Pass an array on the GPU, an allocation, None, or an address as numpy.uintp."


def _fitting(element: Type) -> str:
    scalar = sole_scalar(element)
    if scalar and scalar.size <= 8:
        return str(dtype_of(scalar))
    return f"module.get_dtype({element.name!r})"


# Numbers

def plain_scalar(argument: Any) -> Any:
    """Return a NumPy scalar for one from ``ctypes``, and anything else as it is."""
    if isinstance(argument, ctypes._SimpleCData) and argument._type_ in "?bBhHiIlLqQfdgP":  # type: ignore[attr-defined]
        return np.dtype(argument._type_).type(0 if argument.value is None else argument.value)  # type: ignore[attr-defined]
    return argument


def _is_integer(argument: Any) -> bool:
    return isinstance(argument, int) or (
        isinstance(argument, np.generic) and argument.dtype.kind in "biu")


def _is_real(argument: Any) -> bool:
    if isinstance(argument, np.generic):
        return argument.dtype.kind in "biuf" or "float" in narrow_kind(argument.dtype)
    return isinstance(argument, numbers.Real)


def _scalar(argument: Any, scalar: Scalar) -> bytes:
    number = None if isinstance(argument, ctypes.c_void_p) else plain_scalar(argument)
    if scalar.kind.startswith("float8"):
        if isinstance(number, np.generic) and narrow_kind(number.dtype) == scalar.kind:
            return number.tobytes()
        if record_of(argument) is None:
            raise TypeError(f"Pass an ml_dtypes.{scalar.kind}, or its byte.")
        return _record(argument, scalar)
    if scalar.kind not in ("float", "bfloat16"):
        return _integer(number, scalar)
    if number is None or not _is_real(number):
        raise TypeError("Pass a real number.")
    return _rounded(float(number), scalar.size) if scalar.kind == "float" else _bfloat16(number)


def range_of(integer: Scalar) -> tuple[int, int]:
    """Return the lowest and the highest value. An enum is an integer of either sign."""
    count = 2 if integer.kind == "bool" else 1 << 8*integer.size
    if integer.kind == "enum":
        return -count // 2, count - 1
    return (-count // 2, count // 2 - 1) if integer.is_signed else (0, count - 1)


def _integer(number: Any, integer: Scalar) -> bytes:
    if not _is_integer(number):
        raise TypeError("Pass an integer.")
    lowest, highest = range_of(integer)
    if not lowest <= int(number) <= highest:
        raise OverflowError(f"Its range is {lowest} to {highest}.")
    return (int(number) % (1 << 8*integer.size)).to_bytes(integer.size, "little")


def _rounded(value: float, size: int) -> bytes:
    try:
        return struct.pack(f"<{_REAL_CODES[size]}", value)
    except OverflowError:  # where C++ and NumPy give an infinity
        return _rounded(math.copysign(math.inf, value), size)


def _bfloat16(number: Any) -> bytes:
    """Round to the upper half of a float, with ties to even."""
    value = float(number)
    bits = int.from_bytes(_rounded(value, 4), "little")
    if not math.isnan(value):
        bits += 0x7fff + (bits >> 16 & 1)
    return (bits >> 16).to_bytes(2, "little")


# Records

def record_of(argument: Any) -> tuple[bytes, np.dtype[Any] | None] | None:
    """Return the bytes, and the dtype if any, of what can stand for a struct. Else None."""
    if isinstance(argument, Memory) and isinstance(argument.source, np.ndarray):
        argument = argument.source  # a managed or mapped array is on the host as well
    if isinstance(argument, np.void | np.ndarray) and not argument.dtype.hasobject:
        return argument.tobytes(), np.dtype((argument.dtype, argument.shape))
    if isinstance(argument, ctypes.Structure | ctypes.Array):
        return bytes(argument), _ctypes_dtype(type(argument))
    if isinstance(argument, bytes | bytearray | ctypes.Union):
        return bytes(argument), None
    if address := libraries.tensor_map_address(argument):
        return ctypes.string_at(address, _TENSOR_MAP_SIZE), None
    return None


def _ctypes_dtype(ctype: Any) -> np.dtype[Any]:
    """NumPy's own conversion refuses pointers and bit-fields, and misses inherited fields."""
    if issubclass(ctype, ctypes.Array):
        return np.dtype((_ctypes_dtype(ctype._type_), (ctype._length_,)))
    if issubclass(ctype, ctypes.Structure | ctypes.Union):
        fields = {name: (_ctypes_dtype(part), getattr(ctype, name).offset)
                  for base in ctype.__mro__ for name, part, *_ in vars(base).get("_fields_", ())}
        return np.dtype({"names": list(fields), "formats": [each[0] for each in fields.values()],
                         "offsets": [each[1] for each in fields.values()],
                         "itemsize": ctypes.sizeof(ctype)})
    is_pointer = not issubclass(ctype, ctypes._SimpleCData) or ctype._type_ in "zZ"
    return np.dtype(np.uintp if is_pointer else ctype)


def _record(argument: Any, wanted: Type) -> bytes:
    if libraries.is_masked(argument):
        raise ValueError(MASKED)
    record = record_of(argument)
    is_array = isinstance(argument, np.ndarray) and argument.ndim
    if isinstance(wanted, Span) and (record is None or is_array):
        raise TypeError(f"It needs an array on the GPU. {HOST_ARRAY_ADVICE}")
    if record is None:
        by_field = "" if isinstance(wanted, Opaque) else "a dict, dataclass or tuple, or "
        raise TypeError(f"Pass {by_field}a NumPy record, a ctypes.Structure or bytes, of "
                        f"{wanted.size} bytes.")
    data, dtype = record
    if len(data) != wanted.size:
        raise TypeError(f"It has {len(data)} bytes, and needs {wanted.size}. Check its fields, and "
                        "its padding, for which a dtype needs align=True.")
    if dtype is not None and not fits(wanted, dtype):
        raise TypeError(f"Its fields do not fit, or are byte-swapped. Use {_fitting(wanted)}.")
    return data


def _by_size(argument: Any, wanted: Type) -> bytes:
    if isinstance(argument, Memory):
        raise TypeError(f"A pointer has {POINTER_SIZE} bytes.")
    if isinstance(argument, np.generic) and (_is_real(argument) or isinstance(argument, np.number)):
        if argument.nbytes != wanted.size:
            raise TypeError(f"Pass a NumPy scalar of {wanted.size} bytes.")
        return argument.tobytes()
    if isinstance(argument, numbers.Number):
        raise TypeError("A Python number could be of several types, so pass a NumPy scalar.")
    if isinstance(argument, np.ndarray) and argument.ndim:
        raise TypeError(HOST_ARRAY_ADVICE)
    return _record(argument, wanted)
