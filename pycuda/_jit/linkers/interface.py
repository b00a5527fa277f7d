"""What the three linkers are given, and what they return."""
from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from pycuda._jit.base.arch import Arch, Gpu
from pycuda._jit.base.driver import Connection
from pycuda._jit.base.options import Options
from pycuda._jit.binary.image import Code


#: Matches each of :meth:`LinkJob.file_names`. Its first group is the input's index.
FILE_NAME = re.compile(r"pycuda(\d+)_(?:input|cudadevrt)\.\w+")


def usable_kinds(code: Code, arch: Arch) -> set[str]:
    """Return the kinds of code inside that can be linked for *arch*."""
    if not code.pieces:
        return {code.kind}
    return {kind for kind, own in code.pieces if own.runs_on(arch.number)}


class LinkJob(NamedTuple):
    inputs: tuple[Code, ...]
    arch: Arch
    lto: bool
    options: Options
    environment: Mapping[str, str]  # for a linker that runs as a child process
    #: Whether every input comes straight from our compiler, and so will not crash a linker.
    trusted: bool = False
    keep: bool = False  # the linker's folder
    gpu: Gpu | None = None  # whose driver has to load the image
    connection: Connection | None = None  # to that driver
    #: Whether LTO has to keep the functions that no LTO-IR calls. nvlink knows that by itself.
    keep_functions: bool = False
    #: Whether to leave the link unfinished, and give one readable unit: a cubin or PTX.
    partial: bool = False
    #: Gives the unit to link in place of the PTX that checks launches from a kernel.
    assemble: Callable[[LinkJob, Code], Code] | None = None

    def optimises(self, code: Code) -> bool:
        """Whether the linker takes the LTO-IR of this input."""
        return self.lto and "ltoir" in usable_kinds(code, self.arch)

    def math_of(self, code: Code) -> str:
        """LTO-IR that does not say what it was compiled with gets the settings of the link."""
        return code.math[0] if code.math else lto_settings(self.options)

    def file_names(self) -> list[str]:
        """Name the inputs for a linker. nvlink goes by the suffix, and knows cudadevrt by name."""
        suffixes = {"object": "o", "archive": "a"}
        return [f"pycuda{index}_{'cudadevrt' if code.label == 'cudadevrt' else 'input'}."
                + suffixes.get(code.kind, code.kind) for index, code in enumerate(self.inputs)]


class Linked(NamedTuple):
    image: bytes | None  # None after an error
    log: str
    command: Sequence[str] = ()


def lto_settings(options: Options) -> str:
    """Return the floating-point settings, which LTO applies at link time, as in a fatbin."""
    fast = options.has("-use_fast_math")
    enabled = {"ftz": fast, "prec-div": not fast, "prec-sqrt": not fast, "fmad": True}
    for name in enabled:
        if values := options.values(f"-{name}"):
            enabled[name] = values[-1] == "true"
    return "".join(f"-{name.replace('-', '_')}={value:d} " for name, value in enabled.items())


def math_options(job: LinkJob) -> list[str]:
    """Return the floating-point settings that all LTO-IR of the *job* has, as NVVM's options."""
    math = next(job.math_of(code) for code in job.inputs if job.optimises(code))
    return math.replace("_", "-").replace("fmad", "fma").split()


def suffix_options(job: LinkJob) -> list[str]:
    """Return the options that tell NVVM the architecture's suffix, which CUDA 13.0 forgets."""
    return ["-Xnvvm=-Xllc", f"-Xnvvm=-mcpu={job.arch}"] if job.arch.suffix else []
