"""Decides, from a request and a compiler's abilities, what to compile and link for which GPU."""
from __future__ import annotations

import re
from typing import TYPE_CHECKING, NamedTuple

from pycuda._errors import CompileError, InputError
from pycuda._jit import diagnostics, target
from pycuda._jit.target import Arch


if TYPE_CHECKING:
    from pycuda._jit.request import Request
    from pycuda._jit.toolkit import Toolkit

#: The architecture that the source sees, and that of the code to generate.
Wish = tuple[Arch, Arch]


class Step(NamedTuple):
    """Gives one image, or one piece of a fatbin."""

    arch: str | None  # None for nvcc's default
    output: str  # what each source is compiled to
    link: bool = False
    #: What the result is for. None leaves that to nvcc, and to what the inputs are for.
    final: Arch | None = None
    code: str | None = None  # nvcc's -code
    gencode: bool = False  # the options' -gencode go to nvcc


class Plan(NamedTuple):
    steps: tuple[Step, ...]
    pack: bool = False  # into a fatbin


def make(request: Request, toolkit: Toolkit | None) -> Plan:
    """*toolkit* is None if all inputs are compiled already."""
    if request.listed and len(request.archs) > 1 and not (
            request.load or request.target == "fatbin"):
        raise InputError("a list of architectures needs target='fatbin'.")
    if not toolkit:
        return _link_only(request)
    if step := _left_to_nvcc(request, toolkit):
        return Plan((step,))

    wishes = _wishes(request, toolkit)
    if request.load and request.gpu:
        gpu = request.gpu.number
        wishes = [max(wishes, key=lambda wish: (
            wish[1].runs_on(gpu), wish[1].as_virtual().runs_on(gpu), not wish[1].virtual, wish))]
    elif request.target == "fatbin" and len(wishes) == 1 and not (
            request.listed or request.link or request.options.code):
        arch, code = wishes[0]  # nvcc would add the PTX
        steps = [_step(request, toolkit, arch, code), Step(
            str(arch.as_virtual()), "ptx", final=arch.as_virtual())]
        return Plan(tuple(dict.fromkeys(steps)), pack=True)

    steps = list(dict.fromkeys(_step(request, toolkit, *wish) for wish in wishes))
    if len(steps) > 1 and request.target != "fatbin":
        raise InputError("code for several architectures needs target='fatbin'.")
    return Plan(tuple(steps), pack=request.target == "fatbin")


def _parse(name: str) -> Arch:
    arch = target.parse(name.replace("lto_", "sm_"))
    if not arch:
        raise InputError(f"{name!r} is not an architecture, such as 'sm_90' or 'compute_90'.")
    return arch


def _link_only(request: Request) -> Plan:
    names = [] if request.load else [name for name in request.archs if name != "native"]
    archs = [_parse(name).as_real() for name in names]
    if request.gpu and not archs:
        archs = [Arch(request.gpu.number)]
    finals: list[Arch | None] = [*dict.fromkeys(archs)] or [None]
    return Plan(tuple(Step(None, "cubin", True, final) for final in finals),
                pack=request.target == "fatbin")


def _left_to_nvcc(request: Request, toolkit: Toolkit) -> Step | None:
    """Where nvcc settles the architectures in one run, let it."""
    options = request.options
    if toolkit.backend != "nvcc" or request.listed:
        return None
    name = request.archs[0] if request.archs else None
    several = options.has("-gencode") or "," in (options.code or "") or name in ("all", "all-major")
    if several and request.link:
        return None
    if name is None and request.gpu:
        name = str(_default(request, toolkit))

    output = "fatbin" if several and request.load else request.target
    if request.link or request.lto:
        if target.parse(name) or target.parse(options.code) or (
                request.target == "fatbin" and not several):
            return None
        output = ("ltoir" if request.lto else "cubin") if output == "cubin" else output
    elif not several and output != "fatbin" and target.parse(name) and (
            options.code is None or target.parse(options.code)):
        return None
    return Step(name, output, request.link, code=options.code, gencode=True)


def _default(request: Request, toolkit: Toolkit) -> Arch:
    if not request.gpu:  # as nvcc does
        return Arch(min((number for number in toolkit.archs if number >= 52), default=52))
    gpu = request.gpu.number
    if toolkit.knows(gpu):
        return Arch(gpu)
    if gpu < toolkit.archs[0]:
        raise CompileError(diagnostics.unknown_arch(f"sm_{gpu}", toolkit))
    return Arch(max(number for number in toolkit.archs if number < gpu), virtual=True)


def _wishes(request: Request, toolkit: Toolkit) -> list[Wish]:
    def codes(arch: Arch, text: str | None) -> list[Wish]:
        if not text:
            return [(arch, arch)]
        return [(arch, _parse(name)) for name in re.findall(r"\w+", text)]

    wishes = []
    for value in request.options.values("-gencode"):
        arch = re.search(r"arch=(\w+)", value)
        wishes += codes(_parse(arch[1] if arch else value), re.sub(r"arch=\w+|code=", "", value))
    for name in request.archs or ([] if wishes else ["native"]):
        if name in ("all", "all-major") and not request.load:
            majors = [n for n in toolkit.archs if n % 10 == 0 or n == toolkit.archs[0]]
            archs = [*map(Arch, toolkit.archs if name == "all" else majors),
                     *(Arch(number, virtual=True) for number in majors[-1:])]
            wishes += zip(archs, archs, strict=True)
        else:
            default = name in ("native", "all", "all-major")
            wishes += codes(_default(request, toolkit) if default else _parse(name),
                            request.options.code)
    return wishes or codes(_default(request, toolkit), None)


def _step(request: Request, toolkit: Toolkit, arch: Arch, code: Arch) -> Step:
    gpu = request.gpu if request.load else None
    link, lto = request.link, request.lto and request.target != "ptx"

    if gpu and arch == code and code.number < gpu.number and not code.runs_on(gpu.number):
        if code.suffix:
            raise CompileError(f"code for {code} cannot run on this GPU (sm_{gpu.number}), even "
                               f"through PTX. Leave arch out, or pass arch='sm_{code.number}'.")
        code = code.as_virtual()

    if gpu and code.virtual and code.runs_on(gpu.number):
        # The driver finishes PTX as it loads it, but only its own versions, and with no options.
        link = (link or toolkit.version > gpu.driver
                or request.options.has("-maxrregcount", "-Xptxas", "-lineinfo", "-G"))
        if lto and not toolkit.knows(gpu.number):
            diagnostics.warn(f"link-time optimisation is off: this {toolkit.backend} does not "
                             f"know sm_{gpu.number}.")
            lto = False
        return Step(str(arch.as_virtual()), "ltoir" if lto else "ptx", link,
                    Arch(gpu.number, code.suffix))

    final = code.as_real() if link else code
    if lto or final.virtual or request.target == "ptx":
        return Step(str(arch.as_virtual()), "ltoir" if lto else "ptx", link, final)
    if arch.as_real() == final:
        return Step(str(final), "cubin", link, final)
    if toolkit.backend == "nvrtc":  # which cannot compile for one and generate for another
        return Step(str(arch.as_virtual()), "ptx", link or not request.relocatable, final)
    return Step(str(arch), "cubin", link, final, str(final))
