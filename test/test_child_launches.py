"""A launch from a kernel is never lost. A failure ends the context, so each case has a process."""
from __future__ import annotations

import subprocess
import sys

import pytest


SOURCE = """
__global__ void child(int *count) { if (threadIdx.x == 0) atomicAdd(count, 1); }
template <class T> __global__ void generic(T *count) { LAUNCH; }
extern "C" __global__ void parent(int *count) { LAUNCH; }"""
PROGRAM = """
from pathlib import Path
import numpy as np
import pycuda.autoinit
from pycuda import driver
from pycuda.compiler import DynamicSourceModule, SourceModule, compile

source, count = {source!r}, np.zeros(1, np.int32)
kernel = {build}.get_function({name!r})
try:
    kernel(driver.InOut(count), grid=({blocks}, 1), block=(128, 1, 1))
    print("count", count[0], flush=True)
except driver.Error:
    print("raised", flush=True)"""
TOO_LARGE = "child<<<1, 2000>>>(count)"
WAYS = [
    "SourceModule(source, relocatable=True)",
    "SourceModule(source, lto=True)",
    "SourceModule(source, options=['-rdc=true', '--default-stream=per-thread'], backend='nvcc')",
    "SourceModule(source, relocatable=True, options=['-G'])",
    "SourceModule(source, relocatable=True, arch='compute_75')",
    "SourceModule(compile(source, relocatable=True))",
    "SourceModule(compile(source, link=True))",
    "DynamicSourceModule(source)"]


def run(launch, build=WAYS[0], blocks=1, name="parent"):
    program = PROGRAM.format(source=SOURCE.replace("LAUNCH", launch), build=build, blocks=blocks,
                             name=name)
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True,
                          check=False)
    return done.stdout + done.stderr


def assert_raised(output, cause):
    assert "raised\n" in output and output.count("a launch from a kernel failed") == 1, output
    assert cause in output


@pytest.mark.parametrize("build", WAYS)
def test_only_a_failed_launch_raises(gpu, nvcc, backend, build):
    assert_raised(run(TOO_LARGE, build), "invalid")
    assert run("child<<<threadIdx.x % 2, 1>>>(count)", build) == "count 64\n"


def test_too_many_launches(gpu, backend):
    output = run("child<<<1, 1>>>(count)", blocks=128)
    if output != "count 16384\n":
        assert_raised(output, "PendingLaunchCount")


def test_instance_on_demand(gpu, backend):
    assert_raised(run(TOO_LARGE, name="generic<int>"), "invalid")


def test_object_from_nvcc(gpu, backend, run_nvcc):
    for launch in (TOO_LARGE, "child<<<1, 1>>>(count)"):
        path = run_nvcc(SOURCE.replace("LAUNCH", launch), "parent.o", "-dc", arch="native")
        output = run("", f"SourceModule(Path({str(path)!r}))")
        if launch == TOO_LARGE:
            assert_raised(output, "invalid")
        else:
            assert output == "count 128\n"


@pytest.mark.parametrize("build", WAYS[:2])
def test_unit_that_asks_for_the_error(gpu, backend, build):
    launch = f"{TOO_LARGE}; if (cudaGetLastError()) atomicAdd(count, 2)"
    assert run(launch, build) == "count 256\n"
