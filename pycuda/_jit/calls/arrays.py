"""Reads the arguments that stand for device memory, from PyCUDA and from other libraries."""
from __future__ import annotations

import contextlib
import dataclasses
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from pycuda._errors import Error
from pycuda._jit.calls import fits, libraries


HOST_ARRAY_ADVICE = ("Copy it to the GPU first, as with gpuarray.to_gpu, or wrap it in "
                     "pycuda.driver.In, Out or InOut.")

MASKED = "It has a mask, which the kernel would ignore."
_NEVER_MEMORY = (int, float, complex, bytes, np.generic)

# DLPack's numbers
_CUDA, _CUDA_MANAGED = 2, 13
_LEGACY_STREAM = 1
_NUMPY_KINDS = {0: "i", 1: "u", 2: "f", 5: "c", 6: "b"}
_OTHER_KINDS = {4: "bfloat16", 10: "float8_e4m3fn", 11: "float8_e4m3fnuz", 12: "float8_e5m2",
                13: "float8_e5m2fnuz", 14: "float8_e8m0fnu"}


@dataclasses.dataclass
class Memory:
    """An argument that can go to a pointer."""

    source: Any  # as it was passed
    address: int
    dtype: np.dtype[Any] | None = None  # None if it has none; see also fits.named_dtype
    shape: tuple[int, ...] = ()
    strides: tuple[int, ...] | None = None  # in bytes; None for C order
    is_read_only: bool = False
    stream: int | None = None  # on which another library has work pending
    fault: str = ""  # why no parameter can take it
    reader: Mapping[str, Any] | None = None  # fields for a plans.Step, if C++ can read it too
    capsule: Any = None  # that has to outlive the kernel
    is_readable: bool = True  # false if it is not on a GPU, or its library would not describe it


@dataclasses.dataclass
class Group:
    """A dict, dataclass, tuple or list, whose inspected *parts* go to the fields of a struct."""

    source: Any
    parts: dict[Any, Any]  # by name or by index


class Inspector:
    """Reads arguments for the GPU of the current context. *driver* is :mod:`pycuda.driver`."""

    def __init__(self, driver: Any) -> None:
        self._driver, self._native = driver, driver._calls
        self.device: int = self._native.active_device()
        self._allocations = (driver.DeviceAllocation, driver.PooledDeviceAllocation,
                             driver.PointerHolderBase, driver.IPCMemoryHandle)

    def inspect(self, argument: Any, stream: int | None = None) -> Any:
        """Return a :class:`Memory` or a :class:`Group`, or else *argument*.

        An array that names no stream of its own is asked to make *stream* wait for it.
        """
        if isinstance(argument, _NEVER_MEMORY):
            return argument
        if argument is None:
            return Memory(None, 0, reader={"kind": "nothing"})
        if isinstance(argument, self._allocations):
            return Memory(argument, int(argument), reader={"kind": "allocation"})
        if isinstance(argument, np.ndarray):
            address = device_address(argument)
            return argument if address is None else _of_ndarray(argument, argument, address)
        try:
            array = self._array(argument, stream)
        except (BufferError, RuntimeError, TypeError, ValueError, KeyError) as error:
            return Memory(argument, 0, fault=str(error) or repr(error), is_readable=False)
        return array or self._group(argument, stream) or argument

    def _group(self, argument: Any, stream: int | None) -> Group | None:
        if isinstance(argument, dict):
            parts = argument
        elif isinstance(argument, tuple | list):
            parts = dict(enumerate(argument))
        elif dataclasses.is_dataclass(type(argument)):
            parts = {each.name: getattr(argument, each.name)
                     for each in dataclasses.fields(argument)}
        else:
            return None
        return Group(argument, {key: self.inspect(parts[key], stream) for key in parts})

    def _array(self, array: Any, stream: int | None) -> Memory | None:
        if isinstance(array, self._driver.ArgumentHandler):
            return _of_handler(array)
        if plain := libraries.plain_array(array):
            address_name, current_stream = plain
            address = int(getattr(array, address_name) or 0)
            return Memory(array, address, array.dtype, array.shape, array.strides,
                          stream=current_stream() if current_stream else None,
                          fault=self._on(self._native.device_of(address)),
                          reader={"kind": "plain_array", "address_name": address_name,
                                  "current_stream": current_stream})
        if libraries.is_torch_tensor(array):
            return self._of_torch(array)
        if not hasattr(array, "__dlpack__"):
            interface = getattr(array, "__cuda_array_interface__", None)
            return None if interface is None else self._of_interface(array, interface)

        # The interface has records and a current stream, but only from its third version on.
        interface = {}
        with contextlib.suppress(Exception):
            interface = array.__cuda_array_interface__
        is_immutable = libraries.is_immutable(array)
        if ("stream" in interface and not is_immutable) or interface.get("mask") is not None:
            return self._of_interface(array, interface)
        if exchanged := self._native.read_exchange(array):
            *_, stream = exchanged
        memory = self._of_dlpack(array, stream or _LEGACY_STREAM)
        memory.is_read_only |= is_immutable or bool(interface and interface["data"][1])
        return memory

    def _of_interface(self, array: Any, interface: Mapping[str, Any]) -> Memory:
        dtype = getattr(array, "dtype", None)
        is_repeatable = isinstance(dtype, np.dtype) and "stream" in interface
        if not isinstance(dtype, np.dtype):
            dtype = np.dtype(interface["typestr"])
            if dtype.kind == "V" and any(field[0] for field in interface.get("descr") or ()):
                dtype = np.lib.format.descr_to_dtype(interface["descr"])
        address, is_read_only = interface["data"]
        is_masked = interface.get("mask") is not None
        fault = MASKED if is_masked else self._on(self._native.device_of(address or 0))
        strides = interface.get("strides")
        return Memory(array, int(address or 0), dtype, tuple(interface["shape"]),
                      strides and tuple(strides), bool(is_read_only), interface.get("stream"),
                      fault, {"kind": "array_interface"} if is_repeatable else None)

    def _of_torch(self, tensor: Any) -> Memory:
        flags = libraries.lazy_flags(tensor)
        if exchanged := self._native.read_exchange(tensor):
            memory = self._of_tensor(tensor, exchanged)
            memory.reader = {"kind": "exchange", "dlpack_type": exchanged[1], "flags": list(flags)}
        else:
            capsule, stream = libraries.torch_export(tensor)
            memory = self._of_tensor(tensor, self._native.read_capsule(capsule))
            memory.stream = stream
        memory.fault += " ".join(advice for is_set, advice in flags.items() if is_set(tensor))
        return memory

    def _of_dlpack(self, array: Any, stream: int) -> Memory:
        # The library of an array that is elsewhere cannot be handed a stream of this GPU.
        if hasattr(array, "__dlpack_device__") and (fault := self._in(*array.__dlpack_device__())):
            return Memory(array, 0, fault=fault)
        try:
            capsule = array.__dlpack__(stream=stream, max_version=(1, 1), copy=False)
        except TypeError:  # a library from before DLPack 1.0
            capsule = array.__dlpack__(stream=stream)
        memory = self._of_tensor(array, self._native.read_capsule(capsule))
        memory.stream, memory.capsule = stream, capsule
        return memory

    def _of_tensor(self, source: Any, tensor: tuple[Any, ...]) -> Memory:
        """*tensor* is what C++ has read from a ``DLTensor``."""
        address, packed_type, shape, strides, device_type, device, is_read_only, stream = tensor
        return Memory(source, address, _dlpack_dtype(packed_type), shape, strides, is_read_only,
                      stream, self._in(device_type, device))

    def _in(self, device_type: int, device: int) -> str:
        """Return the fault of an array on a device of DLPack's. Refuse one that is no GPU."""
        if device_type not in (_CUDA, _CUDA_MANAGED):
            raise BufferError(HOST_ARRAY_ADVICE)
        return self._on(device) if device_type == _CUDA else ""

    def _on(self, device: int) -> str:
        """Return the fault of an array on *device*, where -1 stands for any."""
        if device in (-1, self.device):
            return ""
        return f"It is on another GPU, number {device}, and the kernel on GPU {self.device}."


def device_address(array: Any) -> int | None:
    """Return where a kernel finds a managed or mapped NumPy array, or None for any other."""
    whole = array
    while (owner := getattr(whole, "base", None)) is not None:
        with contextlib.suppress(AttributeError, Error):  # which say that it is not mapped
            return int(owner.get_device_pointer() + array.ctypes.data - whole.ctypes.data)
        whole = owner
    return None


def _of_ndarray(source: Any, array: Any, address: int) -> Memory:
    return Memory(source, address, array.dtype, array.shape, array.strides,
                  not array.flags.writeable, fault=MASKED if libraries.is_masked(array) else "")


def _of_handler(handler: Any) -> Memory:
    array = getattr(handler, "array", None)
    if not isinstance(array, np.ndarray | np.generic):
        return Memory(handler, int(handler.get_device_alloc()))
    memory = _of_ndarray(handler, array, int(handler.get_device_alloc()) if array.size else 0)
    memory.is_read_only &= hasattr(handler, "post_call")  # or else only a copy is written
    if not array.flags.forc:
        memory.fault = "Its array is not contiguous, so it cannot be copied."
    return memory


def _dlpack_dtype(packed: int) -> np.dtype[Any]:
    code, bits, lanes = packed & 0xff, packed >> 8 & 0xff, packed >> 16
    if not bits * lanes or bits * lanes % 8:
        raise BufferError(f"Its elements have {bits * lanes} bits.")
    if (code, bits) == (5, 32):  # two halves, which NumPy has no complex type for
        code, bits, lanes = 2, 16, 2 * lanes
    name = _OTHER_KINDS.get(code, f"DLPack type {code}")
    if bits % 8:
        return fits.named_dtype(name, bits * lanes // 8)
    part = (np.dtype(f"{_NUMPY_KINDS[code]}{bits // 8}") if code in _NUMPY_KINDS
            else fits.named_dtype(name, bits // 8))
    return part if lanes == 1 else np.dtype([("", part)] * lanes)


def memories(arguments: Iterable[Any]) -> Iterator[Memory]:
    """Yield each :class:`Memory` among the inspected *arguments*, also those within a group."""
    for argument in arguments:
        if isinstance(argument, Memory):
            yield argument
        elif isinstance(argument, Group):
            yield from memories(argument.parts.values())


def describe(argument: Any) -> str:
    """Say in a few words what was passed. *argument* has been inspected."""
    source = argument.source if isinstance(argument, Memory | Group) else argument
    name, dtype = type(source).__name__, getattr(argument, "dtype", None)
    if isinstance(argument, np.ndarray):
        return f"a host array of {dtype} with shape {argument.shape}"
    if isinstance(argument, int) and argument.bit_length() > 256:  # too long to print
        return f"an int of {argument.bit_length()} bits"
    if isinstance(argument, int | float | complex | np.number):
        return f"{name} {argument}"
    if isinstance(dtype, np.dtype):
        return f"{name} of {fits.narrow_kind(dtype) or dtype}"
    return "None" if source is None else name
