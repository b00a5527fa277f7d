"""Calls NVRTC's C interface. :mod:`ctypes` releases the GIL, and costs nothing to import.

It imports only the standard library, so that a child process can use it.
"""
from __future__ import annotations

import ctypes
import functools
import os
import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import Any


#: The code, or None after an error, the log, and the symbol of each name expression.
Result = tuple[bytes | None, str, list[str]]


class Library:
    def __init__(self, path: str) -> None:
        self._library = ctypes.CDLL(path)
        major, minor = ctypes.c_int(), ctypes.c_int()
        self._library.nvrtcVersion(ctypes.byref(major), ctypes.byref(minor))
        self.version = major.value, minor.value
        self._library.nvrtcGetErrorString.restype = ctypes.c_char_p

        # NVRTC opens this library by name, which fails in a wheel unless it is loaded already.
        for name in (f"libnvrtc-builtins.so.{major.value}.{minor.value}",
                     f"nvrtc-builtins64_{major.value}{minor.value}.dll"):
            if os.path.exists(builtins := os.path.join(os.path.dirname(path), name)):
                ctypes.CDLL(builtins)

    def archs(self) -> tuple[int, ...]:
        count = ctypes.c_int()
        self._library.nvrtcGetNumSupportedArchs(ctypes.byref(count))
        numbers = (ctypes.c_int*count.value)()
        self._library.nvrtcGetSupportedArchs(numbers)
        return tuple(sorted(numbers))

    def compile(self, source: bytes, name: str, options: Sequence[str], output: str,
                expressions: Sequence[str], headers: Mapping[str, str]) -> Result:
        """Compile. *headers* has the text for each ``#include`` that is not to read a file."""
        # NVRTC does not promise to copy a string, so each has to outlive the program.
        c_name, c_options = _encode(name), _array(options)
        encoded_expressions = [_encode(expression) for expression in expressions]
        header_names, header_texts = _array(headers), _array(headers.values())
        library, program = self._library, ctypes.c_void_p()
        try:
            status = library.nvrtcCreateProgram(
                ctypes.byref(program), source, c_name, len(headers), header_texts, header_names)
            for expression in encoded_expressions:
                status = status or library.nvrtcAddNameExpression(program, expression)
            status = status or library.nvrtcCompileProgram(program, len(options), c_options)
            said = fetch(library, "nvrtcGetProgramLog", program)
            log = said.rstrip(b"\0").decode("utf-8", "surrogateescape")
            if status:
                return None, log or library.nvrtcGetErrorString(status).decode(), []
            symbols = [self._symbol(program, expression) for expression in encoded_expressions]
            code = fetch(library, f"nvrtcGet{output.upper()}", program)
            return code.rstrip(b"\0") if output == "ptx" else code, log, symbols
        finally:
            library.nvrtcDestroyProgram(ctypes.byref(program))

    def _symbol(self, program: ctypes.c_void_p, expression: bytes) -> str:
        symbol = ctypes.c_char_p()  # points into the program
        self._library.nvrtcGetLoweredName(program, expression, ctypes.byref(symbol))
        return (symbol.value or b"").decode("utf-8", "replace")


def fetch(library: ctypes.CDLL, getter: str, handle: ctypes.c_void_p) -> bytes:
    """Return a log or the output of NVRTC or nvJitLink, or nothing if the library has none."""
    size = ctypes.c_size_t()
    if library[f"{getter}Size"](handle, ctypes.byref(size)) or not size.value:
        return b""
    buffer = ctypes.create_string_buffer(size.value + 1)  # a log's size may leave out its NUL
    return b"" if library[getter](handle, buffer) else buffer.raw[:-1]


def _array(texts: Iterable[str]) -> ctypes.Array[ctypes.c_char_p]:
    """Return an array of C strings, which keeps them alive."""
    encoded = [_encode(text) for text in texts]
    return (ctypes.c_char_p*len(encoded))(*encoded)


def _encode(text: str) -> bytes:
    return text.encode("utf-8", "surrogateescape")


load = functools.cache(Library)


def compile(path: str, *arguments: Any) -> Result:
    """Call :meth:`Library.compile` of the library at *path*."""
    if sys.platform == "win32":
        return load(path).compile(*arguments)
    # NVRTC up to 12.6.20 leaves the thread in the C locale.
    use_locale = ctypes.CDLL(None).uselocale
    use_locale.argtypes, use_locale.restype = [ctypes.c_void_p], ctypes.c_void_p
    before = use_locale(None)
    try:
        return load(path).compile(*arguments)
    finally:
        use_locale(before)
