"""The queries. Each is plain data, and its result is an artifact or the error in its place."""
from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from pycuda._errors import CompileError
from pycuda._jit.build.artifact import Artifact


if TYPE_CHECKING:
    from pycuda._jit.cxx.probes import Argument


@dataclass(frozen=True)
class Image:
    """The request's own code. All other queries are about that, once it is built."""


@dataclass(frozen=True)
class Instance:
    """An image that holds the template instance *name*. Several instances may share one."""

    name: str


@dataclass(frozen=True)
class MangledName:
    """The symbol that the C++ *name* stands for, with no code."""

    name: str


@dataclass(frozen=True)
class Declarations:
    """What *name* declares, or failing that, what it does in each namespace.

    With a demangled *kernel*, only a declaration of that counts.
    """

    name: str
    kernel: str = ""


@dataclass(frozen=True)
class Deduction:
    """The kernel that C++ chooses for a call of the qualified *name*."""

    name: str
    arguments: tuple[Argument, ...]
    scalars_first: bool = False


@dataclass(frozen=True)
class TypeLayout:
    """The layout of the C++ type *name*.

    It is taken from the first source that defines it, of which those come first that mention the
    identifier *near*.
    """

    name: str
    near: str = ""


Query = Image | Instance | MangledName | Declarations | Deduction | TypeLayout
Result = Artifact | CompileError
