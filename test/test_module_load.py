from __future__ import annotations

import sys
import threading
import uuid

import pytest


driver = pytest.importorskip("pycuda.driver", reason="needs a GPU", exc_type=ImportError)

from pycuda.tools import mark_cuda_test


@mark_cuda_test
def test_other_threads_run_while_the_driver_compiles_ptx():
    ptx = (".version 7.0\n.target sm_50\n.address_size 64\n"
           + "".join(f".entry k{uuid.uuid4().hex}() {{ ret; }}\n" for _ in range(100))).encode()
    loading, seen = threading.Event(), []
    thread = threading.Thread(target=lambda: seen.append(loading.wait(60)))
    usual = sys.getswitchinterval()
    sys.setswitchinterval(60)  # so that only giving up the GIL lets the other thread run
    try:
        thread.start()
        loading.set()
        driver.module_from_buffer(ptx)
        during = list(seen)
    finally:
        sys.setswitchinterval(usual)
        thread.join()
    assert during == [True]
