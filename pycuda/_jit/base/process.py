"""Runs a compiler or a linker as a child process, and leaves none running after an interrupt."""
from __future__ import annotations

import contextlib
import os
import signal
import sys
import threading
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

from pycuda._jit.base import forks, workers


_prefork_lock = threading.Lock()


class Finished(NamedTuple):
    status: int
    stdout: str
    stderr: str


def run(command: Sequence[str], folder: str, environment: Mapping[str, str]) -> Finished:
    """Run *command* in *folder*, where its temporary files go too, and wait for it."""
    workers.check_cancelled()
    environment = {**environment, "TMPDIR": folder}
    if sys.platform == "win32":
        environment |= {"TMP": folder, "TEMP": folder}
    if hasattr(sys, "_MEIPASS") and command[0] != sys.executable:
        # PyInstaller puts its own libraries there, which would shadow those of the compiler.
        environment["LD_LIBRARY_PATH"] = environment.get("LD_LIBRARY_PATH_ORIG", "")
    prefork = sys.modules.get("pytools.prefork")
    if prefork and isinstance(prefork.forker, prefork.IndirectForker):
        status, stdout, stderr = _run_preforked(prefork.forker, command, folder, environment)
    else:
        status, stdout, stderr = _run_child(command, folder, environment)
    return Finished(status, stdout.decode("utf-8", "replace"), stderr.decode("utf-8", "replace"))


def _run_child(command: Sequence[str], folder: str, environment: Mapping[str, str]
               ) -> tuple[int, bytes, bytes]:
    with forks.postponed:
        import subprocess

    # The child stays in our process group, so that a signal to the group ends it too.
    with subprocess.Popen(command, cwd=folder, env=environment, stdin=subprocess.DEVNULL,
                          stdout=subprocess.PIPE, stderr=subprocess.PIPE) as child:
        try:
            while True:
                with contextlib.suppress(subprocess.TimeoutExpired):
                    stdout, stderr = child.communicate(timeout=workers.WAIT_SLICE)
                    return child.returncode, stdout, stderr
                workers.check_cancelled()
        finally:
            if child.returncode is None:
                if sys.platform == "win32":
                    subprocess.run(["taskkill", "/F", "/T", "/PID", str(child.pid)],
                                   capture_output=True, check=False)
                else:
                    _kill_tree(child.pid)
                child.wait()


def _kill_tree(pid: int) -> None:
    """Kill a process, and the programs that it has started."""
    with contextlib.suppress(ProcessLookupError):
        os.kill(pid, signal.SIGSTOP)  # so that it starts no more
        try:
            for other in filter(str.isdigit, os.listdir("/proc")):
                with contextlib.suppress(OSError), open(f"/proc/{other}/stat", "rb") as file:
                    # The line is "pid (name) state parent ...".
                    if file.read().rpartition(b") ")[2].split()[1:2] == [b"%d" % pid]:
                        _kill_tree(int(other))
        finally:
            os.kill(pid, signal.SIGKILL)


def _run_preforked(server: Any, command: Sequence[str], folder: str, environment: Mapping[str, str]
                   ) -> tuple[int, bytes, bytes]:
    """Run it from the helper process of a program that must not fork, such as one that uses MPI."""
    # The server has the environment of the moment when it was forked.
    command = ["env", "-i", *(f"{name}={value}" for name, value in environment.items()), *command]

    def call() -> Any:
        with _prefork_lock:  # it mixes up the replies to concurrent calls
            return server.call_capture_output(command, folder, False)

    # On another thread, so that an interrupt does not leave this reply for the next call.
    pool = ThreadPoolExecutor(1, "pycuda-prefork")
    try:
        status, stdout, stderr = workers.result_of(pool.submit(call))
        return status, stdout, stderr
    finally:
        pool.shutdown(wait=False)
