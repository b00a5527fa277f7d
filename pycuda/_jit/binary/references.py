"""Which variables a kernel can reach, read from the relocations of unlinked cubins."""
from __future__ import annotations

import re
from collections import defaultdict
from typing import TYPE_CHECKING, NamedTuple

from pycuda._jit.binary import elf, symbols


if TYPE_CHECKING:
    from collections.abc import Iterator, Sequence

    from pycuda._jit.base.kinds import SymbolKind

#: A symbol, with the index of its unit if it is local to that.
_Node = tuple[str, "int | None"]


class Variable(NamedTuple):
    symbol: str
    unit: int  # the index of the cubin that defines it


class Reach(NamedTuple):
    variables: list[Variable]
    undefined: list[str]  # the symbols on the way that none of the cubins defines


class References:
    """The graph of what refers to what in the *cubins*, which must be relocatable."""

    def __init__(self, cubins: Sequence[bytes]) -> None:
        self._edges: dict[_Node, set[_Node]] = defaultdict(set)
        self._definitions: dict[_Node, tuple[SymbolKind, int]] = {}
        for unit, cubin in enumerate(cubins):
            self._add(unit, elf.Elf(cubin))

    def _add(self, unit: int, file: elf.Elf) -> None:
        table = file.symbols()
        described = [symbols.from_elf(file, symbol) for symbol in table]
        nodes = [(symbol.name, None if symbol.binding else unit) for symbol in table]
        for node, symbol in zip(nodes, described, strict=True):
            if symbol and symbol.linkage != "undefined":
                self._definitions.setdefault(node, (symbol.kind, unit))
        for user, used in _uses(file, table):
            if described[used]:
                self._edges[nodes[user]].add(nodes[used])

    def _node(self, symbol: str, unit: int) -> _Node:
        return (symbol, unit) if (symbol, unit) in self._definitions else (symbol, None)

    def reach(self, kernel: str, unit: int) -> Reach:
        """Follow all references from the symbol *kernel* of the cubin number *unit*."""
        todo = [self._node(kernel, unit)]
        reached = set(todo)
        while todo:
            new = self._edges[todo.pop()] - reached
            reached |= new
            todo += new

        found = Reach([], [])
        for node in reached:
            if node not in self._definitions:
                found.undefined.append(node[0])
            elif self._definitions[node][0] == "variable":
                found.variables.append(Variable(node[0], self._definitions[node][1]))
        return found

    def is_temporary(self, variable: Variable) -> bool:
        """Whether the compiler made it, as ``function$1``, for a temporary's initial value."""
        name = re.fullmatch(r"(.+)\$\d+", variable.symbol)
        owner = self._definitions.get(self._node(name[1], variable.unit)) if name else None
        return owner is not None and owner[0] != "variable"


def _uses(file: elf.Elf, table: list[elf.ElfSymbol]) -> Iterator[tuple[int, int]]:
    """Yield the indices of a symbol and of one that it refers to."""
    inside = defaultdict(list)
    for index, symbol in enumerate(table):
        if symbol.section and symbols.from_elf(file, symbol):
            inside[symbol.section].append(index)
    for section, offset, used in file.relocations():
        if re.match(r"\.nv\.constant\d+\.", file.sections[section].name):
            section = file.sections[section].info  # a function's own constants
        is_code = file.sections[section].name.startswith(".text")
        targets = inside[table[used].section] if table[used].type == elf.SECTION else [used]
        for user in inside[section]:
            if is_code or 0 <= offset - table[user].value < table[user].size:
                yield from ((user, target) for target in targets)
