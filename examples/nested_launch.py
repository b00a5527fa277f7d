"""A kernel launches a kernel: each row of a ragged table gets as many threads as it is long."""
from __future__ import annotations

import numpy as np

import pycuda.autoinit
import pycuda.driver
from pycuda.compiler import SourceModule


module = SourceModule("""
    __global__ void sum_row(const float *row, float *sum) { atomicAdd(sum, row[threadIdx.x]); }

    __global__ void sum_rows(const float *values, const int *starts, float *sums)
    {
        int row = threadIdx.x;
        sum_row<<<1, starts[row + 1] - starts[row]>>>(values + starts[row], sums + row);
    }
    """, relocatable=True)

rng = np.random.default_rng(0)
starts = np.cumsum([0, *rng.integers(1, 500, 32)]).astype(np.int32)
values = rng.random(starts[-1], np.float32)
sums = np.zeros(32, np.float32)
module.get_function("sum_rows")(
    pycuda.driver.In(values), pycuda.driver.In(starts), pycuda.driver.InOut(sums), block=(32, 1, 1))

np.testing.assert_allclose(sums, np.add.reduceat(values, starts[:-1]), rtol=1e-4)
print(f"32 child kernels summed their rows, on {pycuda.autoinit.device.name()}: correct")
