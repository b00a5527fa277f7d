"""Runs whole builds in the background.

A ``ThreadPoolExecutor`` would make the program's exit wait for work that has not started, and would
refuse the work of threads that outlive the main one.
"""
from __future__ import annotations

import atexit
import sys
import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, TypeVar

from pycuda._jit.base import forks, workers


R = TypeVar("R")

_waiting: deque[tuple[Future[Any], Callable[[], Any]]] = deque()
_threads: set[threading.Thread] = set()  # each ends when no task is waiting
_cancelled = threading.Event()
_lock = threading.Lock()


def _reset_after_fork() -> None:
    global _waiting, _threads, _lock
    _waiting, _threads, _lock = deque(), set(), threading.Lock()


forks.in_each_child(_reset_after_fork)


def submit(task: Callable[[], R]) -> Future[R]:
    """Return at once, and call *task* on another thread. Tasks start in the order of the calls."""
    # The last handler runs first, and so before that of the context which this task will use.
    atexit.unregister(_close)
    atexit.register(_close)
    future: Future[R] = Future()
    with _lock:
        if len(_threads) < workers.limit():
            # A daemon, so that Python gets as far as calling _close.
            thread = threading.Thread(target=_work, name="pycuda-submit", daemon=True)
            thread.start()
            _threads.add(thread)
        _waiting.append((future, task))
    return future


def _work() -> None:
    while True:
        with _lock:
            if not _waiting:
                _threads.remove(threading.current_thread())
                return
            entry = _waiting.popleft()
        workers.start_task([_cancelled], len(_threads))
        complete(*entry)


def complete(future: Future[R], task: Callable[[], R]) -> Future[R]:
    """Give the *future* the result of *task*, or its exception."""
    if future.set_running_or_notify_cancel():
        try:
            future.set_result(task())
        except BaseException as error:
            future.set_exception(error)
    return future


def _close() -> None:
    """Cancel the tasks that have not started. Wait for the others, or on an interrupt stop them."""
    for future, _ in list(_waiting):
        future.cancel()
    if isinstance(getattr(sys, "last_value", None), KeyboardInterrupt):
        _cancelled.set()
    for thread in list(_threads):
        thread.join()


def failed(error: Exception) -> Future[Any]:
    """Return a future that has ended with *error*."""
    future: Future[Any] = Future()
    future.set_exception(error)
    return future
