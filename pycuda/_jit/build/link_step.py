"""Compiles the sources in parallel and links them with the other inputs, behind the cache."""
from __future__ import annotations

import functools
import os
from collections.abc import Callable

from pycuda._errors import LinkError
from pycuda._jit.base import log, workers
from pycuda._jit.base.options import Options
from pycuda._jit.binary.image import Code, identify
from pycuda._jit.build import naming, select
from pycuda._jit.build.artifact import Artifact, artifact_of
from pycuda._jit.build.compile_step import compile_unit, job_for
from pycuda._jit.build.context import BuildContext
from pycuda._jit.build.inputs import Input
from pycuda._jit.build.plan import Step
from pycuda._jit.cache import dependencies, keys
from pycuda._jit.cache.dependencies import Dependencies
from pycuda._jit.compilers.interface import Job
from pycuda._jit.linkers import link
from pycuda._jit.linkers.interface import LinkJob
from pycuda._jit.toolkit import locate


_RUNTIME = locate.static_library("cudadevrt")


def compile_and_link(context: BuildContext, step: Step) -> Artifact:
    """Return the linked image of *step*. A hit reads none of the units."""
    request, compiler = context.request, context.compiler
    jobs = [job_for(context, given, step) for given in request.sources]
    key = keys.key(
        "link", step, jobs, request.name_expressions, context.announced, request.options,
        request.lto, request.settings.shortcuts, compiler.key() if compiler else None,
        select.linkers_key(request, compiler), context.libraries,
        [given.label if given.is_source else given for given in request.inputs])
    return context.cached(key, lambda: _build(context, step, jobs))


def _build(context: BuildContext, step: Step, jobs: list[Job]) -> Artifact:
    files: dict[str, bytes] = {}  # that the link reads, for the cache to watch

    def read(entry: Input) -> Code:
        data = entry.content()
        if entry.path:
            files[entry.path] = data
        return identify(data, entry.label)

    # The link adds the device runtime where it is needed, also one that is given as an input.
    given = [*context.request.inputs, *context.libraries]
    runtime = next((entry.path for entry in given
                    if os.path.basename(entry.path or "") == _RUNTIME), None)
    given = [entry for entry in given if not runtime or entry.path != runtime] or given
    # These are read first, so that a bad input is named before the compilers start.
    compiled = [read(entry) for entry in given if not entry.is_source]
    if any(map(_has_only_ltoir, compiled)) and not context.request.options.has("-G"):
        # Unless it sees the callers, the linker optimises all of a library, which can take minutes.
        context = context._replace(request=context.request._replace(lto=True))
        as_ltoir = step._replace(output="ltoir", code=None)
        jobs = [job_for(context, source, as_ltoir) for source in context.request.sources]
    assigned = naming.assign(context, context.request.name_expressions)
    units = _compile_all(context, jobs, assigned)
    own, foreign = iter(_as_code(context, units)), iter(compiled)
    inputs = tuple(next(own if entry.is_source else foreign) for entry in given)

    job = _link_job(context, step, inputs, trusted=not (compiled or runtime))
    image, link_log = _link(
        context, job, lambda: read(Input("cudadevrt", path=runtime or _find_runtime(context, job))))
    watched = None if link.may_read_other_files(job.options) else dependencies.of_files(files)
    artifact = artifact_of(
        image, _joined_logs(context, units) + link_log,
        {name: symbol for unit in units for name, symbol in unit.symbols.items()},
        dependencies.merge([watched, *(unit.dependencies for unit in units)]))
    return artifact._replace(wrapped=any(unit.wrapped for unit in units),
                             facts=naming.as_facts(assigned))


def _has_only_ltoir(code: Code) -> bool:
    return {kind for kind, _ in code.pieces} == {"ltoir"}


def _compile_all(context: BuildContext, jobs: list[Job], assigned: list[tuple[str, ...]]
                 ) -> list[Artifact]:
    """A source with no new name keeps those that its module announced, and so stays a hit."""
    sources = context.request.sources

    def compile_one(index: int) -> Artifact:
        names = assigned[index] or tuple(
            name for name, owner in context.announced if owner == index)
        return compile_unit(context, jobs[index]._replace(expressions=names), sources[index].label)

    return workers.parallel(compile_one, range(len(jobs)))


def _as_code(context: BuildContext, units: list[Artifact]) -> list[Code]:
    if not context.compiler:
        return []
    return [identify(unit.image, given.label)._replace(toolkit=context.compiler.toolkit.version)
            for unit, given in zip(units, context.request.sources, strict=True)]


def _joined_logs(context: BuildContext, units: list[Artifact]) -> str:
    if len(units) == 1:
        return units[0].log
    return "".join(f"{given.label}:\n{unit.log}"
                   for unit, given in zip(units, context.request.sources, strict=True) if unit.log)


def _link_job(context: BuildContext, step: Step, inputs: tuple[Code, ...], trusted: bool
              ) -> LinkJob:
    request, arch = context.request, link.settle_arch(inputs, step.final)
    return LinkJob(inputs, arch, link.needs_lto(inputs, arch, request.lto), request.options,
                   request.settings.environment, trusted, request.keep, request.gpu,
                   context.connection, assemble=functools.partial(_assembled, context))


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
