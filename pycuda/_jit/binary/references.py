"""What a kernel or a variable can reach, read from the PTX of a module's units."""
from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from pycuda._jit.binary.image import ptx_statements
from pycuda._jit.binary.symbols import FROM_DRIVER, PTX_DECLARATION


_DIRECTIVE = re.compile(rb"\n(?=\.[a-z])")
_CALL = re.compile(rb"\bcall(?:\.uni)?\s+(?:\([^)]*\)\s*,\s*)?([\w$]+)")
_IDENTIFIER = re.compile(rb"(?<![\w$.%])[A-Za-z_$][\w$]*(?![\w$.])")  # and not add.s32
_INDIRECT_CALL = re.compile(rb"\.call(?:prototype|targets)")


class Entity(NamedTuple):
    """A kernel, a function or a variable."""

    symbol: str
    unit: int | None  # the index of the unit, if it is local to that
    kind: bytes  # as PTX has it: entry, func, global or const

    @property
    def is_variable(self) -> bool:
        return self.kind in (b"global", b"const")


class Reach(NamedTuple):
    entities: set[Entity]
    #: Whether a device function's address is taken, or a call goes through a pointer.
    has_function_pointers: bool
    #: Whether an address is taken that may lead to constant memory: a variable's, or a kernel's.
    has_constant_pointers: bool


class References:
    """The graph of what refers to what in the *units*, which a compiler has written."""

    def __init__(self, units: Sequence[bytes]) -> None:
        #: The text of each definition, by unit. Of several weak ones, a linker may choose any.
        self.definitions: dict[Entity, dict[int, bytes]] = {}
        self._declared: list[dict[bytes, Entity]] = [{} for _ in units]
        for unit, ptx in enumerate(units):
            for text in _top_level(ptx):
                if found := PTX_DECLARATION.match(text):
                    linkage, kind, name, _ = found.groups()
                    entity = Entity(name.decode(), None if linkage else unit, kind)
                    self._declared[unit][name] = entity
                    if linkage != b"extern" and (entity.is_variable or b"{" in text):
                        self.definitions.setdefault(entity, {})[unit] = text[found.end(3):]

    def named(self, symbols: Iterable[bytes], unit: int) -> set[Entity]:
        """Return what those of the *symbols* that *unit* declares stand for there."""
        return {self._declared[unit][name] for name in symbols if name in self._declared[unit]}

    def exported_functions(self) -> set[Entity]:
        return {each for each in self.definitions if each.kind == b"func" and each.unit is None}

    def undefined(self, reach: Reach) -> list[Entity]:
        """Return what may come from other inputs than these units and the device runtime."""
        return [each for each in reach.entities if each not in self.definitions
                and not (each.symbol.startswith("__cuda") or FROM_DRIVER.fullmatch(each.symbol))]

    def reach(self, roots: set[Entity]) -> Reach:
        """Follow all references from the *roots*. Those that no unit defines lead no further."""
        reached, todo = set(roots), list(roots)
        to_functions = to_constants = False
        while todo:
            entity = todo.pop()
            for unit, text in self.definitions.get(entity, {}).items():
                called = self.named(_CALL.findall(text), unit)
                used = self.named(_IDENTIFIER.findall(_CALL.sub(b"", text)), unit)
                kinds = {each.kind for each in used}
                to_functions |= b"func" in kinds or bool(_INDIRECT_CALL.search(text))
                to_constants |= (b"cvta.const" in text or b"entry" in kinds
                                 or (entity.is_variable and b"const" in kinds))
                todo += (called | used) - reached
                reached |= called | used
        return Reach(reached, to_functions, to_constants)


def _top_level(ptx: bytes) -> Iterator[bytes]:
    """Yield each declaration. Inline assembly may start a line inside one with a directive."""
    parts: list[bytes] = []
    depth = 0
    for part in _DIRECTIVE.split(ptx_statements(ptx)):
        if parts and not depth and PTX_DECLARATION.match(part):
            yield b"\n".join(parts)
            parts = []
        parts.append(part)
        depth += part.count(b"{") - part.count(b"}")
    yield b"\n".join(parts)
