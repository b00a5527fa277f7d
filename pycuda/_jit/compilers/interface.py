"""What a compiler is given, what it returns, and the base class of nvcc and NVRTC."""
from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, Literal, NamedTuple

from pycuda._jit.base.options import Flag, Options
from pycuda._jit.base.settings import Settings
from pycuda._jit.cache.dependencies import Dependencies
from pycuda._jit.toolkit.describe import Toolkit


#: What a compiler can write, and a caller can ask for.
Target = Literal["cubin", "ptx", "fatbin", "ltoir"]


class Job(NamedTuple):
    """All that decides the code for one source, apart from the compiler and the files it reads."""

    text: str
    path: str | None  # of the file that had this text, and that may have changed since
    options: Options
    arch: str | None  # None for the compiler's default
    output: Target
    wrap: bool = False  # in extern "C"
    headers: tuple[tuple[str, str], ...] = ()  # names and texts
    expressions: tuple[str, ...] = ()  # checked names to instantiate
    epilogue: str = ""  # code to put after the source, and outside the wrapper

    def with_options(self, **changes: Any) -> Job:
        return self._replace(options=self.options._replace(**changes))

    def with_flags(self, *flags: Flag, without: Sequence[str] = ()) -> Job:
        """Return the job with these *flags* last, and *without* its own of some names."""
        return self.with_options(flags=(*self.options.without(*without).flags, *flags))


class Mode(NamedTuple):
    """How to run a job. None of this is part of the cache's key."""

    keep: bool = False  # the compiler's folder
    shortcuts: bool = True
    threads: int = 1
    # The rest is for NVRTC.
    prelude: Literal["bare", "c", "std", "cxx"] = "c"  # which header comes before the source
    overlay: frozenset[str] = frozenset()  # the headers to mend if they need it
    list_headers: bool = True


class Attempt(NamedTuple):
    """One run of a compiler."""

    job: Job
    mode: Mode

    def with_job(self, **changes: Any) -> Attempt:
        return self._replace(job=self.job._replace(**changes))

    def with_mode(self, **changes: Any) -> Attempt:
        return self._replace(mode=self.mode._replace(**changes))


class Compiled(NamedTuple):
    data: bytes
    log: str
    #: The symbol of each name expression, or of the variable that points to it.
    symbols: dict[str, str]
    dependencies: Dependencies | None  # None if they are not known for certain


class Failure(NamedTuple):
    reason: str  # to follow "compilation failed", if the log does not say all
    command: Sequence[str]
    stdout: str
    stderr: str
    headers: Sequence[str] = ()  # those that NVRTC read

    @property
    def log(self) -> str:
        return self.stdout + self.stderr


class Compiler(ABC):
    """One installed compiler, with the settings of one call."""

    #: Whether it takes nvcc's -code and -gencode, ``native`` and ``all``, and can write a fatbin.
    takes_gencode = False
    #: Patterns for its log, each with the advice that an error with a match gets.
    advice: Sequence[tuple[str, str]] = ()

    def __init__(self, toolkit: Toolkit, settings: Settings) -> None:
        self.toolkit = toolkit
        self._settings = settings

    def key(self) -> object:
        """Return all that decides its output, apart from a job and the files read."""
        return self.toolkit.fingerprint, __file__  # each installation has its headers

    @abstractmethod
    def compile(self, job: Job, mode: Mode) -> Compiled | Failure:
        """Run the compiler once."""

    def remedies(self) -> Sequence[Callable[[Attempt, Failure], Attempt]]:
        """Return its own remedies. Each returns the attempt as it is if it cannot help."""
        return []
