"""Compiles one source with the build's compiler, behind the cache."""
from __future__ import annotations

import time
from collections.abc import Callable
from typing import Literal

from pycuda._errors import CompileError
from pycuda._jit.base import log, workers
from pycuda._jit.base.arch import Arch, parse_arch
from pycuda._jit.base.options import Options
from pycuda._jit.binary.image import identify, with_note
from pycuda._jit.build.artifact import Artifact, artifact_of
from pycuda._jit.build.context import BuildContext
from pycuda._jit.build.inputs import Input
from pycuda._jit.build.plan import Step
from pycuda._jit.cache import keys
from pycuda._jit.compilers import attempts, debug_files, source
from pycuda._jit.compilers.advice import advise
from pycuda._jit.compilers.interface import Attempt, Compiled, Compiler, Failure, Job, Mode
from pycuda._jit.linkers.interface import lto_settings


# A further thread pays off for about this many kernels, or characters of source.
_KERNELS_PER_THREAD = 4
_TEXT_PER_THREAD = 16 << 10


class UnknownNameError(CompileError):
    """A name expression does not name one kernel or variable of the source."""


def job_for(context: BuildContext, step: Step, given: Input) -> Job:
    """Return the job that *step* has for the source *given*."""
    request = context.request
    flags = request.options.without("-Xnvlink", "-Xlinker")
    if not step.gencode:
        flags = flags.without("-gencode")
    options = Options(flags.flags, code=step.code, relocatable=request.relocatable,
                      lto=request.lto and step.output in ("ltoir", "fatbin"))
    job = Job(given.source_text(), given.path, options, step.arch, step.output, request.wrap,
              request.headers)
    if options.has("-lineinfo", "-G") and not request.keep:
        job = debug_files.with_files(job, context.store)
    return job


def probe_job(context: BuildContext, output: Literal["ptx", "cubin"], given: Input) -> Job:
    """Return a job for the PTX or an unlinked cubin of *given*, whatever the build itself makes."""
    arch = parse_arch(context.plan[0].arch)
    if not arch and context.request.gpu:  # one of those that nvcc was left to choose
        arch = Arch(context.request.gpu.number)
    name = str(arch._replace(virtual=output == "ptx")) if arch else None
    job = job_for(context, Step(name, output), given)
    return job.with_options(relocatable=True) if output == "cubin" else job


def compile_unit(context: BuildContext, job: Job, label: str) -> Artifact:
    """Return the code for *job*. Errors call its source *label*."""
    compiler = context.compiler
    assert compiler
    key = keys.key("unit", job, compiler.key(), context.request.settings.shortcuts)
    return context.cached(key, lambda: _compile(context, compiler, job, label))


def in_halves(build: Callable[[tuple[str, ...]], Artifact], batch: tuple[str, ...]
              ) -> dict[str, Artifact | CompileError]:
    """Build the *batch* of names, or else its halves, until each error is that of one name."""
    try:
        return dict.fromkeys(batch, build(batch)) if batch else {}
    except CompileError as error:
        if len(batch) == 1:
            return {batch[0]: error}
    middle = len(batch) // 2
    return in_halves(build, batch[:middle]) | in_halves(build, batch[middle:])


def _compile(context: BuildContext, compiler: Compiler, job: Job, label: str) -> Artifact:
    request = context.request

    def run(attempt: Attempt) -> Compiled | Failure:
        with workers.slots(_threads_wanted(job, compiler)) as threads:
            return compiler.compile(attempt.job, attempt.mode._replace(threads=threads))

    log.progress("compiling %s with %s", label, compiler.toolkit.name)
    start = time.perf_counter()
    first = Attempt(job._replace(wrap=job.wrap and not source.wrapper_must_fail(job)),
                    Mode(request.keep, request.settings.shortcuts and not request.keep))
    # If one of PyCUDA's own kernels fails, its whole build is repeated without shortcuts anyway.
    last, compiled = attempts.settle(compiler, run, first, keep_shortcuts=request.own_kernel)
    if isinstance(compiled, Failure):
        raise _explained(compiled, compiler, job, label)
    log.progress("finished %s in %.2f s", label, time.perf_counter() - start)

    code = identify(compiled.data, f"the compiler's output for {label}")
    if code.kind == "ltoir":
        ambient = request.settings.nvcc_options().flags if compiler.toolkit.name == "nvcc" else ()
        arch, math = parse_arch(job.arch), lto_settings(job.with_flags(*ambient).options)
        code = code._replace(data=with_note(code.data, arch.suffix if arch else "", math))
    artifact = artifact_of(code, debug_files.short_names(compiled.log), compiled.symbols,
                           compiled.dependencies)
    return artifact._replace(wrapped=last.job.wrap)


def _threads_wanted(job: Job, compiler: Compiler) -> int:
    """Estimate how many threads ``--split-compile`` can keep busy."""
    if (compiler.toolkit.version < (12, 4) or job.options.has("-split-compile", "-G")
            or job.output == "ltoir"):
        return 1
    kernels = job.text.count("__global__") + len(job.expressions)
    return max(1, kernels // _KERNELS_PER_THREAD, len(job.text) // _TEXT_PER_THREAD)


def _explained(failure: Failure, compiler: Compiler, job: Job, label: str) -> CompileError:
    stdout, stderr = map(debug_files.short_names, (failure.stdout, failure.stderr))
    error = advise(failure._replace(stdout=stdout, stderr=stderr), label, compiler, job.arch)
    files = [file for file, _, _ in log.source_errors(error.stdout + error.stderr)]
    if source.EXPRESSIONS_FILE in files:
        return UnknownNameError(error.msg, error.command_line, error.stdout, error.stderr)
    return error
