"""What the protocols do not tell about a library's arrays and streams. No library is imported."""
from __future__ import annotations

import operator
import sys
from collections.abc import Callable
from typing import Any


def _is_instance(value: Any, module: str, name: str) -> bool:
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


def plain_array(value: Any) -> tuple[str, Callable[[], int] | None] | None:
    """Recognise an array whose ``dtype``, ``shape`` and ``strides`` are as NumPy's.

    Return the attribute with its address, and a function for its library's current stream if there
    is one. These are quicker to read than the array interface.
    """
    if _is_instance(value, "pycuda.gpuarray", "GPUArray"):
        return "gpudata", None
    return ("data", _cupy_stream) if _is_instance(value, "cupy", "ndarray") else None


def _cupy_stream() -> int:
    handle: int = sys.modules["cupy"].cuda.get_current_stream().ptr
    return handle


def is_torch_tensor(value: Any) -> bool:
    return _is_instance(value, "torch", "Tensor")


def is_masked(value: Any) -> bool:
    return _is_instance(value, "numpy.ma", "MaskedArray")


def is_immutable(value: Any) -> bool:
    """JAX before 0.12 exports its arrays as if they could be written."""
    return _is_instance(value, "jax", "Array")


def lazy_flags(tensor: Any) -> dict[Callable[[Any], bool], str]:
    """Return tests for the flags that PyTorch exports a tensor without, each with its advice."""
    flags = {type(tensor).is_neg: "It is negated lazily. Pass its resolve_neg()."}
    if tensor.is_complex():
        flags[type(tensor).is_conj] = "It is conjugated lazily. Pass its resolve_conj()."
    return flags


def torch_export(tensor: Any) -> tuple[Any, int]:
    """Return a capsule and the current stream, for a PyTorch without DLPack's exchange in C."""
    torch = sys.modules["torch"]
    return (torch.utils.dlpack.to_dlpack(tensor.detach()),
            int(torch.cuda.current_stream(tensor.device).cuda_stream) if tensor.is_cuda else 0)


def stream_handle(stream: Any, own_class: type) -> int:
    """Return the ``CUstream`` of a stream of PyCUDA's *own_class*, or of another library's."""
    if isinstance(stream, own_class):
        handle = stream.handle  # type: ignore[attr-defined]
    elif hasattr(stream, "__cuda_stream__"):
        protocol = stream.__cuda_stream__  # which began as an attribute
        _, handle = protocol() if callable(protocol) else protocol
    elif type(stream).__module__.startswith("cupy.cuda.stream"):
        handle = stream.ptr
    else:
        handle = getattr(stream, "cuda_stream", getattr(stream, "native_handle", stream))
    if isinstance(handle, bool) or not hasattr(handle, "__index__") or handle < 0:
        raise TypeError(f"stream is {stream!r}, and must be a pycuda.driver.Stream, an object with "
                        "__cuda_stream__, a PyTorch or CuPy stream or an integer handle.")
    return operator.index(handle)


def tensor_map_address(value: Any) -> int | None:
    """Return where the bytes of a ``CUtensorMap`` from ``cuda.bindings`` are."""
    return value.getPtr() if _is_instance(value, "cuda.bindings.driver", "CUtensorMap") else None
