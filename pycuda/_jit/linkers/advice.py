"""Explains a failed link: which symbol, which inputs, and what to do."""
from __future__ import annotations

import re
from collections.abc import Sequence

from pycuda._errors import LinkError
from pycuda._jit.base.arch import version_text
from pycuda._jit.base.log import PASS_THE_FILE, undefined_symbols
from pycuda._jit.binary import symbols
from pycuda._jit.binary.image import Code
from pycuda._jit.cxx import demangle
from pycuda._jit.linkers.interface import Linked, LinkJob
from pycuda._jit.toolkit.describe import Toolkit


_REGISTERS = re.compile(
    r"function '([^']+)' with max regcount of (\d+) calls function '([^']+)' with "
    r"regcount of (\d+)")
_DUPLICATE = re.compile(r"(?:Multiple definition of|Linking globals named) '([^']+)'")
_NAMED_INPUTS = 8
_NEWER_LINKER = (
    "Install a linker as new as the inputs, with 'pip install --upgrade nvidia-nvjitlink' (for "
    "CUDA 12, nvidia-nvjitlink-cu12). Within a major version, that needs no newer driver. Or "
    "rebuild the inputs with the toolkit at hand, or update the driver.")
_DECLARE_ALIKE = ("If an input is meant to define it, declare it the same way everywhere: with the "
                  'same parameters, in the same namespace, and with extern "C" or without.')


def too_new(job: LinkJob, log: str) -> str:
    """Say what a linker refused as too new for it, in words that follow its name."""
    if "nvvm" not in log or not job.lto:
        return "refused an input that is too new for it, or the architecture"
    newest = max((code.data[4:6] for code in job.inputs if code.kind == "ltoir"), default=b"")
    labels = [code.label for code in filter(job.optimises, job.inputs)
              if code.kind != "ltoir" or code.data[4:6] == newest]
    return f"cannot read the LTO-IR of {' or '.join(labels)}, which is from a newer CUDA"


def no_linker(job: LinkJob, refusals: Sequence[tuple[Toolkit, str]]) -> LinkError:
    """Say why each linker does not take the *job*, and what would help."""
    reasons = "; ".join(f"{linker.name} (CUDA {version_text(linker.version)}) {reason}"
                        for linker, reason in refusals)
    major = max(code.toolkit[0] for code in job.inputs)
    remedy = _NEWER_LINKER
    if job.gpu and major > job.gpu.driver[0]:
        remedy = (f"Code from CUDA {major} cannot run on this driver. Update the driver, or "
                  f"rebuild the inputs with CUDA {job.gpu.driver[0]}.")
    return LinkError(f"no linker can take these inputs: {reasons or 'none was found'}.\n{remedy}")


def duplicate(symbol: str, labels: Sequence[str]) -> str:
    """*labels* are those of the inputs that define the *symbol*, or that are opaque and may."""
    where = "in both " + " and ".join(labels) if len(labels) == 2 else (
        f"more than once among {', '.join(labels)}")
    return (f"{demangle.readable(symbol)} is defined {where}. Keep one definition, or make it "
            "inline or static if it is in a header.")


def link_error(linked: Linked, inputs: Sequence[Code]) -> LinkError:
    """Explain a linker's log, in which the *inputs* go by their labels."""
    labels = [code.label for code in inputs]
    if len(labels) > _NAMED_INPUTS:
        labels[_NAMED_INPUTS:] = ["..."]
    lines = [f"linking of {', '.join(labels)} failed"]

    if missing := undefined_symbols(linked.log):
        lines += [f"{demangle.readable(symbol)} is used by {_user(symbol, named, inputs)}, but no "
                  "input defines it." for symbol, named in missing]
        lines += [PASS_THE_FILE, _DECLARE_ALIKE]
    lines += [duplicate(symbol, _definers(symbol, linked.log, inputs))
              for symbol in dict.fromkeys(_DUPLICATE.findall(linked.log))]
    for kernel, cap, callee, count in _REGISTERS.findall(linked.log):
        lines.append(
            f"{demangle.readable(kernel)} may use {cap} registers, but calls "
            f"{demangle.readable(callee)}, which uses {count}. Compile every unit with "
            f"-maxrregcount={cap}, relax __launch_bounds__, or pass lto=True.")
    for code in inputs:
        if re.search(rf"{re.escape(code.label)}: (parse|.*Invalid)", linked.log):
            lines.append(f"{code.label} is damaged or truncated, or comes from a newer toolkit.")
    return LinkError("\n".join(lines), linked.command, stderr=linked.log)


def _definers(symbol: str, log: str, inputs: Sequence[Code]) -> list[str]:
    """Return the two inputs that the *log* names, or else all that may define the *symbol*."""
    named = re.search(rf"'{re.escape(symbol)}' in '(.+)', first defined in '(.+)'", log)
    if named and {*named.groups()} <= {code.label for code in inputs}:
        return [named[2], named[1]]
    return [code.label for code in inputs if (table := symbols.read(code)) is None
            or any(each.name == symbol and each.linkage == "global" for each in table)]


def _user(symbol: str, named: str, inputs: Sequence[Code]) -> str:
    """Return the input that the log has *named*, or else all that may need the *symbol*."""
    if named.startswith(tuple(code.label for code in inputs)):  # and not a file of the linker's own
        return named
    return " or ".join(code.label for code in inputs
                       if (table := symbols.read(code)) is None or symbol in symbols.needed(table))
