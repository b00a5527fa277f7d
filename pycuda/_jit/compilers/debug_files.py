"""Gives source text and headers in memory a file, in which a debugger or profiler finds them."""
from __future__ import annotations

import functools
import re

from pycuda._jit.base.files import new_folder, write_file
from pycuda._jit.base.short_paths import shortened
from pycuda._jit.cache.store import Store
from pycuda._jit.compilers.interface import Job
from pycuda._jit.compilers.source import encode


def with_files(job: Job, store: Store) -> Job:
    """Return the *job* with a ``#line`` before each text, which names a file that holds it.

    Call this before asking the cache, so that the files are there after a hit too.
    """
    def located(name: str, text: str) -> str:
        data = encode(text)
        path = store.source_file(name, data)
        # The compilers garble other characters on their way into the line table.
        if not (path and path.isascii() and path.isprintable() and '"' not in path):
            path = _temporary_file(name, data)
        path = shortened(path, str.isascii)  # on Windows, #line is read in the ANSI code page
        spelled = path.replace("\\", "\\\\")
        return f'#line 1 "{spelled}"\n{text}'

    return job._replace(text=job.text if job.path else located("kernel.cu", job.text),
                        headers=tuple((name, located(name, text)) for name, text in job.headers))


@functools.cache
def _temporary_file(name: str, data: bytes) -> str:
    """Serve a build that cannot use the cache. The file stays, because a profile is read later."""
    return write_file(new_folder(".source"), name, data)


def short_names(log: str) -> str:
    """Return a compiler's *log* with these files by their own names, such as ``kernel.cu``."""
    return re.sub(r"(?m)^.*[/\\](?:[0-9a-f]{40}|pycuda-\w+)\.source[/\\]", "", log)
