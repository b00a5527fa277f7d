"""Loads an image into the current context, and explains why the driver refuses one."""
from __future__ import annotations

import ctypes
import functools
from collections.abc import Mapping

from pycuda._errors import Error
from pycuda._jit.base.arch import Gpu, version_text
from pycuda._jit.base.driver import Driver, Module
from pycuda._jit.binary.image import Code, identify
from pycuda._jit.binary.parameters import layouts
from pycuda._jit.binary.symbols import readable_pieces


def load(driver: Driver, image: bytes, gpu: Gpu | None, addresses: Mapping[str, int] | None = None
         ) -> Module:
    """Return a :class:`pycuda.driver.Module`, or raise the driver's error with advice.

    *addresses* has those of the variables that the image leaves undefined.
    """
    options, arrays = [], None
    if addresses:
        count, option = len(addresses), driver.jit_option
        arrays = ((ctypes.c_char_p*count)(*map(str.encode, addresses)),
                  (ctypes.c_void_p*count)(*addresses.values()))
        options = [(option.GLOBAL_SYMBOL_NAMES, ctypes.addressof(arrays[0])),
                   (option.GLOBAL_SYMBOL_ADDRESSES, ctypes.addressof(arrays[1])),
                   (option.GLOBAL_SYMBOL_COUNT, count)]
    try:
        module = driver.module_from_buffer(image, options)
    except Error as error:
        if reason := advice(identify(image, "the image"), gpu):
            raise type(error)(f"{error}\n{reason}") from None
        raise
    read = functools.cache(lambda: layouts(image, gpu.number if gpu else None))
    module._layout_reader = lambda symbol: read().get(symbol)
    module._option_arrays = arrays  # which a driver that loads lazily may still read
    return module


def as_cubin(driver: Driver, image: bytes, gpu: Gpu | None) -> bytes:
    """Return the machine code that the driver would run for a finished *image*."""
    (kind, code), *_ = readable_pieces(identify(image, "the image"), gpu.number if gpu else None)
    if kind == "cubin":
        return code
    with driver.Linker() as linker:
        linker.add_data(code, driver.jit_input_type.PTX)
        return bytes(linker.complete())


def advice(code: Code, gpu: Gpu | None) -> str | None:
    """Return the likely reason why *code* does not load on the *gpu*, and the way out."""
    if gpu and code.pieces and not any(arch.runs_on(gpu.number) for _, arch in code.pieces):
        message = (f"The image is for {code.arch_names}, which this GPU (sm_{gpu.number}) cannot "
                   f"run. Leave arch out, or name sm_{gpu.number} or a compute_ no higher than "
                   "that.")
        if code.kind == "cubin" and code.pieces[0][1].number < gpu.number:
            message += (" If it comes from compile() in a thread with no current context, it is "
                        "for the compiler's default architecture: pass arch there, or use "
                        "submit().")
        return message
    if gpu and code.toolkit[0] > gpu.driver[0]:
        return (f"The image is from CUDA {version_text(code.toolkit)}, and the driver is for CUDA "
                f"{version_text(gpu.driver)}. Update the driver, or build with CUDA "
                f"{gpu.driver[0]}. 'python -m pycuda.compiler info' says what to install.")
    if code.relocatable is None and code.kind == "fatbin":
        return "If the image is not linked yet, pass relocatable=True."
    return None
