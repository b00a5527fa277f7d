"""Checks the arguments of a call against a kernel's parameters, and packs them. It needs no GPU."""
from __future__ import annotations

import struct
from typing import TYPE_CHECKING, Any

import numpy as np

from pycuda._jit.calls.arrays import Memory, describe
from pycuda._jit.calls.conversions import POINTER_SIZE, REAL_CODES, Parameter, convert


if TYPE_CHECKING:
    from collections.abc import Callable, Sequence

    from pycuda._jit.binary.parameters import Layout
    from pycuda._jit.cxx.parameter_types import Type

_ARRAY_ATTRIBUTES = ("gpudata", "dtype", "shape", "strides")
_SIGNED_CODES = {1: "b", 2: "h", 4: "i", 8: "q"}


class Signature:
    """The parameters of the kernel *name*. Without *types*, *why_untyped* goes into refusals."""

    def __init__(self, name: str, layout: Layout, types: Sequence[Type] | None,
                 why_untyped: str = "") -> None:
        self.name = name
        self.parameters = [Parameter(types[position] if types else None, offset, size)
                           for position, (offset, size) in enumerate(layout)]
        self.offsets = tuple(offset for offset, _ in layout)
        self.type_names = tuple(each.type.text if each.type else f"<{each.size} bytes>"
                                for each in self.parameters)
        self.why_untyped = why_untyped
        self._join = self._struct([f"{size}s" for _, size in layout]).pack

    def __str__(self) -> str:
        return f"{self.name}({', '.join(self.type_names)})"

    def check(self, arguments: Sequence[Any]) -> list[bytes | Memory]:
        """Convert the inspected *arguments*, or refuse the first that does not fit."""
        if len(arguments) != len(self.parameters):
            noun = "argument" if len(self.parameters) == 1 else "arguments"
            raise TypeError(f"{self} takes {len(self.parameters)} {noun}, not {len(arguments)}.")
        values = []
        try:
            for argument, parameter in zip(arguments, self.parameters, strict=True):
                values.append(convert(argument, parameter))
        except (TypeError, ValueError, OverflowError) as error:
            position = len(values)
            raise type(error)(
                f"{self}: argument {position + 1} is {self.type_names[position]}, and cannot take "
                f"{describe(arguments[position])}. {error} {self.why_untyped}".strip()) from None
        return values

    def pack(self, values: Sequence[bytes | Memory]) -> bytes:
        """Put the result of :meth:`check` at the parameters' offsets. Handlers allocate here."""
        return self._join(*[
            value if isinstance(value, bytes)
            else int(value.source.get_device_alloc()).to_bytes(POINTER_SIZE, "little")
            for value in values])

    def direct_packer(self, arguments: Sequence[Any]) -> Callable[..., bytes] | None:
        """Return a function that packs values of the same types as the accepted *arguments*.

        There is one for numbers, allocations and PyCUDA's arrays, in whose place it takes their
        ``gpudata``. It gives the bytes that :meth:`check` and :meth:`pack` would, or else raises
        :exc:`struct.error` or :exc:`OverflowError`.
        """
        codes = []
        for argument, parameter in zip(arguments, self.parameters, strict=True):
            codes.append(_direct_code(argument, parameter))
            if not codes[-1]:
                return None
        return self._struct(codes).pack

    def _struct(self, codes: Sequence[str]) -> struct.Struct:
        layout, end = "<", 0
        for code, (_, offset, size) in zip(codes, self.parameters, strict=True):
            layout += f"{offset - end}x{code}"
            end = offset + size
        return struct.Struct(layout)


def _direct_code(argument: Any, parameter: Parameter) -> str:
    """Return the code with which :mod:`struct` converts and checks as we do, or an empty one."""
    if isinstance(argument, Memory):
        if argument.source is None:
            return "?7x"  # as false, and padded with zeros
        is_allocation = argument.dtype is None and hasattr(argument.source, "__index__")
        is_gpuarray = all(hasattr(argument.source, name) for name in _ARRAY_ATTRIBUTES)
        return "Q" if is_allocation or is_gpuarray else ""

    kind: str
    if parameter.type:
        kind = "" if parameter.type.text == "__nv_bfloat16" else parameter.type.kind
    elif isinstance(argument, np.number):
        kind = {"i": "signed", "u": "unsigned", "f": "real"}.get(argument.dtype.kind, "")
    else:
        kind = ""

    if kind == "real":
        return REAL_CODES.get(parameter.size, "")
    if kind == "bool":
        return "?" if isinstance(argument, bool | np.bool_) else ""
    if kind in ("signed", "unsigned", "pointer") and not isinstance(argument, np.bool_):
        code = _SIGNED_CODES.get(parameter.size, "")
        return code if kind == "signed" else code.upper()
    return ""
