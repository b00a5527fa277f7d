"""Checks the arguments of a call against a kernel's parameters, and packs them. It needs no GPU."""
from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

from pycuda._jit.binary.parameters import Layout
from pycuda._jit.calls import conversions
from pycuda._jit.calls.arrays import Group, describe
from pycuda._jit.cxx.types import Array, Field, Opaque, Struct, Type


_NO_SOURCE = ('Only the sizes of the parameters are known, because the kernel is extern "C" in a '
              "finished image or a compiled input, with no source that declares it.")


class Signature:
    """The parameters of the kernel *name*. Without *types*, only their sizes are known."""

    def __init__(self, name: str, layout: Layout, types: Sequence[Type] | None) -> None:
        self.name, self.why_untyped = name, _NO_SOURCE if types is None else ""
        self.types = tuple(types[at] if types and types[at].size == size
                           else Opaque(f"<{size} bytes>", size, 1, "unknown")
                           for at, (_, size) in enumerate(layout))
        self.type_names = tuple(each.name for each in self.types)
        #: The parameters where the kernel reads them. A call's arguments are a tuple for this.
        self.packed = Struct(name, max(map(sum, layout), default=0), 1, tuple(
            Field("", offset, self.types[at]) for at, (offset, _) in enumerate(layout)))

    def __str__(self) -> str:
        return f"{self.name}({', '.join(self.type_names)})"

    def check(self, arguments: Sequence[Any]) -> bytes:
        """Return the inspected *arguments* at the parameters' offsets, or refuse them.

        A wrong type is reported before a wrong value, since only types choose among overloads.
        """
        if len(arguments) != len(self.types):
            noun = "argument" if len(self.types) == 1 else "arguments"
            raise TypeError(f"{self} takes {len(self.types)} {noun}, not {len(arguments)}.")
        packed = bytearray(self.packed.size)
        refusals = [each for at, (_, offset, wanted) in enumerate(self.packed.fields)
                    for each in self._pack(packed, arguments[at], wanted, offset, at)]
        if refusals:
            error, message = min(refusals, key=lambda each: each[0] is not TypeError)
            raise error(message)
        return bytes(packed)

    def takes(self, arguments: Sequence[Any]) -> bool:
        """Whether the types of the *arguments* fit. Their values do not choose."""
        try:
            self.check(arguments)
        except (TypeError, ValueError, OverflowError) as error:
            return not isinstance(error, TypeError)
        return True

    def _pack(self, packed: bytearray, argument: Any, wanted: Type, offset: int, position: int,
              path: str = "") -> Iterator[tuple[type[Exception], str]]:
        """Write one parameter, or its field at *path*. Yield a refusal for what does not fit."""
        try:
            if isinstance(argument, Group) and isinstance(wanted, Array | Struct):
                for key, field in conversions.fields_for(argument, wanted).items():
                    yield from self._pack(packed, argument.parts[key], field.type,
                                          offset + field.offset, position, f"{path}.{field.name}")
            else:
                packed[offset:offset + wanted.size] = conversions.convert(argument, wanted)
        except (TypeError, ValueError, OverflowError) as error:
            within = f", whose field {path[1:].replace('.[', '[')} is {wanted.name}" if path else ""
            yield type(error), (
                f"{self}: argument {position + 1} is {self.type_names[position]}{within}, and "
                f"cannot take {describe(argument)}. {error} {self.why_untyped}".strip())
