"""Links with the driver, for the GPU of the current context."""
from __future__ import annotations

import contextlib

from pycuda._errors import Error
from pycuda._jit.linkers.interface import Linked, LinkJob


_INPUT_TYPES = {"cubin": "CUBIN", "ptx": "PTX", "fatbin": "FATBINARY", "object": "OBJECT",
                "archive": "LIBRARY"}


def run(job: LinkJob) -> Linked:
    assert job.connection
    if job.partial:
        return Linked(None, "the driver makes only finished images\n")
    driver = job.connection.driver
    given, option = job.options, driver.jit_option
    options = [(option.MAX_REGISTERS, int(count)) for count in given.values("-maxrregcount")[-1:]]
    if given.has("-G"):
        options += [(option.GENERATE_DEBUG_INFO, 1), (option.OPTIMIZATION_LEVEL, 0)]
    elif given.has("-lineinfo"):
        options += [(option.GENERATE_LINE_INFO, 1)]

    # The last argument promises that no other thread uses it, and saves it one of its own.
    with (job.connection.activated(),
          contextlib.closing(driver.Linker(None, options, False, True)) as linker):
        try:
            for name, code in zip(job.file_names(), job.inputs, strict=True):
                linker.add_data(
                    code.data, getattr(driver.jit_input_type, _INPUT_TYPES[code.kind]), name)
            return Linked(linker.complete(), linker.info_log + linker.error_log)
        except Error as error:
            return Linked(None, str(error))
