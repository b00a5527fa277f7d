"""A launch from a kernel is never lost. A failure ends the context, so each case has a process."""
from __future__ import annotations

import subprocess
import sys

import numpy as np
import pytest

from pycuda._jit.linkers import link
from pycuda.compiler import SourceModule, compile


# Every other thread has an empty grid.
SOURCE = """
#define LAUNCH child<<<threadIdx.x % 2, threads>>>(count)
__global__ void child(int *count) { if (threadIdx.x == 0) atomicAdd(count, 1); }
template <class T> __global__ void generic(T *count, int threads) { LAUNCH; }
extern "C" __global__ void parent(int *count, int threads) { LAUNCH; }"""
PROGRAM = """
import os
from pathlib import Path
import numpy as np
import pycuda.autoinit
from pycuda import driver
from pycuda.compiler import DynamicSourceModule, SourceModule, compile

source = {source!r}
kernel = {build}.get_function({name!r})
try:
    for blocks, threads in [(1, 1), {second}]:
        count = np.zeros(1, np.int32)
        kernel(driver.InOut(count), np.int32(threads), grid=(blocks, 1), block=(128, 1, 1))
        print("count", count[0], flush=True)
except driver.Error:
    print("raised", flush=True)
os._exit(0)  # the context cannot be cleaned up"""
RELOCATABLE = "SourceModule(source, relocatable=True)"


def run(build, name="parent", second=(1, 2000)):
    """Launch children that fit, and then with the *second* count of parent blocks and threads."""
    program = PROGRAM.format(source=SOURCE, build=build, name=name, second=second)
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True,
                          check=False)
    return done.stdout + done.stderr


def assert_second_raised(output, cause="invalid"):
    assert "count 64\n" in output and "raised\n" in output, output
    assert output.count("a launch from a kernel failed") == 1 and cause in output, output


# Between them, these reach each of the three linkers with each kind of code that it takes.
@pytest.mark.parametrize(("backend", "build"), [
    ("nvcc", RELOCATABLE), ("nvrtc", RELOCATABLE),
    ("nvcc", "SourceModule(source, lto=True)"), ("nvrtc", "SourceModule(source, lto=True)"),
    ("nvcc", "SourceModule(source, options=['-rdc=true', '--default-stream=per-thread'])"),
    ("nvcc", "SourceModule(source, relocatable=True, options=['-G'])"),
    ("nvrtc", "SourceModule(source, relocatable=True, arch='compute_75')"),
    ("nvrtc", "SourceModule(compile(source, relocatable=True))"),
    ("nvrtc", "SourceModule(compile(source, link=True))"),
    ("nvcc", "DynamicSourceModule(source)")], indirect=["backend"])
def test_only_a_failed_launch_raises(gpu, backend, build):
    assert_second_raised(run(build))


def test_checks_are_assembled_once(backend, monkeypatch):
    if b"release 12." in compile("", arch="compute_90"):
        pytest.skip("nvJitLink 12 cannot make a relocatable cubin")
    compile(SOURCE, arch="sm_90", link=True)
    jobs, original = [], link.run
    monkeypatch.setattr(link, "run", lambda linker, job: jobs.append(job) or original(linker, job))
    assert b"__pycuda__LaunchDeviceV2" in compile(f"{SOURCE}\n", arch="sm_90", link=True)
    assert [[code.kind for code in job.inputs] for job in jobs] == [["cubin", "cubin", "archive"]]


def test_too_many_launches(gpu):
    output = run(RELOCATABLE, second=(256, 1))
    if output != "count 64\ncount 16384\n":
        assert_second_raised(output, "PendingLaunchCount")


def test_instance_on_demand(gpu, backend):
    assert_second_raised(run(RELOCATABLE, "generic<int>"))


def test_object_from_nvcc(gpu, backend, run_nvcc):
    path = run_nvcc(SOURCE, "parent.o", "-dc", arch="native")
    assert_second_raised(run(f"SourceModule(Path({str(path)!r}))"))


def test_interface_of_cuda_11(gpu):
    options = ["-rdc=true", "-DCUDA_FORCE_CDP1_IF_SUPPORTED"]
    unchecked = SOURCE.replace("LAUNCH;", "LAUNCH; cudaGetLastError();")
    try:
        SourceModule(unchecked, options=options).get_function("parent")(
            gpu.InOut(np.zeros(1, np.int32)), np.int32(1), block=(2, 1, 1))
    except gpu.Error:
        pytest.skip("this GPU does not run that interface")
    assert_second_raised(run(f"SourceModule(source, options={options})"))


@pytest.mark.parametrize("lto", [False, True])
def test_unit_that_asks_for_the_error(gpu, backend, lto):
    handled = "LAUNCH; if (threadIdx.x % 2 && cudaGetLastError()) atomicAdd(count, 2);"
    source, count = SOURCE.replace("LAUNCH;", handled), np.zeros(1, np.int32)
    SourceModule(source, relocatable=True, lto=lto).get_function("parent")(
        gpu.InOut(count), np.int32(2000), block=(128, 1, 1))
    assert count[0] == 128
