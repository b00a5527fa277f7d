"""Gives a request's image: as it was passed, or by the steps of its plan."""
from __future__ import annotations

import functools

from pycuda._errors import InputError
from pycuda._jit.base import workers
from pycuda._jit.base.arch import Gpu
from pycuda._jit.base.driver import Connection
from pycuda._jit.binary import elf, fatbin, symbols
from pycuda._jit.binary.image import Code, as_entry, cuda_of_ptx, identify
from pycuda._jit.build import naming
from pycuda._jit.build.artifact import Artifact, artifact_of
from pycuda._jit.build.compile_step import job_for, probe_job
from pycuda._jit.build.context import BuildContext, prepare
from pycuda._jit.build.inputs import Input
from pycuda._jit.build.link_step import compile_and_link
from pycuda._jit.build.plan import Step
from pycuda._jit.build.request import Request
from pycuda._jit.cache import dependencies, keys
from pycuda._jit.compilers.nvcc import host_calls


#: The fact of an image that names its compiler.
BUILT_BY = "built by"


def as_given(request: Request) -> Artifact | None:
    """Return the only input of *request*, if it needs neither a compiler nor a linker."""
    if request.sources:
        return None
    if request.name_expressions:
        raise InputError("name_expressions are compiled in a source, and there is none.")
    if len(request.inputs) > 1 or request.libraries:
        return None
    code = request.inputs[0].read()
    if _needs_link(code, request):
        return None
    if request.target not in ("cubin", code.kind):
        raise InputError(f"{code.label} is a {code.kind}, and without a link it cannot become "
                         f"target={request.target!r}.")
    return artifact_of(code, gpu=request.gpu.number if request.gpu else None)


def _needs_link(code: Code, request: Request) -> bool:
    """Whether *code*, the only input, has to go through a linker."""
    if code.kind == "ptx" and _asks_for_machine_code(request):
        return True
    if code.relocatable is False or not (request.link or request.load):
        return False
    return bool(code.relocatable or request.link or symbols.needed(symbols.read(code) or []))


def _asks_for_machine_code(request: Request) -> bool:
    if request.target != "cubin" or request.relocatable:
        return False
    if request.archs and request.archs != ("native",):
        return any(name.startswith("sm_") for name in request.archs)
    return request.gpu is not None and not request.load  # the driver finishes PTX as it loads it


def run_plan(context: BuildContext) -> Artifact:
    request, run_step = context.request, functools.partial(_run_step, context)
    if request.target != "fatbin" or context.plan[0].output == "fatbin":
        artifact = run_step(context.plan[0])
    elif len(request.sources) > 1:  # which get the threads, as the architectures do otherwise
        artifact = _pack(context, [run_step(step) for step in context.plan])
    else:
        artifact = _pack(context, workers.parallel(run_step, context.plan))

    nvcc_warned = artifact.log and context.compiler and context.compiler.toolkit.name == "nvcc"
    if nvcc_warned and host_calls.are_possible(artifact.log, request.options):
        key = keys.key("host calls", context.identity(), artifact.log, artifact.dependencies)
        context.cached(key, lambda: _refuse_host_calls(context, artifact))
    compilers = [context.compiler.toolkit.name] if context.compiler else []
    return artifact._replace(facts={**artifact.facts, BUILT_BY: compilers})


def _refuse_host_calls(context: BuildContext, built: Artifact) -> Artifact:
    """Raise if a kernel can reach a call of a host function, or return an entry for the cache."""
    assert context.compiler
    units = naming.compile_sources(context, lambda given: probe_job(
        context, "ptx", given).with_flags(*host_calls.FLAGS, without=["-G", "-dopt", "-Ofc"]))
    host_calls.refuse_reachable([(unit.image, unit.log) for unit in units],
                                context.compiler.toolkit.path, context.request.settings.environment)
    return Artifact(dependencies=built.dependencies)


def _run_step(context: BuildContext, step: Step) -> Artifact:
    if step.link:
        return compile_and_link(context, step)
    return naming.compile_sources(context, functools.partial(job_for, context, step))[0]


def _pack(context: BuildContext, pieces: list[Artifact]) -> Artifact:
    """Return a fatbin of the *pieces*, one from each step."""
    request, entries = context.request, []
    for step, piece in zip(context.plan, pieces, strict=True):
        code = identify(piece.image, "the code to pack")._replace(relocatable=request.relocatable)
        _, arch = code.pieces[0]
        if step.final and step.final.suffix:  # which a cubin's header does not always show
            arch = arch._replace(suffix=step.final.suffix)
        entries.append(as_entry(code, arch))
    return pieces[0]._replace(
        image=fatbin.write(entries), log="".join(dict.fromkeys(piece.log for piece in pieces)),
        dependencies=dependencies.merge(piece.dependencies for piece in pieces))


def finish_for_driver(artifact: Artifact, request: Request, connection: Connection | None
                      ) -> Artifact:
    """Return the *artifact* in a form that the driver takes, if the *request* is to load it.

    Raise :exc:`LinkError` if that needs a linker, and none is new enough.
    """
    ptx = _too_new_ptx(artifact.image, request.gpu) if request.load and request.gpu else None
    if not ptx:
        return artifact
    context = prepare(request._replace(
        inputs=(Input("the image's PTX", data=ptx),), archs=(), listed=False, target="cubin",
        relocatable=True, link=True, lto=False, libraries=(), name_expressions=(),
        options=request.options._replace(libraries=())), connection)
    linked = run_plan(context)
    return artifact._replace(image=linked.image, names=linked.names, log=artifact.log + linked.log)


def _too_new_ptx(image: bytes, gpu: Gpu) -> bytes | None:
    """Return the PTX that the driver would take from *image*, if it cannot read that version."""
    if not image or image.startswith(elf.MAGIC):
        return None
    if image.startswith(fatbin.MAGIC):
        entry = fatbin.best_for(fatbin.read(image), gpu.number)
        if not entry or entry.kind != "ptx" or cuda_of_ptx(entry.version) <= gpu.driver:
            return None
        return fatbin.write([entry]) if entry.compressed else entry.data
    code = identify(image, "the image")
    return image if code.kind == "ptx" and code.toolkit > gpu.driver else None
