"""The offset and size of each parameter of a kernel, as compiled code records them."""
from __future__ import annotations

import re
import struct

from pycuda._jit.binary import elf, fatbin
from pycuda._jit.binary.image import ptx_statements


#: The offset and size of each parameter.
Layout = tuple[tuple[int, int], ...]

_SECTION_PREFIX = ".nv.info."
_ATTRIBUTE = struct.Struct("<BBH")  # format, name, and the value or its length
_HAS_PAYLOAD = 4
_PARAMETER = struct.Struct("<4xHHI")  # position, offset, and the size among flags
_PARAMETER_INFO = 0x17
_PARAMETERS_SIZE = 0x19
_LARGE_PARAMETER_INFO = 0x45  # where the parameters take more than 4 KiB

# Where a parameter with a larger alignment goes depends on the GPU.
_PORTABLE_ALIGNMENT = 16


def layouts(image: bytes, gpu: int | None = None) -> dict[str, Layout | None]:
    """Return the layouts that the *image* shows, by symbol. Of a fatbin, *gpu* runs these."""
    if image.startswith(fatbin.MAGIC):  # its pieces may differ, so only the one that runs counts
        best = fatbin.best_for(fatbin.read(image), gpu or 0)
        return layouts(best.data) if best and not best.compressed else {}
    if image.startswith(elf.MAGIC):
        return {name.removeprefix(_SECTION_PREFIX): _of_cubin(image[offset:offset + size])
                for name, _, offset, size, _, _ in elf.Elf(image).sections
                if name.startswith(_SECTION_PREFIX)}
    entries = re.findall(r"\.entry\s+([\w$]+)\s*(?:\(([^)]*)\))?",
                         ptx_statements(image).decode(errors="replace"))
    return {kernel: _of_ptx(parameters) for kernel, parameters in entries}


def _of_cubin(section: bytes) -> Layout | None:
    found, declared_size, at = {}, 0, 0
    while at + _ATTRIBUTE.size <= len(section):
        form, name, value = _ATTRIBUTE.unpack_from(section, at)
        at += _ATTRIBUTE.size
        if name in (_PARAMETER_INFO, _LARGE_PARAMETER_INFO):
            position, offset, flags = _PARAMETER.unpack_from(section, at)
            found[position] = (offset, flags >> 18 if name == _PARAMETER_INFO else flags & 0xffff)
        elif name == _PARAMETERS_SIZE:
            declared_size = value
        at += value if form == _HAS_PAYLOAD else 0
    layout = tuple(found[position] for position in sorted(found))
    # A later toolkit may record parameters in a way that is not known here.
    return layout if declared_size == (sum(layout[-1]) if layout else 0) else None


def _of_ptx(parameters: str) -> Layout | None:
    layout, end = [], 0
    for declaration in parameters.split(".param")[1:]:
        # An .align after the type is that of what a pointer points to.
        form = re.match(r"\s*(?:\.align\s+(\d+)\s*)?\.[bfsu](\d+)\s", declaration)
        if not form or int(form[1] or 1) > _PORTABLE_ALIGNMENT:
            return None
        length = re.search(r"\[\s*(\d+)\s*\]", declaration)
        element = int(form[2]) // 8
        offset = end + -end % int(form[1] or element)
        size = element * int(length[1]) if length else element
        layout.append((offset, size))
        end = offset + size
    return tuple(layout)
