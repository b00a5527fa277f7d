"""The speed that the fork aims at, as ratios of the times from one run."""
from __future__ import annotations

import statistics
from typing import TYPE_CHECKING


if TYPE_CHECKING:
    from collections.abc import Iterator

    Sample = dict[str, float]  # by unit
    Samples = dict[tuple[str, str], dict[int, Sample]]  # by task and contender, and by round
    Figure = tuple[str, str, str]  # a task, a contender and a unit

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


def _ratio(samples: Samples, above: Figure, below: Figure) -> float | None:
    """Return the median ratio of the rounds that have both, in which a drift in speed cancels."""
    first, second = samples.get(above[:2], {}), samples.get(below[:2], {})
    ratios = [first[number][above[2]] / second[number][below[2]]
              for number in first if number in second]
    return statistics.median(ratios) if ratios else None


def verdicts(samples: Samples) -> Iterator[str]:
    """Yield a line for each target whose two figures were measured."""
    def line(met: bool, figure: Figure, text: str) -> str:
        return f"{'met' if met else 'MISSED':8}{figure[0]:18}{figure[1]:14}{text}"

    for task, forks, peer, factor in _FASTER:
        for ours in ((task, fork, "ms") for fork in forks):
            if ratio := _ratio(samples, (task, peer, "ms"), ours):
                yield line(ratio >= factor, ours,
                           f"{ratio:.2f}x as fast as {peer}, at least {factor}x")
    for ours, other, limit in _WITHIN:
        if ratio := _ratio(samples, ours, other):
            name = next(theirs for own, theirs in zip(ours, other, strict=True) if own != theirs)
            yield line(ratio <= limit, ours,
                       f"{ratio:.3f}x the {ours[2]} of {name}, at most {limit}x")
