"""Turns device symbols into readable C++ names."""
from __future__ import annotations

import ctypes
import functools
import re
import sys
from typing import Any

from pycuda._jit.base import forks
from pycuda._jit.cxx import lexer


_STATIC = re.compile(r"__nv_static_(\d{1,4})_")
_UNIT_NAMESPACE = re.compile(r"\b_INTERNAL_\w+::")
_LONGEST_FOR_GNU = 1024


@functools.cache
def _gnu_functions() -> tuple[Any, Any]:
    function, free = ctypes.CDLL("libstdc++.so.6")["__cxa_demangle"], ctypes.CDLL(None).free
    function.restype, free.argtypes = ctypes.c_void_p, [ctypes.c_void_p]
    return function, free


def _demangled(symbol: str) -> str:
    # Device code follows the Itanium ABI on every system, and Windows has no demangler for it.
    if sys.platform == "win32" or len(symbol) > _LONGEST_FOR_GNU:
        try:
            with forks.postponed:
                from pydemumble import demangle
        except ImportError:  # it has wheels only for the usual processors
            return symbol
        return str(demangle(symbol) or symbol)
    function, free = _gnu_functions()
    text = function(symbol.encode(), None, None, None)
    try:
        return ctypes.string_at(text).decode("utf-8", "replace") if text else symbol
    finally:
        free(text)


def without_unit(symbol: str) -> str:
    """Remove the prefix that separate compilation gives a static symbol."""
    static = _STATIC.match(symbol)
    return symbol[static.end() + int(static[1]) + 1:] or symbol if static else symbol


def readable(symbol: str) -> str:
    """Return a name such as ``ns::scale<2>(float*, int)``, which has no return type."""
    symbol = without_unit(symbol)
    if not symbol.startswith("_Z"):
        return symbol
    return without_return_type(_UNIT_NAMESPACE.sub("", _demangled(symbol)))


def without_return_type(text: str) -> str:
    """Return ``f<1>(int)`` for the demangled ``void f<1>(int)``."""
    name, parameters = split_parameters(text)
    if parameters is None or not name.endswith(">") or "operator" in name.rpartition("<")[0][-12:]:
        return text  # only the symbol of a function template holds a return type

    return text[lexer.outline(name).rfind(" ") + 1:]


def split_parameters(text: str) -> tuple[str, str | None]:
    """Split ``f<(int)1>(int)`` into ``f<(int)1>`` and ``int``."""
    if text.endswith(")") and (at := lexer.outline(text).rfind("(")) >= 0:
        return text[:at].rstrip(), text[at + 1:-1]
    return text, None
