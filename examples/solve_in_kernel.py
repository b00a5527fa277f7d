"""Each thread solves a linear system, as LAPACK's dgesv would, with NVIDIA's cuSolverDx.

This needs: pip install nvmath-python nvidia-libmathdx-cu13
"""
from __future__ import annotations

from typing import Any

import numpy as np
from nvmath.device import (
    Solver,
    compile_solver_execute,
    current_device_lto,
    get_solver_universal_fatbin,
)

import pycuda.autoprimaryctx  # the context that nvmath-python uses too
from pycuda import gpuarray
from pycuda.compiler import SourceModule


SIZE, COUNT = 8, 100_000

SOURCE = """
    extern "C" __device__ void GESV(double *a, int *pivots, double *b, int *info);

    __global__ void solve(const double *matrices, double *vectors, int *info, int count)
    {
        int system = blockIdx.x * blockDim.x + threadIdx.x;
        if (system >= count) return;

        double a[SIZE * SIZE], b[SIZE];
        int pivots[SIZE];
        for (int i = 0; i < SIZE * SIZE; ++i) a[i] = matrices[system * SIZE * SIZE + i];
        for (int i = 0; i < SIZE; ++i) b[i] = vectors[system * SIZE + i];
        GESV(a, pivots, b, &info[system]);
        for (int i = 0; i < SIZE; ++i) vectors[system * SIZE + i] = b[i];
    }"""


def describe_solver() -> Solver:
    return Solver(function="gesv_partial_pivot", size=(SIZE, SIZE, 1), precision=np.float64,
                  execution="Thread", arrangement=("row_major", "row_major"))


def generate(solver: Solver) -> tuple[str, list[bytes]]:
    """Return the name of the solver's device function, and the inputs that define it."""
    code, name = compile_solver_execute(solver, current_device_lto(), "compiled_leading_dim")
    return name, [code.data, get_solver_universal_fatbin()]


def build(name: str, library: list[bytes], lto: bool = True) -> Any:
    return SourceModule([SOURCE, *library], options=[f"-DGESV={name}", f"-DSIZE={SIZE}"], lto=lto)


def systems() -> tuple[Any, Any]:
    rng = np.random.default_rng(0)
    return rng.standard_normal((COUNT, SIZE, SIZE)), rng.standard_normal((COUNT, SIZE))


def check(matrices: Any, vectors: Any, solutions: Any) -> None:
    """Compare with NumPy, allowing each system the error that its condition explains."""
    expected = np.linalg.solve(matrices, vectors[..., None])[..., 0]
    error = np.linalg.norm(solutions - expected, axis=1) / np.linalg.norm(expected, axis=1)
    assert (error < 1e-14 * np.linalg.cond(matrices, "fro")).all()


if __name__ == "__main__":
    solve = build(*generate(describe_solver())).get_kernel("solve")

    matrices, vectors = systems()
    solutions, info = gpuarray.to_gpu(vectors), gpuarray.empty(COUNT, np.int32)
    solve(gpuarray.to_gpu(matrices), solutions, info, COUNT, grid=(COUNT + 127) // 128, block=128)

    assert not info.get().any()  # no matrix was singular
    check(matrices, vectors, solutions.get())
    print(f"solved {COUNT} systems, on {pycuda.autoprimaryctx.device.name()}: correct")
