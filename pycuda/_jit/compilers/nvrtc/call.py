"""One call of NVRTC, with its include path, its temporary files and the files that it reads."""
from __future__ import annotations

import os
import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from pycuda._errors import InputError
from pycuda._jit.base.files import absolute, scratch, write_file
from pycuda._jit.cache import recording, stability
from pycuda._jit.cache.stability import Start
from pycuda._jit.compilers import shortcuts, source
from pycuda._jit.compilers.interface import Compiled, Failure, Job, Mode
from pycuda._jit.compilers.nvrtc import child, listing, overlay
from pycuda._jit.compilers.nvrtc.code_page import Spelling
from pycuda._jit.compilers.nvrtc.options import raise_if_refused, translate
from pycuda._jit.cxx import lexer, names
from pycuda._jit.toolkit import libnvrtc
from pycuda._jit.toolkit.describe import Toolkit


#: The stand-ins for the headers of the C and C++ libraries.
STAND_INS = os.path.join(source.INCLUDE_DIR, "nvrtc")

#: Makes NVRTC take all that has no execution space as device code.
DEFAULT_DEVICE = "-default-device"

# These wrap headers of libcu++, so they come before any copy of it.
_OVERRIDES = os.path.join(STAND_INS, "overrides")

# NVRTC looks for "x.h" beside the source, which for a bare name would be the working directory.
_NOWHERE = os.path.abspath(os.path.join(os.sep, "pycuda-source"))

# Warnings that the user can do nothing about, and that NVRTC has no option for: that the GPU is
# old, and that the source has a definition of its own for a macro of a stand-in.
_NOISE = (r"(?m)^nvrtc: warning: Architectures prior to .* are deprecated.*\n?"
          rf"|^.*: warning.*redefinition of macro .* of {re.escape(STAND_INS)}.*\n(?: .*\n)*\s*")


class Call(NamedTuple):
    toolkit: Toolkit
    environment: Mapping[str, str]  # for a child process
    job: Job
    mode: Mode
    start: Start  # from before the source was read
    options: tuple[str, ...]  # NVRTC's, without the include path
    in_child: bool = False

    def search_dirs(self) -> list[str]:
        """Return the include path, on which the stand-ins precede the host's C library.

        That is in /usr/include, which may hold CUDA's headers too, or be a folder of the user's.
        """
        options = self.job.options
        given = [*options.values("-I"), source.INCLUDE_DIR, *options.values("-isystem")]
        last = [folder for folder in given if holds_c_library(folder)]
        return [_OVERRIDES, *(folder for folder in given if folder not in last),
                *self.system_dirs(), *last]

    def system_dirs(self) -> list[str]:
        return [STAND_INS, *self.toolkit.include_dirs]


def holds_c_library(folder: str) -> bool:
    return all(os.path.exists(os.path.join(folder, name)) for name in ("features.h", "stdio.h"))


def prepare(toolkit: Toolkit, environment: Mapping[str, str], job: Job, mode: Mode) -> Call:
    files = filter(None, [job.path, *job.options.values("-include")])
    user_dirs = [*(os.path.dirname(path) for path in files if os.path.isabs(path)),
                 *job.options.values("-I", "-isystem")]
    start = stability.begin(user_dirs, [STAND_INS, *toolkit.include_dirs])
    job = job._replace(text=source.portable(job.text))
    if "\0" in job.text:
        raise InputError("the source holds a NUL character. Is it UTF-16, or compiled code?")

    options = [f"-arch={job.arch}", *translate(job.options, job.output)]
    if toolkit.version >= (12, 9):
        options.append("--no-cache")  # the driver's, for which NVRTC would initialise the driver
    if mode.shortcuts:
        options += shortcuts.for_nvrtc(job, options, toolkit.version)
    if "include <cute/" in job.text:  # which would otherwise fail once, after seconds
        options.append(DEFAULT_DEVICE)
    return Call(toolkit, environment, job, mode, start, tuple(options))


def run(call: Call, more_options: Sequence[str] = ()) -> Compiled | Failure:
    job = call.job
    name = job.path or os.path.join(_NOWHERE, "kernel.cu")
    # The smaller preludes read only stand-ins, which change only with the cache's format.
    may_include = call.mode.prelude == "cxx" or job.options.has("-include") or any(
        map(lexer.may_include, [job.text, *job.options.values("-D")]))
    if may_include or call.mode.keep:
        with scratch(call.mode.keep) as folder:
            result, headers, is_whole = _run_in(folder, call, name, more_options)
    else:
        result = _invoke(call, Spelling(), name, [*more_options, f"-I{STAND_INS}"], {})
        headers, is_whole = [], True

    # NVRTC need not complain about a header that it misreads.
    system = tuple(os.path.join(folder, "") for folder in call.system_dirs())
    for path in headers:
        is_settled = path in call.mode.overlay or path.startswith(system)
        if not is_settled and overlay.is_misread(path):
            return Failure("", (), "", f"{path}: {overlay.MISREAD}", headers)
    if isinstance(result, Failure):
        return result._replace(headers=headers)
    if not is_whole:
        return result
    folders = [*call.search_dirs(), *source.own_folder(job)]
    return result._replace(dependencies=recording.record(
        source.in_memory(job), map(absolute, headers), folders, call.system_dirs(), call.start))


def _run_in(folder: str, call: Call, name: str, more_options: Sequence[str]
            ) -> tuple[Compiled | Failure, list[str], bool]:
    """Run with temporary files in *folder*. Also return the headers, and whether that is all."""
    job, mode, spelling = call.job, call.mode, Spelling()
    view, redirects = overlay.create(folder, mode.overlay)
    name = view + name
    if mode.keep and not job.path:
        name = write_file(folder, "kernel.cu", source.encode(source.body(job, job.text)))

    search_dirs = [view + path for path in call.search_dirs()]
    search_dirs[1:1] = source.write_headers(job, folder)
    options = [*more_options, *(f"-I{path}" for path in search_dirs)]
    if mode.list_headers:
        options += listing.options(folder)
    result = _invoke(call, spelling, name, options, redirects, view,
                     os.path.join(folder, "headers", ""))

    listed, is_whole = listing.read(folder, spelling, finished=isinstance(result, Compiled))
    paths = dict.fromkeys(path.removeprefix(view) for path in listed)
    if mode.keep and isinstance(result, Compiled):
        write_file(folder, f"kernel.{job.output}", result.data)
    return result, [path for path in paths if not path.startswith(folder + os.sep)], is_whole


def _invoke(call: Call, spelling: Spelling, name: str, more_options: Sequence[str],
            headers: Mapping[str, str], view: str = "", in_memory: str = "") -> Compiled | Failure:
    """*view* and *in_memory* are the starts of temporary paths, which the log is not to show."""
    job = call.job
    prelude = os.path.join(view + STAND_INS, f"pycuda-prelude-{call.mode.prelude}.h")
    options = [f"--pre-include={prelude}", *call.options, *more_options]
    if call.mode.threads > 1:
        options.append(f"-split-compile={call.mode.threads}")

    path = call.toolkit.path
    text = spelling.of_includes(source.body(job, job.text))
    name, alias = spelling.of_source(name, text)
    arguments = (source.encode(text), name, [spelling.of_option(option) for option in options],
                 job.output, [names.address_of(expression) for expression in job.expressions],
                 {**headers, **alias})
    result = child.compile(call.environment, path, *arguments) if call.in_child else None
    data, log, symbols = result or libnvrtc.compile(path, *arguments)
    if log:
        log = source.encode(spelling.restore(log)).decode("utf-8", "replace")
        log = log.replace(view, "").replace(in_memory, "").replace(_NOWHERE + os.sep, "")
        log = re.sub(_NOISE, "", log).replace("__nv_name_map", source.EXPRESSIONS_FILE)
        if ": warning" not in log:
            log = re.sub(r"Remark: The warnings can be suppressed.*\s*", "", log)
    if data:
        return Compiled(data, log, dict(zip(job.expressions, symbols, strict=True)), None)

    raise_if_refused(log)
    note = "\nNVRTC took all functions as device code. If some are host code, pass backend='nvcc'."
    return Failure(note if DEFAULT_DEVICE in options else "", ["nvrtc", *options], "", log)
