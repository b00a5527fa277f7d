"""Many instances of a kernel on a GPU: compiled in parallel."""
from __future__ import annotations

import numpy as np
import pytest

from pycuda.compiler import SourceModule


pytestmark = pytest.mark.usefixtures("backend")

SQUARE = """
    template <unsigned N, class T = int> __global__ void square(T *x)
    { static_assert(N != 13, "unlucky"); *x = N*N; }
    template <int N> __global__ void roomy(int *x)
    { __shared__ int s[N]; s[*x] = 1; __syncthreads(); *x = s[x[1]]; }
    __global__ void plain(int *x) { *x = -1; }"""


@pytest.mark.parametrize("settings", [{}, {"relocatable": True}, {"lto": True}], ids=str)
def test_get_functions(gpu, first_value, settings):
    module = SourceModule(SQUARE, name_expressions=["square<2>"], **settings)
    names = ["plain", "square<1 + 1>", "square<3>", "square<13>", "square<3, int>", "absent",
             "square<4>", "square<3>"]
    with pytest.raises(gpu.LogicError, match="unlucky"):
        module.get_functions(names)
    found = module.get_functions(iter(names), return_exceptions=True)
    assert "absent" in str(found.pop(5)) and isinstance(found.pop(3), gpu.LogicError)
    assert list(map(first_value, found)) == [-1, 4, 9, 9, 16, 9]
    with pytest.raises(TypeError, match="list"):
        module.get_functions("plain")


def test_get_kernels(gpu):
    names = ["square<3>", "square<13>", "plain", "square<4, int>"]
    module, x = SourceModule(SQUARE), np.zeros(1, np.int32)
    with pytest.raises(gpu.LogicError, match="unlucky"):
        module.get_kernels(names[:2])
    found = module.get_kernels(names, return_exceptions=True)
    assert "unlucky" in str(found.pop(1))
    for kernel, expected in zip(found, [9, -1, 16], strict=True):
        kernel(gpu.InOut(x), grid=1, block=1)
        assert x[0] == expected


def test_instances_from_any_source(gpu, first_value):
    module = SourceModule([
        "#include <stddef.h>\n__device__ int base() { return 100; }",
        "__device__ int base(); template <int N> __global__ void step(int *x) { *x = base() + N; }",
        """__global__ void count(int *x) { atomicAdd(x, 1); }
        template <int N> __global__ void spawn(int *x) { count<<<dim3(2, 2), N>>>(x); }"""])
    found = module.get_functions(["step<1>", "spawn<3>", "step<2>"])
    assert list(map(first_value, found)) == [101, 12, 102]
    with pytest.raises(gpu.LogicError, match="none of the sources can name 'absent<1>'"):
        module.get_function("absent<1>")


def test_typedef_means_what_the_source_says(gpu, first_value):
    module = SourceModule("""
        #include <stdint.h>
        typedef short half;
        struct __half;
        template <class T> __global__ void tag(int *x) { *x = 0; }
        template <> __global__ void tag<int64_t>(int *x) { *x = 64; }
        template <> __global__ void tag<half>(int *x) { *x = 16; }
        """, name_expressions=["tag<long>", "tag<long long>", "tag<__half>"])
    found = module.get_functions(["tag<int64_t>", "tag<half>", "tag<uint32_t>"])
    assert list(map(first_value, found)) == [64, 16, 0]


def test_failure_in_ptxas_comes_first(gpu):
    with pytest.raises(gpu.LogicError) as caught:
        SourceModule(SQUARE).get_function("roomy<1000000>")
    assert "too much shared" in str(caught.value).splitlines()[0]
