"""What all steps of one build share, and their way to the cache."""
from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from pycuda._jit.base.driver import Connection
from pycuda._jit.build import select
from pycuda._jit.build.artifact import Artifact
from pycuda._jit.build.inputs import Input
from pycuda._jit.build.libraries import find_libraries
from pycuda._jit.build.plan import Step, make_plan
from pycuda._jit.build.request import Request
from pycuda._jit.cache.dependencies import Dependencies
from pycuda._jit.cache.store import Store
from pycuda._jit.compilers.interface import Compiler


class BuildContext(NamedTuple):
    original: Request  # as the caller made it
    request: Request  # with the link that its libraries imply
    compiler: Compiler | None  # None if there is no source
    libraries: tuple[Input, ...]
    plan: tuple[Step, ...]
    store: Store
    connection: Connection | None  # to the driver, whose linker may serve
    #: The dependencies that this build has found unchanged, and need not check again.
    unchanged: list[Dependencies]

    def with_names(self, more: tuple[str, ...]) -> BuildContext:
        """Return the same build with *more* name expressions."""
        names = tuple(dict.fromkeys([*self.request.name_expressions, *more]))
        return self._replace(original=self.original._replace(name_expressions=names),
                             request=self.request._replace(name_expressions=names))

    def identity(self) -> object:
        """Return what tells this build from others, apart from the contents of files."""
        assert self.compiler
        request = self.request
        return (request.inputs, request.options, request.headers, request.wrap, request.lto,
                request.relocatable, self.libraries, self.plan, request.name_expressions,
                request.target, self.compiler.key(), request.settings.shortcuts)

    def cached(self, key: str, build: Callable[[], Artifact]) -> Artifact:
        """Return the entry for *key* if it is still right, or else *build* and store it.

        Of the threads and processes that ask for one key at once, one builds and the others wait.
        """
        if found := self._recall(key):
            return found
        with self.store.building(key):
            if found := self._recall(key):
                return found
            artifact = build()
            if artifact.dependencies and not artifact.dependencies.uncacheable:
                self.store.write(
                    key, [artifact.to_json(), artifact.dependencies.to_json()], artifact.image)
            return artifact

    def _recall(self, key: str) -> Artifact | None:
        entry = self.store.read(key)
        if not entry:
            return None
        (description, recorded), image = entry
        dependencies = Dependencies.from_json(recorded)
        if dependencies not in self.unchanged:
            if dependencies.changed():
                return None
            self.unchanged.append(dependencies)
        return Artifact.from_json(description, image, dependencies)


def prepare(request: Request, connection: Connection | None = None) -> BuildContext:
    """Choose the compiler, find the libraries and make the plan."""
    store = Store(request.cache_dir, request.settings)
    compiler = select.compiler(request, store) if request.sources else None

    libraries: tuple[Input, ...] = ()
    if request.link or (request.target == "cubin" and not request.relocatable):
        libraries = find_libraries(request, compiler.toolkit if compiler else None)
    linked = request._replace(link=True, relocatable=True) if libraries else request

    plan = make_plan(linked, compiler)
    if any(step.arch == "native" for step in plan):
        store = Store(None, request.settings)  # only nvcc knows which GPUs that stands for
    return BuildContext(request, linked, compiler, libraries, plan, store, connection, [])
