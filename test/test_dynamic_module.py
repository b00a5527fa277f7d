from __future__ import annotations

import numpy as np

from pycuda.compiler import DynamicModule, DynamicSourceModule


def test_cxx_names_and_a_wrapper_script(gpu, wrap_nvcc, monkeypatch):
    for name in ("CUDA_ROOT", "LD_LIBRARY_PATH"):
        monkeypatch.delenv(name, raising=False)
    module = DynamicSourceModule("""
        template <int N> __global__ void child(int *x) { *x = N; }
        namespace ns { __global__ void parent(int *x) { child<5><<<1, 1>>>(x); } }
        """, nvcc=wrap_nvcc())
    for name in ("ns::parent", "child<5>"):
        x = np.zeros(1, np.int32)
        module.get_function(name)(gpu.InOut(x), block=(1, 1, 1))
        assert x[0] == 5


def test_linker_is_live_until_the_link(gpu, backend):
    module = DynamicModule()
    assert isinstance(module.linker, gpu.Linker)
    module.add_source("__device__ int v = 6;", ["-rdc=true"]).link()
    assert module.linker is None
    assert gpu.from_device(module.get_global("v")[0], 1, np.int32)[0] == 6
