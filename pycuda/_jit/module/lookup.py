"""Finds a C++ name among the kernels and variables of an image. It needs no GPU and no compiler."""
from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from pycuda._jit.base import forks
from pycuda._jit.binary.symbols import SymbolKind
from pycuda._jit.cxx import catalog, names, spelling
from pycuda._jit.cxx.catalog import Named


_MOST_LISTED = 40
_LITERAL_TYPE = (
    r"(?<=\d)(?<![A-Za-z_]\d)[ul]+(?=[,>])|\((?:(?:un)?signed )?(?:char|short)\)(?=-?\d)")


class Match(NamedTuple):
    """What the image alone says about a name."""

    #: The entries that fit best. Unless the compiler is asked, a single one is what it means.
    fits: list[Named]
    #: Whether to compile the name, which gives its symbol, and its code if the image lacks that.
    asks_compiler: bool = False
    #: If no compiler knows the name, the fits count, as with no source.
    is_optional: bool = False


class Index:
    """The *entries* of an image, or None if it is compressed, and its name expressions' symbols."""

    def __init__(self, entries: Sequence[Named] | None, announced: Mapping[str, str],
                 has_source: bool) -> None:
        self._is_opaque = entries is None
        self._entries = entries or []
        self._announced = announced
        self._has_source = has_source
        self._by_symbol: dict[str, Named] = {}
        self._by_key = defaultdict(list)
        #: NVRTC gives the static names of several units one symbol.
        self.repeated_symbols = set()
        for entry in self._entries:
            if entry.symbol in self._by_symbol:
                self.repeated_symbols.add(entry.symbol)
            self._by_symbol[entry.symbol] = entry
            self._by_key[entry.key].append(entry)

    def _with_key(self, name: str, kind: SymbolKind) -> list[Named]:
        return [entry for entry in self._by_key.get(catalog.search_key(name), [])
                if entry.kind == kind]

    def with_signature(self, readable: str, kind: SymbolKind) -> list[Named]:
        """Return the entries whose demangled name is *readable*."""
        return [entry for entry in self._with_key(readable, kind) if entry.readable == readable]

    def find(self, name: str, kind: SymbolKind) -> Match:
        """Look up a symbol, a name expression, a key of ``list_kernels``, or any C++ name."""
        exact = self._by_symbol.get(self._announced.get(name, name))
        if not exact and kind == "kernel":
            same = catalog.kernels(self._with_key(name.partition(" #")[0], kind))
            exact = self._by_symbol.get(same.get(name, ""))
        if exact and exact.kind == kind:
            return Match([exact])

        spelled, fits = "", []
        if self._entries:  # a module of templates alone has none
            spelled, _ = spelling.canonical(names.bare(name))
            candidates = self._with_key(spelled, kind)
            fits = matches(name, candidates, trust_c_linkage=not self._has_source)
        if not self._has_source:
            return Match(fits)
        if not re.search(r"[<(]|::", name):  # the image may lack a variable that nothing in it uses
            return Match(fits, not fits and kind != "kernel", is_optional=True)

        # The compiler has the last word on typedefs, default arguments and missing instances,
        # and on what a template's name without its namespace or its literals' types means.
        if fits and ("<" not in name or spelled == spelling.canonical(fits[0].readable)[0]):
            has_typedef = any(map(spelling.has_typedef, [name, *(each.readable for each in fits)]))
            return Match(fits, has_typedef, is_optional=True)
        return Match(fits, asks_compiler=True)

    def failure(self, name: str, kind: SymbolKind, fits: Sequence[Named]) -> str:
        """Say why *name*, which has none or several *fits*, is not found."""
        if fits:
            return (f"{name!r} fits several {kind}s. Add its namespace or its parameter types, or "
                    f"use its symbol.{_listed(name, fits)}")
        if self._is_opaque:
            advice = "The image is compressed, so only exact symbols are known."
        elif not names.is_expression(name):
            advice = f"That {names.NO_EXPRESSION}"
        elif "<" in name:
            advice = "Only the instances in the image are known, by their demangled names."
        else:
            advice = f"If it is a template, give its arguments, as in '{name}<...>'."
        return (f"no {kind} is named {name!r} (named symbol not found). {advice}"
                + self.candidates(name, kind))

    def candidates(self, name: str, kind: SymbolKind) -> str:
        """Return the lines of an error that list what there is, the most like *name* first."""
        return _listed(name, [entry for entry in self._entries if entry.kind == kind])


def matches(wanted: str, entries: Sequence[Named], trust_c_linkage: bool = False) -> list[Named]:
    """Return the *entries* that fit best: as written, else apart from namespace and literal type.

    A symbol with C linkage shows neither namespace nor parameters. With *trust_c_linkage*, it
    fits whatever they are.
    """
    wanted = names.bare(wanted)
    name, parameters = spelling.canonical(wanted)
    suffixes = () if wanted.startswith("::") else (f"::{name}",)

    def rank(entry: Named) -> int | None:
        own, own_parameters = spelling.canonical(entry.readable)
        untyped = re.sub(_LITERAL_TYPE, "", own)
        ways = [own == name, untyped == name, own.endswith(suffixes), untyped.endswith(suffixes)]
        if any(ways) and parameters in (None, own_parameters):
            return ways.index(True)
        if trust_c_linkage and entry.kind == "kernel" and entry.symbol == name.rpartition("::")[2]:
            return len(ways)
        return None

    ranks = [rank(entry) for entry in entries]
    best = min((found for found in ranks if found is not None), default=-1)
    return [entry for entry, found in zip(entries, ranks, strict=True) if found == best]


def _listed(name: str, entries: Sequence[Named]) -> str:
    with forks.postponed:
        import difflib

    if not entries:
        return ""
    ranked = sorted(entries, key=lambda entry: -difflib.SequenceMatcher(
        None, name, entry.readable).quick_ratio())
    lines = [entry.readable if entry.symbol == entry.readable
             else f"{entry.readable}  [{entry.symbol}]" for entry in ranked[:_MOST_LISTED]]
    if len(ranked) > _MOST_LISTED:
        lines.append("...")
    return "\nCandidates:" + "".join(f"\n  {line}" for line in lines)
