"""Lists what a frozen program needs of PyCUDA, beyond the imports that PyInstaller can see.

Files are given as PyInstaller takes them: the path, and the folder to put it in.
"""
from __future__ import annotations

import re
from pathlib import Path
from typing import TYPE_CHECKING

from pycuda._jit.bundles import active
from pycuda._jit.bundles.archive import Archive
from pycuda._jit.toolkit import locate


if TYPE_CHECKING:
    from collections.abc import Iterable

    from pycuda._jit.base.settings import Settings

#: What the extensions import.
HIDDEN_IMPORTS = ["numpy", "pycuda._curand_library", "pycuda._errors", "pycuda._pvt_struct"]

_PACKAGE = Path(__file__).parents[1]
_LIBRARIES = re.compile(r"(lib)?(nvrtc|nvJitLink|cudadevrt|curand)(?!.*(\.alt|_static))")


def own_headers() -> list[tuple[str, str]]:
    return [(str(_PACKAGE / "cuda"), "pycuda/cuda")]


def nvidia_wheels(settings: Settings) -> list[tuple[str, str]]:
    """Return NVRTC and what goes with it, laid out as NVIDIA's wheels are."""
    files: dict[str, tuple[str, str]] = {}
    for root in map(Path, locate.wheel_roots(settings)):
        libraries = [path for folder in locate.library_dirs(str(root))
                     for path in Path(folder).glob("*") if _LIBRARIES.match(path.name)]
        for path in filter(Path.is_file, [*libraries, *(root / "include").rglob("*")]):
            place = path.relative_to(root.parents[1])
            files.setdefault(str(place), (str(path), str(place.parent)))
    return list(files.values())


def bundles_beside(scripts: Iterable[str]) -> list[tuple[str, str]]:
    """Return the ``*.kernels`` beside the *scripts*, to go beside their frozen ``__file__``."""
    return [(str(path), ".") for script in scripts
            for path in Path(script).parent.glob("*.kernels")]


def bundles_in_use(settings: Settings) -> list[tuple[str, str]]:
    """Return those that ``PYCUDA_BUNDLE`` names, which the run-time hook then uses in order."""
    paths = active.paths(settings)
    for path in paths:
        Archive(path).read_all()  # so that a damaged one is not shipped
    return [(path, f"pycuda/bundles/{index:03}") for index, path in enumerate(paths)]
