"""Turns what compilers and linkers say into errors that name the cause and the way out."""
from __future__ import annotations

import os
import re
import sys
import warnings
from typing import TYPE_CHECKING

from pycuda._errors import CompileError, LinkError
from pycuda._jit import demangle, symbols, target


if TYPE_CHECKING:
    from collections.abc import Sequence

    from pycuda._jit.code import Code
    from pycuda._jit.toolkit import Toolkit

_OUR_FILES = (os.path.dirname(__file__),
              os.path.join(os.path.dirname(os.path.dirname(__file__)), "compiler.py"))

_UNDEFINED = re.compile(
    r"(?:Undefined reference to|Unresolved extern (?:function|variable)) '([^']+)'(?: in '(.+)')?")
_DUPLICATE = re.compile(
    r"Multiple definition of '([^']+)' in '(.+)', first defined in '(.+)'"
    r"|Linking globals named '([^']+)': symbol multiply defined")
_PASS_THE_FILE = (
    "Pass the file that defines it as one more source, or its device library in libraries=[...]: "
    "include_dirs only finds headers, and compiles nothing. Device code cannot call a host "
    "library, such as LAPACKE.")

_COMPILE_ADVICE = [
    (r"requires separate compilation mode|device-side kernel launch",
     "A kernel that launches a kernel has to be linked: pass relocatable=True."),
    (r"error.*\bcuda(Device|Thread|Stream)Synchronize\b",
     ("Since CUDA 12, a kernel cannot wait for the kernels that it launched. Move the work that "
      "follows into another kernel, and launch that with <<<grid, block, 0, "
      "cudaStreamTailLaunch>>>: it starts when the others have finished.")),
    (r"calling a __host__ function|considered a host function",
     ("Device code can only call __device__ functions. It cannot call a host library, such as "
      "LAPACKE, and include_dirs only finds headers: it compiles nothing.")),
    (r"(name_expressions|__nv_name_map).*error.*(cannot determine which instance|argument list)",
     ("Name a template with its arguments, as in 'total<256>', and an overloaded kernel with its "
      "parameter types, as in 'scale(float*, int)'."))]
_NVRTC_ADVICE = [
    (r"(cannot|could not) open source file",
     ("NVRTC has no host headers, apart from the common parts of the C library. Use those of "
      "<cuda/std/...>, or pass backend='nvcc'. CUDA's own headers come with the extra 'cuda13' "
      "or 'cuda12' of this package.")),
    (r'identifier "(M_[A-Z_0-9]+|INFINITY|NAN|u?int\d+_t|\w+_M(AX|IN))" is undefined',
     "NVRTC includes nothing by itself: add <math.h>, <stdint.h>, <limits.h> or <float.h>."),
    (r"\(1\): error: unrecognized token\s+\ufeff",
     "NVRTC cannot read this header's byte order mark. Save the file without one.")]


def warn(message: str) -> None:
    """Warn at the line that called into :mod:`pycuda.compiler`."""
    level, frame = 1, sys._getframe()
    while frame.f_back and frame.f_code.co_filename.startswith(_OUR_FILES):
        level, frame = level + 1, frame.f_back
    warnings.warn(message, stacklevel=level)


def progress(message: str, *arguments: object) -> None:
    # A program that has not imported logging has no handler for this.
    if logging := sys.modules.get("logging"):
        logging.getLogger("pycuda.compiler").info(message, *arguments)


def replay(log: str) -> None:
    """Pass on what a successful build said."""
    if "demoted" in log.lower() or "demoting" in log.lower():
        warn("nvcc said it demoted types in source code it compiled--this is likely not what you "
             "want.")
    if log:
        warn(f"The CUDA compiler succeeded, but said the following:\n{log}")


def undefined(log: str) -> list[tuple[str, str]]:
    """Return each missing symbol, with the input that needs it where the log has that."""
    return list(dict.fromkeys(_UNDEFINED.findall(log)))


def log_of(error: CompileError) -> str:
    return f"{error.stdout or ''}{error.stderr or ''}"


def advise(error: CompileError, label: str, toolkit: Toolkit, arch: str | None) -> CompileError:
    """Return a compiler's *error* with the input's name and advice."""
    log = log_of(error)
    rules = _COMPILE_ADVICE + (_NVRTC_ADVICE if toolkit.backend == "nvrtc" else [])
    lines = [f"{toolkit.backend} compilation of {label} failed{error.msg}"]
    lines += [advice for pattern, advice in rules if re.search(pattern, log)]

    if refused := re.search(
            r"(?:Unsupported gpu architecture|Value(?= '(?:sm|compute)_)) '(\w+)'"
            r"|invalid value for --gpu-arch", log):
        lines.append(unknown_arch(refused[1] or str(arch), toolkit))
    if missing := undefined(log):
        names = ", ".join(demangle.readable(symbol) for symbol, _ in missing)
        lines.append(f"{label} uses {names}, which it does not define. That takes separate "
                     f"compilation (relocatable=True) and a link. {_PASS_THE_FILE}")
    return (LinkError if missing else CompileError)(
        "\n".join(lines), error.command_line, error.stdout, error.stderr)


def unknown_arch(name: str, toolkit: Toolkit) -> str:
    arch = target.parse(name)
    compiler = f"{toolkit.backend} {target.version_text(toolkit.version)}"
    known = ", ".join(f"sm_{number}" for number in toolkit.archs)
    if arch and toolkit.archs and arch.number < toolkit.archs[0]:
        return (f"{compiler} has dropped {name}: the oldest that it supports is "
                f"compute_{toolkit.archs[0]}. Leave arch out to build for the GPU at hand, or use "
                "an older toolkit for a GPU that old.")
    return (f"{compiler} does not know {name}{known and '; it knows '}{known}. Use a newer "
            "toolkit, or leave arch out: a newer GPU then runs the code through PTX.")


def duplicate(symbol: str, first: str, second: str) -> str:
    return (f"{demangle.readable(symbol)} is defined in both {first} and {second}. Keep one "
            "definition, or make it inline or static if it is in a header.")


def link_error(log: str, command: Sequence[str], inputs: Sequence[Code]) -> LinkError:
    """Explain a linker's *log*, in which the *inputs* go by their labels."""
    missing = undefined(log)
    lines = [line for symbol, user in missing for line in _missing(symbol, user, inputs)]
    lines += [_PASS_THE_FILE]*bool(missing)
    for symbol, second, first, in_lto in _DUPLICATE.findall(log):
        if first == second:  # nvJitLink garbles the first name, and LTO gives neither
            holders = [code.label for code in inputs if (symbol or in_lto).encode() in code.data]
            first = next((label for label in holders if label != second), "one input")
        lines.append(duplicate(symbol or in_lto, first, second or "another"))
    for kernel, cap, callee, count in re.findall(
            r"function '([^']+)' with max regcount of (\d+) calls function '([^']+)' with "
            r"regcount of (\d+)", log):
        lines.append(
            f"{demangle.readable(kernel)} may use {cap} registers, but calls "
            f"{demangle.readable(callee)}, which uses {count}. Compile every unit with "
            f"-maxrregcount={cap}, relax __launch_bounds__, or pass lto=True.")
    lines += [f"{code.label} is damaged or truncated, or comes from a newer toolkit."
              for code in inputs if re.search(rf"{re.escape(code.label)}: (parse|.*Invalid)", log)]
    labels = [code.label for code in inputs]
    names = ", ".join(labels if len(labels) < 9 else [*labels[:8], "..."])
    return LinkError("\n".join([f"linking of {names} failed", *lines]), command, stderr=log)


def _plain_name(readable: str) -> str:
    return demangle.split_parameters(readable)[0].rpartition("::")[2]


def _missing(symbol: str, user: str, inputs: Sequence[Code]) -> list[str]:
    tables = [(code, symbols.read(code)) for code in inputs]
    users = [code.label for code, table in tables if table and symbol in symbols.needed(table)]
    opaque = " or ".join(code.label for code, table in tables if table is None)
    if not users and any(user.startswith(code.label) for code in inputs):
        users = [user]
    name = demangle.readable(symbol)
    lines = [f"{name} is used by {', '.join(users) or opaque}, but no input defines it."]

    plain = _plain_name(name)
    for code, table in tables:
        # In a host object, a device function has a host stub of the same name.
        defined = ([s.name for s in table if s.linkage in ("global", "weak")] if table else [
            found.decode() for found in re.findall(
                rb"\0((?:_Z\d+)?%s\w*)(?=\0)" % re.escape(plain.encode()), code.data)])
        for other in dict.fromkeys(defined):
            readable = demangle.readable(other)
            if other != symbol and _plain_name(readable) == plain:
                lines.append(f"{code.label} defines {readable}, " + (
                    "with another signature or namespace." if other[:2] == symbol[:2] == "_Z" else
                    f"with {'C++' if other[:2] == '_Z' else 'C'} linkage. Declare it the same way "
                    'everywhere: with extern "C", or without.'))
    return lines
