"""Spares a compiler in this process most of its page faults.

NVRTC takes 15 to 180 MB from ``malloc`` in small pieces, and faults on every page of them. Huge
pages save a twentieth of a compile. NumPy asks for them in the same way, for its large arrays.
"""
from __future__ import annotations

import contextlib
import ctypes
import functools
import mmap
import sys
import threading
from typing import TYPE_CHECKING


if TYPE_CHECKING:
    from collections.abc import Generator

# Once a block of up to 32 MiB has been freed, glibc takes all up to that size from the heap.
_BLOCK = 30 << 20
_BLOCKS = 6
_MADV_HUGEPAGE = 14  # which not every build of mmap has


@functools.cache
def _libc() -> ctypes.CDLL:
    libc = ctypes.CDLL(None)
    libc.malloc.argtypes, libc.malloc.restype = [ctypes.c_size_t], ctypes.c_void_p
    libc.free.argtypes = [ctypes.c_void_p]
    libc.madvise.argtypes = [ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int]
    return libc


def _affordable() -> bool:
    """Each other thread would keep 15 MB more, and the room counts against limits on memory."""
    if sys.platform != "linux" or threading.current_thread() is not threading.main_thread():
        return False

    import resource

    return all(resource.getrlimit(limit)[0] == resource.RLIM_INFINITY
               for limit in (resource.RLIMIT_AS, resource.RLIMIT_DATA))


@contextlib.contextmanager
def huge_pages() -> Generator[None]:
    """Leave room in the heap that the kernel fills, on use, with huge pages."""
    if not _affordable():
        yield
        return

    libc = _libc()
    libc.free(libc.malloc(_BLOCK))
    # The last block keeps malloc from giving the others back to the system.
    *blocks, last = (libc.malloc(_BLOCK) for _ in range(_BLOCKS + 1))
    try:
        for block in filter(None, blocks):
            libc.madvise(block - block % mmap.PAGESIZE, _BLOCK, _MADV_HUGEPAGE)
            libc.free(block)
        yield
    finally:
        libc.free(last)
