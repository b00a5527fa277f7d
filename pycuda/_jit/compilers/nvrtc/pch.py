"""NVRTC's precompiled headers, for sources that start with the same directives.

A precompiled header may change nothing but time, and NVRTC does not see to that:

* It does not notice an edit to a header. So each is kept with a record of its files.
* It forgets what pragmas did. So only CUDA's own headers may have any but once and unroll.
* It does not repeat warnings. So there may be none before the first line of code.
* It maps sparse temporary files. Where reading their holes takes room, as on a tmpfs, a full folder
  would end the process with SIGBUS. So none is used there.

They are valid only in this process, and live in nameless files, which nothing can leave behind.
"""
from __future__ import annotations

import mmap
import os
import re
import shutil
import sys
import tempfile
import threading
import weakref

from pycuda._jit.base import forks
from pycuda._jit.base.files import read_file, scratch
from pycuda._jit.base.settings import c_temporary_folder
from pycuda._jit.cache import dependencies, keys
from pycuda._jit.cache.dependencies import Dependencies
from pycuda._jit.compilers.interface import Compiled, Failure
from pycuda._jit.compilers.nvrtc.call import Call, holds_c_library
from pycuda._jit.cxx import lexer


_KEPT = 4  # one for CUB takes 145 MB
_ROOM = 2 << 30  # so that the headers leave most of the free space to others

# The directives before the first line of code, as far as they are fit to precompile.
_PREAMBLE = (r"(?s)(?:\s|//[^\n]*|/\*.*?\*/"
             r"|#[ \t]*(?:include|define|undef|pragma|if|el|endif)(?:\\\r?\n|/\*.*?\*/|[^\n])*)*")
# Also a library's macro for one, such as _CCCL_PRAGMA, and the first piece of a pasted _Pragma.
_PRAGMA_WITH_STATE = (r"[Pp]ragma(?![ \t]+(once|unroll)\b)|PRAGMA(?!_UNROLL|_NOUNROLL)"
                      r"|\b_(P|Pr|Pra|Prag|Pragm)?\b")
_NOTICE = r'(?m)^".*": (creating|using) precompiled header file ".*"\n'
_TROUBLE = r"PCH|precompiled|\.pch|/proc/self/fd|mapped memory|temporary file"


class _Header:
    def __init__(self, path: str, read: Dependencies, log: str) -> None:
        self.descriptor = os.open(path, os.O_RDONLY)
        weakref.finalize(self, os.close, self.descriptor).atexit = False
        self.dependencies = read
        self.warnings = _warnings(log)  # of the source that it was made from


# NVRTC compiles with one precompiled header at a time. Other threads do better without.
# A process that is forked while this is held compiles only in children, which use none.
_in_use = threading.Lock()
# These go by preamble and settings.
_headers: dict[str, _Header] = {}  # the most recent last
_pays_off: dict[str, bool] = {}  # whether the next such source should create one
forks.in_each_child(_headers.clear)


def try_run(call: Call) -> Compiled | Failure | None:
    """Run *call* with a precompiled header, or return None if it has to run without.

    That is also the case after a run whose result the header may have changed.
    """
    text = call.job.text
    preamble = "include" in text and re.match(_PREAMBLE, text)
    if not preamble or "include" not in preamble[0] or text.startswith("#", preamble.end()):
        return None
    if not (_is_suitable(call) and _in_use.acquire(blocking=False)):
        return None
    try:
        return _run_locked(call, preamble[0])
    finally:
        _in_use.release()


def _is_suitable(call: Call) -> bool:
    job, mode = call.job, call.mode
    if sys.platform != "linux" or call.toolkit.version < (12, 8) or not mode.shortcuts:
        return False
    if mode.keep or call.in_child or mode.overlay:
        return False
    if job.wrap or job.headers or job.options.has("-include"):
        return False
    if any(re.search(_PRAGMA_WITH_STATE, lexer.spliced(text))
           for text in [job.text, *call.options]):
        return False
    folders = {c_temporary_folder(), tempfile.gettempdir()}
    return os.path.isdir("/proc/self/fd") and all(map(_is_fit_folder, folders))


def _is_fit_folder(folder: str) -> bool:
    """Whether *folder* has room, and reading a hole of a mapped file there takes none."""
    try:
        with tempfile.TemporaryFile(dir=folder) as file, tempfile.TemporaryFile() as copy:
            file.truncate(mmap.PAGESIZE)
            before = os.fstat(file.fileno()).st_blocks
            with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY) as hole:
                os.write(copy.fileno(), hole)  # the kernel reads it, so a fault is an OSError
            takes_room = os.fstat(file.fileno()).st_blocks > before
        return not takes_room and shutil.disk_usage(folder).free >= _ROOM
    except OSError:
        return False


def _run_locked(call: Call, preamble: str) -> Compiled | Failure | None:
    options = [option.replace("-arch=compute_", "-arch=sm_") for option in call.options]
    key = keys.key(call.toolkit.path, preamble, call.job.path, options, call.mode.prelude,
                   call.search_dirs())
    header = _headers.pop(key, None)
    if header and not header.dependencies.changed():
        _headers[key] = header
        return _use(call, header)
    # Creating a header slows a compile down. So that waits until there will be, or is, a second.
    if _pays_off.get(key, "template" in call.job.text):
        return _create(call, key)
    _pays_off.setdefault(key, True)
    return None


def _create(call: Call, key: str) -> Compiled | Failure | None:
    with scratch() as folder:
        path = os.path.join(folder, "kernel.pch")
        result = call.run(f"--create-pch={path}")
        if isinstance(result, Compiled) and result.dependencies:
            is_first = re.match(_NOTICE, result.log)  # so the preamble gave no warning
            _pays_off[key] = bool(is_first and _as_without(result)
                                  and not _has_pragmas(call, result.dependencies.paths()))
            if _pays_off[key] and os.path.exists(path):
                _headers[key] = _Header(path, result.dependencies, result.log)
    for old in list(_headers)[:-_KEPT]:
        del _headers[old]
    return _as_without(result)


def _use(call: Call, header: _Header) -> Compiled | Failure | None:
    result = call.run(f"--use-pch=/proc/self/fd/{header.descriptor}")
    if isinstance(result, Compiled):
        result = result._replace(
            dependencies=dependencies.merge([header.dependencies, result.dependencies]))
    # A pragma in CUDA's headers, now forgotten, may have suppressed a new warning.
    return None if _warnings(result.log) - header.warnings else _as_without(result)


def _as_without(result: Compiled | Failure) -> Compiled | Failure | None:
    """Remove NVRTC's notice about the header from the log, or return None if it had trouble."""
    log = re.sub(_NOTICE, "", result.log)
    if re.search(_TROUBLE, log):
        return None
    return result._replace(stderr=log) if isinstance(result, Failure) else result._replace(log=log)


def _warnings(log: str) -> set[str]:
    """Return the place and the number of each warning, and of each error that a pragma can stop."""
    return set(re.findall(r"(?m)^.*\(\d+\): (?:warning|remark|error #)[^:]*", log))


def _has_pragmas(call: Call, paths: list[str]) -> bool:
    """Whether a header that is neither CUDA's nor a stand-in has a pragma with lasting effect."""
    stand_ins, *toolkit_dirs = call.system_dirs
    own_dirs = [folder for folder in toolkit_dirs if not holds_c_library(folder)]
    trusted = tuple(folder + os.sep for folder in [stand_ins, *own_dirs])
    others = [path for path in paths if not os.path.normpath(path).startswith(trusted)]
    texts = (lexer.spliced(read_file("", path).decode("latin-1")) for path in others)
    return any(re.search(_PRAGMA_WITH_STATE, text) for text in texts)
