"""Runs programs and parallel jobs, so that an interrupt leaves no process or folder behind.

A cache hit needs none of this, so the modules for it are imported where they are used.
"""
from __future__ import annotations

import _thread
import contextlib
import contextvars
import os
import shutil
import sys
import threading
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar


if TYPE_CHECKING:
    import subprocess
    from collections.abc import Callable, Generator, Sequence
    from concurrent.futures import Executor, Future

T = TypeVar("T")
R = TypeVar("R")

_MEMORY_PER_JOB = 512 << 20
_PAUSE = 0.01  # seconds


class Finished(NamedTuple):
    status: int
    stdout: str
    stderr: str


class _CancelledError(Exception):
    pass


class _Group:
    """The jobs of one :func:`parallel` call, which stop together."""

    def __init__(self) -> None:
        self.cancelled = False
        self.children: set[subprocess.Popen[bytes]] = set()


_group: contextvars.ContextVar[_Group | None] = contextvars.ContextVar("group", default=None)
_prefork_lock = threading.Lock()


def _after_fork() -> None:
    global _prefork_lock
    _prefork_lock = threading.Lock()


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_after_fork)


def _pool(workers: int) -> Executor:
    from concurrent.futures import ThreadPoolExecutor

    return ThreadPoolExecutor(workers, "pycuda-compile")


def _result(future: Future[R]) -> R:
    """Wait in slices, because an interrupt that comes just before a wait does not end it."""
    from concurrent.futures import wait

    while not wait([future], timeout=0.1).done:
        pass
    return future.result()


def check_cancelled() -> None:
    group = _group.get()
    if group and group.cancelled:
        raise _CancelledError


@contextlib.contextmanager
def scratch(keep: bool = False) -> Generator[str]:
    """Yield a new private folder."""
    import tempfile

    folder = tempfile.mkdtemp(prefix="pycuda-")
    try:
        if keep:
            print(f"*** compiler output in {folder}")
        yield folder
    finally:
        if not keep:
            shutil.rmtree(folder, ignore_errors=True)


def write_file(folder: str, name: str, data: bytes) -> str:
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


def _forker() -> Any:
    """Return the helper process of a program that must not fork, such as one that uses MPI."""
    prefork = sys.modules.get("pytools.prefork")
    enabled = prefork and isinstance(prefork.forker, prefork.IndirectForker)
    return prefork.forker if prefork and enabled else None


def run(command: Sequence[str], folder: str) -> Finished:
    """Run *command* in *folder*, where its temporary files go too."""
    check_cancelled()
    environment = {**os.environ, "TMPDIR": folder}
    if sys.platform == "win32":
        environment |= {"TMP": folder, "TEMP": folder}
    status, *output = (_run_preforked if _forker() else _run_child)(command, folder, environment)
    return Finished(status, *(data.decode("utf-8", "replace") for data in output))


def _run_child(command: Sequence[str], folder: str, environment: dict[str, str]
               ) -> tuple[int, bytes, bytes]:
    import subprocess

    group = _group.get() or _Group()
    # In a session of its own, the child can be killed along with the programs that it starts.
    with subprocess.Popen(
            command, cwd=folder, env=environment, start_new_session=True,
            stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as child:
        try:
            group.children.add(child)
            check_cancelled()
            stdout, stderr = child.communicate()
        except BaseException:
            _kill(child)
            child.wait()
            raise
        finally:
            group.children.discard(child)
    check_cancelled()
    return child.returncode, stdout, stderr


def _kill(child: subprocess.Popen[bytes]) -> None:
    import signal
    import subprocess

    if sys.platform == "win32":
        subprocess.run(["taskkill", "/F", "/T", "/PID", str(child.pid)], capture_output=True,
                       check=False)
    else:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(child.pid, signal.SIGKILL)


def _run_preforked(command: Sequence[str], folder: str, environment: dict[str, str]
                   ) -> tuple[int, bytes, bytes]:
    # The helper has the environment of the moment when it was forked.
    command = ["env", "-i", *(f"{name}={value}" for name, value in environment.items()), *command]

    def call() -> Any:
        with _prefork_lock:  # it mixes up the replies to concurrent calls
            return _forker().call_capture_output(command, folder, False)

    # On another thread, so that an interrupt does not leave this reply for the next call.
    pool = _pool(1)
    try:
        status, stdout, stderr = _result(pool.submit(call))
        return status, stdout, stderr
    finally:
        pool.shutdown(wait=False)


@contextlib.contextmanager
def meanwhile(step: Callable[[], bool] | None, delay: float = _PAUSE) -> Generator[None]:
    """While a compiler or the driver works, call *step* on another thread until it returns True.

    That starts after *delay* seconds. It is only a head start, and may never happen.
    """
    if step is None:
        yield
        return

    busy, running = threading.Lock(), threading.Lock()  # an Event takes longer to set up
    busy.acquire()

    def repeat() -> None:
        with running:
            pause = delay
            while not busy.acquire(timeout=pause) and not step():
                pause = _PAUSE

    try:
        with contextlib.suppress(RuntimeError):  # no thread starts while Python exits
            _thread.start_new_thread(repeat, ())  # Thread.start would wait until it runs
        yield
    finally:
        busy.release()
        with running:
            pass


def _numbers_in(path: str, key: str = "") -> list[int]:
    """Return the numbers on the first line that starts with *key*."""
    with contextlib.suppress(OSError), open(path, encoding="ascii") as file:
        line = next((line for line in file if line.startswith(key)), "")
        return [int(word) for word in line.split() if word.isdigit()]
    return []


def worker_limit() -> int:
    """Return how many compilers fit in the cores and the memory that this process may use."""
    limits = [len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1]
    if len(quota := _numbers_in("/sys/fs/cgroup/cpu.max")) == 2:
        limits.append(-(-quota[0] // quota[1]))
    memory = [*(kib << 10 for kib in _numbers_in("/proc/meminfo", "MemAvailable")),
              *_numbers_in("/sys/fs/cgroup/memory.max")]
    return max(1, min(limits + [size // _MEMORY_PER_JOB for size in memory]))


def parallel(function: Callable[[T], R], items: Sequence[T]) -> list[R]:
    """Map on threads. A failure skips the jobs that have not started; an interrupt kills all."""
    if len(items) < 2 or _forker() or _group.get():
        return [function(item) for item in items]

    group = _Group()

    def job(item: T) -> R:
        _group.set(group)
        return function(item)

    pool = _pool(min(len(items), worker_limit()))
    try:
        futures = [pool.submit(contextvars.copy_context().run, job, item) for item in items]
        try:
            return [_result(future) for future in futures]
        finally:
            if not isinstance(sys.exc_info()[1], KeyboardInterrupt | SystemExit):
                pool.shutdown(cancel_futures=True)  # units under way still reach the cache
    finally:
        group.cancelled = True
        for child in list(group.children):
            _kill(child)
        pool.shutdown(cancel_futures=True)
