"""What to try where NVRTC refuses a source that nvcc may take. ``attempts`` applies these."""
from __future__ import annotations

import functools
import glob
import os
import re
import sys

from pycuda._jit.base.files import read_file
from pycuda._jit.base.log import source_errors
from pycuda._jit.compilers.interface import Attempt, Failure
from pycuda._jit.compilers.nvrtc import listing, overlay
from pycuda._jit.compilers.nvrtc.call import DEFAULT_DEVICE, STAND_INS


def _drop_listing(attempt: Attempt, failure: Failure) -> Attempt:
    """Do without the list of headers, if it was at fault."""
    return attempt.with_mode(list_headers=False) if listing.was_refused(failure.log) else attempt


def _mend_headers(attempt: Attempt, failure: Failure) -> Attempt:
    if not overlay.can_mend(failure.log):
        return attempt
    return attempt.with_mode(overlay=attempt.mode.overlay.union(failure.headers))


def _raise_standard(attempt: Attempt, failure: Failure) -> Attempt:
    """Use C++17 where the stand-ins for C++ headers, which are built on libcu++, need it."""
    too_old = "libcu++ requires at least C++" in failure.log or any(
        file.startswith(STAND_INS) and '"cuda::std" has no member' in message
        for file, _, message in source_errors(failure.log))
    if too_old and {"c++03", "c++11", "c++14"}.intersection(attempt.job.options.values("-std")):
        return attempt._replace(job=attempt.job.with_flags(("-std", "c++17"), without=["-std"]))
    return attempt


def _accept_unannotated(attempt: Attempt, failure: Failure) -> Attempt:
    """Accept constexpr functions, and the declarations of headers such as ``<cuda.h>``.

    Other host code in the source itself stays an error, whose advice is to use nvcc.
    """
    files = {file for file, _, message in source_errors(failure.log) if DEFAULT_DEVICE in message}
    in_header = files.intersection([*failure.headers, *dict(attempt.job.headers)])
    if in_header or (files and "constexpr" in attempt.job.text):
        return _with_flag(attempt, DEFAULT_DEVICE, None)
    return attempt


def _respell_int64(attempt: Attempt, failure: Failure) -> Attempt:
    """Accept ``typedef long int64_t``, which for nvcc on Linux only repeats the C library."""
    name = r"(u_?)?int(\w*64|ptr|max)_t|time_t"
    is_repeated = any(
        re.search(rf'invalid redeclaration of type name "({name})"', message)
        and STAND_INS in file + message for file, _, message in source_errors(failure.log))
    if not is_repeated or sys.platform == "win32":  # where long has 32 bits
        return attempt
    return _with_flag(attempt, "-D", "__PYCUDA_INT64=long")


def _replace_pow(attempt: Attempt, failure: Failure) -> Attempt:
    """The prelude makes ``pow(x, 3)`` ambiguous. In a return type, that fails a template."""
    if 'overloaded function "pow"' in failure.log.replace("std::", "") or (
            "no instance of" in failure.log and "pow" in attempt.job.text):
        return _with_flag(attempt, "-D", "__PYCUDA_OWN_POW")
    return attempt


def _declare_device_runtime(attempt: Attempt, failure: Failure) -> Attempt:
    """Some of it needs no link, such as ``cudaGridDependencySynchronize``."""
    is_missing = re.search(r'"cuda[A-Z]\w+" is undefined|has no "cuda[A-Z]', failure.log)
    if not is_missing or attempt.job.options.relocatable:
        return attempt
    return _with_flag(attempt, "-D", "__CUDACC_EWP__,__PYCUDA_DEVICE_RUNTIME")


def _change_prelude(attempt: Attempt, failure: Failure) -> Attempt:
    """Supply more of the names that nvcc provides, or none if the source defines one itself."""
    prelude = attempt.mode.prelude
    if 'namespace "std" has no member' in failure.log:
        return attempt.with_mode(prelude="std" if prelude in ("bare", "c") else "cxx")
    if prelude == "c" and re.search(rf"{re.escape(STAND_INS)}.cmath\(\d+\): error", failure.log):
        return attempt.with_mode(prelude="std")  # which gets ahead of a macro such as isnan
    if re.search(r"cuda[/\\](std[/\\]|__).*: error: expected", failure.log):
        return attempt.with_mode(prelude="cxx")  # which gets ahead of a macro that broke libcu++
    # Each error, with the line of source below it.
    for error in re.findall(r"\): error.*(?:\n .*)*", failure.log):
        quoted_or_macro = re.findall(r'(?<=")\w+(?=")|\b[A-Z]\w+', error)
        is_ours = STAND_INS in error or _c_names().intersection(quoted_or_macro)
        if prelude == "bare" and is_ours and "is undefined" in error:
            return attempt.with_mode(prelude="c")
        if prelude == "c" and is_ours and not re.search(r'is undefined|"C" linkage', error):
            return attempt.with_mode(prelude="bare")
    return attempt


@functools.cache
def _c_names() -> set[str]:
    """Return the macros and types of the stand-ins for C headers."""
    paths = glob.glob(os.path.join(glob.escape(STAND_INS), "**", "*.h"), recursive=True)
    text = b"".join(read_file(STAND_INS, path) for path in paths).decode()
    types = re.findall(r"\w+(?=[,;])", "".join(re.findall(r"(?m)^typedef .*", text)))
    return {*re.findall(r"#define (\w+)", text), *types}


def _with_flag(attempt: Attempt, name: str, value: str | None) -> Attempt:
    if (name, value) in attempt.job.options.flags:
        return attempt
    return attempt._replace(job=attempt.job.with_flags((name, value)))


REMEDIES = (_drop_listing, _mend_headers, _raise_standard, _accept_unannotated, _respell_int64,
            _replace_pow, _declare_device_runtime, _change_prelude)
