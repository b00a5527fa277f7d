"""The kernels and variables of an image that users may ask for, with their C++ names."""
from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from types import MappingProxyType
from typing import NamedTuple

from pycuda._errors import InputError
from pycuda._jit.binary import symbols
from pycuda._jit.binary.image import identify
from pycuda._jit.binary.symbols import Symbol, SymbolKind
from pycuda._jit.cxx import demangle, names


_NOT_THE_USERS = (
    rf"[$.]|{names.PROBE_PREFIX}|__nv_static_\w*_cuda_device_runtime_|__cudart_"
    r"|cudartError(Table|Cnp)|__CNPRT_|__nv_reservedSMEM|__const_?\$|__unnamed_\d|_ZT[VIS]")
# CCCL's constants, by its versioned namespaces. NVRTC leaves hundreds of them in an image.
_FROM_CCCL = r"_ZN(\d+_INTERNAL_\w+?)?(4cuda(\d+[a-z_]+)*3__\d|(3cub|6thrust)\d+\w+?_SM_\d)"


class Named(NamedTuple):
    symbol: str
    readable: str
    kind: SymbolKind
    key: str  # from search_key


def search_key(name: str) -> str:
    """Return the identifier and the numbers of a demangled or canonical *name*.

    Two names with different keys never match, so a lookup compares only those with its key.
    Bundles store these keys.
    """
    identifier, _, arguments = names.unqualified(name).partition("<")
    return " ".join([identifier.strip(), *re.findall(r"\d+", arguments)])


def catalog(table: Iterable[Symbol]) -> list[Named]:
    """Return the kernels and variables in a symbol *table* that the user's code defines."""
    found = []
    for symbol, kind, linkage in table:
        if kind != "function" and linkage != "undefined" and is_users(symbol, kind):
            readable = demangle.readable(symbol)
            found.append(Named(symbol, readable, kind, search_key(readable)))
    return found


def is_users(symbol: str, kind: SymbolKind) -> bool:
    """Whether it is from none of the compiler, its libraries and this package."""
    plain = demangle.without_unit(symbol)
    if re.match(_NOT_THE_USERS, symbol) or re.match(_NOT_THE_USERS, plain):
        return False
    return kind != "variable" or not re.match(_FROM_CCCL, plain)


def kernels(entries: Iterable[Named]) -> dict[str, str]:
    """Map signatures to symbols. Static kernels that share one are numbered: ``k() #2``."""
    found: dict[str, str] = {}
    for entry in entries:
        if entry.kind == "kernel":
            key, count = entry.readable, 1
            while key in found:
                count += 1
                key = f"{entry.readable} #{count}"
            found[key] = entry.symbol
    return found


def list_kernels(image: bytes) -> Mapping[str, str]:
    """Return a read-only mapping from the C++ signature of each kernel to its symbol."""
    if not isinstance(image, bytes | bytearray | memoryview):
        raise TypeError(f"an image is bytes, not {type(image).__name__}")
    code = identify(bytes(image), "the image")
    table = symbols.read(code)
    if table is not None:
        return MappingProxyType(kernels(catalog(table)))

    if code.kind != "object" and all(kind == "ltoir" for kind, _ in code.pieces):
        reason = "LTO-IR is opaque until it is linked."
    elif code.kind == "fatbin":
        reason = "its code is compressed. Build it with compile(), or with nvcc's -no-compress."
    else:
        reason = "a host object or archive holds its device code compressed. Link it first."
    raise InputError(f"the kernels of this image cannot be listed: {reason}")
