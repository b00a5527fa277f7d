"""Decides, from a request and a compiler's abilities, what to compile and link for which GPU."""
from __future__ import annotations

import re
from typing import NamedTuple

from pycuda._errors import CompileError, InputError
from pycuda._jit.base import log
from pycuda._jit.base.arch import Arch, Gpu, parse_arch
from pycuda._jit.build.request import Request
from pycuda._jit.compilers.advice import unknown_arch
from pycuda._jit.compilers.interface import Compiler, Target
from pycuda._jit.toolkit.describe import Toolkit


_ALL = ("all", "all-major")

#: As in nvcc's ``-gencode``: the architecture that the source sees, and that to generate code for.
Gencode = tuple[Arch, Arch]


class Step(NamedTuple):
    """Gives one image, or one piece of a fatbin."""

    arch: str | None  # None for nvcc's default
    output: Target  # what each source is compiled to
    link: bool = False
    #: What the result is for. None leaves that to nvcc, and to what the inputs are for.
    final: Arch | None = None
    code: str | None = None  # nvcc's -code
    gencode: bool = False  # the options' -gencode go to nvcc


def make_plan(request: Request, compiler: Compiler | None) -> tuple[Step, ...]:
    """Return one step, or those of a fatbin. *compiler* is None if there is no source."""
    if not compiler:
        steps = _link_steps(request)
    elif compiler.takes_gencode and (step := _single_run(request, compiler.toolkit)):
        steps = [step]
    elif request.load and request.gpu:
        steps = [_step_for_gpu(request, compiler, request.gpu)]
    else:
        gencodes = _gencodes(request, compiler.toolkit)
        steps = [_step(request, compiler, arch, code) for arch, code in gencodes]
        if request.target == "fatbin" and len(gencodes) == 1 and not (
                request.listed or request.link or request.options.code):
            virtual = gencodes[0][0].as_virtual()  # of the source: nvcc would add its PTX
            steps.append(Step(str(virtual), "ptx", final=virtual))

    if len(set(steps)) > 1 and request.target != "fatbin":
        raise InputError("code for several architectures needs target='fatbin'.")
    return tuple(dict.fromkeys(steps))


def _parse(name: str) -> Arch:
    arch = parse_arch(name.replace("lto_", "sm_"))
    if not arch:
        raise InputError(f"{name!r} is not an architecture, such as 'sm_90' or 'compute_90'.")
    return arch


def _link_steps(request: Request) -> list[Step]:
    """Plan a request that has no source."""
    named = [] if request.load else [name for name in request.archs if name != "native"]
    steps = [Step(None, "cubin", True, _parse(name).as_real()) for name in named]
    return steps or [Step(None, "cubin", True, Arch(request.gpu.number) if request.gpu else None)]


def _single_run(request: Request, toolkit: Toolkit) -> Step | None:
    """Return a step that leaves the architectures to nvcc, or None if they have to be planned.

    nvcc gets what only it can settle (its default, ``native``), and fatbins that need no link.
    """
    options = request.options
    name = request.archs[0] if request.archs else None
    several = options.has("-gencode") or "," in (options.code or "") or name in _ALL
    if request.listed or (several and request.link):
        return None
    if name is None and request.gpu:
        name = str(_default_arch(request, toolkit))
    output: Target = "fatbin" if several and request.load else request.target

    if request.link or request.lto:
        names_an_arch = parse_arch(name) or parse_arch(options.code)
        if names_an_arch or (request.target == "fatbin" and not several):
            return None
        if request.lto and output == "cubin":
            output = "ltoir"
    else:
        names_one_arch = parse_arch(name) and (options.code is None or parse_arch(options.code))
        if names_one_arch and not several and output != "fatbin":
            return None
    return Step(name, output, request.link, code=options.code, gencode=True)


def _default_arch(request: Request, toolkit: Toolkit) -> Arch:
    """Return the GPU's architecture, or the newest virtual one that the *toolkit* has for it."""
    if not request.gpu:  # as nvcc does
        return Arch(min((number for number in toolkit.archs if number >= 52), default=52))
    gpu = request.gpu.number
    if toolkit.knows(gpu):
        return Arch(gpu)
    if gpu < toolkit.archs[0]:
        raise CompileError(unknown_arch(f"sm_{gpu}", toolkit))
    return Arch(max(number for number in toolkit.archs if number < gpu), virtual=True)


def _gencodes(request: Request, toolkit: Toolkit) -> list[Gencode]:
    """Return all that the options and the architectures ask for, and at least one."""
    found = []
    for value in request.options.values("-gencode"):
        arch = re.search(r"arch=(\w+)", value)
        found += _pairs(_parse(arch[1] if arch else value), re.sub(r"arch=\w+|code=", "", value))
    for name in request.archs or ([] if found else ["native"]):
        if name in _ALL and not request.load:
            found += [(arch, arch) for arch in _all_archs(name, toolkit)]
        elif name in ("native", *_ALL):
            found += _pairs(_default_arch(request, toolkit), request.options.code)
        else:
            found += _pairs(_parse(name), request.options.code)
    return found


def _pairs(arch: Arch, codes: str | None) -> list[Gencode]:
    names = re.findall(r"\w+", codes) if codes else []
    return [(arch, _parse(name)) for name in names] or [(arch, arch)]


def _all_archs(name: str, toolkit: Toolkit) -> list[Arch]:
    """Return what nvcc builds for ``all`` or ``all-major``."""
    majors = [number for number in toolkit.archs if number % 10 == 0 or number == toolkit.archs[0]]
    real = [Arch(number) for number in (toolkit.archs if name == "all" else majors)]
    return real + [Arch(number, virtual=True) for number in majors[-1:]]


def _step_for_gpu(request: Request, compiler: Compiler, gpu: Gpu) -> Step:
    """Plan code that is about to be loaded. That of an earlier generation goes through PTX."""
    def rank(gencode: Gencode) -> tuple[bool, bool, bool, Gencode]:
        """Prefer what runs on the GPU, then what can through PTX, machine code, and the newest."""
        _, code = gencode
        return (code.runs_on(gpu.number), code.as_virtual().runs_on(gpu.number),
                not code.virtual, gencode)

    arch, code = max(_gencodes(request, compiler.toolkit), key=rank)
    if arch == code and code.number < gpu.number and not code.runs_on(gpu.number):
        if code.suffix:
            raise CompileError(f"code for {code} cannot run on this GPU (sm_{gpu.number}), even "
                               f"through PTX. Leave arch out, or pass arch='sm_{code.number}'.")
        code = code.as_virtual()
    if not (code.virtual and code.runs_on(gpu.number)):
        return _step(request, compiler, arch, code)

    toolkit, lto = compiler.toolkit, request.lto
    if lto and not toolkit.knows(gpu.number):
        log.warn(f"link-time optimisation is off: this {toolkit.name} does not know "
                 f"sm_{gpu.number}.")
        lto = False
    # The driver finishes PTX as it loads it, but only its own versions, and with no options.
    link = (request.link or toolkit.version > gpu.driver
            or request.options.has("-maxrregcount", "-Xptxas", "-lineinfo", "-G"))
    return Step(str(arch.as_virtual()), "ltoir" if lto else "ptx", link,
                Arch(gpu.number, code.suffix))


def _step(request: Request, compiler: Compiler, arch: Arch, code: Arch) -> Step:
    """Plan exactly what that :data:`Gencode` asks for."""
    link = request.link
    final = code.as_real() if link else code
    if request.lto and request.target != "ptx":
        return Step(str(arch.as_virtual()), "ltoir", link, final)
    if final.virtual or request.target == "ptx":
        return Step(str(arch.as_virtual()), "ptx", link, final)
    if arch.as_real() == final:
        return Step(str(final), "cubin", link, final)
    if compiler.takes_gencode:
        return Step(str(arch), "cubin", link, final, code=str(final))
    # The compiler cannot compile for one architecture and generate for another, but a linker can.
    return Step(str(arch.as_virtual()), "ptx", link or not request.relocatable, final)
