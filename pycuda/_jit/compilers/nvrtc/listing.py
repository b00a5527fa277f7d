"""The headers that NVRTC's front end lists at no cost. Its time trace takes a tenth longer."""
from __future__ import annotations

import functools
import os

from pycuda._jit.base import log
from pycuda._jit.base.files import read_file
from pycuda._jit.compilers.nvrtc.code_page import Spelling


_FILE = "kernel.d"
_BUILT_IN = "__nv_"  # how the names of NVRTC's own headers start
_LAST = "__nv_name_map"


def options(folder: str) -> list[str]:
    """Return the options that make NVRTC write the list into *folder*. They are not documented."""
    return ["-Xcudafe=-H", f"-Xcudafe=--error_output={os.path.join(folder, _FILE)}"]


def was_refused(log: str) -> bool:
    """Whether a compile failed because of the :func:`options`."""
    return any(message in log for message in (
        "invalid option: -H", "invalid option: --error_output", "cannot open error file",
        "unrecognized option -Xcudafe=-H"))


def read(folder: str, spelling: Spelling, finished: bool) -> tuple[list[str], bool]:
    """Return the listed headers, and whether these are certainly all that the compile read.

    If the compile has *finished*, its list has to be whole, or else the user is told.
    """
    # Each line is a path, indented and not escaped. So one with a line break reads as two.
    text = spelling.restore(read_file(folder, _FILE).decode("utf-8", "surrogateescape"))
    lines = [line.lstrip(" ") for line in text.removesuffix(os.linesep).split(os.linesep)]
    if finished and lines[-1] != _LAST:
        _warn_once()
    listed = [line for line in dict.fromkeys(lines) if not line.startswith(_BUILT_IN)]
    paths = [path for path in listed if os.path.isabs(path) and os.path.isfile(path)]
    return paths, lines[-1] == _LAST and paths == listed


@functools.cache
def _warn_once() -> None:
    log.warn("NVRTC did not list the headers that it read, so sources with headers are not cached. "
             "Either the temporary folder is full, or this version of NVRTC cannot list them.")
