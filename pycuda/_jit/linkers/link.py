"""Links units into an image. Linkers skip bad input silently, so this checks before and after."""
from __future__ import annotations

import re
from typing import TYPE_CHECKING

from pycuda._errors import LinkError
from pycuda._jit.base import workers
from pycuda._jit.base.arch import Arch
from pycuda._jit.base.log import undefined_symbols
from pycuda._jit.binary import symbols
from pycuda._jit.binary.image import identify
from pycuda._jit.cxx import demangle
from pycuda._jit.linkers import advice
from pycuda._jit.linkers.interface import FILE_NAME
from pycuda._jit.toolkit import choice


if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Sequence

    from pycuda._jit.base.options import Options
    from pycuda._jit.binary.image import Code
    from pycuda._jit.binary.symbols import Symbol
    from pycuda._jit.linkers.interface import Linked, Linker, LinkJob

_TRY_ANOTHER = re.compile(
    r"newer than toolkit|Unsupported \.version|unsupported (ptx|toolchain)|elfLink nvvm error"
    r"|bad input|library load error|(unknown|unrecognized|unsupported).{0,20}arch|does not take",
    re.IGNORECASE)

# Options of nvlink that make it read no file.
_READS_NO_FILE = re.compile(
    r"--?(v|verbose|w|disable-warnings|Werror|warning-as-error|g|debug|disable-infos|report-arch"
    r"|suppress-[a-z-]+|dump-callgraph[a-z-]*|preserve-relocs|extra-warnings|extrawarn"
    r"|(maxrregcount|split-compile|kernels-used|variables-used)(=.*)?)|\d+")


def _usable(code: Code, arch: Arch) -> set[str]:
    """Return the kinds of code inside that can be linked for *arch*."""
    return {kind for kind, own in code.pieces if own.runs_on(arch.number)}


def settle_arch(inputs: Sequence[Code], wanted: Arch | None) -> Arch:
    """Return the architecture to link for: as *wanted*, or else the newest that an input needs."""
    pieces = [arch for code in inputs for _, arch in code.pieces]
    if wanted is None:
        if not pieces:
            raise LinkError("these inputs do not say which GPU they are for: pass arch.")
        wanted = Arch(max(min(arch.number for _, arch in code.pieces)
                          for code in inputs if code.pieces))
    specific = any(arch.as_real() == Arch(wanted.number, "a") for arch in pieces)
    return Arch(wanted.number, "a") if specific else wanted.as_real()


def needs_lto(inputs: Sequence[Code], arch: Arch, asked: bool) -> bool:
    """Whether an input has nothing but LTO-IR for *arch*, or has some and LTO was *asked* for."""
    kinds = [_usable(code, arch) or {code.kind} for code in inputs]
    return any(kind == {"ltoir"} or (asked and "ltoir" in kind) for kind in kinds)


def may_read_other_files(options: Options) -> bool:
    """Whether ``-Xnvlink`` may name a library or another file, which no cache entry can watch."""
    return not all(_READS_NO_FILE.fullmatch(word) for word in options.passed_on("-Xnvlink"))


def link(job: LinkJob, candidates: Iterable[Linker], runtime: Callable[[], Code]
         ) -> tuple[Code, str]:
    """Return the image and the log. *runtime* gives ``cudadevrt``, and is called only on need.

    Every repetition of a link is here: with the runtime, with the functions that LTO dropped
    although inputs without LTO-IR call them, and with the next linker.
    """
    given = job.inputs
    tables = [symbols.read(code, job.arch.number) or [] for code in given]
    _check_inputs(job, tables)

    defined = {symbol.name for table in tables for symbol in table if symbol.linkage != "undefined"}
    needed = {name for table in tables for name in symbols.needed(table)} - defined
    if any(map(symbols.FROM_RUNTIME.match, needed)):
        job = job._replace(inputs=(*given, runtime()))

    newest = max(job.inputs, key=lambda code: code.toolkit)
    need = choice.Need(job.gpu, (job.arch.number,), newest.toolkit, newest.label)
    refusals = []
    for linker, objection in choice.choose(candidates, need):
        if objection:
            refusals.append((linker, objection))
            continue
        linked = _run(linker, job)
        if job.inputs is given and _lacks_runtime(linked.log):  # opaque code shows that only now
            job = job._replace(inputs=(*given, runtime()))
            linked = _run(linker, job)
        if job.lto and "Undefined reference" in linked.log:
            again = _run(linker, job._replace(keep_functions=True))
            linked = again if again.image else linked
        if linked.image and not undefined_symbols(linked.log):
            image = identify(linked.image, f"the output of {linker.name}")
            _check_image(image, given, tables)
            return image, linked.log
        if not _TRY_ANOTHER.search(linked.log):
            raise _error(job, linked, given)
        refusals.append((linker, "refused an input that is too new for it, or the architecture"))
    raise advice.no_linker(job, refusals)


def _run(linker: Linker, job: LinkJob) -> Linked:
    """Run the *linker* once. In its log, the inputs go by their labels."""
    with workers.slots():
        linked = linker.run(job)
    return linked._replace(
        log=FILE_NAME.sub(lambda name: job.inputs[int(name[1])].label, linked.log))


def _lacks_runtime(log: str) -> bool:
    return any(symbols.FROM_RUNTIME.match(name) for name, _ in undefined_symbols(log))


def _error(job: LinkJob, linked: Linked, given: Sequence[Code]) -> LinkError:
    """Explain the failure of *job*, whose inputs are the *given* ones and perhaps the runtime."""
    runtime = job.inputs[-1]
    if runtime not in given and _lacks_runtime(linked.log) and not _usable(runtime, job.arch):
        return LinkError(
            f"the device runtime, cudadevrt, has no code for {job.arch}, only for "
            f"{runtime.arch_names}. Use the toolkit that was made for this GPU.",
            linked.command, stderr=linked.log)
    return advice.link_error(linked, given)


def _check_inputs(job: LinkJob, tables: list[list[Symbol]]) -> None:
    faults = []
    owners: dict[str, str] = {}
    for code, table in zip(job.inputs, tables, strict=True):
        if code.pieces and not _usable(code, job.arch):
            faults.append(
                f"{code.label} is for the architecture {code.arch_names}, and this link is for "
                f"{job.arch}. Rebuild it for {job.arch}, or pass a matching arch.")
        if code.relocatable is False:
            faults.append(f"{code.label} is a finished image, which cannot be linked again. "
                          "Build it with relocatable=True or 'nvcc -dc'.")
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
