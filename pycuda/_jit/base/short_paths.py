"""Windows' short (8.3) file names, for tools that cannot take every character in a path."""
from __future__ import annotations

import ctypes
import os
import sys
from collections.abc import Callable


def fits_code_page(path: str) -> bool:
    """Whether nvcc and NVRTC can take *path*. On Windows, they get only the ANSI code page."""
    return sys.platform != "win32" or path.encode("mbcs", "replace").decode("mbcs") == path


def shortened(path: str, fits: Callable[[str], bool]) -> str:
    """Return *path* with the short name for each part that *fits* refuses, where it has one.

    Only existing files have short names, on some of Windows' volumes.
    """
    if fits(path):
        return path
    folder, name = os.path.split(path)
    if folder == path:
        return path
    if not fits(name):
        name = _short_name(path) or name
    return os.path.join(shortened(folder, fits), name)


def _short_name(path: str) -> str:
    name = ""
    if sys.platform == "win32":
        buffer = ctypes.create_unicode_buffer(32768)  # the longest path there is
        ctypes.windll.kernel32.GetShortPathNameW(path, buffer, len(buffer))
        name = os.path.basename(buffer.value)
    return name
