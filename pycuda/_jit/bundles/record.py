"""Records a program's results, for the GPU at hand or for those that the command names.

The program gets the same results as without recording. What goes wrong only for the bundle is
reported to the command.
"""
from __future__ import annotations

from collections.abc import Sequence

from pycuda._errors import CompileError
from pycuda._jit.base import workers
from pycuda._jit.base.arch import Arch, parse_arch
from pycuda._jit.base.driver import Connection
from pycuda._jit.binary.image import identify
from pycuda._jit.build import select
from pycuda._jit.build.artifact import Artifact
from pycuda._jit.build.inputs import Input
from pycuda._jit.build.request import Request
from pycuda._jit.bundles import gpus, headers, keys, stored
from pycuda._jit.bundles.archive import Record
from pycuda._jit.bundles.spool import Spool, Topic
from pycuda._jit.cache.dependencies import Dependencies
from pycuda._jit.cache.keys import digest
from pycuda._jit.cache.store import Store
from pycuda._jit.queries.kinds import Query, Result
from pycuda._jit.queries.run import run as compute


#: For each image that the program got, by its digest, the one that it would get on another GPU.
_counterparts: dict[tuple[str, Arch], bytes] = {}


def run(folder: str, request: Request, queries: Sequence[Query], module: Artifact | None,
        connection: Connection | None) -> list[Result]:
    """Compute the results, and record them in the spool at *folder*."""
    results = compute(request, queries, module, connection)
    if module is None and any(isinstance(found, CompileError) for found in results):
        return results

    recorder = _Recorder(Spool(folder), request, queries, results, module)
    archs = recorder.spool.archs() if gpus.depends_on_gpu(request) else []
    if not archs or not request.gpu or gpus.is_restricted(request):
        # Record the results that the program got.
        built = request if gpus.depends_on_gpu(request) else request._replace(gpu=None)
        recorder.add(request, results, built, module.image if module else b"")
    workers.parallel(recorder.add_for, archs)
    return results


def _subject(request: Request, query: Query, found: Result) -> str:
    if (words := keys.words_of(query))[1:]:
        return " ".join(words)
    names = [] if isinstance(found, CompileError) else found.names or []
    kernels = [entry.readable.partition("(")[0] for entry in names if entry.kind == "kernel"]
    return ", ".join(kernels[:3] or [given.label for given in request.inputs[:3]])


def _counterpart(given: Input, arch: Arch) -> Input:
    """Return an input as it would be on another GPU, if the program had it compiled."""
    image = None if given.is_source else _counterparts.get((digest(given.content()), arch))
    return given if image is None else Input(given.label, data=image)


def _edit_since_the_compile(read: Dependencies) -> str | None:
    """Say why the files may no longer be those that the compiler read.

    Other reasons, such as ``__DATE__``, keep code out of the cache, but not out of a bundle.
    """
    if read.uncacheable and read.uncacheable.endswith("changed during the build"):
        return read.uncacheable
    changed = read.changed_path()
    return f"{changed} has changed since the build" if changed else None


class _Recorder:
    """Records the results of the queries of one call."""

    def __init__(self, spool: Spool, request: Request, queries: Sequence[Query],
                 results: Sequence[Result], module: Artifact | None) -> None:
        self.spool, self._request, self._module = spool, request, module
        self._queries, self._results = queries, results
        self._subjects = [_subject(request, *pair) for pair in zip(queries, results, strict=True)]

    def add_for(self, arch: Arch) -> None:
        """Record the results that the program would get on a GPU of that architecture."""
        request, gpu = self._request, self._request.gpu
        if gpu and arch == Arch(gpu.number):
            results = self._results
            self.add(request, results, request)
        else:
            request = request._replace(
                inputs=tuple(_counterpart(given, arch) for given in request.inputs))
            results = self._build_and_add(request, arch)

        pairs = [(own.image, other.image) for own, other in zip(self._results, results, strict=True)
                 if isinstance(own, Artifact) and isinstance(other, Artifact) and other.image]
        if not gpus.named_archs(request):
            _counterparts.update({(digest(own), arch): other for own, other in pairs})
        is_linked = any(kind == "cubin" for _, image in pairs
                        for kind, _ in identify(image, "the image").pieces)
        if arch.virtual and is_linked and not gpus.is_restricted(request):
            self._stand_in_for_ptx(request, arch)

    def _stand_in_for_ptx(self, request: Request, virtual: Arch) -> None:
        """Linked code has no PTX. Build it for each later generation that the compiler knows."""
        try:
            store = Store(request.cache_dir, request.settings)
            known = select.compiler(request, store).toolkit.archs
        except CompileError:  # only compiled inputs were linked, and there is no compiler
            known = ()
        covered = [arch for arch in [virtual.as_real(), *self.spool.archs()] if not arch.virtual]
        for number in filter(virtual.runs_on, sorted(known)):
            if not any(arch.runs_on(number) for arch in covered):
                covered.append(Arch(number))
                self._build_and_add(request, Arch(number))
        self.spool.report("warning", f"linked code has no PTX. In place of {virtual}, it has "
                          "machine code for the GPUs that this compiler knows, and no later ones.")

    def _build_and_add(self, request: Request, arch: Arch) -> Sequence[Result]:
        to_build = gpus.retargeted(request, arch)
        # With no connection, because the driver links only for its own GPU.
        results = compute(to_build, self._queries, self._module)
        self.add(request, results, to_build)

        if not gpus.is_restricted(self._request):  # which need not suit each GPU
            # A program may well try instances that only some GPUs can run.
            severity: Topic = "warning" if self._module else "error"
            for subject, own, other in zip(self._subjects, self._results, results, strict=True):
                if isinstance(own, Artifact) and isinstance(other, CompileError):
                    self.spool.report(severity, f"{subject} cannot be built for {arch}: {other}")
                elif isinstance(other, Artifact) and other.image:
                    self._warn_of_a_substitute(arch, gpus.served_by(to_build, other.image))
        return results

    def _warn_of_a_substitute(self, wanted: Arch, served: Sequence[str]) -> None:
        """A GPU that the compiler does not know gets older PTX, but its name may be mistyped."""
        if all(arch.number != wanted.number for arch in map(parse_arch, served) if arch):
            self.spool.report("warning", f"the compiler does not know {wanted}. In its place, the "
                              f"bundle has {', '.join(served)}.")

    def add(self, request: Request, results: Sequence[Result], built: Request,
            module_image: bytes = b"") -> None:
        """Record as the *results* of *request* those that *built* gave.

        One without code is for the GPUs of the *module_image*, if that is given.
        """
        request_digest = keys.of_request(request)
        for query, subject, found in zip(self._queries, self._subjects, results, strict=True):
            if isinstance(found, Artifact):
                basis, image = found, found.image
            elif self._module and stored.can_store(found):
                basis, image = self._module, b""
            else:
                continue
            if headers_read := self._describe_headers(request, basis.dependencies, subject):
                facts = {"question": keys.words_of(query), **headers_read,
                         "gpus": gpus.served_by(built, image or module_image),
                         "answer": stored.to_json(found), **stored.circumstances(request)}
                self.spool.add(keys.of_query(request_digest, query), Record(facts, image))

    def _describe_headers(self, request: Request, read: Dependencies | None, subject: str
                          ) -> dict[str, object] | None:
        if read is None:
            self.spool.report("error", f"{subject} cannot be recorded in a bundle, because the "
                              "files that it read are not known. Options such as -MD, @file for "
                              "the host compiler and a library in -Xnvlink hide them.")
            return None

        in_key = {keys.library_path(name, request)
                  for name in [*request.libraries, *request.options.libraries]}
        in_key.update(given.path for given in self._request.inputs)
        described = headers.describe(request, [path for path in read.paths() if path not in in_key])
        if edit := _edit_since_the_compile(read):
            self.spool.report("error", f"{subject} cannot be recorded, because {edit}.")
            return None
        return {"headers": described, "repeatable": not read.uncacheable}
