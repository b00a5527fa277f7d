"""What a step of a build gives, and how the cache keeps it."""
from __future__ import annotations

import contextlib
from typing import TYPE_CHECKING, Any, NamedTuple

from pycuda._errors import Error
from pycuda._jit import elf, names, process, symbols
from pycuda._jit.depends import Depends
from pycuda._jit.names import Named


if TYPE_CHECKING:
    from collections.abc import Callable

    from pycuda._jit.cache import Cache
    from pycuda._jit.code import Code

    Load = Callable[[bytes | memoryview], Any]

# From these sizes, checking an entry and loading its image each take longer than starting a thread.
_MANY_FILES = 100
_LARGE_IMAGE = 64 << 10


class Result(NamedTuple):
    image: bytes
    log: str
    #: The symbol of each name expression. In LTO-IR, it may be that of a pointer to it.
    symbols: dict[str, str]
    #: The kernels and variables, demangled here so that a cache hit need not. None if opaque.
    names: list[Named] | None
    depends: Depends | None
    #: The image in the current context, if it was loaded while the cache checked it.
    module: Any = None


def of(code: Code, log: str = "", expressions: dict[str, str] | None = None,
       read: Depends | None = None, gpu: int | None = None) -> Result:
    table = symbols.read(code, gpu)
    pointers = symbols.pointers(code, names.PROBE_PREFIX) if expressions else {}
    return Result(
        code.data, log,
        {name: pointers.get(symbol, symbol) for name, symbol in (expressions or {}).items()},
        None if table is None else names.catalog(table), read)


def _recall(store: Cache, key: str, load: Load | None = None) -> Result | None:
    """Return the entry if what it read is unchanged. A stale module is dropped, and never runs."""
    entry = store.read(key, may_map=load is not None)
    if not entry:
        return None
    (log, expressions, named, files), image = entry
    read = Depends.from_json(files)
    answers: list[Result | None] = []

    def check_and_copy() -> bool:
        answers.append(None if read.changed() else Result(
            bytes(image), log, expressions, named and [Named(*name) for name in named], read))
        return True

    module = None
    slow = isinstance(image, memoryview) or len(read.files) >= _MANY_FILES
    # Loading PTX would compile it.
    if load and slow and len(image) >= _LARGE_IMAGE and image[:4] == elf.MAGIC:
        # A later load meets the error again, if it matters.
        with process.meanwhile(check_and_copy, delay=0), contextlib.suppress(Error):
            module = load(image)
    if not answers:
        check_and_copy()
    return answers[0] and answers[0]._replace(module=module)


def cached(store: Cache, key: str, build: Callable[[], Result], load: Load | None = None) -> Result:
    """Return the entry for *key* if it is still right, or else *build* it, once for all callers.

    *load* makes a module of an image, and is given if the caller is about to do that.
    """
    if found := _recall(store, key, load):
        return found
    with store.building(key):
        if found := _recall(store, key):
            return found
        result = build()
        if result.depends is not None:
            store.write(key, [result.log, result.symbols, result.names, result.depends.to_json()],
                        result.image)
        return result
