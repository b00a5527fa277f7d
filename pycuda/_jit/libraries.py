"""Finds the static device libraries that a request names."""
from __future__ import annotations

import mmap
import os
from typing import TYPE_CHECKING

from pycuda._errors import LinkError
from pycuda._jit import code, locate, request as requests


if TYPE_CHECKING:
    from pycuda._jit.request import Input, Request
    from pycuda._jit.toolkit import Toolkit


def _has_device_code(path: str) -> bool:
    try:
        with (open(path, "rb") as file,
              mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data):
            return data.find(code.DEVICE_SECTION.encode()) >= 0
    except (OSError, ValueError):
        return False


def find(request: Request, toolkit: Toolkit | None) -> tuple[list[Input], list[str]]:
    """Return the libraries to link, and the names from ``-l`` that gave none."""
    names = [name for name in dict.fromkeys([*request.libraries, *request.options.libraries])
             if name != "cudadevrt"]  # which is added where it is needed
    if not names:
        return [], []
    folders = [*request.options.library_dirs,
               *(toolkit.library_dirs if toolkit else locate.all_library_dirs())]

    found, skipped = [], []
    for name in names:
        path = locate.first_file(folders, locate.static_library(name))
        if path and (name in request.libraries or _has_device_code(path)):
            found.append(requests.from_path(path))
        elif name in request.libraries:
            raise LinkError(
                f"the device library {locate.static_library(name)} was not found in "
                f"{', '.join(filter(os.path.isdir, folders)) or 'any folder'}. Add its folder to "
                "library_dirs. It has to be a static library that was built with 'nvcc -dc': "
                "device code cannot call a shared or a host library, such as LAPACKE.")
        else:
            skipped.append(name)
    return found, skipped
