"""The speed that the fork aims at, as ratios of the times from one run."""
from __future__ import annotations

from typing import TYPE_CHECKING


if TYPE_CHECKING:
    from collections.abc import Iterator, Mapping

NVRTC, NVCC = FORK = ["fork, NVRTC", "fork, nvcc"]

#: A task, the back ends, whom they are compared with, and how many times faster they should be.
_FASTER = [
    ("warm saxpy", FORK, "CuPy", 8), ("warm nested", FORK, "CuPy", 5),
    ("warm headers", FORK, "CuPy", 4), ("warm project", FORK, "2026.1", 4),
    *((f"cold {name}", [NVRTC], peer, 1)
      for name in ("saxpy", "nested", "headers") for peer in ("CuPy", "cuda.core")),
    ("cold saxpy", [NVRTC], "2026.1", 7), ("cold project", FORK, "2026.1", 10),
    ("further instance", [NVRTC], "CuPy", 5), ("first arrays", [NVRTC], "2026.1", 8),
    ("first arrays", [NVRTC], "CuPy", 2), ("import", [NVCC], "2026.1", 1)]

#: A figure, another one, and how many times larger the first may be.
_WITHIN = [
    *(((f"cold {name}", NVCC, "ms"), (f"cold {name}", "2026.1", "ms"), limit)
      for name, limit in [("saxpy", 1.05), ("nested", 1.1), ("headers", 1.05)]),
    *((("one edit", fork, "ms"), ("one unit", fork, "ms"), 1.2) for fork in FORK),
    *((("160 units", fork, unit), ("cold project", fork, unit), 11)
      for fork in FORK for unit in ("ms", "MiB")),
    *((("hot loop", fork, "LTO ms"), ("hot loop", fork, "whole ms"), 1.02) for fork in FORK)]


def verdicts(results: Mapping[str, Mapping[str, Mapping[str, float]]]) -> Iterator[str]:
    """Yield a line for each target whose two figures were measured."""
    figures = {(task, name, unit): value for task, row in results.items()
               for name, values in row.items() for unit, value in values.items()}

    def line(met: bool, figure: tuple[str, str, str], text: str) -> str:
        return f"{'met' if met else 'MISSED':8}{figure[0]:18}{figure[1]:14}{text}"

    for task, forks, peer, factor in _FASTER:
        for ours, theirs in (((task, fork, "ms"), (task, peer, "ms")) for fork in forks):
            if ours in figures and theirs in figures:
                ratio = figures[theirs] / figures[ours]
                yield line(ratio >= factor, ours,
                           f"{ratio:.2f}x as fast as {peer}, at least {factor}x")
    for ours, other, limit in _WITHIN:
        if ours in figures and other in figures:
            ratio = figures[ours] / figures[other]
            name = next(theirs for own, theirs in zip(ours, other, strict=True) if own != theirs)
            yield line(ratio <= limit, ours,
                       f"{ratio:.3f}x the {ours[2]} of {name}, at most {limit}x")
