"""Links with nvlink, the program beside nvcc."""
from __future__ import annotations

import os
import re
import shutil
import struct

from pycuda._jit.base import process
from pycuda._jit.base.files import read_file, scratch, write_file
from pycuda._jit.binary import coff, elf, fatbin
from pycuda._jit.binary.image import DEVICE_SECTION, Code, as_entry
from pycuda._jit.linkers.interface import Linked, LinkJob, math_options, suffix_options
from pycuda._jit.toolkit import locate
from pycuda._jit.toolkit.describe import Toolkit


# No host program says which kernels are used, and the runtime is added only if it is needed.
_KEEP_ALL = ["--ignore-host-info", "--keep-system-libraries"]
_MACHINES = {"x86_64": 62, "aarch64": 183, "ppc64le": 21}
# What tells nvlink that a host object has device code: a magic number, a version and two pointers.
_FATBIN_WRAPPER = struct.pack("<II16x", 0x466243b1, 1)


def run(linker: Toolkit, job: LinkJob) -> Linked:
    # On Windows, nvlink ignores "-r" and finishes the link. It can only stop after LTO, at PTX,
    # which would lack the members of an archive that have no LTO-IR.
    has_archive = any(code.kind == "archive" for code in job.inputs)
    if locate.WINDOWS and job.partial and (has_archive or not job.lto):
        return Linked(None, "on Windows, nvlink does not take these inputs for a partial link\n")
    options = _options(job)
    job = job._replace(inputs=tuple(_wrapped(code, job) for code in job.inputs))
    with scratch(job.keep) as folder:
        files = job.file_names()
        for name, code in zip(files, job.inputs, strict=True):
            write_file(folder, name, code.data)
        if job.lto:
            assert linker.nvvm
            options += ["-dlto", "-nvvmpath", _nvvm_folder(linker.nvvm, folder)]
        command = [linker.path, *_KEEP_ALL, *options, *job.options.passed_on("-Xnvlink"), *files,
                   "-o", "linked.cubin"]
        return _run_without_unknown_options(command, folder, job)


def _wrapped(code: Code, job: LinkJob) -> Code:
    """Return *code* in the container that nvcc would give it.

    nvlink 13.0 silently drops PTX outside a fatbin if it links for a GPU before sm_90, and LTO-IR
    outside a host object if another input has no LTO-IR.
    """
    if code.kind in ("ptx", "ltoir"):
        arch = code.pieces[0][1] if code.pieces else job.arch
        entry = as_entry(code._replace(relocatable=True, math=(job.math_of(code),)), arch)
        code = code._replace(kind="fatbin", data=fatbin.write([entry]))
    if code.kind != "fatbin" or not job.lto:
        return code
    sections = {DEVICE_SECTION: code.data, ".nvFatBinSegment": _FATBIN_WRAPPER}
    if locate.WINDOWS:
        return code._replace(kind="object", data=coff.host_object(sections))
    return code._replace(kind="object", data=elf.host_object(_MACHINES[locate.MACHINE], sections))


def _options(job: LinkJob) -> list[str]:
    given = job.options
    options = [f"--arch={job.arch}"]
    if given.has("-G"):
        options.append("-g")
    if given.has("-w"):
        options.append("-w")
    if job.lto or any(kind == "ptx" for code in job.inputs for kind, _ in code.pieces):
        options += [f"-maxrregcount={count}" for count in given.values("-maxrregcount")[-1:]]
        options += [f"-Xptxas={value}" for value in given.values("-Xptxas")]
        if given.has("-lineinfo"):
            options.append("-Xptxas=-lineinfo")
    if job.lto:
        # Of the settings in its inputs, nvlink applies only -prec-sqrt, and refuses that twice.
        options += [f"-Xnvvm={option}" for option in math_options(job)
                    if option in ("-ftz=1", "-prec-div=0", "-fma=0")]
        options += suffix_options(job)
    if job.partial:
        options += ["--force-partial-lto", "--emit-ptx"] if locate.WINDOWS else ["-r"]
    return options


def _nvvm_folder(library: str, folder: str) -> str:
    """Return a folder for ``-nvvmpath``, in which nvlink finds the NVVM *library*.

    A wheel keeps it in another place than nvlink expects. So this lays it out in *folder*, where
    nvlink runs.
    """
    if not locate.WINDOWS:
        place = os.path.join(folder, "nvvm", "lib64", "libnvvm.so")
        os.makedirs(os.path.dirname(place))
        os.symlink(library, place)
        return "nvvm"

    usual = re.fullmatch(r"(.*\\nvvm)\\bin(?:\\x64)?", os.path.dirname(os.path.normpath(library)))
    if usual and library.isascii():  # nvlink reads its arguments in the ANSI code page
        return usual[1]
    # A symlink needs a privilege, and a hard link to a loaded library cannot be removed.
    place = os.path.join(folder, "nvvm", "bin", os.path.basename(library))
    os.makedirs(os.path.dirname(place))
    shutil.copyfile(library, place)
    return "nvvm"


def _run_without_unknown_options(command: list[str], folder: str, job: LinkJob) -> Linked:
    """An older nvlink keeps everything anyway, and finds the math settings in its inputs."""
    status, stdout, stderr = process.run(command, folder, job.environment)
    log = stdout + stderr
    unknown = tuple(name for name in (*_KEEP_ALL, "-Xnvvm")
                    if f"Unknown option '{name[1:]}'" in log)
    known = [word for word in command if not word.startswith(unknown)]
    if known != command:
        return _run_without_unknown_options(known, folder, job)
    return Linked(None if status else read_file(folder, "linked.cubin"),
                  re.sub(r".*so doing partial LTO\r?\n", "", log), command)
