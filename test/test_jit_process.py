from __future__ import annotations

import os
import signal
import subprocess
import sys
import threading
import time

import pytest

from pycuda._jit import process


pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")


def test_jobs_overlap_and_keep_their_order(monkeypatch):
    monkeypatch.setattr(process, "worker_limit", lambda: 3)
    barrier = threading.Barrier(3)
    assert process.parallel(lambda n: (barrier.wait(30), n)[1], [1, 2, 3]) == [1, 2, 3]
    with pytest.raises(ZeroDivisionError):
        process.parallel(lambda n: 1 // n, [1, 0, 2])


def test_interrupt_kills_grandchildren_and_removes_folders(tmp_path):
    (tmp_path / "tmp").mkdir()
    child = subprocess.Popen([sys.executable, "-c", """if 1:
        import signal, sys
        from pycuda._jit import process
        signal.signal(signal.SIGINT, signal.default_int_handler)
        process.worker_limit = lambda: 2
        def job(n):
            with process.scratch() as folder:
                process.run(["sh", "-c", 'sleep 99 & echo $! >> "$0"; wait', sys.argv[1]], folder)
        process.parallel(job, [1, 2, 3])
        """, tmp_path / "pids"], env={**os.environ, "TMPDIR": str(tmp_path / "tmp")},
        stderr=subprocess.DEVNULL)
    (tmp_path / "pids").touch()
    while len(pids := (tmp_path / "pids").read_text().split()) < 2:
        assert child.poll() is None
        time.sleep(0.01)
    child.send_signal(signal.SIGINT)
    child.wait(30)
    states = subprocess.run(["cat", *(f"/proc/{pid}/stat" for pid in pids)], capture_output=True,
                            check=False)
    assert b"(sleep) S" not in states.stdout
    assert os.listdir(tmp_path / "tmp") == []


def test_interrupt_that_wakes_no_thread_is_noticed(tmp_path):
    child = subprocess.run([sys.executable, "-c", """if 1:
        import _thread, signal, time
        from pycuda._jit import process
        signal.signal(signal.SIGINT, signal.default_int_handler)
        def job(n):
            time.sleep(0.2)
            if n == 1:
                _thread.interrupt_main()
            process.run(["sh", "-c", "sleep 20; touch finished"], ".")
        process.parallel(job, [1, 2])
        """], cwd=tmp_path, capture_output=True, check=False)
    assert b"KeyboardInterrupt" in child.stderr and not (tmp_path / "finished").exists()


def test_prefork_is_used_and_sees_the_current_environment(tmp_path):
    assert subprocess.check_output([sys.executable, "-c", """if 1:
        import os, subprocess
        from concurrent.futures import ThreadPoolExecutor
        from pytools import prefork
        from pycuda._jit import process
        prefork.enable_prefork()
        subprocess.Popen, os.environ["LATE"] = None, "x"
        def job(n):
            return process.run(["sh", "-c", f"printf ${{LATE}}{n}"], ".").stdout
        print(*ThreadPoolExecutor(4).map(job, range(4)))
        """], cwd=tmp_path, text=True) == "x0 x1 x2 x3\n"


def test_meanwhile_repeats_until_done():
    answers, done = [True, False, False], threading.Event()

    def step():
        if len(answers) == 1:
            done.set()
        return answers.pop()

    with process.meanwhile(step):
        assert done.wait(30)
    assert not answers


def test_meanwhile_finishes_its_step_and_starts_no_other():
    steps, started = [], threading.Event()

    def step():
        steps.append("begin")
        started.set()
        time.sleep(0.05)
        steps.append("end")

    def interrupt():
        started.wait(30)
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt), process.meanwhile(step):
        interrupt()
    taken = steps.copy()
    time.sleep(0.1)
    assert taken == steps and steps[-1] == "end"
