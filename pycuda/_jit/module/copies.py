"""Pickles a loaded module, for another process or another machine.

The pickle has the request, the image, and what the compiler has been asked about them. It has
nothing of the environment, and names no file of the toolkit.
"""
from __future__ import annotations

import copyreg
import functools
import importlib
import os
import threading
from typing import Any

from pycuda._errors import InputError
from pycuda._jit.base import forks
from pycuda._jit.base.arch import Gpu
from pycuda._jit.base.driver import Connection, current_gpu
from pycuda._jit.base.settings import Settings
from pycuda._jit.build.artifact import Artifact
from pycuda._jit.build.request import Request
from pycuda._jit.cache.dependencies import Dependencies
from pycuda._jit.module.loaded import LoadedModule
from pycuda._jit.module.program import build
from pycuda._jit.queries.kinds import Image, Query


class ModuleCopy:
    """What a :class:`LoadedModule` is unpickled as. It needs no driver until :meth:`load`.

    *token* is the same for all copies of one module. *cache_dir* is that of a call.
    """

    def __init__(self, token: bytes, driver_name: str, artifact: Artifact,
                 request: Request | None = None, cache_dir: str | bool = True,
                 results: dict[Query, Artifact] | None = None) -> None:
        self._fields = token, driver_name, artifact, request, cache_dir, results
        self.loaded: LoadedModule | None = None
        self._lock = threading.Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        return ModuleCopy, self._fields

    def load(self) -> LoadedModule:
        """Return the module, which the first call loads into the current context."""
        with self._lock:
            self.loaded = self.loaded or self._load()
            return self.loaded

    def _load(self) -> LoadedModule:
        token, driver_name, artifact, original, cache_dir, results = self._fields
        driver = importlib.import_module(driver_name)
        connection = Connection.current(driver)
        if connection.context is None:
            raise driver.LogicError("a module or kernel that was unpickled is loaded at its first "
                                    "use, and this thread has no current context.")
        gpu = current_gpu(driver)
        if not original:
            return LoadedModule(connection, gpu, artifact, None)

        settings, known = Settings.read(), _results_in_this_process(token, gpu)
        folder = settings.cache_root(cache_dir)
        request = original._replace(gpu=gpu, settings=settings,
                                    cache_dir=folder and os.path.abspath(folder))
        if original.gpu and gpu.number == original.gpu.number and gpu.driver >= original.gpu.driver:
            known |= results or {}
            return LoadedModule(connection, gpu, artifact, request, known)
        if Image() not in known:
            if artifact.dependencies and (changed := artifact.dependencies.changed_path()):
                raise InputError("the pickled module has to be built again for this GPU, and "
                                 f"{changed} is not as it was when the module was built.")
            known[Image()] = build(request, connection)
        return LoadedModule(connection, gpu, known[Image()], request, known)


def to_pickle(module: LoadedModule | ModuleCopy) -> LoadedModule | ModuleCopy:
    """Return what to pickle for the *module*. It is unpickled as one :class:`ModuleCopy`."""
    return module.loaded if isinstance(module, ModuleCopy) and module.loaded else module


@functools.lru_cache(32)
def _results_in_this_process(token: bytes, gpu: Gpu) -> dict[Query, Artifact]:
    """A worker gets a new copy with each task. They share their code, even with no cache."""
    return {}


def _reduce(module: LoadedModule) -> tuple[Any, ...]:
    start = module.token, module.connection.driver.__name__, _portable(module.artifact)
    if not module.program:
        return ModuleCopy, start
    request, usual = module.program.request, module.program.request.settings.cache_root()
    is_usual = request.cache_dir == (usual and os.path.abspath(usual))
    results = {query: _portable(result._replace(dependencies=None))
               for query, result in dict(module.program.known or {}).items() if query != Image()}
    return ModuleCopy, (*start, request, is_usual or request.cache_dir or False, results)


def _portable(artifact: Artifact) -> Artifact:
    """Leave out the files of the toolkit and the system, which each machine has for itself."""
    files = artifact.dependencies
    if type(files) is Dependencies:  # those from a bundle list no files
        with forks.postponed:
            from pycuda._jit.bundles.headers import is_system, is_toolkit_library

        in_system = functools.cache(is_system)
        own = [state for state in files.files
               if not (in_system(os.path.dirname(state[0])) or is_toolkit_library(state[0]))]
        files = Dependencies(tuple(own), uncacheable=files.uncacheable)
    return artifact._replace(
        dependencies=files, symbols=dict(artifact.symbols), facts=dict(artifact.facts))


copyreg.pickle(LoadedModule, _reduce)
