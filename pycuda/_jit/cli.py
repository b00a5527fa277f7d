"""``python -m pycuda.compiler``: shows what was found, and runs the other commands."""
from __future__ import annotations

import argparse
import io
import sys
from collections.abc import Callable, Iterator

from pycuda._errors import Error
from pycuda._jit.base.arch import Gpu, Version, version_text
from pycuda._jit.base.settings import Settings
from pycuda._jit.build import select
from pycuda._jit.build.request import make_request
from pycuda._jit.bundles import command
from pycuda._jit.cache import space
from pycuda._jit.cache.store import Store
from pycuda._jit.linkers import nvjitlink
from pycuda._jit.toolkit import choice, describe, locate
from pycuda._jit.toolkit.describe import Toolkit
from pycuda._jit.toolkit.nvcc import find_nvcc
from pycuda._jit.toolkit.nvrtc import WHEELS, find_nvrtcs


#: A name and its value.
Line = tuple[str, object]
#: Gives the driver's CUDA version, and each GPU's name and compute capability.
DriverQuery = Callable[[], tuple[Version, list[tuple[str, tuple[int, int]]]]]


def info(query_driver: DriverQuery, settings: Settings) -> Iterator[Line]:
    """Yield the lines of the command ``info``."""
    gpus = []
    try:
        driver, devices = query_driver()
        yield "driver", f"CUDA {version_text(driver)}"
        for index, (name, (major, minor)) in enumerate(devices):
            gpus.append(Gpu(10*major + minor, driver))
            yield f"GPU {index}", f"{name} (sm_{major}{minor})"
            if extra := choice.major_for(gpus[-1]):
                yield "  fitting extra", f'cuda{extra}, or: pip install "{WHEELS[extra]}"'
            else:
                yield "  fitting extra", "none, so install a CUDA toolkit for this GPU and driver"
    except (ImportError, Error) as error:
        yield "driver", f"not usable, so no GPU ({error})"

    yield from _tools(gpus[0] if gpus else None, settings)
    yield "cache", _cache(settings)
    yield from command.info(settings)
    yield from sorted(item for item in settings.environment.items()
                      if item[0].startswith("PYCUDA_"))


def _tools(gpu: Gpu | None, settings: Settings) -> Iterator[Line]:
    """Yield each compiler and linker, with what speaks against it on the *gpu*, and the choice."""
    store = Store(None, settings)
    nvcc = find_nvcc("nvcc", [], settings, store)
    nvjitlinks = [nvjitlink.describe(path) for path, _ in locate.libraries("nvJitLink", settings)]
    found = {"nvcc": [nvcc] if nvcc else [], "NVRTC": list(find_nvrtcs(settings, store)),
             "nvJitLink": nvjitlinks}
    for name, tools in found.items():
        if not tools:
            yield name, "not found"
        for tool, objection in choice.choose(tools, choice.Need(gpu)):
            archs = f", sm_{tool.archs[0]} to sm_{tool.archs[-1]}" if tool.archs else ""
            summary = f"{tool.path} (CUDA {version_text(tool.version)}{archs})"
            yield name, f"{summary}, which {objection}" if objection else summary
            yield from _parts(tool, settings)
    try:
        chosen = select.compiler(make_request("", gpu=gpu, settings=settings), store).toolkit
        yield "default compiler", f"{chosen.name} (CUDA {version_text(chosen.version)})"
    except Error as error:
        yield "default compiler", f"none: {error}"


def _parts(tool: Toolkit, settings: Settings) -> Iterator[Line]:
    if tool.name == "nvcc":
        yield "  host compiler", tool.host_compiler or "not found"
        yield "  linker", f"{tool.nvlink or 'no nvlink'}, {'with' if tool.nvvm else 'without'} LTO"
    if tool.name == "nvrtc":
        yield "  headers", ", ".join(tool.include_dirs) or "not found"
    if tool.name != "nvJitLink":
        yield "  cudadevrt", describe.device_runtime(tool, settings) or "not found"


def _cache(settings: Settings) -> str:
    store = Store(settings.cache_root(), settings)
    if not store.folder:
        return "disabled"
    sizes = {path: size for _, path, size in space.items(store.folder)}
    entries, size = sum(path.endswith(".entry") for path in sizes), sum(sizes.values())
    return (f"{store.folder} ({entries} entries, {size / 2**20:.1f} of "
            f"{store.limit / 2**20:.0f} MiB)")


def _clear_cache() -> None:
    """Clear the cache, also while ``PYCUDA_DISABLE_CACHE`` is set."""
    settings = Settings.read()
    root = settings.environment.get("PYCUDA_CACHE_DIR") or settings.user_cache_root
    folder = Store(root, settings).folder
    print(f"Removed {space.clear(folder) if folder else 0} entries from {folder or root}.")


def main(query_driver: DriverQuery) -> None:
    parser = argparse.ArgumentParser(prog="python -m pycuda.compiler")
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("info", help="show the compilers, linkers, driver, GPUs and cache")
    commands.add_parser("clear-cache", help="remove the cache's own files")
    commands.add_parser("bundle", help="run a program, and record its kernels in a file")

    if isinstance(sys.stdout, io.TextIOWrapper):  # whose encoding may not cover every path
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        if sys.argv[1:2] == ["bundle"]:  # which has to leave its program's options alone
            sys.exit(command.main(sys.argv[2:]))
        if parser.parse_args().command == "info":
            for name, value in info(query_driver, Settings.read()):
                print(f"{name + ':':18} {value}")
        else:
            _clear_cache()
    except (Error, OSError) as error:
        parser.exit(1, f"error: {error}\n")
