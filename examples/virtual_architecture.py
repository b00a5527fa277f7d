"""A virtual architecture gives PTX, which runs on that GPU and on every later one."""
from __future__ import annotations

import numpy as np

import pycuda.autoinit
import pycuda.driver
from pycuda.compiler import SourceModule, compile


ptx = compile("""
    __global__ void smooth(const float *x, float *y)
    {
        int i = threadIdx.x;
        y[i] = (x[i] + x[i + 1] + x[i + 2]) / 3;
    }
    """, arch="compute_75")

x = np.random.default_rng(0).random(258, np.float32)
y = np.empty(256, np.float32)
SourceModule(ptx).get_function("smooth")(
    pycuda.driver.In(x), pycuda.driver.Out(y), block=(256, 1, 1))

np.testing.assert_allclose(y, np.convolve(x, np.ones(3) / 3, "valid"), rtol=1e-5)
print(f"PTX for compute_75 on {pycuda.autoinit.device.name()}: correct")
