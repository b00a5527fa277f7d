"""Links with nvlink, the program beside nvcc."""
from __future__ import annotations

import functools
import os
import re
import struct
from typing import TYPE_CHECKING

from pycuda._jit import code as compiled, elf, fatbin, linker, locate, process
from pycuda._jit.linker import Linker, Outcome
from pycuda._jit.options import Options


if TYPE_CHECKING:
    from pycuda._jit.code import Code
    from pycuda._jit.linker import Task
    from pycuda._jit.toolkit import Toolkit

# No host program says which kernels are used, and the runtime is added only if it is needed.
_KEEP_ALL = ["--ignore-host-info", "--keep-system-libraries"]
_MACHINES = {"x86_64": 62, "aarch64": 183, "ppc64le": 21}


def describe(toolkit: Toolkit) -> Linker:
    return Linker("nvlink", toolkit.version, toolkit.archs, toolkit.nvvm is not None,
                  functools.partial(_run, toolkit))


def _as_object(code: Code, task: Task) -> Code:
    """Wrap LTO-IR as ``nvcc -dc -dlto`` does.

    Outside a host object, nvlink 13.0 silently drops it if another input has no LTO-IR.
    """
    data = code.data
    if code.kind == "ltoir":
        arch = code.pieces[0][1] if code.pieces else task.arch
        data = fatbin.write([compiled.as_entry(code, arch, linker.lto_settings(task.options))])
    if locate.WINDOWS:
        return code._replace(kind="fatbin", data=data)
    return code._replace(kind="object", data=elf.host_object(_MACHINES[locate.MACHINE], {
        compiled.DEVICE_SECTION: data, ".nvFatBinSegment": struct.pack("<II16x", 0x466243b1, 1)}))


def _options(toolkit: Toolkit, task: Task, folder: str) -> list[str]:
    given = task.options
    options = [f"--arch={task.arch}", *["-g"]*given.has("-G"), *["-w"]*given.has("-w")]
    if task.lto or any(kind == "ptx" for code in task.inputs for kind, _ in code.pieces):
        options += [f"-maxrregcount={count}" for count in given.values("-maxrregcount")[-1:]]
        options += [f"-Xptxas={value}" for value in
                    given.values("-Xptxas") + ["-lineinfo"]*given.has("-lineinfo")]
    if task.lto:
        usual = linker.math_settings(Options())
        options += [f"-Xnvvm=-{name.replace('fmad', 'fma')}={value}"
                    for name, value in linker.math_settings(given).items() if value != usual[name]]
        # nvlink wants lib64/libnvvm.so, and a toolkit from PyPI has lib/libnvvm.so.4.
        nvvm = toolkit.nvvm or ""
        if not locate.WINDOWS:
            link = os.path.join(folder, "nvvm", "lib64", "libnvvm.so")
            os.makedirs(os.path.dirname(link))
            os.symlink(nvvm, link)
            nvvm = link
        options += ["-dlto", "-nvvmpath",
                    re.sub(r"[/\\](lib64|bin)([/\\]x64)?[/\\][^/\\]+$", "", nvvm)]
    return options + given.passed_on("-Xnvlink")


def _run(toolkit: Toolkit, task: Task) -> Outcome:
    if task.lto:
        task = task._replace(inputs=tuple(
            _as_object(code, task) if code.kind in ("ltoir", "fatbin") else code
            for code in task.inputs))
    with process.scratch(task.keep) as folder:
        files = task.file_names()
        for name, code in zip(files, task.inputs, strict=True):
            process.write_file(folder, name, code.data)
        command = [toolkit.nvlink or "", *_KEEP_ALL, *_options(toolkit, task, folder), *files,
                   "-o", "linked.cubin"]
        while True:
            status, stdout, stderr = process.run(command, folder)
            # An older nvlink keeps everything anyway, and finds the math settings in its inputs.
            unknown = tuple(name for name in (*_KEEP_ALL, "-Xnvvm")
                            if f"Unknown option '{name[1:]}'" in stderr)
            known = [word for word in command if not word.startswith(unknown)]
            if known == command:
                break
            command = known
        log = re.sub(r".*so doing partial LTO\r?\n", "", stdout + stderr)
        return Outcome(None if status else process.read_file(folder, "linked.cubin"), log, command)
