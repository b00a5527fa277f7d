"""On the GPU, calls with the arrays, streams and graphs of PyTorch, CuPy, JAX and Numba."""
from __future__ import annotations

import gc
import threading

import numpy as np
import pytest

from pycuda.compiler import SourceModule


FOUR = {"grid": 1, "block": 4}
A_WHILE = 200_000_000  # cycles
SOURCE = """
#include <cuda_bf16.h>
#include <cuda_fp8.h>
template <class T> __device__ void convert(float *to, const T *from, long long cycles)
{
    for (long long start = clock64(); clock64() - start < cycles;);
    to[threadIdx.x] = 1 + float(from[threadIdx.x]);
}
__global__ void after(float *to, const float *from, long long n) { convert(to, from, n); }
__global__ void bf16(float *to, const __nv_bfloat16 *from) { convert(to, from, 0); }
__global__ void fp8(float *to, const __nv_fp8_e4m3 *from) { convert(to, from, 0); }
"""


@pytest.fixture
def module(gpu):
    """A module in the primary context, which these libraries use."""
    context = gpu.Device(0).retain_primary_context()
    context.push()
    yield SourceModule(SOURCE, no_extern_c=True)
    gc.collect()
    context.pop()


@pytest.fixture
def after(module):
    return module.get_kernel("after")


@pytest.fixture
def torch(module):
    return pytest.importorskip("torch")


def own(value):
    from pycuda import gpuarray
    return gpuarray.to_gpu(np.full(4, value, "f4"))


def test_chain_through_three_libraries_keeps_its_order(torch, after):
    cupy = pytest.importorskip("cupy")
    first, last, t, c = own(0), own(0), torch.zeros(4, device="cuda"), cupy.zeros(4, "f4")
    torch.cuda.synchronize()
    for turn in (1, 2):
        with torch.cuda.stream(torch.cuda.Stream()), cupy.cuda.Stream(non_blocking=True):
            after(first, first, A_WHILE, **FOUR)
            after(t, first, A_WHILE, **FOUR)
            after(c, t, A_WHILE, **FOUR)
            after(last, c, A_WHILE, **FOUR)
            assert turn == 1 or not torch.cuda.current_stream().query(), "the host waited"
        assert last.get().tolist() == [turn + 3] * 4


@pytest.mark.parametrize("has_exchange", [True, False])
def test_tensors(torch, module, after, monkeypatch, has_exchange):
    if not has_exchange:
        monkeypatch.setattr(torch.Tensor, "__dlpack_c_exchange_api__", None, raising=False)
    x, y = torch.nn.Parameter(torch.ones(4, device="cuda")), torch.zeros(4, device="cuda")
    for name, dtype in [("bf16", torch.bfloat16), ("fp8", torch.float8_e4m3fn)]:
        module.get_kernel(name)(y, (y + 1).to(dtype), **FOUR)
        with pytest.raises(TypeError, match="float8_e5m2"):
            module.get_kernel(name)(y, y.to(torch.float8_e5m2), **FOUR)
    assert y.tolist() == [4] * 4

    constant, graph = own(5), torch.cuda.CUDAGraph()
    after(y, y, 0, **FOUR)
    with torch.cuda.graph(graph):
        after(x, constant, 0, **FOUR)
        after(y, x, 0, **FOUR)
        after(y, y, 0, **FOUR)
    graph.replay()
    assert y.tolist() == [8] * 4

    for error, words, tensor in [
            (ValueError, "resolve_neg", y._neg_view()), (ValueError, "x.T", y.view(2, 2).T),
            (ValueError, "resolve_conj", y.view(torch.complex64).conj()),
            (TypeError, "InOut", y.cpu()), (TypeError, "argument 2", y.to_sparse())]:
        with pytest.raises(error, match=words):
            after(y, tensor, 0, **FOUR)


def test_thread_without_a_context(torch, after):
    x = torch.zeros(4, device="cuda")
    thread = threading.Thread(target=lambda: [after(x, x, 0, **FOUR) for _ in range(2)])
    thread.start()
    thread.join()
    assert x.tolist() == [2] * 4


def test_jax_array_outlives_the_kernel(gpu, module, after, monkeypatch):
    monkeypatch.setenv("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    jax = pytest.importorskip("jax")
    ones, y = jax.numpy.ones(4, "f4"), own(0)
    for stream in (None, gpu.Stream(1)):
        after(y, ones * 2, A_WHILE, stream=stream, **FOUR)
        jax.block_until_ready([ones * 9 for _ in range(20)])  # which would reuse its memory
        gpu.Context.synchronize()
        assert y.get().tolist() == [3] * 4
    module.get_kernel("bf16")(y, ones.astype("bfloat16"), **FOUR)
    assert y.get().tolist() == [2] * 4
    with pytest.raises(ValueError, match="read-only"):
        after(ones, y, 0, **FOUR)


def test_numba_array_on_its_own_stream(after):
    cuda = pytest.importorskip("numba.cuda")
    stream = cuda.stream()
    x = cuda.to_device(np.zeros(4, "f4"), stream=stream)
    for _ in range(2):
        after(x, x, A_WHILE, **FOUR)
    stream.synchronize()
    assert x.copy_to_host().tolist() == [2] * 4
