"""What a compiler is given, what it returns, and the protocol that nvcc and NVRTC implement."""
from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple, Protocol


if TYPE_CHECKING:
    from collections.abc import Sequence

    from pycuda._jit.base.kinds import Target
    from pycuda._jit.base.options import Options
    from pycuda._jit.cache.dependencies import Dependencies
    from pycuda._jit.toolkit.describe import Toolkit


class Job(NamedTuple):
    """All that decides the code for one source, apart from the compiler and the files it reads."""

    text: str | None  # None for a file
    path: str | None
    options: Options
    arch: str | None  # None for the compiler's default
    output: Target
    wrap: bool = False  # in extern "C"
    headers: tuple[tuple[str, str], ...] = ()  # names and texts
    expressions: tuple[str, ...] = ()  # checked names to instantiate
    epilogue: str = ""  # code to put after the source, and outside the wrapper
    #: The caller wants only the errors and the symbols of the expressions. The output is then PTX
    #: that may lack its code, and that must never run.
    symbols_only: bool = False


class Mode(NamedTuple):
    """How to run a job. None of this changes the instructions that it gives."""

    keep: bool = False  # the compiler's folder
    shortcuts: bool = True
    threads: int = 1


class Compiled(NamedTuple):
    data: bytes
    log: str
    #: The symbol of each name expression, or of the variable that points to it.
    symbols: dict[str, str]
    dependencies: Dependencies | None  # None if they are not known for certain


class Compiler(Protocol):
    """One installed compiler, with the settings of one call."""

    #: Its name, version, headers and architectures.
    toolkit: Toolkit
    #: Whether it takes nvcc's -code and -gencode, ``native`` and ``all``, and can write a fatbin.
    takes_gencode: bool
    #: Whether it runs in this process, in which case a linker that does so too suits it best.
    in_process: bool
    #: What its messages call the file that holds the name expressions.
    expressions_file: str
    #: Patterns for its log, each with the advice that an error with a match gets.
    advice: Sequence[tuple[str, str]]

    def key(self) -> str:
        """Return a digest of all that decides its output, apart from a job and the files read."""

    def compile(self, job: Job, mode: Mode) -> Compiled:
        """Compile, or raise :exc:`~pycuda.driver.CompileError` with the command and the log."""
