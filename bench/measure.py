"""Takes one measurement in this process: ``python -m bench.measure CONTENDER TASK SALT``."""
from __future__ import annotations

import json
import os
import resource
import statistics
import sys
import time
from typing import TYPE_CHECKING, Any

import numpy as np

from bench import sweeps, workloads
from bench.contenders import CONTENDERS, CuPy


if TYPE_CHECKING:
    from collections.abc import Callable


def timed(function: Callable[..., Any], *arguments: Any) -> tuple[float, Any]:
    start = time.perf_counter()
    result = function(*arguments)
    return (time.perf_counter() - start)*1e3, result


def build(library: Any, work: workloads.Work, make: Callable[[], Any] | None = None) -> float:
    elapsed, kernel = timed(make or (lambda: library.kernel(work)))
    workloads.check(work, library.launch(kernel, work))
    return elapsed


def floor(library: Any, work: workloads.Work) -> float:
    image = library.compiler.compile(work.sources, link=work.link)
    return build(library, work, lambda: library.driver.module_from_buffer(image).get_function("k"))


def instances(library: Any, salt: int) -> float:
    """Return the median time of the second to the fourth instance."""
    first = workloads.template(salt, 0)
    get = ((lambda name: library.kernel(first, name)) if isinstance(library, CuPy)
           else library.module(first).get_function)
    times = []
    for number in range(4):
        elapsed, kernel = timed(get, f"k<{number}>")
        work = workloads.template(salt, number)
        workloads.check(work, library.launch(kernel, work))
        times.append(elapsed)
    return statistics.median(times[1:])


def arrays(library: Any) -> float:
    to_gpu, sin, total = library.arrays()
    host = np.linspace(0, 1, 10_000, dtype=np.float32)
    x = to_gpu(host)
    elapsed, result = timed(lambda: total(sin(x*2 + x)*x).get())
    np.testing.assert_allclose(result, (np.sin(3*host)*host).sum(), rtol=1e-4)
    return elapsed


def linked_speed(library: Any) -> dict[str, float]:
    """Time a hot loop that calls a function: in one source, across units, and with LTO."""
    driver, sources = library.driver, [workloads.CALLER, workloads.CALLEE]
    kernels = {
        name: library.compiler.SourceModule(source, lto=name == "LTO").get_function("k")
        for name,
        source in [("whole", ["\n".join(sources)]), ("linked", sources), ("LTO", sources)]}
    y = driver.to_device(np.zeros(1 << 22, np.float32))
    times: dict[str, list[float]] = {name: [] for name in kernels}
    arguments = y, np.float32(0.5), np.int32(10_000)
    shape = {"block": (256, 1, 1), "grid": (1 << 14, 1)}
    for _ in range(21):
        for name, kernel in kernels.items():
            kernel(*arguments, **shape)  # keeps the GPU busy while Python launches the timed one
            start = driver.Event().record()
            kernel(*arguments, **shape)
            times[name].append(driver.Event().record().synchronize().time_since(start))
            np.testing.assert_allclose(driver.from_device(y, 4, np.float32), 1.5)
    return {f"{name} ms": statistics.median(values) for name, values in times.items()}


def churn(library: Any, salt: int) -> dict[str, float]:
    """Return the growth in memory from the 100th to the 1,100th module, each a new source."""
    def used() -> tuple[int, int]:
        with open("/proc/self/statm", encoding="ascii") as file:
            pages = int(file.read().split()[1])
        return pages*resource.getpagesize(), -library.driver.mem_get_info()[0]

    for number in range(1100):
        if number == 100:
            before = used()
        build(library, (workloads.saxpy if number % 10 else workloads.nested)(salt + number))
    host, gpu = np.subtract(used(), before) / 2**20
    return {"host growth MiB": host, "GPU growth MiB": gpu}


def main(contender: str, task: str, salt_text: str, in_turn: str = "") -> None:
    """Warm tasks and edits start from what the cold task built with a salt of 1."""
    library, salt = CONTENDERS[contender](), int(salt_text)
    kind, _, name = task.partition(" ")
    if in_turn:
        input("ready\n")
    special: dict[str, Callable[[], Any]] = {
        "160 units": lambda: build(library, workloads.project(1000*salt, 160)),
        "one edit": lambda: build(library, workloads.project(1, edit=salt)),
        "one unit": lambda: timed(lambda source: library.compiler.compile(
            source, relocatable=True), workloads.project(1, edit=100 + salt).sources[-1])[0],
        "further instance": lambda: instances(library, salt),
        "first arrays": lambda: arrays(library),
        "hot loop": lambda: linked_speed(library),
        "1000 modules": lambda: churn(library, salt),
        "sweep one more": lambda: sweeps.one_more(library, salt),
        "sweep launches": lambda: sweeps.launches(library),
        "sweep lookup": lambda: sweeps.lookup(library)}
    if task in special:
        result = special[task]()
    elif kind == "sweep":
        result = sweeps.all_instances(library, task, salt)
    else:
        work = getattr(workloads, name)(salt if kind == "cold" else 1)
        result = floor(library, work) if kind == "floor" else build(library, work)

    # A child's peak would count the memory that it inherited, so compilers' processes are left out.
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(json.dumps(result if isinstance(result, dict) else {"ms": result, "MiB": peak}),
          flush=True)
    if in_turn:
        sys.stdin.read()
    os._exit(0)  # taking a context down is slow


if __name__ == "__main__":
    main(*sys.argv[1:])
