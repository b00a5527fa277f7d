"""NVRTC in a child process gives what it gives in this one."""
from __future__ import annotations

import os
import subprocess
import sys

import pytest

from pycuda._jit.base import process
from pycuda._jit.base.options import parse_options
from pycuda._jit.build.context import prepare
from pycuda._jit.build.request import make_request
from pycuda._jit.compilers.interface import Job, Mode
from pycuda._jit.compilers.nvrtc import child
from pycuda._jit.toolkit import child as toolkit_child


SOURCE = "#include <h.h>\ntemplate <int N> __global__ void k(int *x) { int unused; *x = N + V; }"


def job_of(text, *options):
    return Job(text, None, parse_options(options), "sm_90", "cubin", expressions=("k<1>",))


@pytest.fixture
def compiler(nvrtc):
    return prepare(make_request("", backend="nvrtc")).compiler


@pytest.fixture
def results(monkeypatch):
    """What each child gave."""
    found, original = [], toolkit_child.call
    monkeypatch.setattr(toolkit_child, "call",
                        lambda *args: found.append(original(*args)) or found[-1])
    return found


@pytest.mark.parametrize("options", [[], ["-lineinfo"]])
def test_same_result(compiler, results, monkeypatch, tmp_path, options):
    (tmp_path / "h.h").write_text("#define V 5\n")
    job = job_of(SOURCE, f"-I{tmp_path}", *options)
    here = compiler.compile(job, Mode(shortcuts=False))
    monkeypatch.setattr(child, "_forked_during_compile", True)
    there = compiler.compile(job, Mode(shortcuts=False))
    assert len(results) == 1 and results[0][0]
    assert (there.log, there.symbols) == (here.log, here.symbols) and "unused" in here.log
    assert there.dependencies.files == here.dependencies.files
    assert there.data == here.data

    assert "typo" in compiler.compile(job_of("typo"), Mode()).log


def test_child_has_the_environment_of_the_request(compiler, monkeypatch):
    environments, run = [], process.run
    monkeypatch.setattr(process, "run",
                        lambda *args: environments.append(args[2]) or run(*args))
    monkeypatch.setattr(child, "_forked_during_compile", True)
    monkeypatch.setenv("SET_LATER", "1")
    assert compiler.compile(job_of("template <int> __global__ void k() {}"), Mode()).data
    assert len(environments) == 1 and "SET_LATER" not in environments[0]


@pytest.mark.parametrize("executable", [None, "/no/such/python", "/usr/bin/blender"])
def test_without_an_interpreter(compiler, monkeypatch, executable):
    monkeypatch.setattr(child, "_forked_during_compile", True)
    monkeypatch.setattr(sys, "executable", executable)
    assert compiler.compile(job_of("template <int> __global__ void k() {}"), Mode()).data


@pytest.mark.parametrize(("running", "text", "in_child"), [
    ("", "#include <cub/block/block_reduce.cuh>", False),
    ("#include <tuple>", "#include <cub/block/block_reduce.cuh>", True),
    ("#include <tuple>", '#include "large.h"', True),
    ("#include <tuple>", "#include <stdint.h>\n#include <cmath>", False),
    ("#include <math.h>", "#include <tuple>", False)])
def test_only_a_second_large_source_gets_a_child(running, text, in_child):
    with child.placed(job_of(running)), child.placed(job_of(text)) as placed:
        assert placed == in_child


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_fork_during_a_compile(nvrtc):
    subprocess.run([sys.executable, "-c", """if True:
        import os, signal, threading, time
        from pycuda._jit.compilers.nvrtc import child
        from pycuda.compiler import compile

        def build(text):
            compile(text, arch="sm_90", backend="nvrtc", no_extern_c=True)

        build("")
        threading.Thread(target=build, args=["#include <cuda/std/complex>"]).start()
        while not child._running:
            time.sleep(0.01)
        time.sleep(0.2)
        if not (pid := os.fork()):
            signal.alarm(60)
            build("__global__ void k() {}")
            os._exit(0)
        assert os.waitpid(pid, 0)[1] == 0"""], check=True)
