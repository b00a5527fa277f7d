"""Adds the input's name, the likely cause and the way out to a compiler's error."""
from __future__ import annotations

import re

from pycuda._errors import CompileError, LinkError
from pycuda._jit.base.arch import parse_arch, version_text
from pycuda._jit.base.log import NO_HOST_LIBRARY, PASS_THE_FILE, undefined_symbols
from pycuda._jit.compilers.interface import Compiler, Failure
from pycuda._jit.cxx import demangle
from pycuda._jit.toolkit.describe import Toolkit


#: Patterns for the names of the system's headers, and of CUDA's.
HOST_HEADER = (r"(?:[a-z_]+|(?:bits|sys|linux)/.*|(?:complex|ctype|dlfcn|errno|fcntl|fenv|\w*intrin"
               r"|locale|malloc|omp|pthread|setjmp|signal|strings|unistd|wchar|wctype|windows)\.h)")
CUDA_HEADER = r"(?:(?:cuda|cub|thrust|crt|nv)/.*|(?:cuda|cuComplex|cooperative_groups|mma)[_./].*)"
_LIBRARY_HEADER = rf'(?!{HOST_HEADER}[":])'  # a user's may be named like CUDA's

# Patterns for the log of either compiler, each with its advice.
_ADVICE = [
    (r"requires separate compilation mode|device-side kernel launch",
     "A kernel that launches a kernel has to be linked: pass relocatable=True."),
    # NVRTC says the same about such a call in host code, which it refuses as not for "JIT mode".
    (r"\A(?![\s\S]*JIT mode)[\s\S]*error.*\bcuda(Device|Thread|Stream)Synchronize\b",
     ("Since CUDA 12, a kernel cannot wait for the kernels that it launched. Move the work that "
      "follows into another kernel, and launch that with <<<grid, block, 0, "
      "cudaStreamTailLaunch>>>: it starts when the others have finished.")),
    (r"calling a __host__ function",
     ("Device code can only call __device__ functions, and include_dirs only finds headers: it "
      f"compiles nothing. {NO_HOST_LIBRARY}")),
    (rf'open source file "{_LIBRARY_HEADER}|fatal error: {_LIBRARY_HEADER}.*: No such file',
     ("A header was not found. Install its library, and pass the folder that its name starts from "
      "in include_dirs.")),
    (r"name_expressions.*error.*(cannot determine which instance|argument list)",
     ("Name a template with its arguments, as in 'total<256>', and an overloaded kernel with its "
      "parameter types, as in 'scale(float*, int)'."))]


def advise(failure: Failure, label: str, compiler: Compiler, arch: str | None) -> CompileError:
    """Return the error for the *failure* of *compiler* on the input *label*."""
    log = failure.log
    lines = [f"{compiler.toolkit.name} compilation of {label} failed{failure.reason}"]
    lines += [advice for pattern, advice in [*_ADVICE, *compiler.advice] if re.search(pattern, log)]

    if refused := re.search(
            r"(?:Unsupported gpu architecture|Value(?= '(?:sm|compute)_)) '(\w+)'"
            r"|invalid value for --gpu-arch", log):
        lines.append(unknown_arch(refused[1] or str(arch), compiler.toolkit))
    if missing := undefined_symbols(log):
        names = ", ".join(demangle.readable(symbol) for symbol, _ in missing)
        lines.append(f"{label} uses {names}, which it does not define. That takes separate "
                     f"compilation (relocatable=True) and a link. {PASS_THE_FILE}")
    kind = LinkError if missing else CompileError
    return kind("\n".join(lines), failure.command, failure.stdout, failure.stderr)


def unknown_arch(name: str, toolkit: Toolkit) -> str:
    """Say why the *toolkit* cannot compile for the architecture *name*, and what to do."""
    arch = parse_arch(name)
    compiler = f"{toolkit.name} {version_text(toolkit.version)}"
    if arch and toolkit.archs and arch.number < toolkit.archs[0]:
        return (f"{compiler} has dropped {name}: the oldest that it supports is "
                f"compute_{toolkit.archs[0]}. Leave arch out to build for the GPU at hand, or use "
                "an older toolkit for a GPU that old.")
    message = f"{compiler} does not know {name}"
    if toolkit.archs:
        message += "; it knows " + ", ".join(f"sm_{number}" for number in toolkit.archs)
    return (f"{message}. Use a newer toolkit, or leave arch out: a newer GPU then runs the code "
            "through PTX.")
