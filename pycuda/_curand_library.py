"""Loads cuRAND when ``_driver`` first calls it, so that only :mod:`pycuda.curandom` needs it."""
from __future__ import annotations

import contextlib
import ctypes
import functools

from pycuda._jit import locate


@functools.cache
def _library() -> ctypes.CDLL:
    name = locate.shared_library("curand", 10)  # from CUDA 10 to 13
    for candidate in filter(None, [name, locate.first_file(locate.all_library_dirs(), name)]):
        with contextlib.suppress(OSError):
            return ctypes.CDLL(candidate)
    raise ImportError(
        f"pycuda.curandom needs cuRAND, and {name} could not be loaded. Install it with the CUDA "
        "toolkit, or with 'pip install nvidia-curand' (nvidia-curand-cu12 for CUDA 12).")


def address(function: str) -> int | None:
    return ctypes.cast(getattr(_library(), function), ctypes.c_void_p).value
