"""Compiles a job, and tries again where NVRTC refuses a source that nvcc may take."""
from __future__ import annotations

import re
import sys
from typing import TYPE_CHECKING

from pycuda._errors import CompileError, InputError
from pycuda._jit.base.log import source_errors
from pycuda._jit.cache import dependencies, keys
from pycuda._jit.compilers import shortcuts, source
from pycuda._jit.compilers.interface import Compiled
from pycuda._jit.compilers.nvrtc import child, implicit, pch
from pycuda._jit.compilers.nvrtc.call import Call, run
from pycuda._jit.compilers.nvrtc.options import raise_if_refused, translate, user_dirs
from pycuda._jit.cxx import names


if TYPE_CHECKING:
    from pycuda._jit.base.settings import Settings
    from pycuda._jit.compilers.interface import Job, Mode
    from pycuda._jit.compilers.nvrtc.call import Outcome
    from pycuda._jit.toolkit.describe import Toolkit

# Makes NVRTC take all that has no execution space as device code.
_DEFAULT_DEVICE = "-default-device"


def compile_with_retries(toolkit: Toolkit, settings: Settings, job: Job, mode: Mode) -> Compiled:
    """Return the first success, or raise the error of the call that the remedies lead back to."""
    call = _first_call(toolkit, settings, job, mode)
    tried: list[Call] = []
    failures: list[Outcome] = []
    while call not in tried:
        outcome = _run(call)
        if outcome.data:
            return Compiled(outcome.data, outcome.log, outcome.symbols, outcome.dependencies)
        raise_if_refused(outcome.log)
        tried.append(call)
        failures.append(outcome)
        call = _next_call(call, outcome)

    failure, note = failures[tried.index(call)], ""
    if _DEFAULT_DEVICE in call.options:
        note = ("\nNVRTC took all functions as device code. If some are host code, pass "
                "backend='nvcc'.")
    raise CompileError(note, failure.command, stderr=failure.log)


def _first_call(toolkit: Toolkit, settings: Settings, job: Job, mode: Mode) -> Call:
    start = dependencies.begin(user_dirs(job), [implicit.STAND_INS, *toolkit.include_dirs])
    text = source.text_of(job)
    if "\0" in text:
        raise InputError("the source holds a NUL character. Is it UTF-16, or compiled code?")

    options = [f"-arch={job.arch}", *translate(job.options, job.output)]
    if toolkit.version >= (12, 9):
        options.append("--no-cache")  # the driver's, for which NVRTC would initialise the driver
    if mode.shortcuts:
        options += shortcuts.for_nvrtc(job, text, options, toolkit.version)
    if "include <cute/" in text:  # which would otherwise fail once, after seconds
        options.append(_DEFAULT_DEVICE)
    return Call(toolkit, settings.environment, job, mode, start, text, tuple(options),
                implicit.first_header(job, text))


def _run(call: Call) -> Outcome:
    with child.placed(call.job, call.text) as in_child:
        placed = call._replace(in_child=in_child)
        if outcome := pch.try_run(placed):
            return outcome
        return run(placed)


def _next_call(call: Call, failure: Outcome) -> Call:
    """Apply the first remedy that fits. Each returns *call* as it is if it does not."""
    for remedy in (_mend_headers, _raise_standard, _accept_unannotated, _use_managed,
                   _respell_int64, _supply_names):
        if (changed := remedy(call, failure)) != call:
            return changed
    return call


def _mend_headers(call: Call, failure: Outcome) -> Call:
    return call._replace(overlay=call.overlay.extended(failure.log, failure.headers))


def _raise_standard(call: Call, failure: Outcome) -> Call:
    """Use C++17 where the stand-ins for C++ headers, which are built on libcu++, need it."""
    too_old = "libcu++ requires at least C++" in failure.log or any(
        file.startswith(implicit.STAND_INS) and '"cuda::std" has no member' in message
        for file, _, message in source_errors(failure.log))
    if not too_old:
        return call
    return call._replace(options=tuple(
        re.sub(r"^-std=c\+\+(03|11|14)$", "-std=c++17", option) for option in call.options))


def _accept_unannotated(call: Call, failure: Outcome) -> Call:
    """Accept constexpr functions, and the declarations of headers such as ``<cuda.h>``.

    Other host code in the source itself stays an error, whose advice is to use nvcc.
    """
    files = {file for file, _, message in source_errors(failure.log) if _DEFAULT_DEVICE in message}
    if _DEFAULT_DEVICE in call.options or not files:
        return call
    in_memory = dict(call.job.headers)
    in_header = any(file in failure.headers or file in in_memory for file in files)
    if in_header or "constexpr" in call.text:
        return call._replace(options=(*call.options, _DEFAULT_DEVICE))
    return call


def _use_managed(call: Call, failure: Outcome) -> Call:
    """Name ``__managed__`` variables in a function, because their address is no constant."""
    job = call.job
    managed = [name for name in job.expressions if re.search(
        rf"constant value\s+.*{re.escape(names.address_of(name))}(?![\w<:])", failure.log)]
    if not managed:
        return call
    uses = "".join(f"(void) {names.address_of(name)};" for name in managed)
    function = f"__device__ void {names.PROBE_PREFIX}{keys.key(job)}() {{ {uses} }}"
    return call._replace(job=job._replace(
        expressions=tuple(name for name in job.expressions if name not in managed),
        epilogue=f"{job.epilogue}\n{function}\n"))


def _respell_int64(call: Call, failure: Outcome) -> Call:
    """Accept ``typedef long int64_t``, which for nvcc on Linux only repeats the C library."""
    if implicit.INT64_AS_LONG in call.options or not implicit.redeclares_int64(failure.log):
        return call
    if sys.platform == "win32":  # where long has 32 bits
        return call
    return call._replace(options=(*call.options, implicit.INT64_AS_LONG))


def _supply_names(call: Call, failure: Outcome) -> Call:
    return call._replace(implicit_header=implicit.next_header(call.implicit_header, failure.log))
