"""Measures the host time of a launch with two arrays and two scalars, beside other libraries."""
from __future__ import annotations

import argparse
import contextlib
import itertools
import json
import os
import statistics
import subprocess
import sys
import timeit
from typing import TYPE_CHECKING

import numpy as np


if TYPE_CHECKING:
    from collections.abc import Callable, Generator, Iterator, Sequence

    Calls = dict[str, Callable[[], object]]

SOURCE = """
extern "C" __global__ void axpy(float *y, const float *x, float a, int n)
{
    if (threadIdx.x < n) y[threadIdx.x] += a * x[threadIdx.x];
}
template <class T> __global__ void generic(T *y, const T *x, T a, int n)
{
    if (threadIdx.x < n) y[threadIdx.x] += a * x[threadIdx.x];
}
struct Job { float *y; const float *x; float a; int n; };
__global__ void job(Job j)
{
    if (threadIdx.x < j.n) j.y[threadIdx.x] += j.a * j.x[threadIdx.x];
}
"""
COUNT = 32
FACTOR, LENGTH = np.float32(2), np.int32(COUNT)

ROUNDS = 60
CALLS_PER_ROUND = 200  # too few to fill the GPU's queue, which would make the host wait
NOISE = 1.03

CHECKED = "checked call, GPUArray"
TEMPLATE = "checked call of a template"
STRUCT = "checked call with a dict"
TORCH = "checked call, PyTorch"
CUPY = "checked call, CuPy"
#: Each of our calls, what it is compared with, and the most that their ratio may be.
TARGETS = [(CHECKED, "cuda.core", 1.1), (TEMPLATE, "cuda.core", 1.1), (STRUCT, CHECKED, 2.0),
           (TORCH, "torch.add", 1.0), (CUPY, "RawKernel", 1.0)]
UNCHECKED = ("plain call", "prepared call", "get_function")


def _pycuda_calls() -> Calls:
    from pycuda.compiler import SourceModule
    from pycuda.gpuarray import zeros

    module = SourceModule(SOURCE, no_extern_c=True)
    plain, prepared = module.get_function("axpy"), module.get_function("axpy").prepare("PPfi")
    y, x = zeros(COUNT, np.float32), zeros(COUNT, np.float32)
    calls: Calls = {
        "plain call": lambda: plain(y, x, FACTOR, LENGTH, grid=(1, 1), block=(COUNT, 1, 1)),
        "prepared call": lambda: prepared.prepared_call(
            (1, 1), (COUNT, 1, 1), y.gpudata, x.gpudata, 2.0, COUNT),
        "get_function": lambda: module.get_function("axpy")}
    if hasattr(module, "get_kernel"):  # which a baseline lacks
        other = SourceModule(SOURCE, no_extern_c=True)  # which leaves the first as the baseline's
        checked, generic, job = map(other.get_kernel, ["axpy", "generic", "job"])
        calls[CHECKED] = lambda: checked(y, x, 2.0, COUNT, grid=1, block=COUNT)
        calls[TEMPLATE] = lambda: generic(y, x, 2.0, COUNT, grid=1, block=COUNT)
        calls[STRUCT] = lambda: job({"y": y, "x": x, "a": 2.0, "n": COUNT}, grid=1, block=COUNT)
    return calls


def _torch_calls() -> Calls:
    import torch

    from pycuda.compiler import SourceModule

    checked = SourceModule(SOURCE, no_extern_c=True).get_kernel("axpy")
    y, x = torch.zeros(COUNT, device="cuda"), torch.zeros(COUNT, device="cuda")
    return {TORCH: lambda: checked(y, x, 2.0, COUNT, grid=1, block=COUNT),
            "torch.add": lambda: torch.add(y, x, alpha=2.0, out=y)}


def _cupy_calls() -> Calls:
    import cupy

    from pycuda.compiler import SourceModule

    checked = SourceModule(SOURCE, no_extern_c=True).get_kernel("axpy")
    kernel = cupy.RawKernel(SOURCE, "axpy")
    y, x = cupy.zeros(COUNT, np.float32), cupy.zeros(COUNT, np.float32)
    return {CUPY: lambda: checked(y, x, 2.0, COUNT, grid=1, block=COUNT),
            "RawKernel": lambda: kernel((1,), (COUNT,), (y, x, FACTOR, LENGTH))}


def _cuda_core_calls() -> Calls:
    from cuda.core import Device, LaunchConfig, ObjectCode, launch

    from pycuda.compiler import compile

    device = Device()
    device.set_current()
    kernel = ObjectCode.from_cubin(compile(SOURCE, no_extern_c=True)).get_kernel("axpy")
    stream, config = device.default_stream, LaunchConfig(grid=1, block=COUNT)
    y, x = (device.allocate(4 * COUNT, stream=stream) for _ in range(2))
    return {"cuda.core": lambda: launch(stream, config, kernel, y, x, FACTOR, LENGTH)}


def _rounds(with_peers: bool) -> Iterator[dict[str, float]]:
    """Yield the microseconds of each call, again and again."""
    from pycuda.autoprimaryctx import context

    calls = _pycuda_calls()
    for more in (_torch_calls, _cupy_calls, _cuda_core_calls) if with_peers else ():
        with contextlib.suppress(ImportError):
            calls |= more()
    while True:
        times = {}
        for name, call in calls.items():
            call()  # which gets the GPU back from the other process
            context.synchronize()
            times[name] = timeit.timeit(call, number=CALLS_PER_ROUND) / CALLS_PER_ROUND * 1e6
            context.synchronize()
        yield times


def _baseline_rounds(folder: str) -> Generator[dict[str, float]]:
    """The same, from a process that imports the package in *folder*."""
    path = os.pathsep.join([os.path.abspath(folder), *sys.path])
    with subprocess.Popen([sys.executable, __file__, "--serve"], stdin=subprocess.PIPE, text=True,
                          stdout=subprocess.PIPE, env=os.environ | {"PYTHONPATH": path}) as process:
        assert process.stdin and process.stdout
        while True:
            print(file=process.stdin, flush=True)
            yield json.loads(process.stdout.readline())


def measure(baseline: str | None) -> tuple[dict[str, float], dict[str, float]]:
    """Return our median times and the baseline's. All take turns, so that a drift hits each."""
    ours, theirs = [], []
    with contextlib.closing(_baseline_rounds(baseline or "")) as earlier:
        for times in itertools.islice(_rounds(with_peers=True), ROUNDS):
            ours.append(times)
            theirs.append(next(earlier) if baseline else {})
    return _medians(ours), _medians(theirs)


def _medians(rounds: list[dict[str, float]]) -> dict[str, float]:
    return {name: statistics.median(times[name] for times in rounds) for name in rounds[0]}


def verdicts(times: dict[str, float], baseline: dict[str, float]) -> Iterator[str]:
    """Yield a line for each target whose figures were measured."""
    rows = [(ours, other, times.get(other), bound) for ours, other, bound in TARGETS]
    rows += [(name, "the baseline", baseline.get(name), NOISE) for name in UNCHECKED]
    for ours, other, theirs, bound in rows:
        if theirs:
            ratio = times[ours] / theirs
            yield (f"{'met' if ratio <= bound else 'MISSED':8}{ours:28}"
                   f"{ratio:.2f}x the time of {other}, at most {bound}x")


def main(arguments: Sequence[str] = ()) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--baseline", metavar="FOLDER", help="that holds an earlier pycuda package")
    parser.add_argument("--serve", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args(arguments)
    if options.serve:
        for _, times in zip(sys.stdin, _rounds(with_peers=False), strict=False):
            print(json.dumps(times), flush=True)
        return

    times, baseline = measure(options.baseline)
    for name, value in times.items():
        earlier = f"   baseline {baseline[name]:.2f}" if name in baseline else ""
        print(f"{name:28}{value:6.2f} microseconds{earlier}")
    print(*verdicts(times, baseline), sep="\n")


if __name__ == "__main__":
    main(sys.argv[1:])
