"""Links with the driver, for the GPU of the current context."""
from __future__ import annotations

import contextlib
import functools
from typing import TYPE_CHECKING

from pycuda._errors import Error
from pycuda._jit.linkers.interface import NO_LTO, Linked, Linker


if TYPE_CHECKING:
    from pycuda._jit.base.arch import Gpu
    from pycuda._jit.base.driver import Connection
    from pycuda._jit.linkers.interface import LinkJob

_INPUT_TYPES = {"cubin": "CUBIN", "ptx": "PTX", "fatbin": "FATBINARY", "object": "OBJECT",
                "archive": "LIBRARY"}


def describe(connection: Connection, gpu: Gpu, lto: bool) -> Linker:
    return Linker("the driver", gpu.driver, (gpu.number,), functools.partial(_run, connection),
                  NO_LTO if lto else None)


def _run(connection: Connection, job: LinkJob) -> Linked:
    if job.partial:
        return Linked(None, "the driver makes only finished images\n")
    driver = connection.driver
    given, option = job.options, driver.jit_option
    options = [(option.MAX_REGISTERS, int(count)) for count in given.values("-maxrregcount")[-1:]]
    if given.has("-G"):
        options += [(option.GENERATE_DEBUG_INFO, 1), (option.OPTIMIZATION_LEVEL, 0)]
    elif given.has("-lineinfo"):
        options += [(option.GENERATE_LINE_INFO, 1)]

    # The last argument promises that no other thread uses it, and saves it one of its own.
    with (connection.activated(),
          contextlib.closing(driver.Linker(None, options, False, True)) as linker):
        try:
            for name, code in zip(job.file_names(), job.inputs, strict=True):
                linker.add_data(
                    code.data, getattr(driver.jit_input_type, _INPUT_TYPES[code.kind]), name)
            return Linked(linker.complete(), linker.info_log + linker.error_log)
        except Error as error:
            return Linked(None, str(error))
