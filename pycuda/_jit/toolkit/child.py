"""Calls a function of :mod:`libnvrtc` or :mod:`libnvjitlink` in a Python process of its own."""
from __future__ import annotations

import contextlib
import os
import pickle
import sys
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

from pycuda._jit.base import process
from pycuda._jit.base.files import read_file, scratch, write_file
from pycuda._jit.toolkit import child_main


R = TypeVar("R")


def _command() -> list[str] | None:
    if getattr(sys, "frozen", False):
        return getattr(sys, "_pycuda_child_command", None)  # from our PyInstaller hook
    if "python" not in os.path.basename(sys.executable or "").lower():  # a program embeds Python
        return None
    return [sys.executable, "-I", "-S", child_main.__file__]


def call(function: Callable[..., R], arguments: Sequence[Any], environment: Mapping[str, str],
         working_dir: str = os.curdir) -> tuple[R | None, str]:
    """Return ``function(*arguments)``, or None if the child died, and all that it printed.

    Where no child can be started, the function runs in this process.
    """
    if command := _command():
        with contextlib.suppress(FileNotFoundError), scratch() as folder:
            write_file(folder, "request", pickle.dumps((function, arguments, working_dir)))
            status, stdout, stderr = process.run(command, folder, environment)
            return None if status else pickle.loads(read_file(folder, "result")), stderr + stdout
    return function(*arguments), ""
