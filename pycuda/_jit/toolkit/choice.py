"""Chooses among installed compilers and linkers, by the driver, the GPU and the code at hand.

Nothing here looks at the machine: the same arguments always give the same choice.
"""
from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from pycuda._jit.base.arch import Gpu, Version, version_text
from pycuda._jit.toolkit.describe import Toolkit


class Need(NamedTuple):
    """What a tool has to be able to do."""

    gpu: Gpu | None = None  # that its output is for
    archs: tuple[int, ...] = ()  # that it has to know
    #: The CUDA version of the newest compiled code that it has to read, and that code's name.
    input_version: Version = (0, 0)
    input_label: str = ""


def choose(tools: Iterable[Toolkit], need: Need) -> Iterator[tuple[Toolkit, str | None]]:
    """Yield all *tools*, the best first, each with the reason why it will not do, or with None.

    *tools* come in the order of preference, and are read only as far as the caller reads on.
    Of those that will not do, the ones without a fault come first.
    """
    newer, unfit = [], []
    for tool in tools:
        if reason := _objection(tool, need):
            unfit.append((tool, reason))
        elif not need.gpu and tool.version[0] > need.input_version[0] > 0:
            newer.append((tool, None))  # its output would need a newer driver than its input does
        else:
            yield tool, None
    yield from newer
    yield from sorted(unfit, key=lambda pair: pair[0].fault is not None)


def _objection(tool: Toolkit, need: Need) -> str | None:
    if tool.fault:
        return tool.fault
    if tool.version < need.input_version:
        return f"is older than {need.input_label} (CUDA {version_text(need.input_version)})"
    # A driver loads machine code from any toolkit of its own major version.
    if need.gpu and tool.version[0] > need.gpu.driver[0]:
        return f"is too new for the driver (CUDA {version_text(need.gpu.driver)})"
    if not tool.archs:
        return None
    if need.gpu and need.gpu.number < tool.archs[0]:
        return f"has dropped sm_{need.gpu.number}"
    unknown = [number for number in need.archs if number not in tool.archs]
    return f"does not know sm_{unknown[0]}" if unknown else None


def major_for(gpu: Gpu) -> int | None:
    """Return the major version of the wheels that suit the *gpu* and its driver, if any do."""
    if gpu.driver[0] >= 13 and gpu.number >= 75:
        return 13
    if gpu.driver[0] >= 12 and gpu.number >= 50:
        return 12
    return None
