"""Many instances of one template kernel: as one batch, and on a pool of threads.

For PyCUDA, a batch is ``name_expressions`` and a pool is ``get_functions``. A peer's batch has
``--split-compile``, and its pool has one share of the names for each core. The way "checked" is
``get_kernels``.
"""
from __future__ import annotations

import itertools
import os
import statistics
import time
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from bench import workloads
from bench.contenders import Fork


if TYPE_CHECKING:
    from collections.abc import Callable

_TYPES = {"float": np.float32, "double": np.float64, "int": np.int32, "long long": np.int64}

_PRODUCT = """
template <class T, int TILE, int ROWS, int SHIFT>
__global__ void k(T *c, const T *a, const T *b, int n) {
  __shared__ T left[TILE][TILE], right[TILE][TILE];
  int x = threadIdx.x % TILE, y = threadIdx.x / TILE * ROWS;
  int row = blockIdx.y * TILE + y, column = blockIdx.x * TILE + x;
  T sums[ROWS] = {};
  for (int start = 0; start < n; start += TILE) {
    #pragma unroll
    for (int r = 0; r < ROWS; ++r) {
      left[y + r][x] = a[(row + r) * n + start + x];
      right[y + r][x] = b[(start + y + r) * n + column];
    }
    __syncthreads();
    #pragma unroll
    for (int i = 0; i < TILE; ++i)
      #pragma unroll
      for (int r = 0; r < ROWS; ++r) sums[r] += left[y + r][i] * right[i][x];
    __syncthreads();
  }
  for (int r = 0; r < ROWS; ++r) c[(row + r) * n + column] = sums[r] + SHIFT + SALT;
}"""

_SUM = """#include <cub/block/block_reduce.cuh>
template <class T, int THREADS> __global__ void k(T *y, const T *x) {
  using Reduce = cub::BlockReduce<T, THREADS>;
  __shared__ typename Reduce::TempStorage scratch;
  T sum = Reduce(scratch).Sum(x[threadIdx.x]);
  if (threadIdx.x == 0) *y = sum + SALT;
}"""


class Sweep(NamedTuple):
    source: str
    #: Each instance's name, with a function that gives a launch to check it by.
    instances: dict[str, Callable[[], workloads.Work]]


def products(salt: int, shifts: int = 1) -> Sweep:
    """A tiled matrix product: 64 instances for each of the *shifts*."""
    def launch(dtype: Any, tile: int, rows: int, shift: int) -> Callable[[], workloads.Work]:
        def work() -> workloads.Work:
            a = (np.arange(tile*tile).reshape(tile, tile) % 7).astype(dtype)
            return workloads.Work([], False, tile*tile // rows,
                                  [np.zeros_like(a), a, a, np.int32(tile)], a @ a + shift + salt)
        return work

    return Sweep(_PRODUCT.replace("SALT", str(salt)), {
        f"k<{name}, {tile}, {rows}, {shift}>": launch(_TYPES[name], tile, rows, shift)
        for shift, name, tile, rows in itertools.product(
            range(shifts), _TYPES, (8, 16, 24, 32), (1, 2, 4, 8))})


def sums(salt: int) -> Sweep:
    """CUB's block reduction: 64 instances."""
    def launch(dtype: Any, threads: int) -> Callable[[], workloads.Work]:
        return lambda: workloads.Work(
            [], False, threads, [np.zeros(1, dtype), np.ones(threads, dtype)],
            np.array([threads + salt]))

    return Sweep(_SUM.replace("SALT", str(salt)), {
        f"k<{name}, {threads}>": launch(_TYPES[name], threads)
        for name in _TYPES for threads in range(32, 513, 32)})


def _pool(library: Any, source: str, names: list[str]) -> dict[str, Any]:
    if isinstance(library, Fork):
        functions = library.compiler.SourceModule(source).get_functions(names)
        return dict(zip(names, functions, strict=True))
    cores = os.cpu_count() or 1
    with ThreadPoolExecutor(cores) as pool:
        parts = pool.map(lambda start: library.instances(source, names[start::cores], False),
                         range(cores))
        return {name: kernel for part in parts for name, kernel in part.items()}


def all_instances(library: Any, task: str, salt: int) -> float:
    """Time a *task* such as ``"sweep cold products pool"``, and check every instance."""
    _, state, name, way = task.split()
    salt = salt if state == "cold" else 1
    if way == "checked":  # which would find the instances of "pool" in the cache
        salt += 500
    sweep = {"products": products(salt), "sums": sums(salt), "640": products(salt, 10)}[name]
    names = list(sweep.instances)

    start = time.perf_counter()
    if way == "pool":
        kernels = _pool(library, sweep.source, names)
    elif way == "checked":
        checked = library.compiler.SourceModule(sweep.source).get_kernels(names)
        kernels = {name: kernel.function for name, kernel in zip(names, checked, strict=True)}
    else:
        kernels = library.instances(sweep.source, names, True)
    elapsed = (time.perf_counter() - start)*1e3
    for instance, make in sweep.instances.items():
        workloads.check(make(), library.launch(kernels[instance], make()))
    return elapsed


def one_more(library: Any, salt: int) -> dict[str, float]:
    """Time an instance on demand in a module with 64 announced ones, and in one with none."""
    sweep = products(1)
    modules = {
        "announced ms": library.compiler.SourceModule(
            sweep.source, name_expressions=sweep.instances),
        "alone ms": library.compiler.SourceModule(sweep.source, no_extern_c=True)}
    times: dict[str, list[float]] = {unit: [] for unit in modules}
    for shift, unit in enumerate([*modules]*3, 10*salt):
        start = time.perf_counter()
        kernel = modules[unit].get_function(f"k<float, 16, 4, {shift}>")
        times[unit].append((time.perf_counter() - start)*1e3)
        work = sweep.instances["k<float, 16, 4, 0>"]()
        workloads.check(work, library.launch(kernel, work) - shift)
    return {unit: statistics.median(values) for unit, values in times.items()}


def launches(library: Any) -> dict[str, float]:
    """Time launches of instances on demand, with and without ``__constant__`` data."""
    module = library.compiler.SourceModule("""
        __constant__ int scale = 3, bias = 4;
        template <int N> __global__ void k(int *x) { *x = N < 2 ? N : N*scale + bias; }""",
        name_expressions=["k<0>"])
    kernels = {"announced us": (module.get_kernel("k<0>"), 0),
               "plain us": (module.get_kernel("k<1>"), 1),
               "constant us": (module.get_kernel("k<2>"), 10)}
    x, count = library.driver.mem_alloc(4), 500
    times: dict[str, list[float]] = {unit: [] for unit in kernels}
    for unit, (kernel, expected) in [*kernels.items()]*30:
        start = time.perf_counter()
        for _ in range(count):
            kernel(x, grid=1, block=1)
        library.context.synchronize()
        times[unit].append((time.perf_counter() - start)*1e6/count)
        assert library.driver.from_device(x, 1, np.int32)[0] == expected
    found = {unit: statistics.median(values) for unit, values in times.items()}
    return found | {"more us": found["constant us"] - found["announced us"]}


def lookup(library: Any) -> dict[str, float]:
    """Time 20 lookups among 2,000 kernels. The first also indexes them."""
    source = "template <int N> __global__ void k(int *x) { *x = N; }"
    module = library.compiler.SourceModule(
        source, name_expressions=[f"k<{number}>" for number in range(2000)])
    times = []
    for number in range(0, 2000, 100):
        start = time.perf_counter()
        kernel = module.get_function(f"k< {number} >(int *)")
        times.append((time.perf_counter() - start)*1e3)
        work = workloads.Work([], False, 1, [np.zeros(1, np.int32)], np.array([number]))
        workloads.check(work, library.launch(kernel, work))
    return {"ms": statistics.median(times), "first ms": times[0]}
