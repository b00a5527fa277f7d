# ruff: file-ignore[invalid-module-name]
"""PyInstaller runs this, to learn what a program needs of PyCUDA beyond the imports that it sees.

Files are given as PyInstaller takes them: the path, and the folder to put it in.
"""
from __future__ import annotations

import re
from pathlib import Path
from typing import Any

from pycuda._jit.base.settings import Settings
from pycuda._jit.bundles import active
from pycuda._jit.bundles.archive import Archive
from pycuda._jit.compilers.source import INCLUDE_DIR
from pycuda._jit.toolkit import locate


#: What the extensions import.
hiddenimports = ["numpy", "pycuda._curand_library", "pycuda._errors", "pycuda._pvt_struct"]

_LIBRARIES = re.compile(r"(lib)?(nvrtc|nvJitLink|cudadevrt|curand)(?!.*(\.alt|_static))")


def hook(api: Any) -> None:
    settings = Settings.read()
    api.add_datas([(INCLUDE_DIR, "pycuda/cuda")])
    # Bundles beside a script go beside its frozen __file__.
    api.add_datas([(str(path), ".") for script in api.analysis.inputs
                   for path in Path(script).parent.glob("*.kernels")])
    # A bundle takes the place of the compiler, which is many times as large as the rest.
    api.add_datas(_bundles_in_use(settings) or _nvidia_wheels(settings))


def _nvidia_wheels(settings: Settings) -> list[tuple[str, str]]:
    """Return NVRTC and what goes with it, laid out as NVIDIA's wheels are."""
    files: dict[str, tuple[str, str]] = {}
    for root in map(Path, locate.wheel_roots(settings)):
        libraries = [path for folder in locate.library_dirs(str(root))
                     for path in Path(folder).glob("*") if _LIBRARIES.match(path.name)]
        for path in filter(Path.is_file, [*libraries, *(root / "include").rglob("*")]):
            place = path.relative_to(root.parents[1])
            files.setdefault(str(place), (str(path), str(place.parent)))
    return list(files.values())


def _bundles_in_use(settings: Settings) -> list[tuple[str, str]]:
    """Return those that ``PYCUDA_BUNDLE`` names, which the run-time hook then uses in order."""
    paths = active.paths(settings)
    for path in paths:
        Archive(path).read_all()  # so that a damaged one is not shipped
    return [(path, f"pycuda/bundles/{index:03}") for index, path in enumerate(paths)]
