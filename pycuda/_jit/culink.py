"""Links with the driver, for the GPU of the current context."""
from __future__ import annotations

import functools
from typing import TYPE_CHECKING, Any

from pycuda._errors import Error
from pycuda._jit.linker import Linker, Outcome


if TYPE_CHECKING:
    from pycuda._jit.linker import Task
    from pycuda._jit.target import Gpu

_INPUT_TYPES = {"cubin": "CUBIN", "ptx": "PTX", "fatbin": "FATBINARY", "object": "OBJECT",
                "archive": "LIBRARY"}


def describe(driver: Any, gpu: Gpu) -> Linker:
    """*driver* is :mod:`pycuda.driver`."""
    return Linker("the driver", gpu.driver, (gpu.number,), False, functools.partial(_run, driver))


def _run(driver: Any, task: Task) -> Outcome:
    given, option = task.options, driver.jit_option
    options = [(option.MAX_REGISTERS, int(count)) for count in given.values("-maxrregcount")[-1:]]
    if given.has("-G"):
        options += [(option.GENERATE_DEBUG_INFO, 1), (option.OPTIMIZATION_LEVEL, 0)]
    elif given.has("-lineinfo"):
        options += [(option.GENERATE_LINE_INFO, 1)]

    # The last argument promises that no other thread uses it, and saves it one of its own.
    with driver.Linker(None, options, False, True) as linker:
        try:
            for name, code in zip(task.file_names(), task.inputs, strict=True):
                linker.add_data(
                    code.data, getattr(driver.jit_input_type, _INPUT_TYPES[code.kind]), name)
            return Outcome(linker.complete(), linker.info_log + linker.error_log)
        except Error as error:
            return Outcome(None, str(error))
