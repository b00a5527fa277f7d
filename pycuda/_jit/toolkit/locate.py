"""Where CUDA's programs, libraries and headers are, in each way of installing them.

As it runs, this module imports only the standard library, so that a build script can use it.
"""
from __future__ import annotations

import os
import re
import shutil
import sys
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING


if TYPE_CHECKING:
    from pycuda._jit.base.settings import Settings


WINDOWS = sys.platform == "win32"
ROOT_VARIABLES = ("CUDA_HOME", "CUDA_PATH", "CUDA_ROOT", "NVHPC_CUDA_HOME", "NVHPC_ROOT")

MACHINE = "x86_64" if WINDOWS else os.uname().machine
# On ARM, the toolkit for servers has the first folder, and that for Jetson boards the second.
_TARGETS = ["sbsa-linux", "aarch64-linux"] if MACHINE == "aarch64" else [f"{MACHINE}-linux"]
_MAJORS = (14, 13, 12)

# CUDA 13's wheels share one folder. CUDA 12's have one each.
_WHEELS = ("cu13", "cuda_nvrtc", "nvjitlink", "cuda_runtime", "cuda_cccl", "cuda_nvcc", "curand")


def which(name: str, settings: Settings) -> str | None:
    return shutil.which(name, path=settings.environment.get("PATH", os.defpath))


def executable(name: str) -> str:
    return f"{name}.exe" if WINDOWS else name


def static_library(name: str) -> str:
    return f"{name}.lib" if WINDOWS else f"lib{name}.a"


def shared_library(name: str, major: int) -> str:
    """Return the file name of ``nvrtc``, ``nvJitLink``, ``cudart`` or ``curand``."""
    if not WINDOWS:
        return f"lib{name}.so.{major}"
    return {"nvrtc": f"nvrtc64_{major}0_0.dll", "nvJitLink": f"nvJitLink_{major}0_0.dll",
            }.get(name, f"{name}64_{major}.dll")


def first_file(folders: Iterable[str], name: str) -> str | None:
    paths = (os.path.join(folder, name) for folder in folders)
    return next((path for path in paths if os.path.isfile(path)), None)


def wheel_roots(settings: Settings) -> list[str]:
    """Return the folders of the NVIDIA wheels that this interpreter can see."""
    # Every hit with NVRTC comes here, and os.path.join and isdir would add a tenth to its time.
    folders = [f"{entry or os.curdir}{os.sep}nvidia" for entry in settings.python_path]
    found = [os.path.abspath(folder) for folder in folders if os.access(folder, os.X_OK)]
    roots = [f"{folder}{os.sep}{name}" for folder in dict.fromkeys(found) for name in _WHEELS]
    return [root for root in roots if os.access(root, os.X_OK)]


def toolkit_roots(settings: Settings) -> Iterator[str]:
    """Yield the folders that may hold a toolkit's ``bin``, ``lib`` and ``include``, best first."""
    yield from wheel_roots(settings)
    roots = [settings.environment.get(name, "") for name in ROOT_VARIABLES]
    roots += [sys.prefix, os.path.join(sys.prefix, "Library")]  # conda
    if nvcc := which("nvcc", settings):
        roots.append(os.path.dirname(os.path.dirname(os.path.realpath(nvcc))))
    if not WINDOWS:
        roots += ["/usr/local/cuda", "/opt/cuda", "/usr"]
    for root in filter(None, dict.fromkeys(roots)):
        if os.path.isdir(root):
            yield root
            targets = [os.path.join(root, "targets", name) for name in _TARGETS]
            yield from filter(os.path.isdir, targets)
            yield from _hpc_sdk_roots(root)


def _hpc_sdk_roots(root: str) -> list[str]:
    """Return the toolkits of the NVIDIA HPC SDK that *root* is part of, if any.

    The SDK has its nvcc in ``compilers``, NVRTC in ``cuda/12.9``, and cuRAND in ``math_libs/12.9``.
    """
    parent = os.path.dirname(os.path.normpath(root))
    sdk = next((folder for folder in (root, parent, os.path.dirname(parent)) if all(
        os.path.isdir(os.path.join(folder, name)) for name in ("math_libs", "cuda"))), None)
    if not sdk:
        return []
    releases = [name for name in os.listdir(os.path.join(sdk, "cuda")) if _release(name)]
    # The release that root names comes first, and then the newest.
    releases.sort(key=lambda name: (name == os.path.basename(root), _release(name)), reverse=True)
    roots = [os.path.join(sdk, part, name) for name in releases for part in ("cuda", "math_libs")]
    return [path for path in roots if os.path.isdir(path)]


def _release(name: str) -> tuple[int, ...]:
    """Return the numbers of a folder's name such as ``12.9``, and none for any other."""
    return tuple(map(int, name.split("."))) if re.fullmatch(r"\d+\.\d+", name) else ()


def is_of_major(root: str, major: int) -> bool:
    """Whether one of :func:`toolkit_roots` belongs to that major version of CUDA."""
    parent, name = os.path.split(root)
    if os.path.basename(parent) == "nvidia" and name in _WHEELS:
        return major == (13 if name == "cu13" else 12)
    if os.path.basename(parent) == "math_libs":
        return _release(name)[:1] == (major,)
    return first_file(library_dirs(root), shared_library("cudart", major)) is not None


def include_dirs(root: str) -> list[str]:
    names = ["include", "include/cccl"]
    if WINDOWS:  # conda's
        names += ["include/targets/x64", "include/targets/x64/cccl"]
    return [os.path.join(root, *name.split("/")) for name in names]


def library_dirs(root: str) -> list[str]:
    names = (["lib/x64", "lib", "bin/x64", "bin/x86_64", "bin"] if WINDOWS
             else ["lib64", "lib", f"lib/{MACHINE}-linux-gnu"])
    return [os.path.join(root, *name.split("/")) for name in names]


def all_library_dirs(settings: Settings) -> Iterator[str]:
    for root in toolkit_roots(settings):
        yield from library_dirs(root)
    search_path = settings.environment.get("PATH" if WINDOWS else "LD_LIBRARY_PATH", "")
    yield from filter(None, search_path.split(os.pathsep))


def libraries(name: str, settings: Settings) -> Iterator[tuple[str, int]]:
    """Yield the path and the major version of each ``nvrtc`` or ``nvJitLink``, best first."""
    seen = set()
    for folder in filter(os.path.isdir, all_library_dirs(settings)):
        for major in _MAJORS:
            if path := first_file([folder], shared_library(name, major)):
                status = os.stat(path)
                if (status.st_dev, status.st_ino) not in seen:
                    seen.add((status.st_dev, status.st_ino))
                    yield path, major


def find_nvcc(nvcc: str, settings: Settings) -> str | None:
    """Return the program to run for the *nvcc* that a user names, if there is one."""
    found = which(nvcc, settings)
    if not found and nvcc == "nvcc":
        found = first_file(
            (os.path.join(root, "bin") for root in toolkit_roots(settings)), executable(nvcc))
    if not found:
        return None
    # Through a symlink nvcc cannot find its own headers. A program such as ccache, in
    # contrast, needs to see the name that it was called by.
    target = os.path.realpath(found)
    return target if os.path.basename(target).startswith("nvcc") else os.path.abspath(found)


def dry_run_settings(output: str) -> dict[str, str]:
    """Return the variables in the output of ``nvcc --dryrun``."""
    return {name: value.strip()
            for name, value in re.findall(r"^#\$ (\w+)=(.*)$", output, re.MULTILINE)}


def quoted_dirs(setting: str) -> list[str]:
    """Return the folders in a setting such as ``"-I/a b" "-isystem" "/c" "/LIBPATH:C:/d"``."""
    words = [quoted or bare for quoted, bare in re.findall(r'"([^"]*)"|(\S+)', setting)]
    return [re.sub(r"^(-[IL]|/LIBPATH:)", "", word) for word in words if word != "-isystem"]
