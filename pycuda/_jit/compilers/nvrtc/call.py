"""One call of NVRTC, with its include path, its temporary files and the files that it reads."""
from __future__ import annotations

import os
import re
from collections.abc import Mapping, Sequence

from pycuda._errors import InputError
from pycuda._jit.base.files import scratch, write_file
from pycuda._jit.cache import recording, stability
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
_NOTE = "\nNVRTC took all functions as device code. If some are host code, pass backend='nvcc'."

# These wrap headers of libcu++, so they come before any copy of it.
_OVERRIDES = os.path.join(STAND_INS, "overrides")

# NVRTC looks for "x.h" beside the source, which for a bare name would be the working directory.
_NOWHERE = os.path.abspath(os.path.join(os.sep, "pycuda-source"))

# Warnings that the user can do nothing about, and that NVRTC has no option for: that the GPU is
# old, and that the source has a definition of its own for a macro of a stand-in.
_NOISE = (r"(?m)^nvrtc: warning: Architectures prior to .* are deprecated.*\n?"
          rf"|^.*: warning.*redefinition of macro .* of {re.escape(STAND_INS)}.*\n(?: .*\n)*\s*")


class Call:
    """A job that is ready to run. If that is *in_child*, the child gets this *environment*."""

    def __init__(self, toolkit: Toolkit, environment: Mapping[str, str], job: Job, mode: Mode,
                 in_child: bool) -> None:
        if "\0" in job.text:
            raise InputError("the source holds a NUL character. Is it UTF-16, or compiled code?")
        self.toolkit, self.mode, self.in_child = toolkit, mode, in_child
        self.job = job._replace(text=source.portable(job.text))
        self.system_dirs = [STAND_INS, *toolkit.include_dirs]
        self._environment, self._spelling = environment, Spelling()

        files = filter(None, [job.path, *job.options.values("-include")])
        user_dirs = [*(os.path.dirname(path) for path in files if os.path.isabs(path)),
                     *job.options.values("-I", "-isystem")]
        self._start = stability.begin(user_dirs, self.system_dirs)  # before any header is read

        #: NVRTC's, without the include path.
        self.options = [f"-arch={job.arch}", *translate(job.options, job.output)]
        if toolkit.version >= (12, 9):
            self.options.append("--no-cache")  # the driver's, whose use initialises the driver
        if mode.shortcuts:
            self.options += shortcuts.for_nvrtc(self.job, self.options, toolkit.version)
        if "include <cute/" in job.text:  # which would otherwise fail once, after seconds
            self.options.append(DEFAULT_DEVICE)

    def search_dirs(self) -> list[str]:
        """Return the include path, on which the stand-ins precede the host's C library.

        That is in /usr/include, which may hold CUDA's headers too, or be a folder of the user's.
        """
        options = self.job.options
        given = [*options.values("-I"), source.INCLUDE_DIR, *options.values("-isystem")]
        last = [folder for folder in given if holds_c_library(folder)]
        return [_OVERRIDES, *(folder for folder in given if folder not in last),
                *self.system_dirs, *last]

    def run(self, *more_options: str) -> Compiled | Failure:
        job, mode = self.job, self.mode
        name = job.path or os.path.join(_NOWHERE, "kernel.cu")
        # The smaller preludes read only stand-ins, which change only with the cache's format.
        may_include = mode.prelude == "cxx" or job.options.has("-include") or any(
            map(lexer.may_include, [job.text, *job.options.values("-D")]))
        if not (may_include or mode.keep):
            return self._recorded(self._invoke(name, [*more_options, f"-I{STAND_INS}"], {}), [])

        with scratch(mode.keep) as folder:
            view, redirects = overlay.create(folder, mode.overlay)
            name = view + name
            if mode.keep and not job.path:
                name = write_file(folder, "kernel.cu", source.encode(source.body(job, job.text)))
            search_dirs = [view + path for path in self.search_dirs()]
            search_dirs[1:1] = source.write_headers(job, folder)
            options = [*more_options, *(f"-I{path}" for path in search_dirs)]
            if mode.list_headers:
                options += listing.options(folder)

            result = self._invoke(name, options, redirects, view, folder)
            listed, is_whole = listing.read(folder, self._spelling, isinstance(result, Compiled))
            if mode.keep and isinstance(result, Compiled):
                write_file(folder, f"kernel.{job.output}", result.data)

        paths = dict.fromkeys(path.removeprefix(view) for path in listed)
        headers = [path for path in paths if not path.startswith(folder + os.sep)]
        # NVRTC need not complain about a header that it misreads.
        system = tuple(os.path.join(each, "") for each in self.system_dirs)
        for path in headers:
            if not (path in mode.overlay or path.startswith(system)) and overlay.is_misread(path):
                return Failure("", (), "", f"{path}: {overlay.MISREAD}", headers)
        return self._recorded(result, headers, is_whole)

    def _recorded(self, result: Compiled | Failure, headers: Sequence[str], is_whole: bool = True
                  ) -> Compiled | Failure:
        """Add the *headers* that were read. Only a whole list can be recorded for the cache."""
        if isinstance(result, Failure):
            return result._replace(headers=headers)
        if not is_whole:
            return result
        folders = self.search_dirs() + source.own_folder(self.job)
        return result._replace(dependencies=recording.record(
            source.in_memory(self.job), headers, folders, self.system_dirs, self._start))

    def _invoke(self, name: str, more_options: Sequence[str], headers: Mapping[str, str],
                view: str = "", folder: str = "") -> Compiled | Failure:
        """The log shows no path in the *view*, or of a header that was written to *folder*."""
        job, spelling = self.job, self._spelling
        prelude = os.path.join(view + STAND_INS, f"pycuda-prelude-{self.mode.prelude}.h")
        options = [f"--pre-include={prelude}", *self.options, *more_options]
        if self.mode.threads > 1:
            options.append(f"-split-compile={self.mode.threads}")

        text = spelling.of_includes(source.body(job, job.text))
        name, alias = spelling.of_source(name, text)
        arguments = (self.toolkit.path, source.encode(text), name,
                     [spelling.of_option(option) for option in options], job.output,
                     [names.address_of(each) for each in job.expressions], {**headers, **alias})
        result = child.compile(self._environment, *arguments) if self.in_child else None
        data, log, symbols = result or libnvrtc.compile(*arguments)
        if log:
            log = source.encode(spelling.restore(log)).decode("utf-8", "replace")
            in_memory = folder and os.path.join(folder, "headers", "")
            log = log.replace(view, "").replace(in_memory, "").replace(_NOWHERE + os.sep, "")
            log = re.sub(_NOISE, "", log).replace("__nv_name_map", source.EXPRESSIONS_FILE)
            if ": warning" not in log:
                log = re.sub(r"Remark: The warnings can be suppressed.*\s*", "", log)
        if data:
            return Compiled(data, log, dict(zip(job.expressions, symbols, strict=True)), None)

        raise_if_refused(log)
        return Failure(_NOTE if DEFAULT_DEVICE in options else "", ["nvrtc", *options], "", log)


def holds_c_library(folder: str) -> bool:
    return all(os.path.exists(os.path.join(folder, name)) for name in ("features.h", "stdio.h"))
