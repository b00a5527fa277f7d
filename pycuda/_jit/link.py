"""Links units into an image. Linkers skip bad input silently, so this checks before and after."""
from __future__ import annotations

import re
from typing import TYPE_CHECKING

from pycuda._errors import LinkError
from pycuda._jit import code as compiled, demangle, diagnostics, linker as linkers, symbols
from pycuda._jit.target import Arch


if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Sequence

    from pycuda._jit.code import Code
    from pycuda._jit.linker import Linker, Outcome, Task
    from pycuda._jit.symbols import Symbol

_TRY_ANOTHER = re.compile(
    r"newer than toolkit|Unsupported \.version|unsupported (ptx|toolchain)|elfLink nvvm error"
    r"|bad input|library load error|(unknown|unrecognized|unsupported).{0,20}arch|does not take",
    re.IGNORECASE)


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
    kinds = [_usable(code, arch) or {code.kind} for code in inputs]
    return any(kind == {"ltoir"} or (asked and "ltoir" in kind) for kind in kinds)


def link(task: Task, candidates: Iterable[Linker], runtime: Callable[[], Code]) -> tuple[Code, str]:
    """Return the image and the log. *runtime* gives ``cudadevrt``, and is called only on need."""
    given = task.inputs
    tables = [symbols.read(code, task.arch.number) or [] for code in given]
    _check_inputs(task, tables)

    defined = {symbol.name for table in tables for symbol in table if symbol.linkage != "undefined"}
    needed = {name for table in tables for name in symbols.needed(table)} - defined
    if any(map(symbols.FROM_RUNTIME.match, needed)):
        task = task._replace(inputs=(*given, runtime()))

    for linker in linkers.choose(task, candidates):
        outcome = _run(linker, task)
        # Whether opaque code needs the runtime shows only now.
        if task.inputs is given and any(
                symbols.FROM_RUNTIME.match(name) for name, _ in diagnostics.undefined(outcome.log)):
            task = task._replace(inputs=(*given, runtime()))
            outcome = _run(linker, task)
        if outcome.image or not _TRY_ANOTHER.search(outcome.log):
            break

    if not outcome.image or diagnostics.undefined(outcome.log):
        raise diagnostics.link_error(outcome.log, outcome.command, given)
    image = compiled.identify(outcome.image, f"the output of {linker.name}")
    _check_image(image, given, tables)
    return image, outcome.log


def _run(linker: Linker, task: Task) -> Outcome:
    outcome = linker.run(task)
    return outcome._replace(log=re.sub(
        r"pycuda(\d+)_(input|cudadevrt)\.\w+", lambda name: task.inputs[int(name[1])].label,
        outcome.log))


def _check_inputs(task: Task, tables: list[list[Symbol]]) -> None:
    faults = []
    owners: dict[str, str] = {}
    for code, table in zip(task.inputs, tables, strict=True):
        if code.pieces and not _usable(code, task.arch):
            faults.append(
                f"{code.label} is for the architecture {code.arch_names}, and this link is for "
                f"{task.arch}. Rebuild it for {task.arch}, or pass a matching arch.")
        if code.relocatable is False:
            faults.append(f"{code.label} is a finished image, which cannot be linked again. "
                          "Build it with relocatable=True or 'nvcc -dc'.")
        for name in dict.fromkeys(symbol.name for symbol in table if symbol.linkage == "global"):
            if name in owners:
                faults.append(diagnostics.duplicate(name, owners[name], code.label))
            owners.setdefault(name, code.label)
    if faults:
        raise LinkError("\n".join(["linking failed", *faults]))


def _check_image(image: Code, inputs: Sequence[Code], tables: list[list[Symbol]]) -> None:
    for code, table in zip(inputs, tables, strict=True):
        for name, kind, linkage in table:
            if kind == "kernel" and linkage == "global" and name.encode() + b"\0" not in image.data:
                raise LinkError(f"the linker left out the kernel {demangle.readable(name)} of "
                                f"{code.label}, which may be damaged.")
