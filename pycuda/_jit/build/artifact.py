"""What a build, or a step of one, gives."""
from __future__ import annotations

from collections.abc import Mapping
from types import MappingProxyType
from typing import Any, NamedTuple

from pycuda._jit.binary import symbols
from pycuda._jit.binary.image import Code
from pycuda._jit.cache.dependencies import Dependencies
from pycuda._jit.cxx.catalog import Named, catalog
from pycuda._jit.cxx.names import PROBE_PREFIX


class Artifact(NamedTuple):
    """Plain data, which can be stored or handed to another thread."""

    image: bytes = b""  # empty for a query that needs no code
    log: str = ""
    #: The symbol of each name expression. In LTO-IR, it may be that of a pointer to it.
    symbols: Mapping[str, str] = MappingProxyType({})
    #: The kernels and variables, demangled here so that a cache hit need not. None if opaque.
    names: list[Named] | None = None
    #: The files that went into it. None if they are not known for certain.
    dependencies: Dependencies | None = None
    wrapped: bool = False  # the source was compiled inside extern "C"
    #: What a query found out about the code, by name.
    facts: Mapping[str, list[str]] = MappingProxyType({})
    #: It is from a bundle that was recorded before types were, so what that lacks may stay unknown.
    untyped: bool = False

    def to_json(self) -> dict[str, Any]:
        """Return all but the image and the dependencies. Bundles store this, so its words stay."""
        return {"log": self.log, "symbols": dict(self.symbols), "names": self.names,
                "search_keys": 1, "extern_c": self.wrapped, "values": dict(self.facts),
                "types": True}

    @classmethod
    def from_json(cls, data: Any, image: bytes, dependencies: Dependencies | None) -> Artifact:
        names = data["names"] and [Named(*name) for name in data["names"]]
        return cls(image, data["log"], data["symbols"], names, dependencies, data["extern_c"],
                   data["values"], untyped="types" not in data)


def artifact_of(code: Code, log: str = "", expressions: Mapping[str, str] | None = None,
                dependencies: Dependencies | None = None, gpu: int | None = None) -> Artifact:
    """Describe *code*. Of a fatbin, the names are those in the piece that *gpu* would run.

    *expressions* maps name expressions to their symbols, or to variables that point to them.
    """
    pointers = symbols.pointers(code, PROBE_PREFIX) if expressions else {}
    found = {name: pointers.get(symbol, symbol) for name, symbol in (expressions or {}).items()}
    table = symbols.read(code, gpu)
    return Artifact(code.data, log, found, None if table is None else catalog(table), dependencies)
