"""The program that 2026.1+jit.1 recorded in ``format1_calls.kernels``, with each kind of query.

Its sources and calls stay as they are. *nvcc* is the compiler that a miss would use.
"""
from __future__ import annotations

import numpy as np

from pycuda import driver, gpuarray
from pycuda.compiler import SourceModule


PLAIN = """
enum Mode : char { SLOW, FAST };
struct Pair { int first; double second; };
__global__ void weigh(double *out, Pair pair, Mode mode) { *out = mode*pair.first + pair.second; }
__global__ void second(double *out, const Pair *pairs) { *out = pairs[1].second; }
__global__ void scale(double *out, float factor) { *out = 2*factor; }
"""
TEMPLATES = """
struct Pair { int first; double second; };
__device__ int counter;
__device__ const int table[3] = {1, 20, 300};
template <class T> __global__ void add(double *out, const T *x, T a) { *out = *x + a; }
template <int N> __global__ void look_up(double *out, int i) { *out = N*table[i]; }
template <int N> __global__ void count() { counter += N; }
template <int N> __global__ void first(double *out, Pair pair) { *out = N*pair.first; }
__global__ void pick(double *out, int *x) { *out = 1; }
__global__ void pick(double *out, float *x) { *out = 2; }
__global__ void mix(double *out, float a) { *out = 32; }
template <class T> __global__ void mix(double *out, T a) { *out = 8*sizeof(T); }
"""
UNITS = ["__device__ int base() { return 100; }", """
__device__ int base();
namespace heat { template <int N> __global__ void step(double *out) { *out = base() + N; } }"""]

PAIR = np.dtype([("first", "i4"), ("second", "f8")], align=True)


def run(nvcc):
    """Return what each kernel wrote, and the kinds of the refusals."""
    out, values, refusals = gpuarray.to_gpu(np.zeros(1)), [], []

    def call(module, name, *arguments):
        module.get_kernel(name)(out, *arguments, grid=1, block=1)
        values.append(float(out.get()[0]))

    def refused(function, *arguments):
        try:
            function(*arguments)
        except (TypeError, driver.LogicError) as error:
            refusals.append(type(error).__name__)

    pairs = np.array([(3, 0.5), (4, 0.25)], PAIR)
    floats = gpuarray.to_gpu(np.ones(1, np.float32))
    pairs_on_gpu = gpuarray.GPUArray(2, PAIR, gpudata=driver.to_device(pairs.tobytes()))

    module = SourceModule(PLAIN, nvcc)
    call(module, "weigh", pairs[0], 1)
    call(module, "second", pairs_on_gpu)
    call(module, "scale", 2.5)
    refused(call, module, "scale", floats)

    module = SourceModule(TEMPLATES, nvcc, name_expressions=["look_up<4>"])
    call(module, "add", floats, 6)
    call(module, "look_up<2*2>", 1)
    call(module, "look_up<3>", 2)
    call(module, "first<5>", pairs[1])
    call(module, "pick", floats)
    call(module, "mix", 1.5)
    refused(module.get_function, "count<1>")
    refused(module.get_function, "count<int>")

    module = SourceModule(UNITS, nvcc, name_expressions=["heat::step<1>"])
    call(module, "heat::step<1>")
    call(module, "heat::step<2>")
    return values, refusals
