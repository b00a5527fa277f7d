"""Compiles one source with either compiler, behind the cache."""
from __future__ import annotations

import time
from typing import TYPE_CHECKING

from pycuda._errors import CompileError, InputError
from pycuda._jit import cache, code, diagnostics, job as jobs, nvcc, nvrtc, result, toolkit as kits


if TYPE_CHECKING:
    from pycuda._jit.job import Job, Output
    from pycuda._jit.result import Load, Result
    from pycuda._jit.toolkit import Toolkit


def compiler_key(toolkit: Toolkit) -> str:
    ambient = toolkit.backend == "nvcc" and (kits.nvcc_environment(), nvcc.environment_options())
    return cache.key(toolkit.fingerprint, jobs.INCLUDE_DIR, ambient)


def compile(job: Job, label: str, toolkit: Toolkit, store: cache.Cache, keep: bool,
            load: Load | None = None) -> Result:
    def build() -> Result:
        diagnostics.progress("compiling %s with %s", label, toolkit.backend)
        start = time.perf_counter()
        try:
            output = _with_or_without_wrapper(job, toolkit, keep)
        except InputError:
            raise
        except CompileError as error:
            raise diagnostics.advise(error, label, toolkit, job.arch) from None
        diagnostics.progress("compiled %s in %.2f s", label, time.perf_counter() - start)
        return result.of(code.identify(output.data, f"the compiler's output for {label}"),
                         output.log, output.symbols, output.depends)

    return result.cached(store, cache.key("unit", job, compiler_key(toolkit)), build, load)


def _with_or_without_wrapper(job: Job, toolkit: Toolkit, keep: bool) -> Output:
    backend = nvcc.compile if toolkit.backend == "nvcc" else nvrtc.compile
    plain = job._replace(wrap=False)
    if not job.wrap or jobs.wrapper_must_fail(job.text or ""):
        return backend(plain, toolkit, keep)
    try:
        return backend(job, toolkit, keep)
    except CompileError as error:
        log = f"{error.stdout or ''}{error.stderr or ''}"
        if diagnostics.undefined(log) or not ("error" in log or "Duplicate" in log):
            raise  # the wrapper is not the cause
    return backend(plain, toolkit, keep)
