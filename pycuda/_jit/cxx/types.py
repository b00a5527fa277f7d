"""C++ types with their layout, as plain values. Sizes, offsets and alignments are in bytes."""
from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple


#: ``"char"`` and ``"enum"`` stand for integers of either sign. The last four are named as in
#: ``ml_dtypes``.
ScalarKind = Literal["bool", "signed", "unsigned", "char", "enum", "float",
                     "bfloat16", "float8_e4m3fn", "float8_e5m2", "float8_e8m0fnu"]

#: Why a type is not looked into. Only a symbol gives the last three: a ``"class"`` is no enum, a
#: ``"named"`` type is an enum or a class, and an ``"unknown"`` one may be anything.
OpaqueKind = Literal["void", "function", "declared", "union", "bit-fields", "virtual",
                     "class", "named", "unknown"]

POINTER_SIZE = 8


@dataclass(eq=False, repr=False)
class Type:
    """*name* is spelled as by a demangler. Where nothing is known, the size is 0, aligned to 1.

    Types never change. They share these methods, since generating them slows each import by 8 ms.
    """

    name: str
    size: int
    alignment: int

    def __eq__(self, other: object) -> bool:
        return type(self) is type(other) and vars(self) == vars(other)

    def __hash__(self) -> int:
        return hash((self.name, self.size))

    def __repr__(self) -> str:
        return f"{type(self).__name__}{tuple(vars(self).values())}"


class Field(NamedTuple):
    name: str  # empty for an anonymous union
    offset: int
    type: Type


@dataclass(eq=False, repr=False)
class Scalar(Type):
    """A number, a ``bool`` or an enum. *is_signed* gives the range of an integer."""

    kind: ScalarKind
    is_signed: bool


@dataclass(eq=False, repr=False)
class Pointer(Type):
    """A pointer or a reference. Pointers within the *pointee* may point to an opaque type."""

    pointee: Type
    is_const: bool  # whether the pointee is


@dataclass(eq=False, repr=False)
class Array(Type):
    """An array of arrays has the outermost *length*."""

    element: Type
    length: int


@dataclass(eq=False, repr=False)
class Struct(Type):
    """A class or a vector such as ``float4``. The fields of its bases come first."""

    fields: tuple[Field, ...]


@dataclass(eq=False, repr=False)
class Complex(Struct):
    """The complex type of PyCUDA, CCCL or the standard library, with two fields."""


@dataclass(eq=False, repr=False)
class Span(Type):
    """A ``cuda::std::mdspan``, or a ``span``, which has one extent. Unnamed bytes are padding."""

    pointer: Field
    extents: tuple[int | Field, ...]  # each is static, or else held in an integer field
    layout: Literal["right", "left", "stride"]
    strides: tuple[Field, ...]  # in elements; only the layout "stride" has them


@dataclass(eq=False, repr=False)
class Opaque(Type):
    """A type that is not looked into. Only a union has *members*, which are for its dtype."""

    kind: OpaqueKind
    members: tuple[Field, ...] = ()


def fields_of(whole: Type) -> tuple[Field, ...]:
    """Return the fields of a struct, or those that a span stores. Other types have none."""
    if isinstance(whole, Span):
        stored = [extent for extent in whole.extents if isinstance(extent, Field)]
        return tuple(sorted([whole.pointer, *stored, *whole.strides], key=lambda each: each.offset))
    return whole.fields if isinstance(whole, Struct) else ()


def flatten(whole: Type, offset: int = 0, name: str = "") -> Iterator[Field]:
    """Yield each scalar, pointer and opaque value, under the name of its innermost field."""
    if isinstance(whole, Struct | Span):
        for field in fields_of(whole):
            yield from flatten(field.type, offset + field.offset, field.name)
    elif isinstance(whole, Array):
        for index in range(whole.length):
            yield from flatten(whole.element, offset + index*whole.element.size, name)
    else:
        yield Field(name, offset, whole)


def sole_scalar(whole: Type) -> Scalar | None:
    """Return the scalar type of which *whole* consists without padding, if there is one."""
    if isinstance(whole, Array):
        return sole_scalar(whole.element) if whole.length else None
    if isinstance(whole, Struct) and whole.size == sum(each.type.size for each in whole.fields):
        scalars = [sole_scalar(each.type) for each in whole.fields]
        kinds = {scalar and (scalar.kind, scalar.size) for scalar in scalars}
        return scalars[0] if len(kinds) == 1 else None
    return whole if isinstance(whole, Scalar) else None


def core_of(whole: Type) -> Type:
    """Return what is left of a type without its pointers and arrays."""
    while isinstance(whole, Pointer | Array):
        whole = whole.pointee if isinstance(whole, Pointer) else whole.element
    return whole
