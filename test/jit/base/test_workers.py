from __future__ import annotations

import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from pycuda._jit.base import workers


def test_tasks_overlap_and_keep_their_order(monkeypatch):
    monkeypatch.setattr(workers, "limit", lambda: 3)
    barrier = threading.Barrier(3)
    assert workers.parallel(lambda n: (barrier.wait(30), n)[1], [1, 2, 3]) == [1, 2, 3]


def test_failure_stops_the_later_tasks(monkeypatch):
    monkeypatch.setattr(workers, "limit", lambda: 2)

    def task(number):
        while 1 // number:
            with workers.slots():
                time.sleep(0.01)

    with pytest.raises(ZeroDivisionError):
        workers.parallel(task, [0, 1, 1, 1, 1, 1])


def test_all_builds_share_one_limit(monkeypatch):
    monkeypatch.setattr(workers, "limit", lambda: 3)
    busy, seen = [], []

    def compile_one(wanted):
        with workers.slots(wanted) as threads:
            busy.append(threads)
            seen.append(sum(busy))
            time.sleep(0.01)
            busy.remove(threads)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: workers.parallel(compile_one, [1, 8, 1, 2]), range(4)))
    assert len(seen) == 16 and max(seen) <= 3
    with workers.slots(8) as threads:
        assert threads == 3


def test_cancelled_task_starts_no_further_compile():
    cancelled, started = threading.Event(), []

    def task():
        workers.start_task([cancelled], 1)
        for number in range(3):
            with workers.slots():
                started.append(number)
                cancelled.set()

    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(task).exception() and started == [0]


def test_task_takes_no_more_than_its_share(monkeypatch):
    monkeypatch.setattr(workers, "limit", lambda: 8)

    def threads(_):
        with workers.slots(100) as granted:
            together.wait(30)
            return granted

    together = threading.Barrier(4)
    assert workers.parallel(threads, range(4)) == [2, 2, 2, 2]


@pytest.mark.parametrize("ending", ["", "raise KeyboardInterrupt"])
def test_exit_waits_only_for_background_tasks_that_have_started(ending):
    done = subprocess.run([sys.executable, "-c", f"""if 1:
        import threading, time
        from pycuda._jit.base import background, workers
        workers.limit = lambda: 1
        started = threading.Event()
        def task():
            started.set()
            while not futures[-1].cancelled():
                time.sleep(0.01)
            print("finished")
        futures = [background.failed(ValueError())]
        futures += [background.submit(task) for _ in range(5)]
        started.wait()
        {ending}"""], capture_output=True, text=True, timeout=120, check=False)
    assert done.stdout.split() == ["finished"], done.stderr


def test_thread_that_outlives_the_main_one_still_gets_its_results():
    done = subprocess.run([sys.executable, "-c", """if 1:
        import threading
        from pycuda._jit.base import workers
        def work():
            threading.main_thread().join()
            print(workers.parallel(abs, [-1, -2]))
        threading.Thread(target=work).start()"""], capture_output=True, text=True, check=False)
    assert done.stdout == "[1, 2]\n", done.stderr
