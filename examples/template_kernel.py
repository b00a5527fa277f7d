"""One template kernel, with an instance for each type and size that the program meets."""
from __future__ import annotations

import numpy as np

import pycuda.autoinit
import pycuda.driver
from pycuda.compiler import SourceModule


module = SourceModule("""
    template <class T, int N> __global__ void reverse(T *x)
    {
        __shared__ T copy[N];
        copy[threadIdx.x] = x[threadIdx.x];
        __syncthreads();
        x[threadIdx.x] = copy[N - 1 - threadIdx.x];
    }
    """)

for ctype, dtype, size in [("int", "int32", 32), ("double", "float64", 500)]:
    x = np.arange(size, dtype=dtype)
    module.get_function(f"reverse<{ctype}, {size}>")(pycuda.driver.InOut(x), block=(size, 1, 1))
    np.testing.assert_array_equal(x, np.arange(size)[::-1])
print(f"two instances, compiled on demand, on {pycuda.autoinit.device.name()}: correct")
