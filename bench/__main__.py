"""Measures the fork, PyCUDA 2026.1, CuPy and cuda.core side by side, each in fresh processes."""
from __future__ import annotations

import argparse
import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

from bench import cache_scaling, chart, targets
from bench.contenders import CONTENDERS
from bench.targets import FORK


LINKING = [*FORK, "2026.1", "cuda.core"]

#: The tasks of a group run in order, and share a cache that starts empty. Its number is the
#: most rounds that it is worth.
GROUPS: list[tuple[int, list[tuple[str, list[str]]]]] = [
    *((sys.maxsize, [(f"cold {name}", [*CONTENDERS]), (f"warm {name}", [*CONTENDERS]),
                  (f"floor {name}", FORK)])
      for name in ("saxpy", "nested", "headers")),
    (5, [("cold project", LINKING), *[("warm project", LINKING)]*2, ("floor project", FORK[1:]),
         ("one edit", FORK), ("one unit", FORK)]),
    (sys.maxsize, [("first arrays", ["fork, NVRTC", "2026.1", "CuPy"])]),
    (1, [("further instance", [*FORK, "CuPy"])]), (1, [("160 units", FORK)]),
    (1, [("hot loop", FORK)]), (1, [("1000 modules", FORK[:1])])]


def environment(contender: str, folder: str, baseline: Path | None) -> dict[str, str]:
    settings = {name: value for name, value in os.environ.items() if not name.startswith("PYCUDA_")}
    # Otherwise the driver's own cache can pass a warm build off as cold. It starts empty, and
    # stays on because 2026.1 relies on it for PTX.
    for name in ("PYCUDA_CACHE_DIR", "CUPY_CACHE_DIR", "CUDA_CACHE_PATH"):
        settings[name] = os.path.join(folder, name)
        os.makedirs(settings[name], exist_ok=True)
    if contender in FORK:
        settings["PYCUDA_BACKEND"] = contender.split()[1].lower()
    if contender == "2026.1":
        settings["PYTHONPATH"] = os.pathsep.join([str(baseline), settings.get("PYTHONPATH", "")])
    return settings


def run(*arguments: str, env: dict[str, str]) -> dict[str, float] | None:
    done = subprocess.run([sys.executable, *arguments], env=env, capture_output=True, text=True,
                          cwd=Path(__file__).parent.parent, check=False)
    if done.returncode:
        print(f"{arguments[2:]} failed: {done.stderr[-800:]}", file=sys.stderr)
        return None
    result: dict[str, float] = json.loads(done.stdout.splitlines()[-1])
    return result


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    parser.add_argument("--baseline", type=lambda path: Path(path).resolve(), metavar="DIR",
                        help="from 'pip install --no-deps --target DIR pycuda==2026.1'")
    parser.add_argument("--repeat", type=int, default=7, help="the most rounds for a median")
    parser.add_argument("--only", default="", metavar="REGEX", help="groups of tasks to run")
    parser.add_argument("--chart", type=Path, metavar="FILE.svg")
    args = parser.parse_args()

    results: dict[str, dict[str, dict[str, float]]] = defaultdict(dict)

    def report(task: str, contender: str, samples: list[dict[str, float]]) -> None:
        medians = {unit: statistics.median(each[unit] for each in samples) for unit in samples[0]}
        results[task][contender] = medians
        times = [each["ms"] for each in samples if "ms" in each]
        print(f"{task:18}{contender:14}"
              + "".join(f"{value:10.{2 if value < 100 else 0}f} {unit}"
                        for unit, value in medians.items())
              + (f"   ({min(times):.1f} to {max(times):.1f} ms)" if len(times) > 1 else ""),
              flush=True)

    for most, group in GROUPS:
        if not re.search(args.only, group[0][0]):
            continue
        samples: dict[tuple[str, str], list[dict[str, float]]] = {
            (task, name): [] for task, names in group for name in names
            if args.baseline or name != "2026.1"}
        with tempfile.TemporaryDirectory() as folder:
            for salt in range(1, 1 + min(args.repeat, most)):
                # Every other round goes backwards, so that no contender is always the first.
                for task, contender in [(task, name) for task, names in group
                                        for name in names[::(-1)**salt] if (task, name) in samples]:
                    # "Cold" is a new source. Only "first" has an empty cache every time.
                    own = os.path.join(folder, contender + str(salt)*task.startswith("first"))
                    if result := run("-m", "bench.measure", contender, task, str(salt),
                                     env=environment(contender, own, args.baseline)):
                        samples[task, contender].append(result)
        for (task, contender), taken in samples.items():
            if taken:
                report(task, contender, taken)

    if re.search(args.only, "import"):
        program = ("import time; start = time.perf_counter(); import pycuda.compiler\n"
                   "print('{\"ms\": %f}' % ((time.perf_counter() - start)*1e3))")
        with tempfile.TemporaryDirectory() as folder:
            contenders = [FORK[1], *["2026.1"]*bool(args.baseline)]
            rounds = [[run("-c", program, env=environment(name, folder, args.baseline)) or {}
                       for name in contenders] for _ in range(21)]
        for index, contender in enumerate(contenders):
            report("import", contender, [each[index] for each in rounds])
    for count in (2_000, 20_000) if re.search(args.only, "entries") else ():
        report(f"{count} entries", "fork", [cache_scaling.measure(count)])
    print("", *targets.verdicts(results), sep="\n")
    if args.chart:
        args.chart.write_text(chart.draw(results), encoding="utf-8")


if __name__ == "__main__":
    main()
