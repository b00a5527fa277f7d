"""Builds a request in the background, from the files as they were when it was submitted.

The request holds its inputs. Which headers and libraries it reads shows only as it is built, so a
build that may have read one that changed after the call is refused.
"""
from __future__ import annotations

import os
import sys
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

from pycuda._errors import InputError
from pycuda._jit.base import background
from pycuda._jit.base.driver import Connection
from pycuda._jit.build.artifact import Artifact
from pycuda._jit.build.inputs import Input
from pycuda._jit.build.request import Request
from pycuda._jit.bundles import active, headers
from pycuda._jit.cache import recording, stability, stamps
from pycuda._jit.compilers.nvcc.listing import hides_what_it_reads
from pycuda._jit.compilers.source import INCLUDE_DIR
from pycuda._jit.linkers.link import may_read_other_files
from pycuda._jit.module.program import build


R = TypeVar("R")


def start(request: Request, connection: Connection,
          load: Callable[[Request, Connection, Artifact], R]) -> Future[R]:
    """Return a future of what *load* makes of the built *request*."""
    request = request._replace(inputs=tuple(
        given if given.is_source else Input(given.label, data=given.content())
        for given in request.inputs))
    folders = [*headers.named_folders(request), *request.options.library_dirs]
    call = stability.begin(folders, [sys.prefix, INCLUDE_DIR])
    if not _can_be_checked(request, call):
        return background.complete(
            Future(), lambda: load(request, connection, build(request, connection)))

    def task() -> R:
        artifact = build(request, connection)
        if artifact.dependencies and (path := recording.changed_since(artifact.dependencies, call)):
            raise InputError(
                f"{path} has changed since submit was called. Wait for the result before changing "
                "it, give each version a name of its own, or pass it in headers={...}.")
        if call.listings and request.sources and not artifact.dependencies:
            raise InputError("submit cannot tell which headers were read. Use SourceModule.")
        return load(request, connection, artifact)

    return background.submit(task)


def _can_be_checked(request: Request, call: stability.Start) -> bool:
    """Whether the result will list its files, and their times will show a change after the call."""
    if any(map(hides_what_it_reads, [request.options, request.settings.nvcc_options()])):
        return False
    if may_read_other_files(request.options) or (
            call.listings and active.in_effect(request.settings)):
        return False
    # With coarse times, or a file server's clock ahead, a change just before looks like one after.
    return not any(stamps.changed_after(path, os.stat(path), call.time) for path in call.listings)
