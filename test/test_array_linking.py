from __future__ import annotations

import numpy as np
import pytest


HEADER = """#include <pycuda-complex.hpp>
    __device__ pycuda::complex<float> root(pycuda::complex<float>);
    __device__ int larger(int, int);"""
LIBRARY = """#include "library.h"
    __device__ pycuda::complex<float> root(pycuda::complex<float> z) { return sqrt(z) / abs(z); }
    __device__ int larger(int a, int b) { return a > b ? a : b; }"""


@pytest.mark.parametrize("lto", [False, True])
def test_generated_kernels_call_linked_functions(gpu, backend, lto):
    from pycuda import elementwise, gpuarray, reduction, scan

    linking = {"preamble": '#include "library.h"', "link_with": [LIBRARY], "lto": lto,
               "headers": {"library.h": HEADER}}
    z = (np.arange(1, 100) + 2j).astype(np.complex64)
    for how in ({}, {"slice": slice(None)}):
        z_gpu = gpuarray.to_gpu(z)
        elementwise.ElementwiseKernel(
            "pycuda::complex<float> *z", "z[i] = root(z[i])", **linking)(z_gpu, **how)
        np.testing.assert_allclose(z_gpu.get(), np.sqrt(z) / abs(z), rtol=1e-5)

    x = np.random.default_rng(0).integers(1, 10**6, 50_000).astype(np.int32)
    largest = reduction.ReductionKernel(np.int32, "0", "larger(a, b)", "x[i]", "int *x", **linking)
    assert largest(gpuarray.to_gpu(x)).get() == x.max()
    running = np.maximum.accumulate(x)
    for kind, expected in [(scan.InclusiveScanKernel, running),
                           (scan.ExclusiveScanKernel, np.r_[0, running[:-1]])]:
        kernel = kind(np.int32, "larger(a, b)", "0", **linking)
        np.testing.assert_array_equal(kernel(gpuarray.to_gpu(x)).get(), expected)
