"""Recognises the arguments that stand for device memory, from PyCUDA and from other libraries."""
from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np


if TYPE_CHECKING:
    from collections.abc import Sequence


class MemoryClasses(NamedTuple):
    """The driver's classes, passed in so that nothing here needs a driver."""

    allocations: tuple[type, ...]  # whose instances convert to an address
    managed: type
    handler: type


class Memory(NamedTuple):
    """An argument that can go to a pointer."""

    source: Any  # as it was passed
    address: int | None  # None for a handler, which allocates when it is asked
    dtype: np.dtype[Any] | None = None  # None if it has none
    is_contiguous: bool = True


class Unreadable(NamedTuple):
    """An array whose library would not describe it."""

    source: Any
    reason: str


_NEVER_MEMORY = (int, float, complex, bytes, np.generic)


def inspect(argument: Any, classes: MemoryClasses) -> Any:
    """Return a :class:`Memory` or an :class:`Unreadable` for *argument*, or else itself."""
    if isinstance(argument, _NEVER_MEMORY):
        return argument
    if argument is None:
        return Memory(None, 0)
    try:
        interface = argument.__cuda_array_interface__
    except AttributeError:
        return _without_interface(argument, classes)
    except (RuntimeError, TypeError, KeyError) as error:  # as for a tensor that requires grad
        return Unreadable(argument, str(error))

    dtype = getattr(argument, "dtype", None)
    if not isinstance(dtype, np.dtype):
        # Some releases of PyTorch describe bfloat16 as float16.
        dtype = np.dtype("V2" if is_bfloat16(argument) else interface["typestr"])
    return Memory(argument, interface["data"][0] or 0, dtype,
                  _is_contiguous(interface["shape"], interface.get("strides"), dtype.itemsize))


def _without_interface(argument: Any, classes: MemoryClasses) -> Any:
    if isinstance(argument, classes.allocations):
        return Memory(argument, int(argument))  # type: ignore[call-overload]
    if isinstance(argument, classes.handler):
        array = getattr(argument, "array", None)
        if not isinstance(array, np.ndarray | np.generic):
            return Memory(argument, None)
        return Memory(argument, None if array.size else 0, array.dtype, array.flags.forc)
    if isinstance(argument, np.ndarray) and _is_managed(argument, classes.managed):
        return Memory(argument, argument.ctypes.data, argument.dtype, argument.flags.forc)
    return argument


def _is_managed(array: Any, managed: type) -> bool:
    while array is not None and not isinstance(array, managed):
        array = getattr(array, "base", None)
    return array is not None


def _is_contiguous(shape: Sequence[int], strides: Sequence[int] | None, itemsize: int) -> bool:
    """Whether the elements fill their memory in C's order or in Fortran's."""
    if strides is None or 0 in shape:
        return True
    axes = [(length, stride) for length, stride in zip(shape, strides, strict=True) if length > 1]
    for order in (axes[::-1], axes):
        expected = itemsize
        for length, stride in order:
            if stride != expected:
                break
            expected *= length
        else:
            return True
    return False


def is_bfloat16(array: Any) -> bool:
    """NumPy has no such dtype, so the array interface shows only two opaque bytes."""
    return str(getattr(array, "dtype", "")).endswith("bfloat16")


def describe(argument: Any) -> str:
    """Say in a few words what was passed. *argument* is a result of :func:`inspect`."""
    if isinstance(argument, Memory | Unreadable):
        if argument.source is None:
            return "None"
        dtype = getattr(argument.source, "dtype", None)
        if dtype is None and isinstance(argument, Memory):
            dtype = argument.dtype
        name = type(argument.source).__name__
        return name if dtype is None else f"{name} of {dtype}"
    if isinstance(argument, np.ndarray) and not argument.ndim:
        return f"a 0-d array of {argument.dtype}"
    if isinstance(argument, np.ndarray):
        return f"a host array of {argument.dtype} with shape {argument.shape}"
    if isinstance(argument, np.generic):
        return f"numpy.{type(argument).__name__} {argument}"
    if isinstance(argument, int) and argument.bit_length() > 256:
        return f"an int of {argument.bit_length()} bits"
    if isinstance(argument, int | float | complex):
        return f"{type(argument).__name__} {argument}"
    return type(argument).__name__
