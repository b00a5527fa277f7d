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
    folder, name = os.path.split(path)
    if fits(path) or folder == path:
        return path
    if sys.platform == "win32" and not fits(name):
        buffer = ctypes.create_unicode_buffer(32768)  # the longest path there is
        ctypes.windll.kernel32.GetShortPathNameW(path, buffer, len(buffer))
        name = os.path.basename(buffer.value) or name
    return os.path.join(shortened(folder, fits), name)
