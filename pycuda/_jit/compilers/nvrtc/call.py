"""One call of NVRTC, with its include path, its temporary files and the files that it reads."""
from __future__ import annotations

import os
import re
from typing import TYPE_CHECKING, NamedTuple

from pycuda._jit.base.files import absolute, scratch, write_file
from pycuda._jit.cache import dependencies
from pycuda._jit.compilers import source
from pycuda._jit.compilers.nvrtc import child, implicit, listing
from pycuda._jit.compilers.nvrtc.code_page import Spelling
from pycuda._jit.compilers.nvrtc.overlay import Overlay
from pycuda._jit.cxx import lexer, names
from pycuda._jit.toolkit import libnvrtc


if TYPE_CHECKING:
    from collections.abc import Mapping, Sequence

    from pycuda._jit.cache.dependencies import Dependencies
    from pycuda._jit.cache.stability import Start
    from pycuda._jit.compilers.interface import Job, Mode
    from pycuda._jit.toolkit.describe import Toolkit

# These wrap headers of libcu++, so they come before any copy of it.
_OVERRIDES = os.path.join(implicit.STAND_INS, "overrides")

# NVRTC looks for "x.h" beside the source, which for a bare name would be the working directory.
_NOWHERE = os.path.abspath(os.path.join(os.sep, "pycuda-source"))

# It is about the GPU, and so would come with every build. NVRTC has no option to turn it off.
_OLD_GPU_NOTICE = r"(?m)^nvrtc: warning: Architectures prior to .* are deprecated.*\n?"


class Call(NamedTuple):
    toolkit: Toolkit
    environment: Mapping[str, str]  # for a child process
    job: Job
    mode: Mode
    start: Start  # from before the source was read
    text: str
    options: tuple[str, ...]  # NVRTC's, without the include path
    implicit_header: str | None  # which comes before the source
    overlay: Overlay = Overlay()
    in_child: bool = False

    def may_include(self) -> bool:
        options = self.job.options
        if self.implicit_header or options.has("-include"):
            return True
        return any(map(lexer.may_include, [self.text, *options.values("-D")]))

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
        return [implicit.STAND_INS, *self.toolkit.include_dirs]


class Outcome(NamedTuple):
    data: bytes | None  # None after an error
    log: str
    symbols: dict[str, str]
    command: list[str]
    headers: Sequence[str] = ()  # the files that were included, as far as NVRTC listed them
    dependencies: Dependencies | None = None


def holds_c_library(folder: str) -> bool:
    return all(os.path.exists(os.path.join(folder, name)) for name in ("features.h", "stdio.h"))


def run(call: Call, more_options: Sequence[str] = ()) -> Outcome:
    """Call NVRTC. An error in the source is an outcome without data."""
    if call.may_include() or call.mode.keep:
        with scratch(call.mode.keep) as folder:
            outcome, is_whole = _run_in(folder, call, more_options)
    else:
        outcome, is_whole = _invoke(call, Spelling(), _source_name(call), more_options, {}), True
    if not (outcome.data and is_whole):
        return outcome

    paths = [absolute(path) for path in [call.job.path, *outcome.headers] if path]
    return outcome._replace(dependencies=dependencies.of_compile(
        source.in_memory(call.job), paths, call.search_dirs(), call.system_dirs(), call.start))


def _source_name(call: Call) -> str:
    return call.job.path or os.path.join(_NOWHERE, "kernel.cu")


def _run_in(folder: str, call: Call, more_options: Sequence[str]) -> tuple[Outcome, bool]:
    """Run with temporary files in *folder*. Also return whether the list of headers is whole."""
    job = call.job
    view = call.overlay.create(folder)
    name = view + _source_name(call)
    if call.mode.keep and not job.path:
        name = write_file(folder, "kernel.cu", source.encode(source.body(job, call.text)))

    in_memory = source.write_headers(job, folder)
    search_dirs = [view + path for path in call.search_dirs()]
    search_dirs[1:1] = in_memory
    options = [*more_options, *(f"-I{path}" for path in search_dirs)]
    redirects, spelling = call.overlay.redirects(view), Spelling()
    outcome = _invoke(call, spelling, name, [*options, *listing.options(folder)], redirects, view)
    if listing.was_refused(outcome.log):
        outcome = _invoke(call, spelling, name, options, redirects, view)

    listed, is_whole = listing.read(folder, spelling, finished=bool(outcome.data))
    paths = dict.fromkeys(path.removeprefix(view) for path in listed)
    log = outcome.log
    for prefix in in_memory:
        log = log.replace(prefix + os.sep, "")
    if call.mode.keep and outcome.data:
        write_file(folder, f"kernel.{job.output}", outcome.data)
    return outcome._replace(
        log=log, headers=[path for path in paths if not path.startswith(folder + os.sep)]), is_whole


def _invoke(call: Call, spelling: Spelling, name: str, more_options: Sequence[str],
            headers: Mapping[str, str], view: str = "") -> Outcome:
    job = call.job
    options = [*call.options, *more_options]
    if call.implicit_header:
        options.insert(0, f"--pre-include={view}{call.implicit_header}")
    if job.symbols_only and call.toolkit.version >= (12, 9):
        options.append("-fdevice-syntax-only")
    if call.mode.threads > 1:
        options.append(f"-split-compile={call.mode.threads}")

    path = call.toolkit.path
    text = spelling.of_includes(source.body(job, call.text))
    name, alias = spelling.of_source(name, text)
    arguments = (source.encode(text), name, [spelling.of_option(option) for option in options],
                 job.output, [names.address_of(expression) for expression in job.expressions],
                 {**headers, **alias})
    result = child.compile(call.environment, path, *arguments) if call.in_child else None
    data, log, symbols = result or libnvrtc.compile(path, *arguments)
    if log:
        log = source.encode(spelling.restore(log)).decode("utf-8", "replace")
        log = log.replace(view, "").replace(_NOWHERE + os.sep, "")
        log = implicit.without_redefinitions(re.sub(_OLD_GPU_NOTICE, "", log))
    return Outcome(data, log, dict(zip(job.expressions, symbols, strict=False)),
                   ["nvrtc", *options])
