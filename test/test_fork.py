"""A fork while another thread builds."""
from __future__ import annotations

import os
import subprocess
import sys

import pytest


pytestmark = pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")


def test_fork_during_an_import_of_the_first_build(backend, tmp_path):
    (tmp_path / "k.cu").write_text("#include <stdint.h>\ntemplate <int> __global__ void k() {}")
    done = subprocess.run([sys.executable, "-W", "ignore", "-c", """if 1:
        import os, signal, sys, threading, time
        from pathlib import Path
        from pycuda._jit.base import forks
        from pycuda.compiler import compile, list_kernels

        def build(name, **more):
            return compile([Path("k.cu"), ""], arch="sm_90", name_expressions=[name], **more)

        class Finder:
            def find_spec(self, name, *_):
                assert forks.postponed._is_owned(), name
                if not importing.is_set():
                    importing.set()
                    time.sleep(0.2)

        importing = threading.Event()
        sys.meta_path.insert(0, Finder())
        thread = threading.Thread(target=lambda: print(*list_kernels(build("k<1>", lto=True))))
        thread.start()
        importing.wait(60)
        if not (pid := os.fork()):
            signal.alarm(60)
            os._exit(list(list_kernels(build("k<2>"))) != ["k<2>()"])
        thread.join()
        assert os.waitpid(pid, 0)[1] == 0"""],
        cwd=tmp_path, capture_output=True, text=True, check=False)
    assert (done.returncode, done.stdout) == (0, "k<1>()\n"), done.stderr
