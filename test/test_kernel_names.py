from __future__ import annotations

import numpy as np
import pytest


drv = pytest.importorskip("pycuda.driver", reason="needs a GPU", exc_type=ImportError)

from pycuda.compiler import SourceModule, compile
from pycuda.tools import mark_cuda_test


SOURCE = """
__device__ __noinline__ int one(int x) { return x + 1; }
__global__ void one(int *x) { *x = one(*x); }
__global__ void one_more(int *x) { *x = 2; }
__global__ void overloaded(int *x) { *x = 3; }
__global__ void overloaded(float *x) { *x = 4; }
template <class T> __global__ void generic(T *x) { *x = 5; }
template __global__ void generic<int>(int *);
"""


def run(kernel):
    x = np.zeros(1, np.int32)
    kernel(drv.InOut(x), block=(1, 1, 1))
    return x[0]


@mark_cuda_test
def test_plain_names():
    virtual = "compute_%d%d" % drv.Context.get_device().compute_capability()
    for module in [SourceModule(SOURCE, relocatable=True),
                   SourceModule(SOURCE, no_extern_c=True, arch=virtual)]:
        assert run(module.get_function("one")) == 1
        assert run(module.get_function("one_more")) == 2


@mark_cuda_test
def test_overloads_need_their_symbols():
    module = SourceModule(SOURCE, relocatable=True)
    with pytest.raises(drv.LogicError, match="overloaded"):
        module.get_function("overloaded")
    assert run(module.get_function("_Z10overloadedPi")) == 3


@mark_cuda_test
def test_missing_kernel():
    module = SourceModule(SOURCE, relocatable=True)
    for name in ["on", "generic"]:
        with pytest.raises(drv.LogicError):
            module.get_function(name)


@mark_cuda_test
def test_missing_kernel_of_a_subclass_that_loads_its_own_module():
    class Loaded(SourceModule):
        def __init__(self, cubin):
            self.module = drv.module_from_buffer(cubin)
            self._bind_module()

    with pytest.raises(drv.LogicError):
        Loaded(compile("__global__ void k() {}")).get_function("missing")
