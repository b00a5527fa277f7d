"""Calls NVRTC's C interface. :mod:`ctypes` releases the GIL, and costs nothing to import."""
from __future__ import annotations

import ctypes
import functools
import glob
import os
from typing import TYPE_CHECKING, NamedTuple


if TYPE_CHECKING:
    from collections.abc import Sequence

_GETTERS = {"cubin": "CUBIN", "ptx": "PTX", "ltoir": "LTOIR"}


class Compiled(NamedTuple):
    data: bytes | None  # None after an error
    log: str
    symbols: list[str]  # for the name expressions


class Library:
    def __init__(self, path: str) -> None:
        self._library = ctypes.CDLL(path)
        major, minor = ctypes.c_int(), ctypes.c_int()
        self._library.nvrtcVersion(ctypes.byref(major), ctypes.byref(minor))
        self.version = major.value, minor.value
        self._library.nvrtcGetErrorString.restype = ctypes.c_char_p

        # NVRTC opens this library by name, which fails in a wheel unless it is loaded already.
        folder = glob.escape(os.path.dirname(path))
        for name in (f"libnvrtc-builtins.so.{major.value}.{minor.value}",
                     f"nvrtc-builtins64_{major.value}{minor.value}.dll"):
            for builtins in glob.glob(os.path.join(folder, name)):
                ctypes.CDLL(builtins)

    def archs(self) -> tuple[int, ...]:
        count = ctypes.c_int()
        self._library.nvrtcGetNumSupportedArchs(ctypes.byref(count))
        numbers = (ctypes.c_int*count.value)()
        self._library.nvrtcGetSupportedArchs(numbers)
        return tuple(sorted(numbers))

    def _get(self, program: ctypes.c_void_p, what: str) -> bytes:
        size = ctypes.c_size_t()
        self._library[f"nvrtcGet{what}Size"](program, ctypes.byref(size))
        buffer = ctypes.create_string_buffer(size.value)
        if size.value:
            self._library[f"nvrtcGet{what}"](program, buffer)
        return buffer.raw.rstrip(b"\0") if what in ("PTX", "ProgramLog") else buffer.raw

    def compile(self, source: bytes, name: str, options: Sequence[str], output: str,
                expressions: Sequence[str]) -> Compiled:
        library, program = self._library, ctypes.c_void_p()
        arguments = (ctypes.c_char_p*len(options))(*map(_encode, options))
        try:
            status = library.nvrtcCreateProgram(
                ctypes.byref(program), source, os.fsencode(name), 0, None, None)
            for expression in expressions:
                status = status or library.nvrtcAddNameExpression(program, _encode(expression))
            status = status or library.nvrtcCompileProgram(program, len(options), arguments)
            log = self._get(program, "ProgramLog").decode("utf-8", "replace")
            if status:
                return Compiled(None, log or library.nvrtcGetErrorString(status).decode(), [])

            symbols = []
            for expression in expressions:
                symbol = ctypes.c_char_p()
                library.nvrtcGetLoweredName(program, _encode(expression), ctypes.byref(symbol))
                symbols.append((symbol.value or b"").decode("utf-8", "replace"))
            return Compiled(self._get(program, _GETTERS[output]), log, symbols)
        finally:
            library.nvrtcDestroyProgram(ctypes.byref(program))


def _encode(text: str) -> bytes:
    return text.encode("utf-8", "surrogateescape")


load = functools.cache(Library)
