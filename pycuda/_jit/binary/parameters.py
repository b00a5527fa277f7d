"""The offset and size of each parameter of a kernel, as compiled code records them."""
from __future__ import annotations

import re
import struct
from collections.abc import Iterator
from functools import cached_property

from pycuda._jit.binary import elf, fatbin, symbols
from pycuda._jit.binary.image import identify, ptx_statements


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


class Layouts:
    """The layouts in an *image*, read on first use. Of a fatbin, those that *gpu* would run."""

    def __init__(self, image: bytes, gpu: int | None = None) -> None:
        self._image, self._gpu = image, gpu
        self._found: dict[str, Layout | None] = {}

    def read(self, kernel: str) -> Layout | None:
        """Return the layout of the symbol *kernel*, or None if the image does not show it."""
        if kernel not in self._found:
            record = self._records.get(kernel)
            if record is None:
                return None
            self._found[kernel] = _of_ptx(record) if isinstance(record, str) else _of_cubin(record)
        return self._found[kernel]

    @cached_property
    def _records(self) -> dict[str, bytes | str]:
        """For each kernel, its section of a cubin, or its parameter list in PTX."""
        records: dict[str, bytes | str] = {}
        code = identify(self._image, "the image")
        if code.kind == "fatbin":  # its pieces may differ, so only the one that runs counts
            best = fatbin.best_for(fatbin.read(code.data), self._gpu or 0)
            if not best or best.compressed:
                return records
        for kind, data in symbols.readable_pieces(code, self._gpu):
            if kind == "cubin":
                for section in elf.Elf(data).sections:
                    if section.name.startswith(_SECTION_PREFIX):
                        kernel = section.name.removeprefix(_SECTION_PREFIX)
                        records[kernel] = data[section.offset:section.offset + section.size]
            else:
                records.update(re.findall(r"\.entry\s+([\w$]+)\s*(?:\(([^)]*)\))?",
                                          ptx_statements(data).decode(errors="replace")))
        return records


def _of_cubin(section: bytes) -> Layout | None:
    found, declared_size = {}, 0
    for name, value, payload in _attributes(section):
        if name in (_PARAMETER_INFO, _LARGE_PARAMETER_INFO):
            position, offset, flags = _PARAMETER.unpack_from(payload)
            found[position] = (offset, flags >> 18 if name == _PARAMETER_INFO else flags & 0xffff)
        elif name == _PARAMETERS_SIZE:
            declared_size = value
    layout = tuple(found[position] for position in sorted(found))
    # A later toolkit may record parameters in a way that is not known here.
    return layout if declared_size == (sum(layout[-1]) if layout else 0) else None


def _attributes(section: bytes) -> Iterator[tuple[int, int, bytes]]:
    at = 0
    while at + _ATTRIBUTE.size <= len(section):
        form, name, value = _ATTRIBUTE.unpack_from(section, at)
        start = at + _ATTRIBUTE.size
        at = start + value if form == _HAS_PAYLOAD else start
        yield name, value, section[start:at]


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
