"""Parallel work, under one limit that all builds of the process share.

A thread holds a slot only while its compiler or linker runs, and never while it waits for another
thread. So builds can be nested and run side by side without blocking each other for good.
"""
from __future__ import annotations

import contextlib
import functools
import os
import sys
import threading
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor, wait
from typing import TypeVar

from pycuda._jit.base import forks


T = TypeVar("T")
R = TypeVar("R")

_MEMORY_PER_JOB = 512 << 20

#: Waits are cut into slices of this many seconds, because an interrupt that comes just before a
#: wait does not end it.
WAIT_SLICE = 0.1


def _numbers_in(path: str, key: bytes = b"") -> list[int]:
    """Return the numbers on the first line that starts with *key*, or none if there is no file."""
    with contextlib.suppress(OSError), open(path, "rb") as file:
        line = next((line for line in file if line.startswith(key)), b"")
        return [int(word) for word in line.split() if word.isdigit()]
    return []


def limit() -> int:
    """Return how many compilers fit in the cores and the memory that this process may use."""
    limits = [len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1]
    if len(quota := _numbers_in("/sys/fs/cgroup/cpu.max")) == 2:
        limits.append(-(-quota[0] // quota[1]))
    memory = [kib << 10 for kib in _numbers_in("/proc/meminfo", b"MemAvailable")]
    memory += _numbers_in("/sys/fs/cgroup/memory.max")
    limits += [size // _MEMORY_PER_JOB for size in memory]
    return max(1, min(limits))


class _ThreadState(threading.local):
    cancelled: tuple[threading.Event, ...] = ()  # any of these stops the thread's work
    side_by_side = 1  # tasks, with this thread's
    is_parallel = False


_thread = _ThreadState()
_changed, _taken = threading.Condition(), 0  # slots


def _reset_after_fork() -> None:
    global _changed, _taken
    _changed, _taken = threading.Condition(), 0


forks.in_each_child(_reset_after_fork)


@contextlib.contextmanager
def slots(wanted: int = 1) -> Generator[int]:
    """Wait for a free slot, and yield how many threads the caller may keep busy.

    That is at most *wanted*, and no more than an equal share among tasks that run side by side.
    """
    global _taken
    check_cancelled()
    most, granted = limit(), 0
    try:
        with _changed:
            while _taken >= most:
                check_cancelled()
                _changed.wait(WAIT_SLICE)
            granted = min(wanted, max(1, most // _thread.side_by_side), most - _taken)
            _taken += granted
        yield granted
    finally:
        with _changed:
            _taken -= granted
            _changed.notify_all()


def start_task(cancelled: Sequence[threading.Event], side_by_side: int, is_parallel: bool = False
               ) -> None:
    """Make this thread's work one of so many tasks, which ends once it is *cancelled*."""
    _thread.cancelled, _thread.side_by_side = tuple(cancelled), side_by_side
    _thread.is_parallel = is_parallel


def check_cancelled() -> None:
    """Raise an exception if no one waits for this thread's work any more."""
    if any(event.is_set() for event in _thread.cancelled):
        raise CancelledError


def result_of(task: Future[R]) -> R:
    """Like ``task.result()``, but an interrupt or a cancellation ends the wait."""
    while not wait([task], WAIT_SLICE).done:
        check_cancelled()
    return task.result()


def parallel(function: Callable[[T], R], items: Sequence[T]) -> list[R]:
    """Return ``function(item)`` for each of the *items*, computed on several threads.

    The error of the first item that fails is raised. That stops the later ones, and an interrupt
    stops them all. A nested call uses no further threads.
    """
    if len(items) < 2 or _thread.is_parallel:
        return [function(item) for item in items]

    cancelled = threading.Event()
    pool = ThreadPoolExecutor(limit(), "pycuda-compile", functools.partial(
        start_task, [*_thread.cancelled, cancelled], _thread.side_by_side*len(items), True))
    try:
        try:
            tasks = [pool.submit(function, item) for item in items]
        except RuntimeError:  # no executor takes work once the main thread has ended
            return [function(item) for item in items]
        return [result_of(task) for task in tasks]
    finally:
        cancelled.set()
        pool.shutdown(cancel_futures=True)
