"""A PyTorch activation, x * sigmoid(beta * x), with its forward and backward pass in CUDA C++."""
from __future__ import annotations

from typing import Any

import torch

from pycuda.compiler import SourceModule


SOURCE = """
#include <cuda_bf16.h>
#include <cuda_fp16.h>

// The 16-bit types compute in float.
template <class T> struct Wide { typedef float type; };
template <> struct Wide<double> { typedef double type; };

template <class T> __global__ void forward(T *y, const T *x, double beta, long long n)
{
    typedef typename Wide<T>::type real;
    long long i = blockIdx.x * (long long) blockDim.x + threadIdx.x;
    if (i < n) y[i] = real(x[i]) / (1 + exp(-real(beta) * real(x[i])));
}

template <class T>
__global__ void backward(T *dx, const T *dy, const T *x, double beta, long long n)
{
    typedef typename Wide<T>::type real;
    long long i = blockIdx.x * (long long) blockDim.x + threadIdx.x;
    if (i >= n) return;
    real z = real(beta) * real(x[i]), s = 1 / (1 + exp(-z));
    dx[i] = real(dy[i]) * s * (1 + z * (1 - s));
}
"""

inputs = torch.randn(300, 70, device="cuda")  # PyTorch's context is now current
module = SourceModule(SOURCE)


def elementwise(name: str, beta: float, *tensors: torch.Tensor) -> torch.Tensor:
    """Launch on PyTorch's current stream. The dtype selects the template's instance."""
    result = torch.empty_like(tensors[0], memory_format=torch.contiguous_format)
    count = result.numel()
    module.get_kernel(name)(result, *(each.contiguous() for each in tensors), beta, count,
                            grid=(count + 255) // 256, block=256)
    return result


class Swish(torch.autograd.Function):  # type: ignore[misc]
    @staticmethod
    def forward(ctx: Any, x: torch.Tensor, beta: float) -> torch.Tensor:
        ctx.save_for_backward(x)
        ctx.beta = beta
        return elementwise("forward", beta, x)

    @staticmethod
    def backward(ctx: Any, dy: torch.Tensor) -> tuple[torch.Tensor, None]:
        return elementwise("backward", ctx.beta, dy, *ctx.saved_tensors), None


def reference(x: torch.Tensor, beta: float) -> torch.Tensor:
    wide = x.float()
    return (wide * torch.sigmoid(beta * wide)).to(x.dtype)


def value_and_gradient(layer: Any, x: torch.Tensor) -> tuple[torch.Tensor, ...]:
    x = x.detach().requires_grad_()
    y = layer(x, 1.5)
    return y.detach(), *torch.autograd.grad(y.sum(), x)


for dtype in (torch.float32, torch.float16, torch.bfloat16):
    x = inputs.to(dtype).T
    side = torch.cuda.Stream()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):  # which also loads the instances, before they are captured
        results = value_and_gradient(Swish.apply, x)
        torch.testing.assert_close(results, value_and_gradient(reference, x))

    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        results = value_and_gradient(Swish.apply, x)
    x.neg_()
    graph.replay()
    torch.testing.assert_close(results, value_and_gradient(reference, x))

assert torch.autograd.gradcheck(Swish.apply, (inputs[:3, :4].double().requires_grad_(), 1.5))
print("three dtypes, on a side stream and in a graph, and gradcheck: correct")
