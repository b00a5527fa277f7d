"""Picks the compiler and lists the linkers for a request, and looks no further than it must."""
from __future__ import annotations

import contextlib
import time
from typing import TYPE_CHECKING, Any

from pycuda._errors import CompileError, LinkError
from pycuda._jit import cache, code, depends, locate, nvcc, toolkit as kits
from pycuda._jit.depends import Depends


if TYPE_CHECKING:
    from collections.abc import Iterator

    from pycuda._jit.code import Code
    from pycuda._jit.linker import Linker, Task
    from pycuda._jit.request import Request
    from pycuda._jit.toolkit import Toolkit


def _nvcc(request: Request) -> Toolkit | None:
    host_flags = [word for path in request.options.values("-ccbin") for word in ("-ccbin", path)]
    return kits.nvcc(request.nvcc, host_flags, cache.Cache(request.cache_dir))


def _nvrtc(request: Request) -> Toolkit | None:
    return kits.nvrtc(request.gpu and request.gpu.driver, cache.Cache(request.cache_dir))


def compiler(request: Request) -> Toolkit:
    if request.backend == "nvrtc":
        if found := _nvrtc(request):
            return found
        raise kits.missing(f"NVRTC was asked for, and was not found. {kits.NVRTC_ADVICE}")

    may_choose = request.backend is None and request.nvcc == "nvcc"
    # Flags from the environment are meant for nvcc, but conda's only name its host compiler.
    if may_choose and request.own_kernel and all(
            name == "-ccbin" for name, _ in nvcc.environment_options().flags):
        found = _nvrtc(request)
        if found and (not request.gpu or found.version[0] <= request.gpu.driver[0]):
            return found
    if found := _nvcc(request) or (_nvrtc(request) if may_choose else None):
        return found
    raise kits.missing(
        f"{request.nvcc} was not found. Put the CUDA toolkit's bin folder on the PATH, set "
        "CUDA_HOME, pass its path as nvcc=..., or run: pip install "
        f'"cuda-toolkit[nvcc,cudart,cccl]". NVRTC can compile without nvcc. {kits.NVRTC_ADVICE}')


def _nvjitlink_path(request: Request) -> str | None:
    found = kits.find_library("nvJitLink", request.gpu and request.gpu.driver[0])
    return found[0] if found else None


def linkers_key(request: Request, toolkit: Toolkit | None) -> tuple[object, ...]:
    """Identify the linkers that go with the *toolkit*, with no process or library."""
    own = toolkit.backend if toolkit else None  # nvlink is part of nvcc's fingerprint
    return (own or kits.identity(locate.find_nvcc(request.nvcc)),
            own == "nvcc" or kits.identity(_nvjitlink_path(request)), request.load and request.gpu)


def linkers(request: Request, toolkit: Toolkit | None, task: Task, driver: Any) -> Iterator[Linker]:
    """Yield the linkers at hand, the most suitable first. Each is imported when its turn comes."""
    def from_nvcc() -> Linker | None:
        from pycuda._jit import nvlink

        found = toolkit if toolkit and toolkit.backend == "nvcc" else _nvcc(request)
        return nvlink.describe(found) if found and found.nvlink else None

    def from_nvrtc() -> Linker | None:
        from pycuda._jit import nvjitlink

        path = _nvjitlink_path(request)
        return nvjitlink.describe(path) if path else None

    def from_driver() -> Linker | None:
        from pycuda._jit import culink

        return culink.describe(driver, request.gpu) if driver and request.gpu else None

    nvrtc = (toolkit.backend if toolkit else request.backend) == "nvrtc"
    order = [from_nvrtc, from_nvcc] if nvrtc else [from_nvcc, from_nvrtc]
    # The driver finishes PTX best for its own GPU, and is loaded already, unlike nvJitLink.
    # But it takes few options, and a crash in it would end the process.
    driver_first = (
        task.trusted and (nvrtc or any(code.kind == "ptx" for code in task.inputs))
        and not task.arch.suffix and not task.options.has("-Xptxas", "-Xnvlink"))
    order.insert(0 if driver_first else len(order), from_driver)
    return filter(None, (find() for find in order))


class Runtime:
    """The device runtime, ``cudadevrt``, which counts for a link only once it needs it."""

    def __init__(self, toolkit: Toolkit | None, request: Request) -> None:
        self._toolkit, self._request = toolkit, request
        self._loaded: tuple[Code, Depends | None] | None = None
        #: What :meth:`read` has read.
        self.depends: Depends | None = Depends()

    def find(self) -> str | None:
        return kits.device_runtime(self._toolkit or _nvcc(self._request))

    def read(self) -> Code:
        self._loaded = self._loaded or self._load()
        runtime, self.depends = self._loaded
        return runtime

    def read_ahead(self) -> bool:
        with contextlib.suppress(CompileError, OSError):  # which read() meets again, if it matters
            self._loaded = self._load()
        return True

    def _load(self) -> tuple[Code, Depends | None]:
        start, path = time.time_ns(), self.find()
        if not path:
            raise LinkError(
                f"this code needs the device runtime, {locate.static_library('cudadevrt')}, which "
                "was not found. Install the CUDA toolkit, or 'pip install nvidia-cuda-runtime', "
                "or link where the toolkit is, with compile(..., link=True).")
        with open(path, "rb") as file:
            content = file.read()
        return code.identify(content, "cudadevrt"), depends.of_files({path: content}, start)
