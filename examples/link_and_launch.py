"""Links two sources with a nested launch and a template, and runs them if there is a GPU."""
from __future__ import annotations

import sys

import numpy as np

from pycuda import compiler


KERNELS = """
__device__ int square(int x);

template <int N> __global__ void fill(int *row) { row[threadIdx.x] = N*square(threadIdx.x); }

template <int N> __global__ void fill_rows(int *table, int width)
{
    fill<N><<<1, width>>>(table + threadIdx.x*width);
}
"""
LIBRARY = "__device__ int square(int x) { return x*x; }"


def main() -> None:
    try:
        import pycuda.autoinit
    except (ImportError, compiler.Error) as error:
        print(f"There is no usable GPU, so nothing will run ({error}).")

    image = compiler.compile([KERNELS, LIBRARY], name_expressions=["fill_rows<3>"])
    print(f"The linked image has {len(image)} bytes, and these kernels:")
    for signature in sorted(compiler.list_kernels(image)):
        print(f"  {signature}")

    if "pycuda.autoinit" in sys.modules:
        table = np.zeros((4, 32), np.int32)
        compiler.SourceModule(image).get_function("fill_rows<3>")(
            pycuda.driver.InOut(table), np.int32(32), block=(4, 1, 1))
        np.testing.assert_array_equal(table, np.tile(3*np.arange(32)**2, (4, 1)))
        print(f"The result on {pycuda.autoinit.device.name()} is correct.")


if __name__ == "__main__":
    main()
