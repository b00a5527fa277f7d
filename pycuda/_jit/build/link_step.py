"""Compiles the sources in parallel and links them with the other inputs, behind the cache."""
from __future__ import annotations

import os
from collections.abc import Callable
from functools import partial

from pycuda._errors import LinkError
from pycuda._jit.base import log
from pycuda._jit.base.options import Options
from pycuda._jit.binary.image import Code, identify
from pycuda._jit.build import select
from pycuda._jit.build.artifact import Artifact, artifact_of
from pycuda._jit.build.compile_step import job_for
from pycuda._jit.build.context import BuildContext
from pycuda._jit.build.inputs import Input
from pycuda._jit.build.naming import compile_sources
from pycuda._jit.build.plan import Step
from pycuda._jit.cache import dependencies, keys, stamps
from pycuda._jit.cache.dependencies import Dependencies
from pycuda._jit.cache.stamps import FileState
from pycuda._jit.linkers import link
from pycuda._jit.linkers.interface import LinkJob
from pycuda._jit.toolkit import locate


_RUNTIME = locate.static_library("cudadevrt")


def compile_and_link(context: BuildContext, step: Step) -> Artifact:
    """Return the linked image of *step*. A hit reads none of the units."""
    request, compiler = context.request, context.compiler
    jobs = [job_for(context, step, given) for given in request.sources]
    key = keys.key(
        "link", step, jobs, request.name_expressions, request.options, request.lto,
        request.settings.shortcuts, compiler.key() if compiler else None,
        select.linkers_key(request, compiler), context.libraries,
        [given.label if given.is_source else given for given in request.inputs])
    return context.cached(key, lambda: _build(context, step))


def _build(context: BuildContext, step: Step) -> Artifact:
    files: list[FileState] = []  # that the link reads, for the cache to watch

    def read(entry: Input) -> Code:
        if not entry.path:
            return entry.read()
        data, state, _ = stamps.read(entry.path)
        files.append(state)
        return identify(data, entry.label)

    # The link adds the device runtime where it is needed, also one that is given as an input.
    given = [*context.request.inputs, *context.libraries]
    runtime = next((entry.path for entry in given
                    if os.path.basename(entry.path or "") == _RUNTIME), None)
    given = [entry for entry in given if not runtime or entry.path != runtime] or given

    # These are read first, so that a bad input is named before the compilers start.
    compiled = [read(entry) for entry in given if not entry.is_source]
    has_only_ltoir = any({kind for kind, _ in code.pieces} == {"ltoir"} for code in compiled)
    if has_only_ltoir and not context.request.options.has("-G"):
        # Unless it sees the callers, the linker optimises all of a library, which can take minutes.
        context = context._replace(request=context.request._replace(lto=True))
        step = step._replace(output="ltoir", code=None)
    request, units = context.request, compile_sources(context, partial(job_for, context, step))

    version = context.compiler.toolkit.version if context.compiler else (0, 0)
    own, foreign = iter(units), iter(compiled)
    inputs = tuple(identify(next(own).image, entry.label)._replace(toolkit=version)
                   if entry.is_source else next(foreign) for entry in given)
    arch = link.settle_arch(inputs, step.final)
    job = LinkJob(inputs, arch, link.needs_lto(inputs, arch, request.lto), request.options,
                  request.settings.environment, not (compiled or runtime), request.keep,
                  request.gpu, context.connection, assemble=partial(_assembled, context))
    image, link_log = _link(
        context, job, lambda: read(Input("cudadevrt", path=runtime or _find_runtime(context, job))))

    logs = [f"{source.label}:\n{unit.log}" if len(units) > 1 else unit.log
            for unit, source in zip(units, request.sources, strict=True) if unit.log]
    watched = None if link.may_read_other_files(job.options) else Dependencies(tuple(files))
    artifact = artifact_of(
        image, "".join(logs) + link_log,
        {name: symbol for unit in units for name, symbol in unit.symbols.items()},
        dependencies.merge([watched, *(unit.dependencies for unit in units)]))
    return artifact._replace(wrapped=any(unit.wrapped for unit in units))


def _assembled(context: BuildContext, job: LinkJob, ptx: Code) -> Code:
    """Return *ptx* as a cached cubin, if a linker of the compiler's own version can make one.

    To start a PTX compiler would take each link as long as the rest of a small build.
    """
    compiler = context.compiler
    if not compiler:
        return ptx
    limits = Options(tuple(flag for flag in job.options.flags if flag[0] == "-maxrregcount"))
    alone = job._replace(inputs=(ptx,), lto=False, partial=True, options=limits, keep=False)

    def assemble() -> Artifact:
        images = (link.run(linker, alone).image
                  for linker in select.linkers(context.request, compiler, alone, context.store)
                  if linker.version == compiler.toolkit.version and not linker.fault)
        return Artifact(next(filter(None, images), ptx.data), dependencies=Dependencies())

    key = keys.key("assembled", ptx.data, job.arch, limits, compiler.key())
    return identify(context.cached(key, assemble).image, ptx.label)


def _link(context: BuildContext, job: LinkJob, runtime: Callable[[], Code]) -> tuple[Code, str]:
    linkers = select.linkers(context.request, context.compiler, job, context.store)
    log.progress("linking %d inputs for %s", len(job.inputs), job.arch)
    try:
        return link.link(job, linkers, runtime)
    except LinkError as error:
        found = {os.path.basename(entry.label) for entry in context.libraries} | {_RUNTIME}
        skipped = [f"-l{name}" for name in job.options.libraries
                   if locate.static_library(name) not in found]
        if skipped and log.undefined_symbols(error.stderr):
            error.msg += f"\nThese were not found, or hold no device code: {', '.join(skipped)}"
        raise


def _find_runtime(context: BuildContext, job: LinkJob) -> str:
    major = max(code.toolkit[0] for code in job.inputs)
    if job.gpu and major < 12:  # old PTX, or code that does not say
        major = job.gpu.driver[0]
    if path := select.device_runtime(context.request, context.compiler, context.store, major):
        return path
    raise LinkError(f"this code needs the device runtime, {_RUNTIME}, which was not found. Install "
                    "the CUDA toolkit, or 'pip install nvidia-cuda-runtime', or link where the "
                    "toolkit is, with compile(..., link=True).")
