"""The pipeline: plan, compile the units in parallel, link and pack, each step behind the cache."""
from __future__ import annotations

import time
from typing import TYPE_CHECKING, Any

from pycuda._errors import CompileError, InputError, LinkError
from pycuda._jit import (
    cache,
    code as compiled,
    depends,
    diagnostics,
    fatbin,
    libraries,
    link,
    linker,
    plan,
    process,
    result,
    symbols,
    toolchain,
    unit,
)
from pycuda._jit.job import Job
from pycuda._jit.options import Options


if TYPE_CHECKING:
    from pycuda._jit.code import Code
    from pycuda._jit.plan import Step
    from pycuda._jit.request import Input, Request
    from pycuda._jit.result import Load, Result
    from pycuda._jit.toolkit import Toolkit


def build(request: Request, driver: Any = None) -> Result:
    """Carry out *request*. *driver*, if given, is :mod:`pycuda.driver`, whose linker may serve."""
    if not any(given.is_source for given in request.inputs):
        if request.name_expressions:
            raise InputError(
                "name_expressions are compiled in the first source, and there is none.")
        if len(request.inputs) == 1 and not request.libraries:
            code = request.inputs[0].read()
            if not _needs_link(code, request):
                if request.target not in ("cubin", code.kind):
                    raise InputError(f"{code.label} is a {code.kind}, and without a link it "
                                     f"cannot become target={request.target!r}.")
                return result.of(code, gpu=request.gpu.number if request.gpu else None)
        return Builder(request._replace(link=True), None, driver).run()

    toolkit = toolchain.compiler(request)
    try:
        return Builder(request, toolkit, driver).run()
    except CompileError as error:
        # NVRTC was only a shortcut for PyCUDA's own kernel. Its flags or headers may need nvcc.
        usual = toolchain.compiler(request._replace(own_kernel=False))
        if usual.backend == toolkit.backend:
            raise
        diagnostics.progress("NVRTC failed, so nvcc takes over: %s", error)
    return Builder(request, usual, driver).run()


def _needs_link(code: Code, request: Request) -> bool:
    if code.kind == "ptx" and request.target == "cubin" and not request.relocatable and any(
            name.startswith("sm_") for name in request.archs):
        return True  # machine code was asked for
    if code.relocatable is False or not (request.link or request.load):
        return False
    if code.relocatable or request.link:
        return True
    if request.gpu and code.kind == "ptx" and code.toolkit > request.gpu.driver:
        return True
    return bool(symbols.needed(symbols.read(code) or []))


class Builder:
    def __init__(self, request: Request, toolkit: Toolkit | None, driver: Any = None) -> None:
        self.toolkit, self.driver = toolkit, driver
        self.store = cache.Cache(request.cache_dir)
        self.libraries: list[Input] = []
        self.skipped_libraries: list[str] = []
        if request.link or (request.target == "cubin" and not request.relocatable):
            self.libraries, self.skipped_libraries = libraries.find(request, toolkit)
        self._as_given = request
        if self.libraries:
            request = request._replace(link=True, relocatable=True)
        self.request = request
        self.sources = [given for given in request.inputs if given.is_source]
        self.plan = plan.make(request, toolkit)
        if self.plan.pack:
            self.driver = None  # its linker needs the context, which other threads do not have

    def run(self) -> Result:
        try:
            return self._run()
        except CompileError as error:
            given = self._as_given
            if given.link or not self.libraries:
                raise
            # Only -l led to a link, and it must not break a source that stands alone.
            alone = given._replace(options=given.options._replace(libraries=()))
            try:
                return Builder(alone, self.toolkit, self.driver).run()
            except CompileError:
                raise error from None

    def _run(self) -> Result:
        steps = self.plan.steps
        if not self.plan.pack:
            return self._step(steps[0])
        # Threads go to the sources if there are several, or else to the architectures.
        pieces = (process.parallel(self._step, steps) if len(self.sources) < 2
                  else [self._step(step) for step in steps])
        return self._pack(pieces)

    def job(self, source: Input, step: Step) -> Job:
        request = self.request
        for_the_link = ("-Xnvlink", "-Xlinker") + (() if step.gencode else ("-gencode",))
        options = Options(
            tuple(flag for flag in request.options.flags if flag[0] not in for_the_link),
            code=step.code, relocatable=request.relocatable,
            lto=request.lto and step.output in ("ltoir", "fatbin"))
        return Job(source.text, source.path, options, step.arch, step.output, request.wrap,
                   request.headers, request.name_expressions if source is self.sources[0] else ())

    def compile(self, job: Job, label: str, load: Load | None = None) -> Result:
        assert self.toolkit
        return unit.compile(job, label, self.toolkit, self._store_for(job.arch), self.request.keep,
                            load)

    def _store_for(self, arch: str | None) -> cache.Cache:
        # Only nvcc knows which GPUs "native" stands for on this machine.
        return cache.Cache(None) if arch == "native" else self.store

    def _step(self, step: Step) -> Result:
        jobs = [self.job(source, step) for source in self.sources]
        request = self.request
        load = self.driver.module_from_buffer if self.driver and request.load else None
        if not step.link:
            return self.compile(jobs[0], self.sources[0].label, load)

        key = cache.key(
            "link", step, jobs, self.toolkit and unit.compiler_key(self.toolkit), request.options,
            request.lto, self.libraries, toolchain.linkers_key(request, self.toolkit),
            [given.label if given.is_source else given for given in request.inputs])
        return result.cached(self._store_for(step.arch), key, lambda: self._link(step, jobs), load)

    def _link(self, step: Step, jobs: list[Job]) -> Result:
        request, start = self.request, time.time_ns()
        given = [*request.inputs, *self.libraries]
        # Read first, so that a bad input is named before the compilers start.
        contents = [(entry, entry.content()) for entry in given if not entry.is_source]
        foreign = [compiled.identify(content, entry.label) for entry, content in contents]
        labels = [source.label for source in self.sources]
        runtime = toolchain.Runtime(self.toolkit, request)
        launches = any("<<<" in (job.text or "") for job in jobs)
        with process.meanwhile(runtime.read_ahead if launches else None):
            units = process.parallel(lambda pair: self.compile(*pair),
                                     [*zip(jobs, labels, strict=True)])
        own = [compiled.identify(done.image, label)
               for done, label in zip(units, labels, strict=True)]
        if self.toolkit:
            own = [code._replace(toolkit=self.toolkit.version) for code in own]
        queues = {True: iter(own), False: iter(foreign)}
        inputs = tuple(next(queues[entry.is_source]) for entry in given)

        arch = link.settle_arch(inputs, step.final)
        task = linker.Task(inputs, arch, link.needs_lto(inputs, arch, request.lto), request.options,
                           trusted=not foreign, keep=request.keep)
        diagnostics.progress("linking %d inputs for %s", len(inputs), arch)
        try:
            image, log = link.link(
                task, toolchain.linkers(request, self.toolkit, task, self.driver), runtime.read)
        except LinkError as error:
            raise self._clearest(error, step) from None

        logs = [f"{label}:\n{done.log}" if len(units) > 1 else done.log
                for done, label in zip(units, labels, strict=True) if done.log]
        files = {entry.path: content for entry, content in contents if entry.path}
        read = [depends.of_files(files, start), runtime.depends, *(done.depends for done in units)]
        return result.of(image, "".join([*logs, log]), units[0].symbols if units else None,
                         depends.merge(read))

    def _clearest(self, error: LinkError, step: Step) -> LinkError:
        if step.output == "ltoir" and self.sources:
            # LTO-IR is opaque, and only a plain link can say which input is at fault.
            try:
                Builder(self.request._replace(lto=False), self.toolkit, self.driver).run()
            except LinkError as plain:
                return plain
        if self.skipped_libraries and diagnostics.undefined(error.stderr or ""):
            error.msg += ("\nThese were not found, or hold no device code: "
                          + ", ".join(f"-l{name}" for name in self.skipped_libraries))
        return error

    def _pack(self, pieces: list[Result]) -> Result:
        entries = []
        for step, piece in zip(self.plan.steps, pieces, strict=True):
            code = compiled.identify(piece.image, "the code to pack")._replace(
                relocatable=self.request.relocatable)
            arch = code.pieces[0][1]
            if step.final and step.final.suffix:  # which a cubin's header does not always show
                arch = arch._replace(suffix=step.final.suffix)
            entries.append(compiled.as_entry(code, arch, linker.lto_settings(self.request.options)))
        return result.Result(
            fatbin.write(entries), "".join(dict.fromkeys(piece.log for piece in pieces)),
            pieces[0].symbols, pieces[0].names, depends.merge(piece.depends for piece in pieces))
