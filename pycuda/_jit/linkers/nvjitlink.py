"""Links with nvJitLink, the library that goes with NVRTC."""
from __future__ import annotations

import re

from pycuda._jit.base.arch import Version
from pycuda._jit.linkers.interface import Linked, LinkJob, math_options, suffix_options
from pycuda._jit.toolkit import child, libnvjitlink
from pycuda._jit.toolkit.describe import Toolkit


def describe(path: str) -> Toolkit:
    try:
        return Toolkit("nvJitLink", path, libnvjitlink.version(path))
    except (OSError, AttributeError):
        return Toolkit("nvJitLink", path, fault="is broken, or older than CUDA 12.3")


def _options(version: Version, job: LinkJob) -> list[str]:
    given = job.options
    options = [f"-arch={job.arch}"]
    if version >= (12, 9):
        options.append("-no-cache")
    if given.has("-G"):
        options += ["-g", "-O0"]
    if given.has("-lineinfo"):
        options.append("-lineinfo")
    options += [f"-maxrregcount={count}" for count in given.values("-maxrregcount")[-1:]]
    options += [f"-Xptxas={word}" for word in given.passed_on("-Xptxas")]
    if job.lto:
        options += ["-lto", *math_options(job), *suffix_options(job)]
    if job.lto and (job.keep_functions or job.partial):
        options.append("-Xnvvm=--force-device-c")
    if job.partial:  # "-r" came with CUDA 13, and at first not for LTO
        options.append("-ptx" if job.lto else "-r")
    return options


def run(linker: Toolkit, job: LinkJob) -> Linked:
    path, options = linker.path, _options(linker.version, job)
    files = {name: code.data for name, code in zip(job.file_names(), job.inputs, strict=True)}
    # The library can crash on damaged input and after a failed LTO link, and some releases report
    # duplicate definitions only on stderr. A process of its own contains all three.
    if job.lto or not job.trusted:
        result, printed = child.call(libnvjitlink.link, (path, options, files), job.environment)
        image, log = result or (None, "")
        log = printed + log
    else:
        image, log = libnvjitlink.link(path, options, files)
    if "Multiple definition" in log:  # which does not make the library fail
        image = None
    # Newer releases report their progress, which would reach users as a warning.
    return Linked(image, re.sub(r"(?m)^INFO: .*\n?", "", log), ["nvJitLink", *options])
