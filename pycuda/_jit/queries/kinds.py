"""The queries. Each is plain data, and its result is an artifact or the error in its place.

The last field is its kind, which keeps equal fields of two kinds apart. Bundles store it.
"""
from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from pycuda._errors import CompileError
from pycuda._jit.build.artifact import Artifact
from pycuda._jit.cxx import demangle


if TYPE_CHECKING:  # which is slow to import
    from pycuda._jit.cxx.probes import Argument


class Image(NamedTuple):
    """The request's own code. All other queries are about that, once it is built."""

    kind: str = "image"


class Instance(NamedTuple):
    """An image that holds the kernel or variable *name*. Several names may share one."""

    name: str
    kind: str = "instance"


class Declarations(NamedTuple):
    """What *name* declares, or failing that, what it does in each namespace.

    With a demangled *kernel*, only a declaration of that counts.
    """

    name: str
    kernel: str = ""
    kind: str = "declarations"


class Deduction(NamedTuple):
    """The kernel that C++ chooses for a call of the qualified *name*."""

    name: str
    arguments: tuple[Argument, ...]
    scalars_first: bool = False
    kind: str = "deduction"


class TypeLayout(NamedTuple):
    """The layout of the C++ type *name*.

    It is taken from the first source that defines it, of which those come first that declare the
    kernel *near*.
    """

    name: str
    near: str = ""
    kind: str = "type"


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


Query = Image | Instance | Declarations | Deduction | TypeLayout
Result = Artifact | CompileError
