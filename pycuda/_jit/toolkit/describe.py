"""The description of a compiler, and how it is kept from one process to the next.

Describing a compiler takes a process or a large library. So the description is cached along with
the identities of the files behind it, and checking those takes neither.
"""
from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from pycuda._jit.base.arch import Version
from pycuda._jit.base.settings import Settings
from pycuda._jit.cache import keys
from pycuda._jit.cache.store import Store
from pycuda._jit.toolkit import locate


#: A program up to this size may be a script.
SMALL = 64 << 10

_known: dict[str, Any] = {}


class Toolkit(NamedTuple):
    """What a compiler or a linker says about itself, and the files that belong to it."""

    name: str  # for messages
    path: str
    version: Version = (0, 0)  # that of its CUDA release, if it says
    archs: tuple[int, ...] = ()  # in ascending order, and empty if it does not say
    include_dirs: tuple[str, ...] = ()
    library_dirs: tuple[str, ...] = ()
    host_compiler: str | None = None
    nvlink: str | None = None
    nvvm: str | None = None  # the library that nvlink needs for LTO
    adds_includes: bool = False  # a wrapper script or the environment forces a header in
    fingerprint: str = ""
    fault: str | None = None  # why it cannot do the work on any GPU, in words that follow its name

    def knows(self, number: int) -> bool:
        return number in self.archs or not self.archs


class Description(NamedTuple):
    toolkit: Toolkit
    files: Sequence[str] = ()  # whose replacement, removal or arrival would change it
    lasting: bool = True  # False after a failure that may pass with no change to those files


def identity(path: str | None) -> str:
    """Return a text that differs between builds of a file, but not between copies of one."""
    path = path or ""
    try:
        status = os.stat(path)
        # A header only marks a place here. The compiles that read it watch its content.
        if status.st_size > SMALL or f"{os.sep}include{os.sep}" in path:
            return f"{status.st_size}:{status.st_mtime_ns}"
        with open(path, "rb", buffering=0) as file:
            return keys.digest(file.read())
    except OSError:
        return ""


def remembered(store: Store, key: Sequence[object], compute: Callable[[], Description],
               environment: Sequence[str | None] = ()) -> Toolkit:
    """Return the description stored for *key* if its files are unchanged, or else *compute* it.

    Those files and the *environment* go into the fingerprint, and so into each compile's key.
    """
    name = keys.key("toolkit", Toolkit._fields, key, environment)
    # The disk comes first, so that the entry stays in use for as long as those that need it.
    stored, _ = store.read(name) or (None, b"")
    record: Any = next((each for each in (stored, _known.get(name))
                        if each and all(identity(path) == was for path, was in each[1])), None)
    if not record:
        toolkit, files, lasting = compute()
        identities = [(path, identity(path)) for path in files]
        toolkit = toolkit._replace(fingerprint=keys.key(toolkit, identities, environment))
        if not lasting:
            return toolkit
        record = toolkit, identities
    if record is not stored:
        store.write(name, record)
    _known[name] = record
    return Toolkit._make(tuple(field) if isinstance(field, list) else field for field in record[0])


def device_runtime(toolkit: Toolkit | None, settings: Settings) -> str | None:
    """Return the path of ``cudadevrt``: the *toolkit*'s own, or else any."""
    name = locate.static_library("cudadevrt")
    return (locate.first_file(toolkit.library_dirs if toolkit else [], name)
            or locate.first_file(locate.all_library_dirs(settings), name))
