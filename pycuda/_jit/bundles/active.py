"""Knows whether the process records a bundle or uses any, and passes its queries on.

A program without bundles imports no other module of this package.
"""
from __future__ import annotations

import functools
import os
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from pycuda._jit.base import forks
from pycuda._jit.base.driver import Connection
from pycuda._jit.base.settings import Settings
from pycuda._jit.build.artifact import Artifact
from pycuda._jit.build.request import Request
from pycuda._jit.queries.kinds import Query, Result
from pycuda._jit.queries.run import run as compute


if TYPE_CHECKING:  # which is slow to import
    from pycuda._jit.bundles.archive import Archive


#: Through this variable, the ``bundle`` command names the folder that its program records into.
RECORDING = "PYCUDA_BUNDLE_RECORDING"

_used: list[str] = []  # by use_bundle, the latest first


def _spool_folder(settings: Settings) -> str | None:
    """Return the folder to record into. A child process may outlive the command, and the folder."""
    folder = settings.environment.get(RECORDING)
    return folder if folder and os.path.isdir(folder) else None


def use_bundle(path: str | os.PathLike[str]) -> None:
    """Take compiled code from the bundle at *path* from now on, wherever it has what is needed."""
    name = os.path.abspath(os.fsdecode(path))
    if _spool_folder(Settings.read()):  # the file may not exist yet
        return
    _open.cache_clear()
    _open(name)
    _used[:] = [name, *(other for other in _used if other != name)]


def paths(settings: Settings) -> list[str]:
    """Return the bundles in use, in the order in which they are searched."""
    value = settings.environment.get("PYCUDA_BUNDLE", "")
    names = [value] if not value or os.path.exists(value) else value.split(os.pathsep)
    return list(dict.fromkeys([*_used, *(os.path.abspath(name) for name in names if name)]))


def is_recording(settings: Settings) -> bool:
    return bool(_spool_folder(settings))


def in_effect(settings: Settings) -> bool:
    return bool(_spool_folder(settings) or paths(settings))


@functools.cache
def _open(path: str) -> Archive:
    with forks.postponed:
        from pycuda._jit.bundles import archive

    return archive.Archive(path)


def run(request: Request, queries: Sequence[Query], module: Artifact | None,
        connection: Connection | None) -> list[Result]:
    """Do as ``queries.run.run``, but record the results, or take them from the bundles in use."""
    if not in_effect(request.settings):
        return compute(request, queries, module, connection)
    with forks.postponed:
        from pycuda._jit.bundles import record, replay

    if folder := _spool_folder(request.settings):
        return record.run(folder, request, queries, module, connection)
    archives = [_open(path) for path in paths(request.settings)]
    return replay.run(archives, request, queries, module, connection)


def toolkit_data(name: str, read: Callable[[], bytes]) -> bytes:
    """Return a part of the toolkit that programs need as they run, from a bundle or by *read*.

    Call this only while bundles are :func:`in_effect`.
    """
    with forks.postponed:
        from pycuda._jit.bundles import archive, keys, spool

    settings, question = Settings.read(), ["toolkit data", name]
    key = keys.digest_of_json(question)
    if folder := _spool_folder(settings):
        record = archive.Record({"question": question, "gpus": []}, read())
        spool.Spool(folder).add(key, record)
        return record.data
    for path in paths(settings):
        if found := _open(path).find(key, lambda records: 0):
            return found.data
    try:
        return read()
    except (ImportError, OSError, RuntimeError) as error:
        raise type(error)(f"{error}\nIt is needed because the bundle "
                          f"{' and '.join(paths(settings))} lacks {name}.") from error
