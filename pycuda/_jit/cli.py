"""``python -m pycuda.compiler``: shows what was found, and runs the other commands."""
from __future__ import annotations

import argparse
import io
import sys
from typing import TYPE_CHECKING

from pycuda._errors import Error
from pycuda._jit import overview
from pycuda._jit.base.arch import Gpu, version_text
from pycuda._jit.base.settings import Settings
from pycuda._jit.bundles import command
from pycuda._jit.cache.store import Store


if TYPE_CHECKING:
    from collections.abc import Callable, Iterator

    from pycuda._jit.base.arch import Version
    from pycuda._jit.overview import Line

    #: Gives the driver's CUDA version, and each GPU's name and compute capability.
    DriverQuery = Callable[[], tuple[Version, list[tuple[str, tuple[int, int]]]]]


def _cache(settings: Settings) -> str:
    store = Store(settings.cache_root(), settings)
    if not store.folder:
        return "disabled"
    entries, size = store.usage()
    return (f"{store.folder} ({entries} entries, {size / 2**20:.1f} of "
            f"{store.limit / 2**20:.0f} MiB)")


def _info(query_driver: DriverQuery, settings: Settings) -> Iterator[Line]:
    gpus = []
    try:
        driver, devices = query_driver()
        yield "driver", f"CUDA {version_text(driver)}"
        for index, (name, (major, minor)) in enumerate(devices):
            gpus.append(Gpu(10*major + minor, driver))
            yield f"GPU {index}", f"{name} (sm_{major}{minor})"
            yield overview.extra(gpus[-1])
    except (ImportError, Error) as error:
        yield "driver", f"not usable, so no GPU ({error})"

    yield from overview.tools(gpus[0] if gpus else None, settings)
    yield "cache", _cache(settings)
    yield from command.info(settings)
    yield from sorted(item for item in settings.environment.items()
                      if item[0].startswith("PYCUDA_"))


def _clear_cache() -> None:
    """Clear the cache, also while ``PYCUDA_DISABLE_CACHE`` is set."""
    settings = Settings.read()
    store = Store(settings.default_cache_root or settings.user_cache_root, settings)
    print(f"Removed {store.clear()} entries from {store.folder}.")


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
            for name, value in _info(query_driver, Settings.read()):
                print(f"{name + ':':18} {value}")
        else:
            _clear_cache()
    except (Error, OSError) as error:
        parser.exit(1, f"error: {error}\n")
