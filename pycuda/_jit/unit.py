"""Compiles one source with either compiler, behind the cache."""
from __future__ import annotations

import time
from typing import TYPE_CHECKING

from pycuda._errors import CompileError, InputError
from pycuda._jit import cache, code, diagnostics, job as jobs, lean, nvcc, nvrtc, result


if TYPE_CHECKING:
    from pycuda._jit.job import Job, Output
    from pycuda._jit.result import Load, Result
    from pycuda._jit.toolkit import Toolkit


def compiler_key(toolkit: Toolkit) -> str:
    ambient = toolkit.backend == "nvcc" and nvcc.environment_options()
    return cache.key(toolkit.fingerprint, jobs.INCLUDE_DIR, ambient)


def compile(job: Job, label: str, toolkit: Toolkit, store: cache.Cache, keep: bool,
            load: Load | None = None) -> Result:
    def build() -> Result:
        diagnostics.progress("compiling %s with %s", label, toolkit.backend)
        start = time.perf_counter()
        try:
            output = _first_that_compiles(job, toolkit, keep)
        except InputError:
            raise
        except CompileError as error:
            raise diagnostics.advise(error, label, toolkit, job.arch) from None
        diagnostics.progress("compiled %s in %.2f s", label, time.perf_counter() - start)
        return result.of(code.identify(output.data, f"the compiler's output for {label}"),
                         output.log, output.symbols, output.depends)

    return result.cached(store, cache.key("unit", job, compiler_key(toolkit)), build, load)


def _first_that_compiles(job: Job, toolkit: Toolkit, keep: bool) -> Output:
    """Try with lean headers, then with all, and last without the wrapper."""
    backend = nvcc.compile if toolkit.backend == "nvcc" else nvrtc.compile
    job = job._replace(wrap=job.wrap and not jobs.wrapper_must_fail(job.text or ""))
    may_be_lean = not keep
    while True:
        try:
            return backend(job, toolkit, keep, may_be_lean)
        except CompileError as error:
            if not (may_be_lean and lean.may_have_caused(error)):
                if not (job.wrap and _wrapper_may_have_caused(error)):
                    raise
                job = job._replace(wrap=False)
            may_be_lean = False


def _wrapper_may_have_caused(error: CompileError) -> bool:
    log = diagnostics.log_of(error)
    return not diagnostics.undefined(log) and ("error" in log or "Duplicate" in log)
