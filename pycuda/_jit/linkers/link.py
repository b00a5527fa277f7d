"""Links units into an image. Linkers skip bad input silently, so this checks before and after."""
from __future__ import annotations

import functools
import re
from collections.abc import Callable, Iterable, Sequence

from pycuda._errors import LinkError
from pycuda._jit.base import workers
from pycuda._jit.base.arch import Arch
from pycuda._jit.base.log import undefined_symbols
from pycuda._jit.base.options import Options
from pycuda._jit.binary import symbols
from pycuda._jit.binary.image import Code, identify
from pycuda._jit.binary.symbols import Symbol
from pycuda._jit.cxx import demangle
from pycuda._jit.linkers import advice, child_launches, driver, nvjitlink, nvlink
from pycuda._jit.linkers.interface import FILE_NAME, Linked, LinkJob, usable_kinds
from pycuda._jit.toolkit import choice
from pycuda._jit.toolkit.describe import Toolkit


_TRY_ANOTHER = re.compile(
    r"newer than toolkit|Unsupported \.version|unsupported (ptx|toolchain)|elfLink nvvm error"
    r"|bad input|library load error|(unknown|unrecognized|unsupported).{0,20}arch|does not take"
    r"|may need newer version", re.IGNORECASE)

# With -G, this is said of all PTX that was written without it, such as ours.
_NO_DEBUG_INFO = re.compile(r"ptxas warning : +\.debug_\w+ section not found\r?\n")

# Options of nvlink that make it read no file.
_READS_NO_FILE = re.compile(
    r"--?(v|verbose|w|disable-warnings|Werror|warning-as-error|g|debug|disable-infos|report-arch"
    r"|suppress-[a-z-]+|dump-callgraph[a-z-]*|preserve-relocs|extra-warnings|extrawarn"
    r"|(maxrregcount|split-compile|kernels-used|variables-used)(=.*)?)|\d+")


def settle_arch(inputs: Sequence[Code], wanted: Arch | None) -> Arch:
    """Return the architecture to link for: as *wanted*, or else the newest that an input needs."""
    pieces = [arch for code in inputs for _, arch in code.pieces]
    if wanted is None:
        if not pieces:
            raise LinkError("these inputs do not say which GPU they are for: pass arch.")
        wanted = Arch(max(min(arch.number for _, arch in code.pieces)
                          for code in inputs if code.pieces))
    # Code with the instructions of one GPU, or of its family, can be finished only as such.
    suffixes = {arch.suffix for arch in pieces
                if arch.runs_on(wanted.number) and (arch.virtual or arch.suffix == "a")}
    return Arch(wanted.number, min({wanted.suffix, *suffixes} - {""}, default=""))


def needs_lto(inputs: Sequence[Code], arch: Arch, asked: bool) -> bool:
    """Whether an input has nothing but LTO-IR for *arch*, or has some and LTO was *asked* for."""
    kinds = [usable_kinds(code, arch) for code in inputs]
    return any(kind == {"ltoir"} or (asked and "ltoir" in kind) for kind in kinds)


def may_read_other_files(options: Options) -> bool:
    """Whether ``-Xnvlink`` may name a library or another file, which no cache entry can watch."""
    return not all(_READS_NO_FILE.fullmatch(word) for word in options.passed_on("-Xnvlink"))


def link(job: LinkJob, candidates: Iterable[Toolkit], runtime: Callable[[], Code]
         ) -> tuple[Code, str]:
    """Return the image and the log. *runtime* gives ``cudadevrt``, and is called only on need."""
    tables = [symbols.read(code, job.arch.number) or [] for code in job.inputs]
    _check_inputs(job, tables)

    defined = {symbol.name for table in tables for symbol in table if symbol.linkage != "undefined"}
    needed = {name for table in tables for name in symbols.needed(table)} - defined
    needs_runtime = any(map(symbols.FROM_RUNTIME.match, needed))
    runtime = functools.cache(runtime)
    newest = max([*job.inputs, *([runtime()] if needs_runtime else [])], key=lambda c: c.toolkit)

    need = choice.Need(job.gpu, (job.arch.number,), newest.toolkit, newest.label)
    refusals = []
    for linker, objection in choice.choose(candidates, need):
        if not objection:
            linked = _link_with(linker, job, runtime, needs_runtime)
            if linked.image and not undefined_symbols(linked.log):
                image = identify(linked.image, f"the output of {linker.name}")
                _check_image(image, job.inputs, tables)
                return image, linked.log
            if not _TRY_ANOTHER.search(linked.log):
                raise advice.link_error(linked, job.inputs)
        refusals.append((linker, objection or advice.too_new(job, linked.log)))
    raise advice.no_linker(job, refusals)


def _link_with(linker: Toolkit, job: LinkJob, runtime: Callable[[], Code], needs_runtime: bool
               ) -> Linked:
    """Link with one *linker*, and with the device runtime if the code needs it."""
    if not needs_runtime:
        linked = _optimise_and_link(linker, job)
        if not _lacks_runtime(linked.log):  # opaque code shows that only now
            return linked
    if not usable_kinds(runtime(), job.arch):
        raise LinkError(f"the device runtime, cudadevrt, has no code for {job.arch}, only for "
                        f"{runtime().arch_names}. Use the toolkit that was made for this GPU.")
    job, notes = _with_checked_launches(linker, job)
    linked = _optimise_and_link(linker, job._replace(inputs=(*job.inputs, runtime())))
    return linked._replace(log=linked.log + notes)


def _lto_groups(job: LinkJob) -> list[list[Code]]:
    """Return the inputs that LTO takes, by their floating-point settings. The largest is last."""
    groups: dict[str, list[Code]] = {}
    for code in filter(job.optimises, job.inputs):
        groups.setdefault(job.math_of(code), []).append(code)
    return sorted(groups.values(), key=lambda group: sum(len(code.data) for code in group))


def _optimise_and_link(linker: Toolkit, job: LinkJob) -> Linked:
    """LTO has one set of floating-point settings, so inputs with others are optimised first."""
    for group in _lto_groups(job)[:-1]:
        linked = run(linker, job._replace(inputs=tuple(group), partial=True))
        if not linked.image:
            return linked
        job = _replaced(job, group, _as_unit(linked.image, group))

    linked = run(linker, job)
    if job.lto and "Undefined reference" in linked.log and not _lacks_runtime(linked.log):
        # LTO may have dropped a function that only inputs without LTO-IR call.
        again = run(linker, job._replace(keep_functions=True))
        return again if again.image or _lacks_runtime(again.log) else linked
    return linked


def _with_checked_launches(linker: Toolkit, job: LinkJob) -> tuple[LinkJob, str]:
    """Return the *job* with the checks of :mod:`child_launches`, and a warning or nothing.

    A partial link makes opaque inputs readable. Those with LTO-IR go through it together, so that
    they are still optimised as one, unless one of them asks for its errors.
    """
    groups = _lto_groups(job) + [[code] for code in job.inputs if not job.optimises(code)]
    notes, extra = "", set()
    while groups:
        group = groups.pop()
        unit, lto = group[0], job.optimises(group[0])
        if lto or not child_launches.is_readable(unit):
            image = run(linker, job._replace(inputs=tuple(group), lto=lto, partial=True)).image
            if not image:
                notes += (f"{linker.name} cannot unpack {unit.label}, so if a kernel there fails "
                          "to launch another, that is not reported.\n")
                continue
            unit = _as_unit(image, group)
        if checked := child_launches.checked(unit, job.arch.number):
            job = _replaced(job, group, checked[0])
            extra.add(job.assemble(job, checked[1]) if job.assemble else checked[1])
        elif len(group) > 1:  # of which one may ask for its errors, and another not
            groups += [[code] for code in group]
    return job._replace(inputs=(*job.inputs, *extra)), notes


def _as_unit(data: bytes, group: list[Code]) -> Code:
    return identify(data, " and ".join(code.label for code in group))


def _replaced(job: LinkJob, group: list[Code], unit: Code) -> LinkJob:
    """Put *unit* in the place of the inputs in *group*."""
    inputs = tuple(unit if code is group[0] else code
                   for code in job.inputs if code is group[0] or code not in group)
    return job._replace(inputs=inputs, lto=any(map(job.optimises, inputs)))


def run(linker: Toolkit, job: LinkJob) -> Linked:
    """Run the *linker* once. In its log, the inputs go by their labels."""
    with workers.slots():
        if linker.name == "nvlink":
            linked = nvlink.run(linker, job)
        elif linker.name == "nvJitLink":
            linked = nvjitlink.run(linker, job)
        else:
            linked = driver.run(job)
    log = _NO_DEBUG_INFO.sub("", linked.log)
    return linked._replace(log=FILE_NAME.sub(lambda name: job.inputs[int(name[1])].label, log))


def _lacks_runtime(log: str) -> bool:
    return any(symbols.FROM_RUNTIME.match(name) for name, _ in undefined_symbols(log))


def _check_inputs(job: LinkJob, tables: list[list[Symbol]]) -> None:
    faults = []
    owners: dict[str, str] = {}
    for code, table in zip(job.inputs, tables, strict=True):
        if not usable_kinds(code, job.arch):
            faults.append(
                f"{code.label} is for the architecture {code.arch_names}, and this link is for "
                f"{job.arch}. Rebuild it for {job.arch}, or pass a matching arch.")
        if code.relocatable is False:
            faults.append(f"{code.label} is a finished image, which cannot be linked again. "
                          "Build it with relocatable=True or 'nvcc -dc'.")
        if job.optimises(code) and len(code.math) > 1:
            faults.append(f"{code.label} holds LTO-IR with different floating-point options. Build "
                          "all of it with the same, or pass its objects one by one.")
        for name in dict.fromkeys(symbol.name for symbol in table if symbol.linkage == "global"):
            if name in owners:
                faults.append(advice.duplicate(name, [owners[name], code.label]))
            owners.setdefault(name, code.label)
    if faults:
        raise LinkError("\n".join(["linking failed", *faults]))


def _check_image(image: Code, inputs: Sequence[Code], tables: list[list[Symbol]]) -> None:
    for code, table in zip(inputs, tables, strict=True):
        for name, kind, linkage in table:
            if kind == "kernel" and linkage == "global" and name.encode() + b"\0" not in image.data:
                raise LinkError(f"the linker left out the kernel {demangle.readable(name)} of "
                                f"{code.label}, which may be damaged.")
