"""A kernel calls a device function that another file defines."""
from __future__ import annotations

import tempfile
from pathlib import Path

import numpy as np

import pycuda.autoinit
import pycuda.driver
from pycuda.compiler import SourceModule


with tempfile.TemporaryDirectory() as folder:
    Path(folder, "horner.h").write_text(
        "__device__ double horner(const double *c, int n, double x);", encoding="utf-8")
    Path(folder, "horner.cu").write_text("""
        #include "horner.h"
        __device__ double horner(const double *c, int n, double x)
        {
            double sum = 0;
            for (int i = 0; i < n; ++i) sum = sum*x + c[i];
            return sum;
        }""", encoding="utf-8")
    module = SourceModule(["""
        #include "horner.h"
        __global__ void evaluate(const double *c, int n, double *x)
        {
            x[threadIdx.x] = horner(c, n, x[threadIdx.x]);
        }""", Path(folder, "horner.cu")], include_dirs=[folder], lto=True)

coefficients, x = np.array([2.0, -1, 0, 5]), np.linspace(-1, 1, 128)
expected = np.polyval(coefficients, x)
module.get_function("evaluate")(
    pycuda.driver.In(coefficients), np.int32(4), pycuda.driver.InOut(x), block=(128, 1, 1))

np.testing.assert_allclose(x, expected)
print(f"a polynomial from another file, on {pycuda.autoinit.device.name()}: correct")
