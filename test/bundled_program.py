"""A program that uses each kind of thing that a bundle holds, and checks its results.

With the argument ``alone``, it ends with status 70 if it starts a process or loads a compiler.
It cannot load cuRAND then, nor open anything that belongs to a toolkit.
"""
from __future__ import annotations

import os
import re
import sys
from pathlib import Path

import numpy as np


def hide_toolkit(event, arguments):
    name = str(arguments[0]) if arguments else ""
    if event == "ctypes.dlopen" and "curand" in name:
        raise OSError("cuRAND is hidden")
    if (event in ("subprocess.Popen", "os.posix_spawn", "os.fork", "os.exec", "tempfile.mkdtemp")
            or (event == "ctypes.dlopen" and re.search(r"nvrtc|nvJitLink", name))
            or (event == "open" and re.search(r"cudadevrt|cuda_runtime\.h|curand_kernel", name))):
        print("forbidden:", event, arguments, file=sys.stderr, flush=True)
        os._exit(70)


import pycuda.autoinit  # ruff: ignore[unused-import]


if sys.argv[1:2] == ["alone"]:
    sys.addaudithook(hide_toolkit)

from pycuda import cumath, curandom, driver, gpuarray
from pycuda.compiler import DynamicSourceModule, SourceModule, compile, submit
from pycuda.elementwise import ElementwiseKernel
from pycuda.reduction import ReductionKernel
from pycuda.scan import InclusiveScanKernel


HERE = Path(__file__).parent
HALVE = "__device__ float halve(float x) { return x / 2; }"
CALLS_HALVE = """
    __device__ float halve(float);
    __global__ void run(float *x) { x[threadIdx.x] = halve(x[threadIdx.x]); }"""
NESTED = """
    __global__ void child(float *x) { x[threadIdx.x] /= 2; }
    __global__ void run(float *x) { if (!threadIdx.x) child<<<1, 4>>>(x); }"""
TEMPLATES = """
    template <int N> __global__ void divide(float *x) { x[threadIdx.x] /= N; }
    template <class T> __global__ void add(T *x, T a) { x[threadIdx.x] += a; }
    extern "C" __global__ void scale(float *x, double a) { x[threadIdx.x] *= a; }"""
VARIABLES = """
    __constant__ float step;
    template <class T> __device__ T total;
    template <int N> __global__ void count(float *x) { *x = total<float> += N*step; }"""


def numbers():
    return gpuarray.to_gpu(np.arange(4, dtype=np.float32))


def check_halves(function):
    x = numbers()
    function(x, block=(4, 1, 1))
    assert x.get().tolist() == [0, 0.5, 1, 1.5]


def arrays():
    x = numbers()
    assert (2*x + x).get().tolist() == [0, 3, 6, 9]
    assert cumath.floor(x / 2).get().tolist() == [0, 0, 1, 1]
    assert (x.astype(np.complex64)*1j).get().tolist() == [0, 1j, 2j, 3j]
    assert (gpuarray.sum(x).get(), gpuarray.dot(x, x).get(), gpuarray.max(x).get()) == (6, 14, 3)
    cubes = ReductionKernel(np.float32, "0", "a + b", "x[i]*x[i]*x[i]", "const float *x")
    assert cubes(x).get() == 36
    assert InclusiveScanKernel(np.float32, "a + b", "0")(numbers()).get().tolist() == [0, 1, 3, 6]
    ElementwiseKernel("float *x", "x[i] = halve(x[i])", preamble="__device__ float halve(float);",
                      link_with=[HALVE])(x)
    assert x.get().tolist() == [0, 0.5, 1, 1.5]


def random_numbers():
    noise = curandom.XORWOWRandomNumberGenerator().gen_uniform(10_000, np.float32).get()
    assert abs(noise.mean() - 0.5) < 0.05
    assert curandom.rand(100).get().min() >= 0


def quasirandom_numbers():
    points = curandom.ScrambledSobol32RandomNumberGenerator().gen_uniform(1000, np.float32).get()
    assert 0 < points.min() < points.max() <= 1
    print(float(points.sum()))  # the same with the library's tables as with the bundle's


def modules():
    check_halves(SourceModule(HERE / "halve.cu", include_dirs=[HERE / "include"]
                              ).get_function("run"))
    check_halves(SourceModule([CALLS_HALVE, HALVE]).get_function("run"))
    check_halves(SourceModule([CALLS_HALVE, HALVE], lto=True).get_function("run"))
    check_halves(SourceModule([CALLS_HALVE, compile(HALVE, relocatable=True, no_extern_c=True)]
                              ).get_function("run"))
    check_halves(SourceModule(NESTED, relocatable=True).get_function("run"))
    check_halves(submit([HALVE, CALLS_HALVE]).result().get_function("run"))


def dynamic_module():
    check_halves(DynamicSourceModule(NESTED).get_function("run"))


def instances():
    module = SourceModule(TEMPLATES, no_extern_c=True)
    check_halves(module.get_function("divide<2>"))
    good, bad = module.get_functions(["divide<1 + 1>", "divide<float>"], return_exceptions=True)
    check_halves(good)
    assert isinstance(bad, Exception) and "lacks" not in str(bad)

    module, x = SourceModule(VARIABLES), numbers()
    driver.memcpy_htod(module.get_global("step")[0], np.array([3], np.float32))
    driver.memcpy_htod(module.get_global("total<float>")[0], np.array([100], np.float32))
    for function in module.get_functions(["count<1>", "count<10>"]):
        function(x, block=(1, 1, 1))
    assert x.get()[0] == 133


def checked_calls():
    module, x = SourceModule(TEMPLATES, no_extern_c=True), numbers()
    module.get_kernel("add")(x, 1, grid=1, block=4)
    module.get_kernel("scale")(x, 3, grid=1, block=4)
    assert x.get().tolist() == [3, 6, 9, 12]


for part in sys.argv[2:]:
    globals()[part]()
print("correct")
