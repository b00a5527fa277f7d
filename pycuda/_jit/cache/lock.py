"""A lock for each cache key, between threads and between processes.

It only saves work. Where it cannot be had, callers go on without it, and are still correct.
"""
from __future__ import annotations

import contextlib
import errno
import os
import sys
import threading
import time
from collections.abc import Callable, Generator

from pycuda._jit.base import forks, workers


if sys.platform == "win32":
    import msvcrt
else:
    import fcntl


_PATIENCE = 900  # seconds, after which a holder that is stopped or stuck is ignored
_BUSY = (errno.EAGAIN, errno.EACCES, errno.ENOENT, errno.ESTALE)

# The lock on a file belongs to the whole process, so its threads take turns here first.
_holders: dict[str, object] = {}
forks.in_each_child(_holders.clear)


def _wait_until(condition: Callable[[], bool]) -> None:
    start = time.monotonic()
    while not condition() and (waited := time.monotonic() - start) < _PATIENCE:
        workers.check_cancelled()
        time.sleep(min(0.002 + waited/50, 0.25))


@contextlib.contextmanager
def held(path: str) -> Generator[None]:
    """Hold the lock whose file is *path*. The file exists only meanwhile."""
    me = threading.current_thread()
    with contextlib.ExitStack() as releases:
        releases.callback(lambda: _holders.get(path) is me and _holders.pop(path))
        _wait_until(lambda: _holders.setdefault(path, me) is me)
        with contextlib.suppress(OSError):  # the file cannot be made
            _wait_until(lambda: _try_to_take(path, releases))
        yield


def _try_to_take(path: str, releases: contextlib.ExitStack) -> bool:
    """Return False while another process has the lock. Else add its release to *releases*."""
    with contextlib.ExitStack() as cleanup:
        file = cleanup.enter_context(open(path, "ab"))
        try:
            if sys.platform == "win32":
                msvcrt.locking(file.fileno(), msvcrt.LK_NBLCK, 1)
            else:  # unlike flock, this ends with its process, whichever children live on
                fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            # The last holder removed its file, and that may be the one we opened.
            if not os.path.samestat(os.fstat(file.fileno()), os.stat(path)):
                return False
        except OSError as error:
            if error.errno in _BUSY:  # any other means that there are no locks here
                return False
        # Windows removes no open file. If another process has opened it, that one removes it.
        (releases if sys.platform == "win32" else cleanup).callback(remove, path)
        releases.push(cleanup.pop_all())
        return True


def remove(path: str) -> None:
    with contextlib.suppress(OSError):
        os.unlink(path)
