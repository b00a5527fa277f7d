"""A stand-in for the CUDA driver, with one device of sm_90 that runs no kernel.

It shows that the extension loads, and which bytes a launch hands to the driver. It proves nothing
about a GPU. Tests use it through the fixture ``run_with_stand_in``.
"""
from __future__ import annotations

import ctypes
import re
import subprocess
from ctypes import POINTER, Structure, c_char_p, c_int, c_size_t, c_uint, c_void_p
from pathlib import Path
from typing import NamedTuple


SOURCE = Path(__file__).with_name("driver.c")


class Launch(NamedTuple):
    kernel: str
    grid: tuple[int, int, int]
    block: tuple[int, int, int]
    shared: int
    stream: int
    #: The first three words of each ``CUlaunchAttribute``, by its id. Cooperative is 2.
    attributes: dict[int, tuple[int, int, int]]
    #: As the kernel would read them.
    parameters: bytes


class _Attribute(Structure):
    _fields_ = (("id", c_int), ("padding", c_int), ("value", c_uint * 16))


class _Record(Structure):
    _fields_ = (("kernel", c_char_p), ("grid", c_uint * 3), ("block", c_uint * 3),
                ("shared", c_uint), ("stream", c_size_t), ("attributes", POINTER(_Attribute)),
                ("count", c_uint), ("parameters", c_void_p), ("size", c_size_t))


class Driver:
    """Loads the *library*. PyCUDA uses it in place of the real driver, if imported afterwards."""

    def __init__(self, library):
        self.library = ctypes.CDLL(str(library))

    def launches(self):
        """Return every launch so far, in order."""
        count = c_size_t.in_dll(self.library, "launch_count").value
        return [
            Launch(r.kernel.decode(), tuple(r.grid), tuple(r.block), r.shared, r.stream,
                   {each.id: tuple(each.value[:3]) for each in r.attributes[:r.count]},
                   ctypes.string_at(r.parameters, r.size))
            for r in POINTER(_Record).in_dll(self.library, "launches")[:count]]

    def waits(self):
        """Return each wait as the waiting stream, the other one, and the launches before it."""
        count = c_size_t.in_dll(self.library, "wait_count").value
        return [tuple(wait) for wait in (c_size_t * 3 * count).in_dll(self.library, "waits")]


def build(library, extension, compiler="cc"):
    """Write the *library*, named ``libcuda.so.1`` or ``nvcuda.dll``, for the file *extension*.

    Functions that the extension imports and ``driver.c`` lacks return "not supported".
    """
    needed = set(re.findall(rb"\0(cu[A-Z]\w+)(?=\0)", Path(extension).read_bytes()))
    missing = needed - set(re.findall(rb"\w+", SOURCE.read_bytes()))
    subprocess.run(
        [compiler, "-shared", "-fPIC", "-static-libgcc", f"-Wl,-soname,{library.name}",
         "-o", library, SOURCE, "-x", "c", "-"],
        input=b"".join(b"int %s() { return 801; }\n" % name for name in missing), check=True)
