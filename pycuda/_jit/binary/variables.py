"""Reads and edits the symbols of a finished cubin, so that it can use another one's variables."""
from __future__ import annotations

import re
import struct
from collections import Counter
from collections.abc import Collection

from pycuda._jit.binary import elf, symbols


# Code that was compiled as a whole has a copy of each function in each kernel that may call it.
_COPY_IN_A_KERNEL = re.compile(r"\$[^$]+\$(?!__internal|__cuda)")


def constants(cubin: bytes) -> list[str]:
    """Return the symbols in the bank of ``__constant__`` data, in the order of their addresses."""
    file = elf.Elf(cubin)
    bank = [at for at, section in enumerate(file.sections) if section.name == ".nv.constant3"]
    return [symbol.name for symbol in sorted(file.symbols(), key=lambda symbol: symbol.value)
            if symbol.section in bank and symbol.type != elf.SECTION]


def may_take_function_addresses(cubin: bytes) -> bool:
    """Return False only if the *cubin* certainly takes the address of no device function."""
    file = elf.Elf(cubin)
    table = file.symbols()
    # After the marker -2, and up to -3, the call graph lists the functions whose address is taken.
    graph = list(struct.iter_unpack("<ii", file.contents(".nv.callgraph")))
    taken = list(table)
    if (0, -2) in graph and (0, -3) in graph:
        taken = [table[at] for at, _ in graph[graph.index((0, -2)) + 1:graph.index((0, -3))]]
    taken += [symbol for symbol in table if _COPY_IN_A_KERNEL.match(symbol.name)]
    return any(found and found.kind == "function"
               for found in (symbols.from_elf(file, symbol) for symbol in taken))


def numbered(names: list[str]) -> list[str]:
    """Return the *names* with a number after each repetition: ``x``, ``x$1``, ``x$2``."""
    seen: Counter[str] = Counter()
    found = []
    for name in names:
        found.append(f"{name}${seen[name]}" if seen[name] else name)
        seen[name] += 1
    return found


def edited(cubin: bytes, variables: Collection[str], external: Collection[str] = ()) -> bytes:
    """Return the *cubin* with its *variables* :func:`numbered`, and the *external* ones undefined.

    The driver finds a variable by its name alone, and binds an undefined one to a given address.
    """
    def edit(table: list[elf.ElfSymbol]) -> list[elf.ElfSymbol]:
        places = [at for at, symbol in enumerate(table) if symbol.name in variables]
        for at, name in zip(places, numbered([table[at].name for at in places]), strict=True):
            table[at] = table[at]._replace(name=name)
            if name in external:
                table[at] = table[at]._replace(binding=1, other=0, section=0, value=0)
        return table

    return elf.Elf(cubin).with_symbols(edit)
