"""Checks the arguments of a call, and settles all that depends on neither compiler nor cache."""
from __future__ import annotations

import contextlib
import contextvars
import os
import re
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

from pycuda._errors import InputError
from pycuda._jit import code as compiled, diagnostics, names, options as nvcc_options


if TYPE_CHECKING:
    from collections.abc import Generator, Iterable

    from pycuda._jit.options import Options
    from pycuda._jit.target import Gpu

MAX_COUNT = 10_000  # of inputs, of name expressions and of headers
MAX_TEXT = 256 << 20

TARGETS = ("cubin", "ptx", "fatbin", "ltoir")
BACKENDS = ("nvcc", "nvrtc")

_COMPILED = (".ptx", ".cubin", ".fatbin", ".o", ".obj", ".a", ".lib", ".ltoir")
_FILE_NAME = re.compile(
    r"(?!/[/*])[^\n;{}#]{1,4096}\.(cuh?|[ch](pp|c|xx)?|ptx|cubin|fatbin|o|obj|a|lib|ltoir)",
    re.IGNORECASE)

_own_kernel = contextvars.ContextVar("own_kernel", default=False)


@contextlib.contextmanager
def own_kernels() -> Generator[None]:
    """Mark the sources compiled meanwhile as PyCUDA's own, for which either compiler serves."""
    token = _own_kernel.set(True)
    try:
        yield
    finally:
        _own_kernel.reset(token)


class Input(NamedTuple):
    """Holds one of *text*, *path* and *data*."""

    label: str
    text: str | None = None
    path: str | None = None
    data: bytes | None = None

    @property
    def is_source(self) -> bool:
        return self.data is None and not (self.path or "").lower().endswith(_COMPILED)

    def content(self) -> bytes:
        if self.path is None:
            return self.data or b""
        with open(self.path, "rb") as file:
            return file.read()

    def read(self) -> compiled.Code:
        return compiled.identify(self.content(), self.label)


class Request(NamedTuple):
    inputs: tuple[Input, ...]
    options: Options
    archs: tuple[str, ...]  # none for the default
    listed: bool  # the architectures came as a list
    target: str
    wrap: bool  # in extern "C", if that compiles
    relocatable: bool
    link: bool
    lto: bool
    libraries: tuple[str, ...]
    name_expressions: tuple[str, ...]
    headers: tuple[tuple[str, str], ...]
    nvcc: str
    backend: str | None
    own_kernel: bool
    keep: bool
    cache_dir: str | None
    gpu: Gpu | None  # that of the current context
    load: bool  # the image is for that GPU, now


def make(source: Any, options: Iterable[str] = (), *,
         nvcc: str | os.PathLike[str] = "nvcc", keep: bool = False, no_extern_c: bool = False,
         arch: str | Iterable[str] | None = None, code: str | None = None,
         cache_dir: str | None = None, include_dirs: Any = (), target: str = "cubin",
         relocatable: bool = False, link: bool = False, libraries: Any = (),
         library_dirs: Any = (), lto: bool = False, name_expressions: Any = (),
         headers: Mapping[str, str] | None = None, backend: str | None = None,
         gpu: Gpu | None = None, load: bool = False) -> Request:
    if target not in TARGETS:
        raise InputError(f"target is {target!r}, and must be one of {', '.join(TARGETS)}.")
    backend = backend or os.environ.get("PYCUDA_BACKEND") or None
    if backend not in (None, *BACKENDS):
        raise InputError(f"backend (or PYCUDA_BACKEND) is {backend!r}, and must be nvcc or nvrtc.")

    many = isinstance(source, list | tuple)
    sources = _several(source, "inputs") if many else (source,)
    if not sources:
        raise InputError("the list of sources is empty.")
    inputs = _inputs(sources)
    libraries, library_dirs = _several(libraries, "libraries"), _several(library_dirs, "folders")
    name_expressions = tuple(dict.fromkeys(_several(name_expressions, "name expressions")))
    for expression in name_expressions:
        names.check_expression(expression)
    wrap = inputs[0].text is not None and not (
        no_extern_c or many or relocatable or link or libraries or lto or name_expressions)

    parsed = nvcc_options.parse(options)
    parsed = parsed._replace(
        code=code or parsed.code,
        flags=(*parsed.flags, *(("-I", path) for path in _folders(include_dirs))),
        library_dirs=(*_folders(library_dirs), *parsed.library_dirs))

    lto = lto or parsed.lto or target == "ltoir"
    link = bool(link or libraries or library_dirs or len(inputs) > 1)
    relocatable = bool(relocatable or parsed.relocatable or link or lto)
    if link and target in ("ptx", "ltoir"):
        raise InputError(f"linking gives a cubin or a fatbin, never target={target!r}. Several "
                         "inputs and libraries imply a link, so compile each source alone.")
    if lto and parsed.has("-G") and target != "ltoir":
        diagnostics.warn("-G turns link-time optimisation (lto=True, -dlto) off.")
        lto = False

    archs = _several(arch, "architectures")
    if not all(isinstance(name, str) for name in archs):
        raise TypeError(f"arch is {arch!r}, and must be a name such as 'sm_90', or a list of them")
    if parsed.arch:
        chosen = archs or ((f"sm_{gpu.number}",) if gpu else (parsed.arch,))
        if chosen != (parsed.arch,):  # as on nvcc's command line, where ours used to come last
            diagnostics.warn(f"-arch={parsed.arch} in options yields to {', '.join(chosen)}. "
                             f"Pass arch={parsed.arch!r} instead.")
        elif not gpu:
            archs = chosen

    return Request(
        inputs, parsed._replace(arch=None), archs, isinstance(arch, list | tuple), target, wrap,
        relocatable, link or (load and relocatable), bool(lto), tuple(map(os.fspath, libraries)),
        name_expressions, _headers(headers), os.fspath(nvcc), backend, _own_kernel.get(),
        bool(keep), cache_dir and os.path.abspath(cache_dir), gpu, load)


def _is_path(value: object) -> bool:
    return hasattr(value, "__fspath__")  # the first isinstance with os.PathLike slows a hit


def _several(values: Any, what: str) -> tuple[Any, ...]:
    if values is None:
        return ()
    found = (values,) if isinstance(values, str | int) or _is_path(values) else tuple(values)
    if len(found) > MAX_COUNT:
        raise InputError(f"{len(found)} {what} are more than the limit of {MAX_COUNT}.")
    return found


def _folders(values: Any) -> list[str]:
    return [path for value in _several(values, "folders")
            for path in nvcc_options.split_paths(os.fspath(value))]


def _inputs(sources: tuple[Any, ...]) -> tuple[Input, ...]:
    inputs = []
    for number, source in enumerate(sources, 1):
        label = f"input {number}"
        if _is_path(source):
            inputs.append(from_path(os.fsdecode(source)))
        elif isinstance(source, bytes | bytearray | memoryview):
            inputs.append(Input(label, data=bytes(source)))
        elif source is None or isinstance(source, list | tuple | int):
            raise TypeError(f"{label} is {type(source).__name__}, and must be str, Path or bytes")
        else:
            text = _text(str(source), label)  # code generators pass their own objects
            if len(text) < 4200 and _FILE_NAME.fullmatch(text.strip()):
                raise InputError(f"{text!r} looks like a file's name, but a str is source text. "
                                 f"Pass pathlib.Path({text.strip()!r}) to use the file.")
            if _own_kernel.get() and "pycuda::" not in text:
                # The generators always include it, and it takes as long as the rest together.
                text = text.replace("#include <pycuda-complex.hpp>", "#include <math.h>")
            inputs.append(Input(label if len(sources) > 1 else "kernel.cu", text=text))
    return tuple(inputs)


def from_path(name: str) -> Input:
    found = Input(name, path=nvcc_options.absolute(name))
    size, limit = os.stat(name).st_size, MAX_TEXT if found.is_source else compiled.MAX_SIZE
    if not os.path.isfile(name):
        raise InputError(f"{name} is not a regular file.")
    if size > limit:
        raise InputError(f"{name} is larger than the limit of {limit >> 20} MiB.")
    return found


def _text(text: str, label: str) -> str:
    if len(text) > MAX_TEXT:
        raise InputError(f"{label} is larger than the limit of {MAX_TEXT >> 20} MiB.")
    return text.removeprefix("\ufeff")


def _headers(headers: Mapping[str, str] | None) -> tuple[tuple[str, str], ...]:
    if headers is None:
        return ()
    if not isinstance(headers, Mapping) or not all(
            isinstance(part, str) for item in headers.items() for part in item):
        raise TypeError("headers must map names to text, as in {'config.h': '#define N 4'}")
    for name in _several(headers, "headers"):
        parts = name.split("/")
        if {"", ".", ".."} & set(parts) or re.search(r'[\\:"\0\n]', name) or any(
                "/".join(parts[:count]) in headers for count in range(1, len(parts))):
            raise InputError(f"{name!r} cannot name a header in memory. Use a relative path "
                             "without '..', such as 'util/config.h'.")
    return tuple(sorted((name, _text(text, name)) for name, text in headers.items()))
