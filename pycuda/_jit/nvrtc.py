"""Compiles one source with NVRTC, in this process."""
from __future__ import annotations

import contextlib
import os
import re
import time
from typing import TYPE_CHECKING

from pycuda._errors import CompileError, InputError
from pycuda._jit import (
    cache,
    depends,
    job as jobs,
    lean,
    names,
    nvrtc_options,
    overlay,
    pch,
    process,
)
from pycuda._jit.job import Output
from pycuda._jit.listing import Listing
from pycuda._jit.options import absolute


if TYPE_CHECKING:
    from pycuda._jit.depends import Depends
    from pycuda._jit.job import Job
    from pycuda._jit.toolkit import Toolkit

#: Stand-ins for the parts of the C library's headers that device code can use.
_C_HEADERS = os.path.join(jobs.INCLUDE_DIR, "nvrtc")

# NVRTC looks for "x.h" beside the source, which for a bare name would be the working directory.
_NOWHERE = os.path.abspath(os.path.join(os.sep, "pycuda-source"))


def compile(job: Job, toolkit: Toolkit, keep: bool, may_be_lean: bool = True) -> Output:
    start = time.time_ns()
    text = job.text or ""
    if job.path:
        with open(job.path, encoding="utf-8-sig", errors="surrogateescape") as file:
            text = file.read()
    if "\0" in text:
        raise InputError("the source holds a NUL character. Is it UTF-16, or compiled code?")

    options = [f"-arch={job.arch}", *nvrtc_options.translate(job.options)]
    if toolkit.version >= (12, 9):
        options.append("--no-cache")  # the driver's, for which NVRTC would initialise the driver
    spared = lean.for_nvrtc(job, text, options, toolkit.version) if may_be_lean else []
    if lean.MINIMAL not in spared:
        options += lean.cccl_options([text, *options, *dict(job.headers).values()])
    options += spared

    tiny = lean.MINIMAL in spared and "pycuda-complex" not in text
    precompile = toolkit.version >= (12, 8) and not (
        tiny or keep or job.headers or job.options.has("-include"))

    marked: set[str] = set()
    while True:
        try:
            return _compile(job, text, options, toolkit, keep, start, marked,
                            precompile and not marked)
        except CompileError as error:
            log = error.stderr or ""
            if found := overlay.headers_with_mark(log) - marked:
                marked |= found
            elif managed := [name for name in job.expressions if re.search(
                    rf"constant value\s+.*{re.escape(names.address_of(name))}(?![\w<:])", log)]:
                # The address of a __managed__ variable is no constant, but a function can use it.
                uses = "".join(f"(void) {names.address_of(name)};" for name in managed)
                job = job._replace(
                    expressions=tuple(name for name in job.expressions if name not in managed),
                    epilogue=f"{job.epilogue}\n__device__ void {names.PROBE_PREFIX}"
                    f"{cache.key(job)}() {{ {uses} }}\n")
            elif precompile and re.search(r"PCH|precompiled|\.pch|/proc/self/fd", log):
                precompile = False  # the disk may be full
            else:
                raise


def _compile(job: Job, text: str, options: list[str], toolkit: Toolkit, keep: bool, start: int,
             marked: set[str], precompile: bool) -> Output:
    from pycuda._jit import heap, libnvrtc  # and with them ctypes, which a cache hit does not need

    includes = jobs.may_include(text) or job.options.has("-include")
    source = jobs.body(job, text)
    name = job.path or os.path.join(_NOWHERE, "kernel.cu")
    system_dirs = [*toolkit.include_dirs, _C_HEADERS]
    search_dirs = [*job.options.values("-I"), jobs.INCLUDE_DIR, *job.options.values("-isystem"),
                   *system_dirs]

    with contextlib.ExitStack() as stack:
        folder = stack.enter_context(process.scratch(keep)) if includes or keep else _NOWHERE
        if keep and not job.path:
            name = process.write_file(folder, "kernel.cu", jobs.encode(source))

        def record(listed: list[str]) -> Depends | None:
            paths = [job.path, *(path.removeprefix(view) for path in listed)]
            return depends.of_compile(
                jobs.in_memory(job),
                [absolute(path) for path in paths if path and not path.startswith(folder + os.sep)],
                search_dirs, system_dirs, start)

        view, header, listing = "", None, Listing(folder, record)
        if marked:
            view = os.path.join(folder, "view")
            overlay.create(view, marked)
            options = [re.sub(r"^--pre-include=(?=/)", lambda m: m[0] + view, o) for o in options]
        if includes:
            options = [*options, *(f"-I{path}" for path in jobs.write_headers(job, folder)),
                       *(f"-I{view}{path}" for path in search_dirs)]
            if precompile:
                header = stack.enter_context(pch.for_source(
                    source, (toolkit.path, options, name), again="template" in text))
            options = [*options, *(header.options(folder) if header else []), *listing.options()]

        with heap.huge_pages(), process.meanwhile(listing.record_if_whole if includes else None):
            data, log, symbols = libnvrtc.load(toolkit.path).compile(
                jobs.encode(source), view + name, options, job.output,
                [names.address_of(expression) for expression in job.expressions])
        for prefix in filter(None, [view, os.path.join(folder, "headers", ""), _NOWHERE + os.sep]):
            log = log.replace(prefix, "")
        if not data:
            raise CompileError("", ["nvrtc", *options], stderr=log)
        if keep:
            process.write_file(folder, f"kernel.{job.output}", data)

        read = listing.depends() if includes else record([])
        return Output(data, log, dict(zip(job.expressions, symbols, strict=True)),
                      header.after(folder, read) if header else read)
