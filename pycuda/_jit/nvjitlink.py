"""Links with nvJitLink, the library that goes with NVRTC."""
from __future__ import annotations

import functools
import re
import sys
from typing import TYPE_CHECKING

from pycuda._jit import libnvjitlink, linker, process
from pycuda._jit.linker import Linker, Outcome


if TYPE_CHECKING:
    from pycuda._jit.linker import Task
    from pycuda._jit.target import Version


def describe(path: str) -> Linker | None:
    try:
        version = libnvjitlink.version(path)
    except (OSError, AttributeError):  # broken, or older than CUDA 12.3
        return None
    return Linker("nvJitLink", version, (), True, functools.partial(_run, path, version))


def _run(path: str, version: Version, task: Task) -> Outcome:
    given = task.options
    options = [f"-arch={task.arch}", *["-no-cache"]*(version >= (12, 9))]
    options += ["-g", "-O0"]*given.has("-G") + ["-lineinfo"]*given.has("-lineinfo")
    options += [f"-maxrregcount={count}" for count in given.values("-maxrregcount")[-1:]]
    options += [f"-Xptxas={word}" for word in given.passed_on("-Xptxas")]
    if task.lto:
        options += ["-lto", *(f"-{name.replace('fmad', 'fma')}={value}"
                              for name, value in linker.math_settings(given).items())]

    outcome = _link(path, options, task)
    if task.lto and "Undefined reference" in outcome.log:
        # LTO drops a function that only inputs without LTO-IR call, unless it is told not to.
        again = _link(path, [*options, "-Xnvvm=--force-device-c"], task)
        outcome = again if again.image else outcome
    # Newer releases report their progress, which would reach users as a warning.
    return outcome._replace(log=re.sub(r"(?m)^INFO: .*\n?", "", outcome.log))


def _link(path: str, options: list[str], task: Task) -> Outcome:
    files = {name: code.data for name, code in zip(task.file_names(), task.inputs, strict=True)}
    if task.trusted and not task.lto:
        return Outcome(*libnvjitlink.link(path, options, files), ["nvJitLink", *options])

    # The library can crash on damaged input and after a failed LTO link, and it reports
    # duplicate definitions only on stderr. A process of its own contains all three.
    with process.scratch(task.keep) as folder:
        for name, data in files.items():
            process.write_file(folder, name, data)
        status, stdout, stderr = process.run(
            [sys.executable, "-I", "-S", libnvjitlink.__file__, path, "linked.cubin", *options,
             *files], folder)
        failed = status or "Multiple definition" in stderr
        return Outcome(None if failed else process.read_file(folder, "linked.cubin"),
                       stderr + stdout, ["nvJitLink", *options])
