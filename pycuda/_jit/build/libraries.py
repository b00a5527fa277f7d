"""Finds the static device libraries that a request names."""
from __future__ import annotations

import glob
import mmap
import os

from pycuda._errors import LinkError
from pycuda._jit.base.log import NO_HOST_LIBRARY
from pycuda._jit.binary.image import DEVICE_SECTION
from pycuda._jit.build.inputs import Input, from_path
from pycuda._jit.build.request import Request
from pycuda._jit.toolkit import locate
from pycuda._jit.toolkit.describe import Toolkit


def _has_device_code(path: str) -> bool:
    try:
        with (open(path, "rb") as file,
              mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data):
            return data.find(DEVICE_SECTION.encode()) >= 0
    except (OSError, ValueError):
        return False


def find_libraries(request: Request, toolkit: Toolkit | None) -> tuple[Input, ...]:
    """Raise :exc:`LinkError` for a missing one of ``libraries``, but not for one of ``-l``."""
    names = [name for name in dict.fromkeys([*request.libraries, *request.options.libraries])
             if name != "cudadevrt"]  # which is added where it is needed
    if not names:
        return ()
    folders = [*request.options.library_dirs,
               *(toolkit.library_dirs if toolkit else locate.all_library_dirs(request.settings))]
    wheels = [root for entry in request.settings.python_path
              for root in sorted(glob.glob(os.path.join(glob.escape(entry), "nvidia", "*")))]
    in_wheels = [folder for root in wheels for folder in locate.library_dirs(os.path.abspath(root))]

    found = []
    for name in names:
        path = locate.first_file([*folders, *in_wheels], locate.static_library(name))
        if path and (name in request.libraries or _has_device_code(path)):
            found.append(from_path(path))
        elif name in request.libraries:
            raise LinkError(
                f"the device library {locate.static_library(name)} was not found in "
                + ", ".join([*filter(os.path.isdir, folders), "NVIDIA's installed wheels"])
                + ". Add its folder to library_dirs. It has to be a static library that was built "
                f"with 'nvcc -dc'. {NO_HOST_LIBRARY}")
    return tuple(found)
