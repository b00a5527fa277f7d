"""The sources that are measured, and what their kernels must compute.

Each has a kernel ``k``. A new *salt* makes a new cache key.
"""
from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np


if TYPE_CHECKING:
    from numpy.typing import NDArray


class Work(NamedTuple):
    sources: list[str]
    link: bool
    threads: int
    arguments: list[Any]  # the first is the array that the kernel writes
    expected: NDArray[Any]


_X = np.arange(128, dtype=np.float32)
_SIGNATURE = "__global__ void k(float *y, const float *x, float a, int n)"
_BLOCK_SUM = """{
  using Reduce = cub::BlockReduce<float, 128>;
  __shared__ typename Reduce::TempStorage scratch;
  float sum = Reduce(scratch).Sum(x[threadIdx.x]);
  if (threadIdx.x == 0) y[0] = a * sum + %s;
}"""
_CUB = "\n#include <cub/block/block_reduce.cuh>\n"


def _on_floats(source: str, expected: Any) -> Work:
    expected = np.atleast_1d(expected)
    return Work([source], False, 128,
                [np.zeros(len(expected), np.float32), _X, np.float32(2), np.int32(128)], expected)


def saxpy(salt: int) -> Work:
    return _on_floats(f"""
extern "C" {_SIGNATURE} {{
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) y[i] += a * x[i] + {salt};
}}""", 2*_X + salt)


def headers(salt: int) -> Work:
    return _on_floats(f'{_CUB}extern "C" {_SIGNATURE} {_BLOCK_SUM % salt}', 2*_X.sum() + salt)


def template(salt: int, instance: int) -> Work:
    return _on_floats(f"{_CUB}template <int N> {_SIGNATURE} {_BLOCK_SUM % f'N + {salt}'}",
                      2*_X.sum() + salt + instance)


def nested(salt: int) -> Work:
    return Work([f"""
extern "C" __global__ void child(int *out) {{ out[threadIdx.x] = threadIdx.x + {salt}; }}
extern "C" __global__ void k(int *out) {{ child<<<1, 32>>>(out); }}"""],
        True, 1, [np.zeros(32, np.int32)], np.arange(32) + salt)


def project(salt: int, units: int = 16, edit: int = 0) -> Work:
    """A kernel and *units* - 1 functions, each in its own source. *edit* changes the last."""
    body = "".join(f"x = sin(x * {j + 1}.5) + cos(x) * exp(-x * x) + {j};\n" for j in range(24))
    numbers = range(1, units)
    parts = [f'extern "C" __device__ double f{i}(double x) {{ x += {salt} + '
             f"{i + edit*(i == units - 1)};\n{body} return x; }}" for i in numbers]
    main = ("".join(f'extern "C" __device__ double f{i}(double);\n' for i in numbers)
            + f'extern "C" __global__ void k(double *y) {{ double x = *y + {salt}; '
            + "".join(f"x = f{i}(x);" for i in numbers) + " *y = x; }")
    # The iteration is chaotic, so only its range is known: the last step gives 23 +- 1.
    return Work([main, *parts], True, 1, [np.zeros(1)], np.array([23.0]))


def check(work: Work, result: NDArray[Any]) -> None:
    np.testing.assert_allclose(result, work.expected, atol=1 if len(work.sources) > 1 else 1e-2)


CALLEE = 'extern "C" __device__ float step(float x, float a) { return fmaf(x, a, 0.25f); }'
CALLER = """
extern "C" __device__ float step(float x, float a);
extern "C" __global__ void k(float *y, float a, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  float x = y[i];
  for (int j = 0; j < n; ++j) x = step(x, a);
  y[i] = x + 1;
}"""
