"""What the protocols do not tell about a library's arrays and streams. No library is imported."""
from __future__ import annotations

import operator
import sys
from collections.abc import Callable
from typing import Any


def is_instance(value: Any, module: str, name: str) -> bool:
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


def cupy_stream() -> int:
    handle: int = sys.modules["cupy"].cuda.get_current_stream().ptr
    return handle


def is_masked(value: Any) -> bool:
    return is_instance(value, "numpy.ma", "MaskedArray")


def lazy_flags(tensor: Any) -> dict[Callable[[Any], bool], str]:
    """Return tests for the flags that PyTorch exports a tensor without, each with its advice."""
    flags = {type(tensor).is_neg: "It is negated lazily. Pass its resolve_neg()."}
    if tensor.is_complex():
        flags[type(tensor).is_conj] = "It is conjugated lazily. Pass its resolve_conj()."
    return flags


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
