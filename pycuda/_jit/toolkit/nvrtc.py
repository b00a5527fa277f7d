"""Finds the installed copies of NVRTC, and the headers and libraries that go with each."""
from __future__ import annotations

import functools
import os
import sys
from collections.abc import Iterator

from pycuda._jit.base import forks
from pycuda._jit.base.arch import Gpu
from pycuda._jit.base.settings import Settings
from pycuda._jit.cache.store import Store
from pycuda._jit.toolkit import choice, describe, libnvrtc, locate
from pycuda._jit.toolkit.describe import Description, Toolkit


#: What the extras cuda13 and cuda12 hold.
WHEELS = {13: "cuda-toolkit[nvrtc,nvjitlink,cudart,cccl,crt,curand]==13.*",
          12: "cuda-toolkit[nvrtc,nvjitlink,cudart,cccl,nvcc,curand]>=12.8,<13"}

# One header of each package that comes separately.
_HEADERS = ("cuda/std/version", "cuda_runtime.h", "crt/host_defines.h", "curand_kernel.h")


def find_nvrtcs(settings: Settings, store: Store) -> Iterator[Toolkit]:
    """Describe each NVRTC in the order of the search, as far as the caller reads on."""
    for path, major in locate.libraries("nvrtc", settings):
        places = (locate.wheel_roots(settings), sys.prefix,
                  [settings.environment.get(name) for name in locate.ROOT_VARIABLES])
        yield describe.remembered(
            store, [path, places], functools.partial(_describe, path, major, settings))


def install_advice(gpu: Gpu | None) -> str:
    """Say how to get an NVRTC, and if the *gpu* is known, the one that suits it."""
    if not gpu:
        return (f'Install NVRTC with: pip install "{WHEELS[13]}" (for a CUDA 12 driver or a GPU '
                f'before sm_75: "{WHEELS[12]}"). The extras cuda13 and cuda12 of PyCUDA hold the '
                "same.")
    if major := choice.major_for(gpu):
        return (f'Install NVRTC for this GPU and driver with: pip install "{WHEELS[major]}". The '
                f"extra cuda{major} of PyCUDA holds the same.")
    return "NVRTC's wheels need a driver for CUDA 12 or later, and a GPU from sm_50 on."


def _describe(path: str, major: int, settings: Settings) -> Description:
    try:
        with forks.postponed:
            library = libnvrtc.load(path)
    except OSError as error:
        return Description(Toolkit("nvrtc", path, (major, 0), fault=f"cannot be loaded ({error})"),
                           lasting=False)

    # Wheels come singly, so each part may be in another toolkit of the same major version.
    roots = [root for root in locate.toolkit_roots(settings)
             if locate.is_of_major(root, major)
             or os.path.dirname(path) in locate.library_dirs(root)]
    include_dirs, probed = _find_headers(roots)
    library_dirs = [folder for root in roots for folder in locate.library_dirs(root)]
    found = Toolkit("nvrtc", path, library.version, library.archs(), include_dirs,
                    tuple(filter(os.path.isdir, library_dirs)))
    runtime = describe.device_runtime(found, settings)
    return Description(found, [path, *probed, *filter(None, [runtime])])


def _find_headers(roots: list[str]) -> tuple[tuple[str, ...], list[str]]:
    """Return the folders to search, and all paths that were tried: a package may come later."""
    folders = [folder for root in roots for folder in locate.include_dirs(root)]
    found, probed = [], []
    for name in _HEADERS:
        for folder in folders:
            probed.append(os.path.join(folder, name))
            if os.path.isfile(probed[-1]):
                found.append(os.path.realpath(folder))
                break
    return tuple(dict.fromkeys(found)), probed
