"""The queries. Each is plain data, and its result is an artifact or the error in its place."""
from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from pycuda._errors import CompileError
from pycuda._jit.build.artifact import Artifact
from pycuda._jit.cxx import demangle


if TYPE_CHECKING:  # which is slow to import
    from pycuda._jit.cxx.probes import Argument


class _Query:
    """Queries never change. They are no dataclasses, since importing those is slow."""

    def __eq__(self, other: object) -> bool:
        return type(self) is type(other) and vars(self) == vars(other)

    def __hash__(self) -> int:
        return hash(tuple(vars(self).values()))

    def __repr__(self) -> str:
        return f"{type(self).__name__}({vars(self)})"


class Image(_Query):
    """The request's own code. All other queries are about that, once it is built."""


class Instance(_Query):
    """An image that holds the template instance *name*. Several instances may share one."""

    def __init__(self, name: str) -> None:
        self.name = name


class MangledName(_Query):
    """The symbol that the C++ *name* stands for, with no code."""

    def __init__(self, name: str) -> None:
        self.name = name


class Declarations(_Query):
    """What *name* declares, or failing that, what it does in each namespace.

    With a demangled *kernel*, only a declaration of that counts.
    """

    def __init__(self, name: str, kernel: str = "") -> None:
        self.name, self.kernel = name, kernel


class Deduction(_Query):
    """The kernel that C++ chooses for a call of the qualified *name*."""

    def __init__(self, name: str, arguments: tuple[Argument, ...], scalars_first: bool = False
                 ) -> None:
        self.name, self.arguments, self.scalars_first = name, arguments, scalars_first


class TypeLayout(_Query):
    """The layout of the C++ type *name*.

    It is taken from the first source that defines it, of which those come first that declare the
    kernel *near*.
    """

    def __init__(self, name: str, near: str = "") -> None:
        self.name, self.near = name, near


class Declaration(NamedTuple):
    """What a name stands for. A template or overloads have no *symbol*, and no types."""

    name: str  # with its namespace
    symbol: str = ""  # which differs from one compile to the next if it is static
    declared: tuple[str, ...] = ()  # the types of the parameters
    stored: tuple[str, ...] = ()  # the same, with each enum's underlying type

    @property
    def kernel(self) -> str:
        return demangle.readable(self.symbol)


class Choice(NamedTuple):
    """With neither field, C++ chose one of the image's kernels, and did not show which."""

    kernel: str  # demangled
    reason: str = ""  # the compiler's messages, if it chose none


Query = Image | Instance | MangledName | Declarations | Deduction | TypeLayout
Result = Artifact | CompileError
