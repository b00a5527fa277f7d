"""Picks the compiler and lists the linkers for a request, and looks no further than it must.

This is the only module that knows the compilers by name.
"""
from __future__ import annotations

from collections.abc import Iterator

from pycuda._errors import CompilerNotFoundError
from pycuda._jit.base.arch import parse_arch, version_text
from pycuda._jit.build.request import Request
from pycuda._jit.cache.store import Store
from pycuda._jit.compilers.interface import Compiler
from pycuda._jit.compilers.nvcc.compiler import Nvcc
from pycuda._jit.compilers.nvrtc.compiler import Nvrtc
from pycuda._jit.linkers import nvjitlink
from pycuda._jit.linkers.interface import LinkJob
from pycuda._jit.toolkit import choice, describe, locate
from pycuda._jit.toolkit.describe import Toolkit
from pycuda._jit.toolkit.nvcc import find_nvcc, host_compiler_advice
from pycuda._jit.toolkit.nvrtc import find_nvrtcs, install_advice


_NO_LTO = "cannot optimise at link time"


def compiler(request: Request, store: Store) -> Compiler:
    """Raise an error that says what to install if there is none that can compile.

    If none suits the GPU or the architecture, this is the usual one, whose own error says more.
    """
    best, _ = next(choice.choose(_toolkits(request, store), _need(request)), (None, None))
    if not best or best.fault:
        raise _no_compiler(request, store)
    if best.name == "nvrtc":
        return Nvrtc(best, request.settings)
    return Nvcc(best, request.settings)


def _need(request: Request) -> choice.Need:
    numbers = [arch.number for arch in map(parse_arch, request.archs) if arch]
    if request.load and request.gpu and len(numbers) > 1:  # of which only the best is built
        numbers = sorted(number for number in numbers if number <= request.gpu.number)[-1:]
    return choice.Need(request.gpu, tuple(numbers))


def _toolkits(request: Request, store: Store) -> Iterator[Toolkit]:
    """Yield the compilers that the *request* allows, in the order of preference."""
    is_free = request.backend is None and request.nvcc == "nvcc"
    # Flags from the environment are meant for nvcc, but conda's only name its host compiler.
    nvrtc_first = request.backend == "nvrtc" or (is_free and request.own_kernel and (
        not request.settings.nvcc_options().without("-ccbin").flags))
    if nvrtc_first:
        yield from find_nvrtcs(request.settings, store)
    if request.backend != "nvrtc" and (found := _nvcc(request, store)):
        yield found
    if is_free and not nvrtc_first:
        yield from find_nvrtcs(request.settings, store)


def _nvcc(request: Request, store: Store) -> Toolkit | None:
    host_flags = [word for path in request.options.values("-ccbin") for word in ("-ccbin", path)]
    return find_nvcc(request.nvcc, host_flags, request.settings, store)


def _no_compiler(request: Request, store: Store) -> CompilerNotFoundError:
    toolkits = list(_toolkits(request, store))
    lines = [f"{found.path} (CUDA {version_text(found.version)}) {found.fault}."
             for found in toolkits]
    if request.backend == "nvrtc":
        lines = lines or ["NVRTC was asked for, and was not found."]
    elif any(found.name == "nvcc" for found in toolkits):
        lines += [host_compiler_advice(), "NVRTC can compile without one."]
    else:
        lines.insert(0, f"{request.nvcc} was not found. Put the CUDA toolkit's bin folder on the "
                     "PATH, set CUDA_HOME, pass its path as nvcc=..., or run: pip install "
                     '"cuda-toolkit[nvcc,cudart,cccl]".')
        lines.append("NVRTC can compile without nvcc.")
    lines.append(install_advice(request.gpu))
    return CompilerNotFoundError(" ".join(lines))


def linkers_key(request: Request, compiler: Compiler | None) -> list[object]:
    """Identify the linkers that go with the *compiler*, with no process or library."""
    parts: list[object] = [request.gpu, request.load]
    if not compiler:
        parts.append(describe.identity(locate.find_nvcc(request.nvcc, request.settings)))
    if not (compiler and compiler.toolkit.nvlink):  # which is part of the compiler's own key
        parts += [describe.identity(path)
                  for path, _ in locate.libraries("nvJitLink", request.settings)]
    return parts


def linkers(request: Request, compiler: Compiler | None, job: LinkJob, store: Store
            ) -> Iterator[Toolkit]:
    """Yield the linkers at hand, in the order of preference. Each is looked for in its turn."""
    in_process = (compiler.toolkit.name if compiler else request.backend) == "nvrtc"
    order = ["nvlink", "nvJitLink"]
    if in_process and not job.options.has("-Xnvlink"):
        order.reverse()
    order.insert(0 if _driver_comes_first(job, in_process) else len(order), "the driver")

    for name in order:
        if name == "nvlink":
            toolkit = compiler.toolkit if compiler and not in_process else _nvcc(request, store)
            if toolkit and toolkit.nvlink:
                yield toolkit._replace(name=name, path=toolkit.nvlink,
                                       fault=_NO_LTO if job.lto and not toolkit.nvvm else None)
        elif name == "nvJitLink":
            yield from (nvjitlink.describe(path)
                        for path, _ in locate.libraries(name, request.settings))
        elif job.connection and job.connection.context and job.gpu:
            yield Toolkit(name, "", job.gpu.driver, (job.gpu.number,),
                          fault=_NO_LTO if job.lto else None)


def _driver_comes_first(job: LinkJob, in_process: bool) -> bool:
    """The driver finishes PTX best for its own GPU, and is loaded already, unlike nvJitLink.

    But it takes few options, and a crash in it would end the process.
    """
    if not job.trusted or job.arch.suffix or job.options.has("-Xptxas", "-Xnvlink"):
        return False
    return in_process or any(code.kind == "ptx" for code in job.inputs)


def device_runtime(request: Request, compiler: Compiler | None, store: Store, major: int = 0
                   ) -> str | None:
    """Return the path of the ``cudadevrt`` that goes with the *compiler*.

    With no compiler, it is one for code of that *major* version of CUDA, or else that of nvcc.
    """
    if compiler:
        return describe.device_runtime(compiler.toolkit, request.settings)
    toolkit = _nvcc(request, store)
    if major and not (toolkit and toolkit.version[0] == major):
        folders = [folder for root in locate.toolkit_roots(request.settings)
                   if locate.is_of_major(root, major) for folder in locate.library_dirs(root)]
        if path := locate.first_file(folders, locate.static_library("cudadevrt")):
            return path
    return describe.device_runtime(toolkit, request.settings)
