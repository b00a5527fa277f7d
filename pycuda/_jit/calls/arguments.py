"""Checks the arguments of a call against a kernel's parameters, and packs them. It needs no GPU."""
from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

from pycuda._jit.calls import conversions
from pycuda._jit.calls.arrays import Group, Memory, describe
from pycuda._jit.cxx.types import POINTER_SIZE, Opaque


if TYPE_CHECKING:
    from collections.abc import Iterable, Sequence

    from pycuda._jit.binary.parameters import Layout
    from pycuda._jit.cxx.types import Type


class Value(NamedTuple):
    """An inspected *argument* that a parameter or field of this *type* takes."""

    argument: Any
    type: Type
    offset: int  # among the kernel's parameters
    data: bytes  # without the address of a memory, and empty for a group
    parts: dict[Any, Value]  # of a group


class Signature:
    """The parameters of the kernel *name*. Without *types*, *why_untyped* goes into refusals."""

    def __init__(self, name: str, layout: Layout, types: Sequence[Type] | None,
                 why_untyped: str = "") -> None:
        self.name, self.why_untyped = name, why_untyped
        self.types = tuple(types[at] if types and types[at].size == size
                           else Opaque(f"<{size} bytes>", size, 1, "unknown")
                           for at, (_, size) in enumerate(layout))
        self.type_names = tuple(each.name for each in self.types)
        self.offsets = tuple(offset for offset, _ in layout)
        self.size = max((offset + size for offset, size in layout), default=0)

    def __str__(self) -> str:
        return f"{self.name}({', '.join(self.type_names)})"

    def check(self, arguments: Sequence[Any]) -> list[Value]:
        """Convert the inspected *arguments*, or refuse the first that does not fit."""
        if len(arguments) != len(self.types):
            noun = "argument" if len(self.types) == 1 else "arguments"
            raise TypeError(f"{self} takes {len(self.types)} {noun}, not {len(arguments)}.")
        return [self._value(argument, self.types[position], self.offsets[position], position, "")
                for position, argument in enumerate(arguments)]

    def _value(self, argument: Any, wanted: Type, offset: int, position: int, path: str) -> Value:
        try:
            if not isinstance(argument, Group):
                return Value(argument, wanted, offset, conversions.convert(argument, wanted), {})
            fields = conversions.fields_for(argument, wanted)
        except (TypeError, ValueError, OverflowError) as error:
            within = f", whose field {path[1:].replace('.[', '[')} is {wanted.name}" if path else ""
            raise type(error)(
                f"{self}: argument {position + 1} is {self.type_names[position]}{within}, and "
                f"cannot take {describe(argument)}. {error} {self.why_untyped}".strip()) from None
        return Value(argument, wanted, offset, b"", {
            key: self._value(argument.parts[key], field.type, offset + field.offset, position,
                             f"{path}.{field.name}") for key, field in fields.items()})

    def pack(self, values: Iterable[Value]) -> bytes:
        """Put the result of :meth:`check` at the parameters' offsets. Handlers allocate here."""
        packed, pending = bytearray(self.size), list(values)
        while pending:
            argument, wanted, offset, data, parts = pending.pop()
            pending += parts.values()
            packed[offset:offset + len(data)] = data
            if isinstance(argument, Memory) and (pointer := conversions.pointer_in(wanted)):
                address, start = argument.address, offset + pointer[0]
                if address is None:
                    address = int(argument.source.get_device_alloc())
                packed[start:start + POINTER_SIZE] = address.to_bytes(POINTER_SIZE, "little")
        return bytes(packed)
