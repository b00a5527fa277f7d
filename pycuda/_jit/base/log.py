"""Warnings and progress for the user, and what the logs of all compilers and linkers share."""
from __future__ import annotations

import logging
import os
import re
import sys
import warnings


_PACKAGE = os.path.dirname(os.path.dirname(__file__))
_OUR_FILES = (_PACKAGE, os.path.join(os.path.dirname(_PACKAGE), "compiler.py"))

#: Reports a step of a build.
progress = logging.getLogger("pycuda.compiler").info

NO_HOST_LIBRARY = (
    "Device code cannot call a host library, such as LAPACKE. In place of LAPACK, BLAS and FFTW, "
    "kernels have cuSolverDx, cuBLASDx and cuFFTDx: see 'Device Libraries' in the manual.")

#: Advice for a symbol that no input defines.
PASS_THE_FILE = (
    "Pass the file that defines it as one more source, or its device library in libraries=[...]: "
    f"include_dirs only finds headers, and compiles nothing. {NO_HOST_LIBRARY}")


def warn(message: str) -> None:
    """Warn at the line that called into :mod:`pycuda.compiler`."""
    level, frame = 1, sys._getframe()
    while frame.f_back and frame.f_code.co_filename.startswith(_OUR_FILES):
        level, frame = level + 1, frame.f_back
    warnings.warn(message, stacklevel=level)


def replay(log: str) -> None:
    """Pass on what a successful build said, as a warning."""
    if log:
        warn(f"The CUDA compiler succeeded, but said the following:\n{log}")


def undefined_symbols(log: str) -> list[tuple[str, str]]:
    """Return each missing symbol, with the input that needs it where the log has that."""
    return list(dict.fromkeys(re.findall(
        r"(?:Undefined reference to|Unresolved extern (?:function|variable)) '([^']+)'"
        r"(?: in '(.+)')?", log)))


def source_errors(log: str) -> list[tuple[str, int, str]]:
    """Return the file, the line and the message of each error that the log places in a source."""
    found = re.findall(r"(?m)^(.+?)[(:](\d+)(?:\)|:\d+)?: (?:\w+ )?error(.*)", log)
    return [(file, int(line), message.strip(": \r")) for file, line, message in found]
