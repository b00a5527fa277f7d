"""Runs NVRTC in a child process where this process would have to wait for it.

NVRTC's front end holds a lock of the process. So sources with a large library would be parsed one
after another, and a fork during a compile leaves that lock held for good.
"""
from __future__ import annotations

import contextlib
import os
import re
import threading
from typing import TYPE_CHECKING, Any

from pycuda._jit.base import forks
from pycuda._jit.base.files import read_file
from pycuda._jit.compilers.nvrtc.options import user_dirs
from pycuda._jit.toolkit import child, libnvrtc


if TYPE_CHECKING:
    from collections.abc import Generator, Mapping

    from pycuda._jit.compilers.interface import Job

# These take about a second to parse, and a child takes a tenth of that to start. A name with no
# extension is a header of the C++ library, unless it is the C++ form of a C header.
_LARGE_LIBRARY = r"(cub|cuda|thrust|cute|cutlass)/|cooperative_groups|(?!c)\w+$|concepts$"
_MANY_HEADERS = 50

_running: dict[int, bool] = {}  # for each thread that compiles, whether its source is large
_forked_during_compile = False


def _reset_after_fork() -> None:
    global _forked_during_compile
    _forked_during_compile = _forked_during_compile or bool(_running)
    _running.clear()


forks.in_each_child(_reset_after_fork)


@contextlib.contextmanager
def placed(job: Job) -> Generator[bool]:
    """Yield whether the *job* is to be compiled in a child. Compile it inside this block."""
    is_large = _is_large(job)
    try:
        # Two that start at the same moment may both stay here, which costs only time.
        in_child = _forked_during_compile or (is_large and True in _running.copy().values())
        if not in_child:
            _running[threading.get_ident()] = is_large
        yield in_child
    finally:
        _running.pop(threading.get_ident(), None)


def _is_large(job: Job) -> bool:
    """Guess whether the source includes a large library, also through headers of the user's."""
    waiting = _included_by(job.text).union(
        job.options.values("-include"), *(_included_by(header) for _, header in job.headers))
    seen: set[str] = set()
    while waiting:
        name = waiting.pop()
        seen.add(name)
        if re.match(_LARGE_LIBRARY, name) or len(seen) > _MANY_HEADERS:
            return True
        for folder in user_dirs(job):
            with contextlib.suppress(OSError, ValueError):
                waiting |= _included_by(read_file(folder, name).decode("latin-1")) - seen
    return False


def _included_by(text: str) -> set[str]:
    return set(re.findall(r'#\s*include\s*[<"]([^>"\n]+)', text))


def compile(environment: Mapping[str, str], *arguments: Any) -> libnvrtc.Result | None:
    """Call :func:`libnvrtc.compile` in a child. Return None if that gives no result."""
    with contextlib.suppress(OSError):  # debug information records the working directory
        return child.call(libnvrtc.compile, arguments, environment, os.getcwd())[0]
    return None
