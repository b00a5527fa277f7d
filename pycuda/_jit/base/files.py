"""Private folders for the input and output files of compilers and linkers."""
from __future__ import annotations

import contextlib
import os
import shutil
from collections.abc import Generator

from pycuda._jit.base import forks


def new_folder(suffix: str = "") -> str:
    """Create a temporary folder, and return its path."""
    with forks.postponed:  # the first call holds a lock too
        import tempfile

        return tempfile.mkdtemp(suffix, "pycuda-")


@contextlib.contextmanager
def scratch(keep: bool = False) -> Generator[str]:
    """Yield a new folder, and remove it afterwards. With *keep*, print its path and leave it."""
    folder = new_folder()
    try:
        if keep:
            print(f"*** compiler output in {folder}")
        yield folder
    finally:
        if not keep:
            shutil.rmtree(folder, ignore_errors=True)


def write_file(folder: str, name: str, data: bytes) -> str:
    """Write *data*, creating the folders on the way, and return the file's path."""
    path = os.path.join(folder, name)
    os.makedirs(os.path.dirname(path), exist_ok=True)
    with open(path, "wb") as file:
        file.write(data)
    return path


def read_file(folder: str, name: str) -> bytes:
    """Return a program's output file, which is empty if it wrote none."""
    with contextlib.suppress(FileNotFoundError), open(os.path.join(folder, name), "rb") as file:
        return file.read()
    return b""


def absolute(path: str) -> str:
    """Like :func:`os.path.abspath`, but keep ``..``, which differs after a symlink."""
    return path if os.path.isabs(path) else os.path.join(os.getcwd(), path)
