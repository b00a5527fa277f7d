"""What ``get_kernel`` costs: compiles on a miss, and time and imports on a hit.

``python -m bench.get_kernel [--baseline FOLDER]`` needs a GPU. The folder holds an earlier release
of the fork, which knew no layouts. Each figure is from a new process, and a time is the best of
several.
"""
from __future__ import annotations

import argparse
import json
import os
import subprocess
import sys
import tempfile
from typing import NamedTuple


_RUNS = 3
_SOURCE = """
struct Particle {{ float x, y; int id; double mass; }};
struct Job {{ Particle *particles; int count; }};
__global__ void k({}) {{}}
"""
_PARAMETERS = {"built-in": "float4 *, const double *, int", "struct": "Job, const Particle *"}

_PROGRAM = """
import json, logging, sys, time
import pycuda.autoinit
from pycuda.compiler import SourceModule

module = SourceModule(sys.argv[1], backend=sys.argv[2], no_extern_c=sys.argv[3] == "C++")
messages, logger = [], logging.getLogger("pycuda.compiler")
logger.setLevel(logging.INFO)
logger.addFilter(lambda record: messages.append(record.msg))
start = time.perf_counter()
module.get_kernel("k")
print(json.dumps([sum(each.startswith("finished") for each in messages),
                  (time.perf_counter() - start)*1e3, "elftools" in sys.modules]))
"""


class Cost(NamedTuple):
    compiles: int
    ms: float
    imports_elf: bool


def measure(path: str | None, *arguments: str) -> tuple[Cost, Cost]:
    """Return the cost with an empty cache and with a warm one, for the package in *path*."""
    with tempfile.TemporaryDirectory() as cache:
        variables = {**os.environ, "PYCUDA_CACHE_DIR": cache}
        if path:
            variables["PYTHONPATH"] = os.path.abspath(path)
        cold, *warm = (Cost(*json.loads(subprocess.check_output(
            [sys.executable, "-c", _PROGRAM, *arguments], env=variables, cwd=cache)))
            for _ in range(1 + _RUNS))
    return cold, min(warm, key=lambda cost: cost.ms)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--baseline")
    baseline = parser.parse_args().baseline
    for backend in ("nvcc", "nvrtc"):
        for linkage in ("C++", "C"):
            for types, parameters in _PARAMETERS.items():
                arguments = _SOURCE.format(parameters), backend, linkage
                cold, warm = measure(None, *arguments)
                # A plain symbol has always needed one compile, for its declaration.
                allowed = (linkage == "C") + (types == "struct")
                is_met = cold.compiles <= allowed and not (warm.compiles or warm.imports_elf)
                row = (f"{backend:6}{linkage:4}{types:9}{cold.compiles} compiles of {allowed}, "
                       f"{cold.ms:5.0f} ms cold, {warm.ms:5.2f} ms warm")
                if baseline:
                    before = measure(baseline, *arguments)[1].ms
                    is_met &= warm.ms <= before + 2
                    row += f" against {before:5.2f}"
                print(f"{row}  {'met' if is_met else 'MISSED'}", flush=True)


if __name__ == "__main__":
    main()
