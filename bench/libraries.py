"""Measures the way to a kernel that calls cuSolverDx, beside Numba's, and to a nested launch.

It needs nvmath-python, nvidia-libmathdx and numba-cuda. Each time is taken in a fresh process.
"""
from __future__ import annotations

import argparse
import json
import runpy
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np

from bench import processes
from bench.targets import NVCC, NVRTC


ROOT = Path(__file__).parent.parent
WITHOUT_LTO = f"{NVRTC} without lto"
SOLVERS = (NVRTC, NVCC, WITHOUT_LTO, "Numba")


def numba_kernel(solver: Any, size: int) -> Any:
    from numba import cuda

    area = size*size

    def solve(matrices: Any, vectors: Any, info: Any, count: int) -> None:
        system = cuda.grid(1)
        if system < count:
            a, b = cuda.local.array(area, np.float64), cuda.local.array(size, np.float64)
            for i in range(area):
                a[i] = matrices[system, i // size, i % size]
            for i in range(size):
                b[i] = vectors[system, i]
            solver.execute(a, cuda.local.array(size, np.int32), b, info[system:])
            for i in range(size):
                vectors[system, i] = b[i]

    return cuda.jit(solve)


def solve_once(contender: str) -> dict[str, float]:
    """Time the example's steps. The context, the data and the check are left out."""
    import pycuda.autoprimaryctx
    from pycuda import gpuarray

    phases: dict[str, float] = {}
    times = [time.perf_counter()]

    def end(name: str) -> None:
        times.append(time.perf_counter())
        phases[name] = (times[-1] - times[-2])*1e3

    example = runpy.run_path(str(ROOT / "examples" / "solve_in_kernel.py"))
    end("import nvmath")
    matrices, vectors = example["systems"]()
    count = len(vectors)
    arguments: tuple[Any, ...] = (
        *map(gpuarray.to_gpu, (matrices, vectors, np.zeros(count, np.int32))), count)
    grid = (count + 127) // 128
    end("data")

    solver = example["describe_solver"]()
    if contender == "Numba":  # which generates the library's code as it compiles
        end("generate")
        numba_kernel(solver, example["SIZE"])[grid, 128](*arguments)
    else:
        library = example["generate"](solver)
        end("generate")
        module = example["build"](*library, lto=contender != WITHOUT_LTO)
        module.get_kernel("solve")(*arguments, grid=grid, block=128)
    pycuda.autoprimaryctx.context.synchronize()
    end("build and run")

    example["check"](matrices, vectors, arguments[1].get())
    del phases["data"]
    phases["all"] = sum(phases.values())
    return phases


def in_process(contender: str, folder: str, *arguments: str) -> dict[str, float]:
    environment = processes.environment(contender.removesuffix(" without lto"), folder, None)
    output = subprocess.check_output([sys.executable, "-m", *arguments], env=environment, cwd=ROOT)
    return dict(json.loads(output.splitlines()[-1]))


def report(task: str, contender: str, samples: list[dict[str, float]]) -> dict[str, float]:
    medians = {name: statistics.median(each[name] for each in samples) for name in samples[0]}
    print(f"{task:14}{contender:27}"
          + ", ".join(f"{name} {value:.0f}" for name, value in medians.items()), flush=True)
    return medians


def verdict(target: str, ratio: float, most: float) -> None:
    print(f"{'met   ' if ratio <= most else 'MISSED'}  {target}: {ratio:.2f}, at most {most}")


def solvers(rounds: int) -> None:
    cold = {}
    for contender in SOLVERS:
        samples: dict[str, list[dict[str, float]]] = {"cold": [], "warm": []}
        for _ in range(rounds):
            with tempfile.TemporaryDirectory() as folder:
                for taken in samples.values():
                    taken.append(
                        in_process(contender, folder, "bench.libraries", "--solve", contender))
        cold[contender] = report("cold solver", contender, samples["cold"])["build and run"]
        report("warm solver", contender, samples["warm"])
    verdict("the build without lto, over that with it", cold[WITHOUT_LTO] / cold[NVRTC], 2)


def nested(rounds: int) -> None:
    """Build a new source each time. Only the first round has empty caches."""
    samples: dict[str, list[dict[str, float]]] = {NVRTC: [], "cuda.core": []}
    with tempfile.TemporaryDirectory() as folder:
        for salt in range(1 + rounds):
            for name, taken in samples.items():
                taken.append(
                    in_process(name, folder, "bench.measure", name, "cold nested", str(salt)))
    for name, taken in samples.items():
        report("first nested", name, taken[:1])
    ours, theirs = (report("cold nested", name, taken[1:])["ms"] for name, taken in samples.items())
    verdict("a cold nested launch, over cuda.core's", ours / theirs, 1)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.libraries", description=__doc__)
    parser.add_argument("--repeat", type=int, default=5, help="the rounds for a median")
    parser.add_argument("--only", choices=["solver", "nested"])
    parser.add_argument("--solve", choices=SOLVERS, help="take one measurement, in this process")
    args = parser.parse_args()
    if args.solve:
        print(json.dumps(solve_once(args.solve)))
        return
    print("Times are in milliseconds.")
    if args.only != "nested":
        solvers(args.repeat)
    if args.only != "solver":
        nested(args.repeat)


if __name__ == "__main__":
    main()
