"""What is measured, and how often. Close comparisons get the most rounds."""
from __future__ import annotations

from typing import NamedTuple

from bench.targets import FORK, HEADLINES, NVCC, NVRTC, PEERS, PREVIOUS


class Group(NamedTuple):
    """Tasks that take turns for some *rounds*, and share a cache that starts empty."""

    rounds: int
    #: Each task's contenders, with the number of rounds from one of their turns to the next.
    tasks: dict[str, dict[str, int]]

    def with_previous(self) -> Group:
        """Add the earlier release of each of the fork's contenders to the headline tasks."""
        return self._replace(tasks={
            task: steps | {PREVIOUS[name]: steps[name] for name in FORK if task in HEADLINES}
            for task, steps in self.tasks.items()})

    def turns(self, number: int) -> list[tuple[str, str]]:
        """Return a round's tasks and contenders in order. Round 0 has them all."""
        # Half of the rounds go backwards, and so do half of every second and of every fourth.
        direction = (-1)**number.bit_count()
        return [(task, name) for task, steps in self.tasks.items()
                for name in [*steps][::direction] if number % steps[name] == 0]


def _every(step: int, *contenders: str) -> dict[str, int]:
    return dict.fromkeys(contenders, step)


def _one_source(name: str, rounds: int) -> Group:
    return Group(rounds, {
        f"cold {name}": {NVRTC: 1, NVCC: 2, "2026.1": 2, "CuPy": 2, "cuda.core": 1},
        f"warm {name}": {NVRTC: 1, NVCC: 1, "2026.1": 4, "CuPy": 2, "cuda.core": 1},
        f"floor {name}": _every(4, *FORK)})


_WAYS = ("batch", "pool")

GROUPS = [
    _one_source("saxpy", 7), _one_source("nested", 5), _one_source("headers", 3),
    Group(3, {"cold project": _every(1, *FORK, "cuda.core") | _every(2, "2026.1"),
              "160 units": _every(8, *FORK),
              "warm project": _every(1, *FORK, "2026.1", "cuda.core"),
              "floor project": _every(4, NVCC),
              "one edit": _every(1, *FORK), "one unit": _every(1, *FORK)}),
    Group(3, {"first arrays": _every(1, NVRTC, "2026.1", "CuPy")}),
    Group(3, {"further instance": {NVRTC: 1, NVCC: 4, "CuPy": 4}}),
    Group(3, {**{f"sweep cold products {way}": _every(1, *FORK, *PEERS) for way in _WAYS},
              **{f"sweep warm products {way}": _every(1, *FORK, "CuPy") for way in _WAYS},
              **{f"sweep cold 640 {way}": _every(4, NVRTC) for way in _WAYS},
              "sweep cold products checked": _every(1, *FORK), "sweep launches": _every(4, *FORK),
              "sweep one more": _every(4, *FORK), "sweep lookup": _every(4, NVRTC)}),
    # NVRTC parses on one thread at a time, so a peer's pool would parse CUB 16 times in a row.
    Group(2, {"sweep cold sums batch": _every(1, NVRTC, *PEERS),
              "sweep cold sums pool": _every(1, NVRTC)}),
    Group(1, {"hot loop": _every(1, *FORK), "1000 modules": _every(1, NVRTC)})]
