"""Checks the arguments of a call, and settles all that depends on neither compiler nor cache."""
from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple, get_args

from pycuda._errors import InputError
from pycuda._jit.base import log
from pycuda._jit.base.arch import Gpu
from pycuda._jit.base.options import Options, parse_options, split_paths
from pycuda._jit.base.settings import Settings
from pycuda._jit.build import own_kernels
from pycuda._jit.build.inputs import Input, as_tuple, is_several, read_headers, read_inputs
from pycuda._jit.compilers.interface import Target
from pycuda._jit.cxx.names import check_expression


_TARGETS = get_args(Target)
_BACKENDS = ("nvcc", "nvrtc")


class Request(NamedTuple):
    """Everything that a build needs to know. It is plain data, and any thread may carry it out."""

    inputs: tuple[Input, ...]
    options: Options
    archs: tuple[str, ...]  # none for the default
    listed: bool  # the architectures came as a list
    target: Target
    wrap: bool  # in extern "C", if that compiles
    relocatable: bool
    link: bool
    lto: bool
    libraries: tuple[str, ...]
    name_expressions: tuple[str, ...]
    headers: tuple[tuple[str, str], ...]
    nvcc: str
    backend: str | None
    keep: bool
    cache_dir: str | None
    gpu: Gpu | None  # that of the caller's context
    load: bool  # the image is for that GPU, now
    settings: Settings
    own_kernel: bool = False

    @property
    def sources(self) -> list[Input]:
        return [given for given in self.inputs if given.is_source]


def make_request(
        source: Any, options: Iterable[str] = (), *, nvcc: str | os.PathLike[str] = "nvcc",
        keep: bool = False, no_extern_c: bool = False, arch: str | Iterable[str] | None = None,
        code: str | None = None, cache_dir: str | None = None, include_dirs: Any = (),
        target: Target = "cubin", relocatable: bool = False, link: bool = False,
        libraries: Any = (), library_dirs: Any = (), lto: bool = False, name_expressions: Any = (),
        headers: Mapping[str, str] | None = None, backend: str | None = None,
        gpu: Gpu | None = None, load: bool = False, settings: Settings | None = None) -> Request:
    """Take the arguments of :func:`pycuda.compiler.compile`. Call this on the caller's thread."""
    settings = settings or Settings.read()
    if target not in _TARGETS:
        raise InputError(f"target is {target!r}, and must be one of {', '.join(_TARGETS)}.")
    backend = backend or settings.backend
    if backend not in (None, *_BACKENDS):
        raise InputError(f"backend (or PYCUDA_BACKEND) is {backend!r}, and must be "
                         f"{' or '.join(_BACKENDS)}.")
    name_expressions = as_tuple(name_expressions, "name expressions")
    for expression in name_expressions:
        check_expression(expression)

    inputs = read_inputs(source)
    if own_kernel := own_kernels.active.get():
        inputs = tuple(given._replace(text=given.text and own_kernels.trimmed(given.text))
                       for given in inputs)
    libraries = tuple(map(os.fspath, as_tuple(libraries, "libraries")))
    library_dirs = _folders(library_dirs)
    parsed = parse_options(options)
    parsed = parsed._replace(  # with the keywords that stand for options
        code=code or parsed.code, library_dirs=(*library_dirs, *parsed.library_dirs),
        flags=(*parsed.flags, *(("-I", path) for path in _folders(include_dirs))))

    # Only the keywords drop the wrapper. Their spellings in the options keep it.
    plain_cxx = no_extern_c or relocatable or link or libraries or lto or name_expressions
    wrap = inputs[0].text is not None and not is_several(source) and not plain_cxx

    lto = lto or parsed.lto or target == "ltoir"
    link = bool(link or libraries or library_dirs or len(inputs) > 1)
    relocatable = bool(relocatable or parsed.relocatable or link or lto)
    if link and target in ("ptx", "ltoir"):
        raise InputError(f"linking gives a cubin or a fatbin, never target={target!r}. Several "
                         "inputs and libraries imply a link, so compile each source alone.")
    if lto and parsed.has("-G") and target != "ltoir":
        log.warn("-G turns link-time optimisation (lto=True, -dlto) off.")
        lto = False

    return Request(
        inputs=inputs, options=parsed._replace(arch=None), archs=_archs(arch, parsed.arch, gpu),
        listed=isinstance(arch, list | tuple), target=target, wrap=wrap, relocatable=relocatable,
        link=link or (load and relocatable), lto=bool(lto), libraries=libraries,
        name_expressions=tuple(dict.fromkeys(name_expressions)), headers=read_headers(headers),
        nvcc=os.fspath(nvcc), backend=backend, keep=bool(keep),
        cache_dir=os.path.abspath(cache_dir) if cache_dir else None, gpu=gpu, load=load,
        settings=settings, own_kernel=own_kernel)


def _folders(values: Any) -> list[str]:
    return [path for value in as_tuple(values, "folders") for path in split_paths(os.fspath(value))]


def _archs(argument: Any, in_options: str | None, gpu: Gpu | None) -> tuple[str, ...]:
    """Return the architectures. An ``-arch`` option yields to the *argument* and to the *gpu*."""
    archs = as_tuple(argument, "architectures")
    if not all(isinstance(name, str) for name in archs):
        raise TypeError(
            f"arch is {argument!r}, and must be a name such as 'sm_90', or a list of them")
    if not in_options:
        return archs
    if not archs and not gpu:
        return (in_options,)

    winners = (f"sm_{gpu.number}",) if gpu and not archs else archs
    if winners != (in_options,):
        log.warn(f"-arch={in_options} in options yields to {', '.join(winners)}. "
                 f"Pass arch={in_options!r} instead.")
    return archs
