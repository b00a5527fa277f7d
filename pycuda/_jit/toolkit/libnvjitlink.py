"""Calls nvJitLink's C interface, which follows NVRTC's.

It imports only :mod:`libnvrtc` and the standard library, so that a child process can use it.
"""
from __future__ import annotations

import ctypes
import functools
from collections.abc import Mapping, Sequence

from pycuda._jit.toolkit.libnvrtc import fetch


_KINDS = {"cubin": 1, "ptx": 2, "ltoir": 3, "fatbin": 4, "o": 5, "a": 6}

_load = functools.cache(ctypes.CDLL)


def version(path: str) -> tuple[int, int]:
    major, minor = ctypes.c_uint(), ctypes.c_uint()
    _load(path).nvJitLinkVersion(ctypes.byref(major), ctypes.byref(minor))
    return major.value, minor.value


def link(path: str, options: Sequence[str], files: Mapping[str, bytes]) -> tuple[bytes | None, str]:
    """Return the cubin or PTX, or None, and the log. A file's suffix says what it holds."""
    library, handle = _load(path), ctypes.c_void_p()
    # The library keeps pointers to its arguments, so these have to live as long as the handle.
    arguments = (ctypes.c_char_p*len(options))(*(option.encode() for option in options))
    inputs = [(_KINDS[name.rpartition(".")[2]],
               data.rstrip(b"\0") + b"\0" if name.endswith(".ptx") else data, name.encode())
              for name, data in files.items()]

    status = library.nvJitLinkCreate(ctypes.byref(handle), len(options), arguments)
    if not handle:
        return None, f"nvJitLink does not take {' '.join(options)} (error {status})\n"
    try:
        # After a failure, a further call can report success.
        for kind, data, name in inputs:
            status = status or library.nvJitLinkAddData(
                handle, kind, data, ctypes.c_size_t(len(data)), name)
        status = status or library.nvJitLinkComplete(handle)
        log = fetch(library, "nvJitLinkGetInfoLog", handle)
        log += fetch(library, "nvJitLinkGetErrorLog", handle)
        getter = "nvJitLinkGetLinkedPtx" if "-ptx" in options else "nvJitLinkGetLinkedCubin"
        image = None if status else fetch(library, getter, handle)
        return image, log.replace(b"\0", b"").decode("utf-8", "replace")
    finally:
        library.nvJitLinkDestroy(ctypes.byref(handle))
