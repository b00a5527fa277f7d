from __future__ import annotations

import os
import subprocess
import sys
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest


driver = pytest.importorskip("pycuda.driver", reason="needs a GPU", exc_type=ImportError)

from pycuda.compiler import compile
from pycuda.tools import mark_cuda_test


CALLER = "__device__ int twice(int); __global__ void k(int *x) { *x = twice(*x); }"
CALLEE = "__device__ int twice(int x) { return 2*x; }"
PTX = driver.jit_input_type.PTX


def ptx(source):
    return compile(source, options=["-rdc=true"], target="ptx")


def run(module):
    x = np.array([21], np.int32)
    module.get_function("k")(driver.InOut(x), block=(1, 1, 1))
    return x[0]


@mark_cuda_test
def test_complete_returns_a_cubin_from_any_buffer():
    caller = ptx(CALLER)
    spread = np.repeat(np.frombuffer(caller, np.uint8), 2)[::2]
    for data in (caller, caller + b"\0\0", memoryview(caller + b"junk")[:-4], spread):
        with driver.Linker(None, None, True) as linker, tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "caf\u00e9 callee.ptx")
            path.write_bytes(ptx(CALLEE))
            linker.add_data(data, PTX)
            linker.add_file(path, PTX)
            image = linker.complete()
        assert type(image) is bytes and run(driver.module_from_buffer(image)) == 42
        assert "registers" in linker.info_log and linker.error_log == ""


@mark_cuda_test
def test_failure_carries_the_logs():
    messages = []
    linker = driver.Linker(lambda *message: messages.append(message))
    assert linker.info_log == linker.error_log == ""
    linker.add_data(ptx(CALLER), PTX, "caller.ptx")
    with pytest.raises(driver.Error, match="twice") as caught:
        linker.complete()
    assert "twice" in linker.error_log and caught.value.error_log == linker.error_log
    assert messages == [(False, linker.info_log, linker.error_log)]


@mark_cuda_test
def test_use_after_the_end_is_refused():
    for end in ("close", "complete", "link_module"):
        linker = driver.Linker()
        for source in (CALLER, CALLEE):
            linker.add_data(ptx(source), PTX)
        ended = getattr(linker, end)()
        assert end != "link_module" or run(ended) == 42
        for method, arguments in [("complete", ()), ("link_module", ()), ("add_data", (b"", PTX))]:
            with pytest.raises(driver.LogicError, match="closed"):
                getattr(linker, method)(*arguments)
        linker.close()


@mark_cuda_test
def test_threads_share_a_linker():
    context, linker = driver.Context.get_current(), driver.Linker()
    units = [ptx(source) for source in [
        CALLER, CALLEE, *(f"__global__ void spare{n}() {{}}" for n in range(4))]]
    barrier = threading.Barrier(len(units))

    def add_and_complete(unit):
        context.push()
        try:
            linker.add_data(unit, PTX)
            barrier.wait(60)
            return linker.complete()
        except driver.LogicError:
            return None
        finally:
            context.pop()

    with ThreadPoolExecutor(len(units)) as pool:
        image, = filter(None, pool.map(add_and_complete, units))
    assert run(driver.module_from_buffer(image)) == 42


@mark_cuda_test
def test_link_across_threads_does_not_break_later_links():
    """glibc overwrites freed memory here, so that the driver's use of any crashes at once."""
    subprocess.run([sys.executable, "-c", f"""if 1:
        import os
        from concurrent.futures import ThreadPoolExecutor
        from pycuda import autoinit, driver

        def here(step):
            step()

        def there(step):
            pool.submit(step).result()

        units, ptx = {[ptx(CALLER), ptx(CALLEE)]}, driver.jit_input_type.PTX
        pool = ThreadPoolExecutor(1, initializer=autoinit.context.push)
        there(autoinit.context.synchronize)
        threads = len(os.listdir("/proc/self/task")) if os.path.isdir("/proc") else 0
        for add, end in [(here, there), (there, here), (there, there), (here, here)]*10:
            for last in ("complete", "close", "link_module"):
                linker = driver.Linker()
                for unit in units:
                    add(lambda: linker.add_data(unit, ptx))
                end(getattr(linker, last))
            for where in (here, there):
                where(lambda: driver.module_from_buffer({compile(CALLEE, target="ptx")}))
        assert not threads or len(os.listdir("/proc/self/task")) < threads + 10
        there(driver.Context.pop)
        """], env={**os.environ, "MALLOC_PERTURB_": "165", "CUDA_CACHE_DISABLE": "1"}, check=True)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@mark_cuda_test
def test_forked_child_can_drop_an_unfinished_linker():
    subprocess.run([sys.executable, "-c", f"""if 1:
        import os, signal
        from pycuda import autoinit, driver

        linker = driver.Linker()
        linker.add_data({ptx(CALLEE)}, driver.jit_input_type.PTX)
        if not os.fork():
            signal.alarm(20)
            del linker
            os._exit(0)
        assert os.wait()[1] == 0
        assert linker.complete()
        """], check=True)
