"""What it costs to track some 1,000 headers, against one run of nvcc's preprocessor.

Needs no GPU: ``python -m bench.header_check``. Each figure is the best of several runs.
"""
from __future__ import annotations

import functools
import os
import subprocess
import tempfile
from typing import TYPE_CHECKING

from bench import workloads
from bench.measure import timed

from pycuda._jit.build.context import prepare
from pycuda._jit.build.request import make_request
from pycuda._jit.cache import recording, stability
from pycuda._jit.module.program import build
from pycuda.compiler import compile


if TYPE_CHECKING:
    from collections.abc import Callable


def _best(runs: int, function: Callable[[], object]) -> float:
    return min(timed(function)[0] for _ in range(runs))


def measure() -> dict[str, float]:
    source, = workloads.headers(1).sources
    with tempfile.TemporaryDirectory() as folder:
        path = os.path.join(folder, "kernel.cu")
        with open(path, "w", encoding="utf-8") as file:
            file.write(source)
        request = make_request(source, arch="sm_90", backend="nvcc", cache_dir=folder)
        compiler, record = prepare(request).compiler, build(request).dependencies
        assert compiler and record and not record.uncacheable
        toolkit = compiler.toolkit

        hit = functools.partial(compile, source, arch="sm_90", backend="nvcc", cache_dir=folder)
        preprocess = functools.partial(
            subprocess.run, [toolkit.path, "-E", "-arch=sm_90", path], check=True,
            stdout=subprocess.DEVNULL)
        # In turns, so that a drift in the machine's speed meets both.
        rounds = [(_best(1, preprocess), _best(20, hit)) for _ in range(7)]

    def record_again() -> None:
        folders = [*toolkit.include_dirs, "/usr/include"]
        assert recording.record(
            [], record.paths(), folders, folders, stability.begin([], folders))

    preprocess_time, hit_time = map(min, zip(*rounds, strict=True))
    return {"headers": len(record.files), "nvcc -E ms": preprocess_time, "hit ms": hit_time,
            "times as fast": preprocess_time / hit_time,
            "recording again ms": _best(20, record_again)}


if __name__ == "__main__":
    for name, value in measure().items():
        print(f"{name:20}{value:8.1f}")
