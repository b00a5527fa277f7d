"""Loads the images of a module's instances so that all of them work on one set of variables.

A variable lives in the module's own image, or if that lacks it, in the first one to use it. A later
image is bound to its address. Constant memory belongs to an image and cannot be bound, so it is
copied before each launch of a kernel that reads it.
"""
from __future__ import annotations

import itertools
import threading
from collections import defaultdict
from collections.abc import Container
from functools import cached_property
from typing import NamedTuple

from pycuda._jit.base import log
from pycuda._jit.base.arch import Gpu
from pycuda._jit.base.driver import Connection, Module
from pycuda._jit.binary import variables
from pycuda._jit.build.artifact import Artifact
from pycuda._jit.cxx import demangle
from pycuda._jit.module.load import as_cubin, load
from pycuda._jit.queries import sharing
from pycuda._jit.queries.sharing import Use


class Location(NamedTuple):
    """Where a kernel or a variable is."""

    module: Module
    symbol: str

    @property
    def address(self) -> int:
        return int(self.module.get_global(self.symbol)[0])


class InstanceImages:
    """The further images of a *module* that was loaded from *artifact*. Threads may share it."""

    def __init__(self, connection: Connection, gpu: Gpu | None, artifact: Artifact, module: Module
                 ) -> None:
        self._connection, self._gpu = connection, gpu
        self._artifact, self._module = artifact, module
        self._loaded: dict[tuple[object, ...], Module] = {}
        self._added: dict[tuple[str, str], Location] = {}  # by unit and name
        self._lock = threading.Lock()

    @cached_property
    def _own_symbols(self) -> dict[str, list[str]]:
        return _symbols_by_name(self._artifact)

    def obstacles(self, built: Artifact, name: str) -> list[str]:
        """Return what keeps *name*, which is in *built*, from working with the module."""
        uses = sharing.uses(built, name)
        tables = (self._own_symbols, _symbols_by_name(built)) if uses else ()
        return sharing.obstacles(built, name) or sorted({
            f"{demangle.readable(use.name)}, which cannot be told from others of its name"
            for use in uses if not use.can_be_found_in(*tables)})

    def added_variable(self, name: str) -> Location | None:
        """Return the one variable with this symbol or demangled *name* that only instances have."""
        found = [each for each in list(self._added.values())
                 if name in (each.symbol, demangle.readable(each.symbol))]
        return found[0] if len(found) == 1 else None

    def load(self, built: Artifact) -> Module:
        """Return the loaded image, in which the names without :meth:`obstacles` are ready."""
        key = (built.image, *built.symbols)
        with self._lock:
            if key not in self._loaded:
                if built.log != self._artifact.log:
                    log.replay(built.log)
                with self._connection.activated():
                    self._loaded[key] = self._bind(built)
            return self._loaded[key]

    def _existing(self, use: Use) -> Location | None:
        if use.name in self._own_symbols:
            return Location(self._module, self._own_symbols[use.name][use.position])
        return self._added.get((use.unit, use.name))

    def _namesake(self, symbol: str) -> Location | None:
        """Return the module's variable for a *symbol* that is the user's, and has no number."""
        found = "$" not in symbol and self._own_symbols.get(sharing.stable_name(symbol))
        return Location(self._module, found[0]) if found else None

    def _bind(self, built: Artifact) -> Module:
        driver, table = self._connection.driver, _symbols_by_name(built)
        used = {name: {table[use.name][use.position]: use for use in uses if use.name in table}
                for name in built.symbols
                if (uses := sharing.uses(built, name)) and not self.obstacles(built, name)}
        if not used:
            return load(driver, built.image, self._gpu)

        everything = {symbol: use for each in used.values() for symbol, use in each.items()}
        existing = {symbol: found for symbol, use in everything.items()
                    if (found := self._existing(use))}
        cubin = as_cubin(driver, built.image, self._gpu)
        bank = variables.constants(variables.edited(cubin, table))
        bound = {symbol: existing[symbol].address for symbol in existing.keys() - bank}
        module = load(driver, variables.edited(cubin, table, bound), self._gpu, bound)
        module._needed_modules = [each.module for each in existing.values()]

        pairs = {symbol: (Location(module, symbol), source) for symbol in bank
                 if (source := existing.get(symbol) or self._namesake(symbol))}
        for name, own in used.items():
            for copy in _copies(bank, pairs, own):
                module._add_constant_copy(built.symbols[name], *copy)
        self._added |= {(use.unit, use.name): Location(module, symbol)
                        for symbol, use in everything.items() if symbol not in existing}
        return module


def _symbols_by_name(artifact: Artifact) -> dict[str, list[str]]:
    """Map each name that a :class:`Use` may have to the symbols by which the driver finds it."""
    table, symbols = defaultdict(list), sharing.variables_of(artifact)
    for symbol, unique in zip(symbols, variables.numbered(symbols), strict=True):
        for name in {symbol, sharing.stable_name(symbol)}:
            table[name].append(unique)
    return dict(table)


def _copies(bank: list[str], pairs: dict[str, tuple[Location, Location]], read: Container[str]
            ) -> list[list[int]]:
    """Return the destination, source and size of the copies for the constants that are *read*.

    *pairs* has the destination and the source of those in the *bank* that may be overwritten. One
    copy serves all that follow each other in the same way on both sides.
    """
    def shift(symbol: str) -> tuple[Module, int] | None:
        to, source = pairs.get(symbol, (None, None))
        return (source.module, to.address - source.address) if to and source else None

    copies = []
    for is_copied, run in itertools.groupby(bank, shift):
        if is_copied and (wanted := [pairs[symbol] for symbol in run if symbol in read]):
            (first, source), (last, _) = wanted[0], wanted[-1]
            end = last.address + last.module.get_global(last.symbol)[1]
            copies.append([first.address, source.address, end - first.address])
    return copies
