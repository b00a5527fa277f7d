"""Measures the fork, PyCUDA 2026.1, CuPy and cuda.core side by side, each in fresh processes."""
from __future__ import annotations

import argparse
import os
import re
import statistics
import tempfile
from collections import defaultdict
from pathlib import Path
from typing import TYPE_CHECKING

from bench import cache_scaling, chart, processes, schedule, targets


if TYPE_CHECKING:
    from bench.targets import Sample, Samples

_IMPORT = schedule.Group(15, {"import": {targets.NVCC: 1, "2026.1": 1}})
_IMPORTING = """import time
input("ready\\n")
start = time.perf_counter()
import pycuda.compiler
print('{"ms": %f}' % ((time.perf_counter() - start)*1e3), flush=True)
open(0).read()"""


def measure(group: schedule.Group, most: int, baseline: Path | None, previous: Path | None
            ) -> Samples:
    if previous:
        group = group.with_previous()
    samples: Samples = {(task, name): {} for task, names in group.tasks.items() for name in names
                        if baseline or name != "2026.1"}
    with tempfile.TemporaryDirectory() as folder:
        for number in range(min(most, group.rounds)):
            turns, salt = [turn for turn in group.turns(number) if turn in samples], str(number + 1)
            programs = [(
                ["-c", _IMPORTING] if task == "import"
                else ["-m", "bench.measure", name.removesuffix(" before"), task, salt,
                      "in turn"],
                # "Cold" is a new source. Only "first" has an empty cache every time.
                processes.environment(
                    name, os.path.join(folder, name + salt*task.startswith("first")),
                    baseline if name == "2026.1" else previous))
                for task, name in turns]
            for turn, sample in zip(turns, processes.in_turn(programs), strict=True):
                if sample:
                    samples[turn][number] = sample
                else:
                    print(f"FAILED  {turn[0]:29}{turn[1]:22}in round {number}", flush=True)
    return {turn: rounds for turn, rounds in samples.items() if rounds}


def report(task: str, contender: str, taken: list[Sample]) -> Sample:
    """Print a row of the table, and return its medians."""
    medians = {unit: statistics.median(each[unit] for each in taken) for unit in taken[0]}
    times = [each["ms"] for each in taken if "ms" in each]
    print(f"{task:29}{contender:22}"
          + "".join(f"{value:10.{2 if value < 100 else 0}f} {unit}"
                    for unit, value in medians.items())
          + (f"   ({min(times):.1f} to {max(times):.1f} ms in {len(times)} rounds)"
             if len(times) > 1 else ""), flush=True)
    return medians


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    parser.add_argument("--baseline", type=lambda path: Path(path).resolve(), metavar="DIR",
                        help="from 'pip install --no-deps --target DIR pycuda==2026.1'")
    parser.add_argument("--previous", type=lambda path: Path(path).resolve(), metavar="DIR",
                        help="that holds an earlier release of the fork, to compare with")
    parser.add_argument("--repeat", type=int, default=21, help="the most rounds for a median")
    parser.add_argument("--only", default="", metavar="REGEX", help="groups of tasks to run")
    parser.add_argument("--chart", type=Path, metavar="FILE.svg")
    args = parser.parse_args()

    medians: dict[str, dict[str, Sample]] = defaultdict(dict)
    for group in [*schedule.GROUPS, _IMPORT]:
        if any(re.search(args.only, task) for task in group.tasks):
            samples = measure(group, args.repeat, args.baseline, args.previous)
            for (task, name), rounds in samples.items():
                medians[task][name] = report(task, name, [*rounds.values()])
            print("", *targets.verdicts(samples), "", sep="\n", flush=True)
            if args.chart:
                args.chart.write_text(chart.draw(medians), encoding="utf-8")
    for count in (2_000, 20_000) if re.search(args.only, "entries") else ():
        report(f"{count} entries", "fork", [cache_scaling.measure(count)])


if __name__ == "__main__":
    main()
