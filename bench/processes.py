"""Runs each measurement in a fresh process."""
from __future__ import annotations

import contextlib
import json
import os
import subprocess
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from bench.targets import FORK, PREVIOUS


if TYPE_CHECKING:
    from collections.abc import Sequence

    from bench.targets import Sample


def environment(contender: str, folder: str, package: Path | None) -> dict[str, str]:
    """*package* holds the PyCUDA of a contender that is an earlier release."""
    settings = {name: value for name, value in os.environ.items() if not name.startswith("PYCUDA_")}
    # Otherwise the driver's own cache can pass a warm build off as cold. It starts empty, and
    # stays on because 2026.1 relies on it for PTX.
    for name in ("PYCUDA_CACHE_DIR", "CUPY_CACHE_DIR", "CUDA_CACHE_PATH"):
        settings[name] = os.path.join(folder, name)
        os.makedirs(settings[name], exist_ok=True)
    if contender in (*FORK, *PREVIOUS.values()):
        settings["PYCUDA_BACKEND"] = contender.split()[1].lower()
    if contender in ("2026.1", *PREVIOUS.values()):
        settings["PYTHONPATH"] = os.pathsep.join([str(package), settings.get("PYTHONPATH", "")])
    return settings


def in_turn(programs: Sequence[tuple[list[str], dict[str, str]]]) -> list[Sample | None]:
    """Start Python with each of these arguments and environments, and return what they measure.

    All get ready at once, and then measure one at a time while the others sleep. That keeps the
    compared times close together, on a machine whose speed drifts. A program prints a line when it
    is ready, and its result after it has read a line. It ends when its input does. None stands
    for one that failed.
    """
    with contextlib.ExitStack() as stack:
        children = [stack.enter_context(subprocess.Popen(
            [sys.executable, *arguments], env=settings, cwd=Path(__file__).parent.parent,
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0))
            for arguments, settings in programs]
        for child in children:
            _answer(child, b"", b"ready")
        results = [json.loads(_answer(child, b"\n", b"{") or "null") for child in children]
        for child in children:
            assert child.stdin
            child.stdin.close()
        return results


def _answer(child: subprocess.Popen[bytes], question: bytes, start: bytes) -> bytes:
    assert child.stdin and child.stdout
    with contextlib.suppress(BrokenPipeError):
        child.stdin.write(question)
    return next((line for line in child.stdout if line.startswith(start)), b"")
