"""Reads the arguments that stand for device memory, from PyCUDA and from other libraries."""
from __future__ import annotations

import contextlib
import dataclasses
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np

from pycuda._errors import Error
from pycuda._jit.calls import fits, libraries


if TYPE_CHECKING:
    from collections.abc import Iterable, Mapping

HOST_ARRAY_ADVICE = ("Copy it to the GPU first, as with gpuarray.to_gpu, or wrap it in "
                     "pycuda.driver.In, Out or InOut.")

_MASKED = "It has a mask, which the kernel would ignore."
_NEVER_MEMORY = (int, float, complex, bytes, np.generic)

# DLPack's numbers
_CUDA, _CUDA_MANAGED = 2, 13
_NO_WAIT, _LEGACY_STREAM = -1, 1
_NUMPY_KINDS = {0: "i", 1: "u", 2: "f", 5: "c", 6: "b"}
_OTHER_KINDS = {4: "bfloat16", 10: "float8_e4m3fn", 11: "float8_e4m3fnuz", 12: "float8_e5m2",
                13: "float8_e5m2fnuz", 14: "float8_e8m0fnu"}

#: How C++ reads a value in a repeated call. A ``"converted"`` one goes through a Python function,
#: and ``"exchange"`` is DLPack's exchange in C.
Reader = Literal["integer", "real", "converted", "nothing", "allocation", "plain_array",
                 "array_interface", "exchange", "items", "attributes"]


@dataclasses.dataclass
class Memory:
    """An argument that can go to a pointer."""

    source: Any  # as it was passed
    address: int | None  # None for a handler, which allocates when it is asked
    dtype: np.dtype[Any] | None = None  # None if it has none; see also fits.named_dtype
    shape: tuple[int, ...] = ()
    strides: tuple[int, ...] | None = None  # in bytes; None for C order
    is_read_only: bool = False
    stream: int | None = None  # on which another library has work pending
    fault: str = ""  # why no parameter can take it
    reader: Reader | None = None  # None if only Python can read it
    dlpack_type: int = 0
    capsule: Any = None  # that has to outlive the kernel


@dataclasses.dataclass
class Group:
    """A dict, dataclass, tuple or list, whose inspected *parts* go to the fields of a struct."""

    source: Any
    parts: dict[Any, Any]  # by name or by index
    reader: Reader | None


class Unreadable(NamedTuple):
    """An array that is not on a GPU, or that its library would not describe."""

    source: Any
    reason: str


class Tensor(NamedTuple):
    """What C++ reads from a ``DLTensor``."""

    address: int
    type: int  # the bytes of its DLDataType
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    device_type: int
    device: int
    is_read_only: bool
    stream: int


class Inspector:
    """Reads arguments for the GPU of the current context. *driver* is :mod:`pycuda.driver`."""

    def __init__(self, driver: Any) -> None:
        self._driver, self._native = driver, driver._calls
        self.device: int = self._native.active_device()
        self._allocations = (driver.DeviceAllocation, driver.PooledDeviceAllocation,
                             driver.PointerHolderBase, driver.IPCMemoryHandle)

    def inspect(self, argument: Any, stream: int | None = None) -> Any:
        """Return a :class:`Memory`, :class:`Group` or :class:`Unreadable`, or else *argument*.

        An array that names no stream of its own is asked to make *stream* wait for it.
        """
        if isinstance(argument, _NEVER_MEMORY):
            return argument
        if argument is None:
            return Memory(None, 0, reader="nothing")
        if isinstance(argument, self._allocations):
            return Memory(argument, int(argument), reader="allocation")
        if isinstance(argument, self._driver.ArgumentHandler):
            return _of_handler(argument)
        if isinstance(argument, np.ndarray):
            address = self._device_address(argument)
            return argument if address is None else _of_ndarray(argument, address, argument)
        try:
            array = self._array(argument, stream)
        except (BufferError, RuntimeError, TypeError, ValueError, KeyError) as error:
            return Unreadable(argument, str(error))
        return array or self._group(argument, stream) or argument

    def _group(self, argument: Any, stream: int | None) -> Group | None:
        reader: Reader | None
        if isinstance(argument, dict):
            parts, reader = argument, "items" if type(argument) is dict else None
        elif isinstance(argument, tuple | list):
            parts, reader = dict(enumerate(argument)), "items"
        elif dataclasses.is_dataclass(type(argument)):
            names = [field.name for field in dataclasses.fields(argument)]
            parts, reader = {name: getattr(argument, name) for name in names}, "attributes"
        else:
            return None
        return Group(argument, {key: self.inspect(parts[key], stream) for key in parts}, reader)

    def _device_address(self, array: np.ndarray[Any, Any]) -> int | None:
        """Return where a kernel finds a managed or mapped array, or None for any other."""
        whole: Any = array
        while (owner := getattr(whole, "base", None)) is not None:
            if isinstance(owner, self._driver.ManagedAllocation):
                return array.ctypes.data
            if isinstance(owner, self._driver.HostPointer):
                with contextlib.suppress(Error):  # which says that it is not mapped
                    return int(owner.get_device_pointer() + array.ctypes.data - whole.ctypes.data)
            whole = owner
        return None

    def _array(self, array: Any, stream: int | None) -> Memory | None:
        if plain := libraries.plain_array(array):
            address_name, current_stream = plain
            address = int(getattr(array, address_name) or 0)
            return Memory(array, address, array.dtype, array.shape, array.strides,
                          stream=current_stream() if current_stream else None,
                          fault=self._on(self._native.device_of(address)), reader="plain_array")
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
            stream = Tensor(*exchanged).stream
        memory = self._of_capsule(array, array, stream or _LEGACY_STREAM)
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
        fault = self._on(self._native.device_of(address or 0))
        if interface.get("mask") is not None:
            fault = _MASKED
        strides = interface.get("strides")
        return Memory(array, int(address or 0), dtype, tuple(interface["shape"]),
                      strides and tuple(strides), bool(is_read_only), interface.get("stream"),
                      fault, "array_interface" if is_repeatable else None)

    def _of_torch(self, tensor: Any) -> Memory:
        if not tensor.is_cuda:
            raise BufferError(HOST_ARRAY_ADVICE)
        faults = [advice for is_set, advice in libraries.lazy_flags(tensor).items()
                  if is_set(tensor)]
        if exchanged := self._native.read_exchange(tensor):
            memory = self._of_tensor(tensor, Tensor(*exchanged))
            memory.reader = "exchange"
        else:
            plain = tensor.detach().resolve_conj()
            memory = self._of_capsule(tensor, plain, _NO_WAIT)
            memory.stream, memory.capsule = libraries.torch_stream(tensor), None
        memory.fault = " ".join(faults) or memory.fault
        return memory

    def _of_capsule(self, source: Any, array: Any, stream: int) -> Memory:
        fault = ""
        if hasattr(array, "__dlpack_device__"):
            device_type, device = array.__dlpack_device__()
            if device_type not in (_CUDA, _CUDA_MANAGED):
                raise BufferError(HOST_ARRAY_ADVICE)
            fault = self._on(device if device_type == _CUDA else -1)
        if fault:  # its library cannot be handed a stream of this GPU
            return Memory(source, 0, fault=fault)
        try:
            capsule = array.__dlpack__(stream=stream, max_version=(1, 1), copy=False)
        except TypeError:  # a library from before DLPack 1.0
            capsule = array.__dlpack__(stream=stream)
        memory = self._of_tensor(source, Tensor(*self._native.read_capsule(capsule)))
        memory.stream, memory.capsule = stream, capsule
        return memory

    def _of_tensor(self, source: Any, tensor: Tensor) -> Memory:
        if tensor.device_type not in (_CUDA, _CUDA_MANAGED):
            raise BufferError(HOST_ARRAY_ADVICE)
        return Memory(source, tensor.address, _dlpack_dtype(tensor.type), tensor.shape,
                      tensor.strides, tensor.is_read_only, tensor.stream,
                      self._on(tensor.device if tensor.device_type == _CUDA else -1),
                      dlpack_type=tensor.type)

    def _on(self, device: int) -> str:
        """Return the fault of an array on *device*, where -1 stands for any."""
        if device in (-1, self.device):
            return ""
        return f"It is on another GPU, number {device}, and the kernel on GPU {self.device}."


def _of_ndarray(source: Any, address: int | None, array: Any) -> Memory:
    is_copied_in = address is None and not hasattr(source, "post_call")
    return Memory(source, address if array.size else 0, array.dtype, array.shape, array.strides,
                  not array.flags.writeable and not is_copied_in,
                  fault=_MASKED if libraries.is_masked(array) else "")


def _of_handler(handler: Any) -> Memory:
    array = getattr(handler, "array", None)
    if isinstance(array, np.ndarray | np.generic):
        return _of_ndarray(handler, None, array)
    return Memory(handler, None)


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


def memories(arguments: Iterable[Any]) -> list[Memory]:
    """Return each :class:`Memory` among the inspected *arguments*, also those within a group."""
    found = []
    for argument in arguments:
        if isinstance(argument, Memory):
            found.append(argument)
        elif isinstance(argument, Group):
            found += memories(argument.parts.values())
    return found


def describe(argument: Any) -> str:
    """Say in a few words what was passed. *argument* has been inspected."""
    if isinstance(argument, Memory | Group | Unreadable):
        if argument.source is None:
            return "None"
        name, dtype = type(argument.source).__name__, getattr(argument, "dtype", None)
        return name if dtype is None else f"{name} of {fits.dtype_name(dtype)}"
    if isinstance(argument, np.ndarray) and not argument.ndim:
        return f"a 0-d array of {argument.dtype}"
    if isinstance(argument, np.ndarray):
        return f"a host array of {argument.dtype} with shape {argument.shape}"
    if isinstance(argument, np.void):
        return f"a record of {argument.dtype}"
    if isinstance(argument, np.generic):
        return f"numpy.{type(argument).__name__} {argument}"
    if isinstance(argument, int) and argument.bit_length() > 256:
        return f"an int of {argument.bit_length()} bits"
    if isinstance(argument, int | float | complex):
        return f"{type(argument).__name__} {argument}"
    return type(argument).__name__
