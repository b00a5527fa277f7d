"""What a step of a build gives, and how the cache keeps it."""
from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from pycuda._jit import names, symbols
from pycuda._jit.depends import Depends
from pycuda._jit.names import Named


if TYPE_CHECKING:
    from collections.abc import Callable

    from pycuda._jit.cache import Cache
    from pycuda._jit.code import Code


class Result(NamedTuple):
    image: bytes
    log: str
    #: The symbol of each name expression. In LTO-IR, it may be that of a pointer to it.
    symbols: dict[str, str]
    #: The kernels and variables, demangled here so that a cache hit need not. None if opaque.
    names: list[Named] | None
    depends: Depends | None


def of(code: Code, log: str = "", expressions: dict[str, str] | None = None,
       read: Depends | None = None, gpu: int | None = None) -> Result:
    table = symbols.read(code, gpu)
    pointers = symbols.pointers(code, names.PROBE_PREFIX) if expressions else {}
    return Result(
        code.data, log,
        {name: pointers.get(symbol, symbol) for name, symbol in (expressions or {}).items()},
        None if table is None else names.catalog(table), read)


def _recall(store: Cache, key: str) -> Result | None:
    entry = store.read(key)
    if not entry:
        return None
    (log, expressions, named, read), image = entry
    found = Depends.from_json(read)
    return None if found.changed() else Result(
        image, log, expressions, named and [Named(*name) for name in named], found)


def cached(store: Cache, key: str, build: Callable[[], Result]) -> Result:
    """Return the entry for *key* if it is still right, or else *build* it, once for all callers."""
    if found := _recall(store, key):
        return found
    with store.building(key):
        if found := _recall(store, key):
            return found
        result = build()
        if result.depends is not None:
            store.write(key, [*result[1:-1], result.depends.to_json()], result.image)
        return result
