"""Makes a failed launch from a kernel raise on the host.

``<<<>>>`` in device code calls two functions of the device runtime, and ignores what they return.
In a unit that does not ask for the error itself, those calls are renamed to functions that pass
them on and assert. That happens on the way to the linker, so a unit of its own stays as NVIDIA's
tools expect it.
"""
from __future__ import annotations

import os

from pycuda._jit.binary import fatbin, symbols
from pycuda._jit.binary.image import Code, identify


# The runtime's names start with the second prefix, or with the first in its interface from before
# CUDA 12. Ours have the same lengths, so that a name can be replaced inside a cubin.
_PREFIXES = {"cuda": "pycu", "__cudaCDP2": "__pycuda__"}
_LAUNCH = ("GetParameterBufferV2", "LaunchDeviceV2")
_ASKS = {prefix + name for prefix in _PREFIXES for name in ("GetLastError", "PeekAtLastError")}
_CHECKS = os.path.abspath(os.path.join(__file__, "../../../cuda/pycuda-child-launches.ptx"))


def is_readable(unit: Code) -> bool:
    """Whether :func:`checked` sees all the code in *unit*, of which a linker may take any."""
    if unit.kind == "fatbin":
        return bool(unit.pieces) and not any(entry.compressed for entry in fatbin.read(unit.data))
    return unit.kind in ("cubin", "ptx")


def checked(unit: Code, gpu: int | None = None) -> tuple[Code, Code] | None:
    """Return *unit* with its launches checked, or None if it has none or asks for their errors.

    The second result has the checks. It has to be linked in too, once or more.
    """
    needed = set(symbols.needed(symbols.read(unit, gpu) or []))
    theirs = next((prefix for prefix in _PREFIXES if prefix + _LAUNCH[0] in needed), None)
    if not theirs or needed & _ASKS:
        return None
    data = unit.data
    for name in _LAUNCH:
        data = data.replace(f"{theirs}{name}".encode(), f"{_PREFIXES[theirs]}{name}".encode())

    with open(_CHECKS, "rb") as file:
        checks = file.read()
    if theirs == "cuda":  # which may be for a linker of CUDA 11
        checks = checks.replace(b"__cudaCDP2", b"cuda").replace(b"__pycuda__", b"pycu")
        checks = checks.replace(b".version 8.0", b".version 7.0")
    return unit._replace(data=data), identify(checks, "the checks of launches from a kernel")
