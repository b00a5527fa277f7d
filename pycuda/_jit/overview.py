"""The lines of ``python -m pycuda.compiler info`` about compilers and linkers."""
from __future__ import annotations

from typing import TYPE_CHECKING

from pycuda._errors import Error
from pycuda._jit.base.arch import version_text
from pycuda._jit.build import select
from pycuda._jit.build.request import make_request
from pycuda._jit.cache.store import Store
from pycuda._jit.linkers import nvjitlink
from pycuda._jit.toolkit import choice, describe, locate
from pycuda._jit.toolkit.nvcc import find_nvcc
from pycuda._jit.toolkit.nvrtc import WHEELS, find_nvrtcs


if TYPE_CHECKING:
    from collections.abc import Iterator

    from pycuda._jit.base.arch import Gpu
    from pycuda._jit.base.settings import Settings
    from pycuda._jit.toolkit.describe import Toolkit

    #: A name and its value.
    Line = tuple[str, object]


def tools(gpu: Gpu | None, settings: Settings) -> Iterator[Line]:
    """Yield each compiler and linker, with what speaks against it on the *gpu*, and the choice."""
    store = Store(None, settings)
    yield from _nvcc(gpu, settings, store)
    yield from _nvrtcs(gpu, settings, store)
    yield from _nvjitlinks(gpu, settings)
    try:
        chosen = select.compiler(make_request("", gpu=gpu, settings=settings), store).toolkit
        yield "default compiler", f"{chosen.name} (CUDA {version_text(chosen.version)})"
    except Error as error:
        yield "default compiler", f"none: {error}"


def extra(gpu: Gpu) -> Line:
    """Say which extra suits the *gpu* and its driver."""
    if major := choice.major_for(gpu):
        return "  fitting extra", f'cuda{major}, or: pip install "{WHEELS[major]}"'
    return "  fitting extra", "none, so install a CUDA toolkit for this GPU and driver"


def _summary(path: str, tool: choice.Tool, gpu: Gpu | None) -> str:
    archs = f", sm_{tool.archs[0]} to sm_{tool.archs[-1]}" if tool.archs else ""
    summary = f"{path} (CUDA {version_text(tool.version)}{archs})"
    (_, objection), = choice.choose([tool], choice.Need(gpu))
    return f"{summary}, which {objection}" if objection else summary


def _runtime(toolkit: Toolkit, settings: Settings) -> Line:
    return "  cudadevrt", describe.device_runtime(toolkit, settings) or "not found"


def _nvcc(gpu: Gpu | None, settings: Settings, store: Store) -> Iterator[Line]:
    nvcc = find_nvcc("nvcc", [], settings, store)
    if not nvcc:
        yield "nvcc", "not found"
        return
    yield "nvcc", _summary(nvcc.path, nvcc, gpu)
    yield "  host compiler", nvcc.host_compiler or "not found"
    yield "  linker", f"{nvcc.nvlink or 'no nvlink'}, {'with' if nvcc.nvvm else 'without'} LTO"
    yield _runtime(nvcc, settings)


def _nvrtcs(gpu: Gpu | None, settings: Settings, store: Store) -> Iterator[Line]:
    found = list(find_nvrtcs(settings, store))
    if not found:
        yield "NVRTC", "not found"
    for nvrtc in found:
        yield "NVRTC", _summary(nvrtc.path, nvrtc, gpu)
        yield "  headers", ", ".join(nvrtc.include_dirs) or "not found"
        yield _runtime(nvrtc, settings)


def _nvjitlinks(gpu: Gpu | None, settings: Settings) -> Iterator[Line]:
    paths = [path for path, _ in locate.libraries("nvJitLink", settings)]
    if not paths:
        yield "nvJitLink", "not found"
    for path in paths:
        if linker := nvjitlink.describe(path):
            yield "nvJitLink", _summary(path, linker, gpu)
        else:
            yield "nvJitLink", f"{path}, which is broken or older than CUDA 12.3"
