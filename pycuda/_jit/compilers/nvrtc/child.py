"""Runs NVRTC in a child process where this process would have to wait for it.

NVRTC's front end holds a lock of the process. So sources with a large library would be parsed one
after another, and a fork during a compile leaves that lock held for good.
"""
from __future__ import annotations

import contextlib
import os
import re
import threading
from collections.abc import Generator, Mapping
from typing import Any

from pycuda._jit.base import forks
from pycuda._jit.compilers.interface import Job
from pycuda._jit.toolkit import child, libnvrtc


# These take about a second to parse, and a child takes a tenth of that to start. A name with no
# extension is a header of the C++ library, unless it is the C++ form of a C header. One in quotes
# is the user's, and may include any of them.
_LARGE_INCLUDE = (r'#\s*include\s*("|<((cub|cuda|thrust|cute|cutlass)/|cooperative_groups'
                  r"|(?!c)\w+>|concepts>))")

_running: dict[int, bool] = {}  # for each thread that compiles, whether its source is large
_forked_during_compile = False


def _reset_after_fork() -> None:
    global _forked_during_compile
    _forked_during_compile = _forked_during_compile or bool(_running)


forks.in_each_child(_reset_after_fork)


@contextlib.contextmanager
def placed(job: Job) -> Generator[bool]:
    """Yield whether the *job* is to be compiled in a child. Compile it inside this block."""
    is_large = bool(re.search(_LARGE_INCLUDE, job.text))
    try:
        # Two that start at the same moment may both stay here, which costs only time.
        in_child = _forked_during_compile or (is_large and True in _running.copy().values())
        if not in_child:
            _running[threading.get_ident()] = is_large
        yield in_child
    finally:
        _running.pop(threading.get_ident(), None)


def compile(environment: Mapping[str, str], *arguments: Any) -> libnvrtc.Result | None:
    """Call :func:`libnvrtc.compile` in a child. Return None if that gives no result."""
    with contextlib.suppress(OSError):  # debug information records the working directory
        return child.call(libnvrtc.compile, arguments, environment, os.getcwd())[0]
    return None
