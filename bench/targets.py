"""The speed that the fork aims at, as ratios of the times from one run."""
from __future__ import annotations

import statistics
from typing import TYPE_CHECKING, NamedTuple


if TYPE_CHECKING:
    from collections.abc import Iterator

    Sample = dict[str, float]  # by unit
    Samples = dict[tuple[str, str], dict[int, Sample]]  # by task and contender, and by round
    Figure = tuple[str, str, str]  # a task, a contender and a unit

NVRTC, NVCC = FORK = ["PyCUDA, NVRTC", "PyCUDA, nvcc"]
PEERS = ["CuPy", "cuda.core"]
#: The same contenders in an earlier release of the fork, and the tasks in which they take part.
PREVIOUS = {fork: f"{fork} before" for fork in FORK}
HEADLINES = [*(f"{state} {name}" for state in ("cold", "warm")
               for name in ("saxpy", "nested", "headers", "project")), "sweep cold products pool"]


class Target(NamedTuple):
    ours: Figure
    others: list[Figure]  # of which the smallest counts
    #: How many times faster ours should be, or else how many times larger it may be.
    faster: float | None = None
    within: float | None = None


def _against(task: str, forks: list[str], peers: list[str], **bound: float) -> list[Target]:
    return [Target((task, fork, "ms"), [(task, peer, "ms") for peer in peers], **bound)
            for fork in forks]


def _sweep(name: str, forks: list[str], peers: list[str], **bound: float) -> list[Target]:
    """Each of our ways stands against the fastest way of any peer."""
    tasks = [f"sweep {name} {way}" for way in ("batch", "pool")]
    others = [(task, peer, "ms") for task in tasks for peer in peers]
    return [Target((task, fork, "ms"), others, **bound) for task in tasks for fork in forks]


TARGETS = [
    *(Target((task, fork, "ms"), [(task, PREVIOUS[fork], "ms")], within=1.1)
      for task in HEADLINES for fork in FORK),
    *_against("cold saxpy", [NVRTC], ["cuda.core"], within=1.1),
    *_against("cold saxpy", [NVRTC], ["CuPy"], faster=1),
    *_against("cold saxpy", [NVRTC], ["2026.1"], faster=6),
    *_against("cold saxpy", [NVCC], ["2026.1"], within=1.05),
    *_against("cold nested", [NVRTC], ["cuda.core"], within=1.1),
    *_against("cold nested", [NVRTC], ["CuPy"], faster=1),
    *_against("cold nested", [NVCC], ["2026.1"], within=1.1),
    *_against("cold headers", [NVRTC], PEERS, faster=1.7),
    *_against("cold headers", [NVCC], ["2026.1"], within=1.05),
    *_against("cold project", FORK, ["2026.1"], faster=9),
    *_against("warm saxpy", FORK, ["CuPy"], faster=8),
    *_against("warm saxpy", FORK, ["cuda.core"], faster=5),
    *_against("warm nested", FORK, ["CuPy"], faster=3),
    *_against("warm nested", FORK, ["cuda.core"], within=1.2),
    *_against("warm headers", FORK, ["CuPy"], faster=3),
    *_against("warm headers", FORK, ["cuda.core"], within=1.2),
    *_against("warm project", FORK, ["2026.1"], faster=3),
    *_against("warm project", FORK, ["cuda.core"], within=1.2),
    *_against("further instance", [NVRTC], ["CuPy"], faster=5),
    *_against("first arrays", [NVRTC], ["2026.1"], faster=8),
    *_against("first arrays", [NVRTC], ["CuPy"], faster=2),
    *_against("import", [NVCC], ["2026.1"], faster=1),
    *(Target(("one edit", fork, "ms"), [("one unit", fork, "ms")], within=1.2) for fork in FORK),
    *(Target(("160 units", fork, unit), [("cold project", fork, unit)], within=11)
      for fork in FORK for unit in ("ms", "MiB")),
    *(Target(("hot loop", fork, "LTO ms"), [("hot loop", fork, "whole ms")], within=1.02)
      for fork in FORK),
    *_sweep("cold products", [NVRTC], PEERS, faster=1),
    *_sweep("cold products", [NVCC], PEERS, within=1.3),
    *_sweep("cold sums", [NVRTC], PEERS, faster=1.5),
    *_sweep("warm products", FORK, ["CuPy"], faster=2),
    *(Target(("sweep cold products checked", fork, "ms"),
             [("sweep cold products pool", fork, "ms")], within=1.25) for fork in FORK),
    *(Target(("sweep launches", fork, "plain us"), [("sweep launches", fork, "announced us")],
             within=1.05) for fork in FORK),
    *(Target(("sweep one more", fork, "announced ms"), [("sweep one more", fork, "alone ms")],
             within=1.3) for fork in FORK),
    *(Target((f"sweep cold 640 {way}", NVRTC, unit), [(f"sweep cold products {way}", NVRTC, unit)],
             within=11) for way in ("batch", "pool") for unit in ("ms", "MiB"))]

#: Figures that have a bound of their own.
_AT_MOST = {("sweep lookup", NVRTC, "ms"): 1,
            **{("sweep launches", fork, "more us"): 6 for fork in FORK}}


def _ratio(samples: Samples, above: Figure, below: Figure) -> float | None:
    """Return the median ratio of the rounds that have both, in which a drift in speed cancels."""
    first, second = samples.get(above[:2], {}), samples.get(below[:2], {})
    ratios = [first[number][above[2]] / second[number][below[2]]
              for number in first if number in second]
    return statistics.median(ratios) if ratios else None


def _line(met: bool, figure: Figure, text: str) -> str:
    return f"{'met' if met else 'MISSED':8}{figure[0]:29}{figure[1]:15}{text}"


def verdicts(samples: Samples) -> Iterator[str]:
    """Yield a line for each target whose figures were measured."""
    for ours, others, faster, within in TARGETS:
        ratios = [(ratio, other) for other in others if (ratio := _ratio(samples, ours, other))]
        if not ratios:
            continue
        ratio, other = max(ratios)
        name = ", ".join(theirs for own, theirs in zip(ours, other, strict=True) if own != theirs)
        if faster:
            yield _line(1/ratio >= faster, ours,
                        f"{1/ratio:.2f}x as fast as {name}, at least {faster}x")
        elif within:
            yield _line(ratio <= within, ours,
                        f"{ratio:.3f}x the {ours[2]} of {name}, at most {within}x")
    for figure, bound in _AT_MOST.items():
        if rounds := samples.get(figure[:2]):
            value = statistics.median(sample[figure[2]] for sample in rounds.values())
            yield _line(value <= bound, figure, f"{value:.2f} {figure[2]}, at most {bound}")
