"""Linking with code that other compilers and projects built."""
from __future__ import annotations

import sys
from pathlib import Path

import numpy as np
import pytest

from pycuda.compiler import SourceModule


@pytest.mark.parametrize("output", ["ptx", "ltoir"])
@pytest.mark.parametrize("lto", [False, True])
def test_numba(gpu, backend, output, lto, monkeypatch):
    monkeypatch.setattr(np, "row_stack", np.vstack, raising=False)  # numba-cuda, on NumPy 2.5
    cuda = pytest.importorskip("numba.cuda")
    unit, _ = cuda.compile(
        lambda x: x*x + 1, "int64(int64)", device=True, abi="c", abi_info={"abi_name": "theirs"},
        output=output, cc=gpu.Context.get_device().compute_capability())
    module = SourceModule(["""extern "C" __device__ long long theirs(long long);
        __global__ void k(long long *x) { x[threadIdx.x] = theirs(x[threadIdx.x]); }""",
        unit.encode() if output == "ptx" else bytes(unit)], lto=lto)
    x = np.arange(8)
    module.get_function("k")(gpu.InOut(x), block=(8, 1, 1))
    assert x.tolist() == [n*n + 1 for n in range(8)]


def test_nvshmem(gpu, nvcc):
    roots = [Path(entry, "nvidia", "nvshmem") for entry in sys.path]
    root = next(filter(Path.exists, roots), None) or pytest.skip("needs NVSHMEM's wheel")
    module = SourceModule("""
        #include <nvshmem.h>
        __global__ void k(int *x) { x[0] = nvshmem_my_pe(); x[1] = nvshmem_n_pes(); }
        """, include_dirs=[root / "include"], libraries=["nvshmem_device"],
        library_dirs=[root / "lib"])
    # The library defines this state, which nvshmem_init would fill in.
    state, size = module.get_global("nvshmemi_device_state_d")
    gpu.memset_d32(state, 7, size // 4)
    x = np.zeros(2, np.int32)
    module.get_function("k")(gpu.Out(x), block=(1, 1, 1))
    assert x.tolist() == [7, 7]
