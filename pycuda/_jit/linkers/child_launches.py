"""Makes a failed launch from a kernel raise on the host.

``<<<>>>`` in device code calls two functions of the device runtime, and ignores what they return.
In a unit that does not ask for the error itself, those calls are renamed to functions that pass
them on and assert. That happens on the way to the linker, so a unit of its own stays as NVIDIA's
tools expect it.
"""
from __future__ import annotations

import os
from typing import TYPE_CHECKING

from pycuda._jit.binary import symbols
from pycuda._jit.binary.image import identify


if TYPE_CHECKING:
    from pycuda._jit.binary.image import Code

# These have one length, so that a name can be replaced inside a cubin.
_THEIRS, _OURS = "__cudaCDP2", "__pycuda__"
_LAUNCH = ("GetParameterBufferV2", "LaunchDeviceV2")
_ASKS = {"__cudaCDP2GetLastError", "__cudaCDP2PeekAtLastError"}
_CHECKS = os.path.abspath(os.path.join(__file__, "../../../cuda/pycuda-child-launches.ptx"))


def checks() -> Code:
    """Return the unit that has to be linked with any result of :func:`checked`, once or more."""
    with open(_CHECKS, "rb") as file:
        return identify(file.read(), "the checks of launches from a kernel")


def asks_for_errors(unit: Code) -> bool:
    return not _ASKS.isdisjoint(symbols.needed(symbols.read(unit) or []))


def checked(unit: Code, gpu: int | None = None) -> Code | None:
    """Return *unit* with its launches checked, or None if it has none or asks for their errors."""
    needed = set(symbols.needed(symbols.read(unit, gpu) or []))
    if _THEIRS + _LAUNCH[0] not in needed or needed & _ASKS:
        return None
    data = unit.data
    for name in _LAUNCH:
        data = data.replace(f"{_THEIRS}{name}".encode(), f"{_OURS}{name}".encode())
    return unit._replace(data=data)
