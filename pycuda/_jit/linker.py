"""What the three linkers have in common, and the choice between them."""
from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from pycuda._errors import LinkError
from pycuda._jit.target import version_text


if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Iterator, Sequence

    from pycuda._jit.code import Code
    from pycuda._jit.options import Options
    from pycuda._jit.target import Arch, Version


class Task(NamedTuple):
    inputs: tuple[Code, ...]
    arch: Arch
    lto: bool
    options: Options
    #: Whether every input comes straight from our compiler, and so will not crash a linker.
    trusted: bool = False
    keep: bool = False

    def file_names(self) -> list[str]:
        """Name the inputs for a linker. nvlink goes by the suffix, and knows cudadevrt by name."""
        suffixes = {"object": "o", "archive": "a"}
        return [f"pycuda{index}_{'cudadevrt' if code.label == 'cudadevrt' else 'input'}."
                + suffixes.get(code.kind, code.kind) for index, code in enumerate(self.inputs)]


class Outcome(NamedTuple):
    image: bytes | None  # None after an error
    log: str
    command: Sequence[str] = ()


class Linker(NamedTuple):
    name: str
    version: Version
    archs: tuple[int, ...]  # empty if it does not say
    lto: bool
    run: Callable[[Task], Outcome]


def choose(task: Task, candidates: Iterable[Linker]) -> Iterator[Linker]:
    """Yield the *candidates* that can take the task, as far as its inputs tell.

    Asked for one more than there is, it raises :exc:`LinkError` with each one's reason.
    """
    newest = max(task.inputs, key=lambda code: code.toolkit)
    reasons = []
    for linker in candidates:
        name = f"{linker.name} (CUDA {version_text(linker.version)})"
        if task.lto and not linker.lto:
            reasons.append(f"{name} cannot optimise at link time")
        elif newest.toolkit > linker.version:
            reasons.append(f"{name} is older than {newest.label} "
                           f"(CUDA {version_text(newest.toolkit)})")
        elif linker.archs and task.arch.number not in linker.archs:
            reasons.append(f"{name} cannot link for {task.arch}")
        else:
            yield linker
            reasons.append(f"{name} refused an input that is too new for it, or the architecture")
    raise LinkError(
        f"no linker can take these inputs: {'; '.join(reasons) or 'none was found'}.\n"
        "Rebuild the inputs with the toolkit at hand, update the driver, or install a linker as "
        "new as the inputs: 'pip install --upgrade nvidia-nvjitlink' needs no newer driver.")


def math_settings(options: Options) -> dict[str, int]:
    """Return the floating-point settings, which LTO applies only at link time."""
    fast = options.has("-use_fast_math")
    defaults = {"ftz": fast, "prec-div": not fast, "prec-sqrt": not fast, "fmad": True}
    return {name: int((options.values(f"-{name}") or [str(default).lower()])[-1] == "true")
            for name, default in defaults.items()}


def lto_settings(options: Options) -> str:
    """Return :func:`math_settings` as a fatbin records them."""
    return "".join(f"-{name.replace('-', '_')}={value} "
                   for name, value in math_settings(options).items())
