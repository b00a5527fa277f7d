"""The platforms that wheels are built for, and where their compilers and Pythons come from.

A wheel needs at run time what it was built against, so the C library and CUDA's headers are old on
purpose. All of it is installed into ``build/targets``, from conda-forge and PyPI.
"""
from __future__ import annotations

import json
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from tools import BUILD, ToolError


if TYPE_CHECKING:
    from collections.abc import Sequence

FOLDER = (BUILD / "targets").resolve()
OLDEST_CUDA = "12.0"

_BUILD_REQUIREMENTS = ("setuptools>=75", "numpy>=2", "auditwheel>=6.8", "wheel")
#: Through variables that start like this, the machine's own files would get into a build or a test.
_LOCAL_VARIABLES = ("CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH", "LIBRARY_PATH", "LD_",
                    "PYTHON", "CUDA_", "NVCC_", "PYCUDA_")


@dataclass(frozen=True)
class Target:
    """A platform, under the names that ``--platform``, wheels, conda and GCC have for it."""

    name: str
    tag: str
    conda: str
    triple: str
    compiler_packages: tuple[str, ...]
    link_flags: tuple[str, ...] = ()

    def program(self, name: str) -> Path:
        """Return the path of ``gcc``, ``g++`` or one of the binutils, which run on this machine."""
        prefix = conda_packages(f"gcc-{self.name}", self.compiler_packages)
        # Through this file, conda's GCC would put its own folder on the wheel's library path.
        for specs in prefix.glob("lib/gcc/*/*/specs"):
            specs.unlink()
        return prefix / "bin" / f"{self.triple}-{name}"

    def python(self, version: str) -> Path:
        """Return the folder of a Python for this platform."""
        # Copies, because the tests edit files, and links would carry that into conda's cache.
        return conda_packages(f"python-{self.name}-{version}",
                              ["--copy", f"--platform={self.conda}", f"python={version}"])

    def usable_tags(self) -> list[str]:
        """Return the tags of the wheels that run wherever ours does."""
        if self is WINDOWS:
            return [self.tag]
        return [f"manylinux2014_{self.name}",
                *(f"manylinux_2_{minor}_{self.name}" for minor in range(17, 29))]

    def install_wheels(self, folder: Path, version: str, requirements: Sequence[str]) -> Path:
        """Fill *folder* with wheels for this platform. pip reads markers as for this machine."""
        return _install_once(folder, [
            build_python(), "-m", "pip", "install", "--no-compile", "--only-binary=:all:",
            "--target", folder, "--python-version", version,
            *(f"--platform={tag}" for tag in self.usable_tags()), *requirements])


# GCC 8 is the newest whose libstdc++ the tag allows. The later ones link theirs in.
X86_64 = Target(
    "x86_64", "manylinux_2_28_x86_64", "linux-64", "x86_64-conda-linux-gnu",
    ("gxx_impl_linux-64=8.5", "libstdcxx-ng=8.5", "libgcc-ng=8.5", "sysroot_linux-64=2.17"))
ARM = Target(
    "aarch64", "manylinux_2_28_aarch64", "linux-aarch64", "aarch64-conda-linux-gnu",
    ("gxx_impl_linux-aarch64=14", "sysroot_linux-aarch64=2.28"),
    ("-static-libstdc++", "-Wl,--exclude-libs,ALL", "-Wl,--gc-sections"))
WINDOWS = Target(
    "win_amd64", "win_amd64", "win-64", "x86_64-w64-mingw32", ("gxx_impl_win-64=14",), ("-static",))
TARGETS = {target.name: target for target in (X86_64, ARM, WINDOWS)}


def clean_variables() -> dict[str, str]:
    """Return the environment without what points to this machine's CUDA, Python or libraries."""
    return {name: value for name, value in os.environ.items()
            if not name.startswith(_LOCAL_VARIABLES)}


def run(*command: object, **variables: str) -> str:
    """Return the output of a program, or stop with it if the program fails."""
    words = [str(word) for word in command]
    FOLDER.mkdir(parents=True, exist_ok=True)
    done = subprocess.run(words, env=clean_variables() | variables, cwd=FOLDER, check=False,
                          stdin=subprocess.DEVNULL, capture_output=True, text=True,
                          errors="replace")
    if done.returncode:
        raise ToolError(f"{' '.join(words)} failed:\n{done.stdout}{done.stderr}")
    return done.stdout


def _install_once(folder: Path, *commands: Sequence[object]) -> Path:
    """Fill *folder* anew with the *commands*, unless the same have filled it before."""
    stamp = folder / "installed"
    if not stamp.exists() or stamp.read_text(encoding="utf-8") != repr(commands):
        print(f"Installing {folder} ...", flush=True)
        shutil.rmtree(folder, ignore_errors=True)
        for command in commands:
            run(*command)
        stamp.write_text(repr(commands), encoding="utf-8")
    return folder


def conda_packages(name: str, arguments: Sequence[str]) -> Path:
    """Return a folder with the packages of conda-forge that the *arguments* name."""
    installer = next(filter(shutil.which, ["micromamba", "mamba", "conda"]), None)
    if not installer:
        raise ToolError(
            "the compilers, Pythons and CUDA headers for wheels come from conda-forge, and there "
            "is no micromamba, mamba or conda on the PATH to get them. Install one of these "
            "(micromamba is a single program), and run this again. For a wheel that only has to "
            "run on this machine, 'pip wheel .' is enough.")
    return _install_once(FOLDER / name, [
        installer, "create", "--yes", "--prefix", FOLDER / name, "--override-channels",
        "--channel", "conda-forge", *arguments])


def build_python() -> Path:
    """Return the interpreter of a kept environment, whose fixed versions let objects be reused."""
    folder = FOLDER / "venv"
    python = folder / "bin" / "python"
    _install_once(folder, [os.path.realpath(sys.executable), "-m", "venv", folder],
                  [python, "-m", "pip", "install", *_BUILD_REQUIREMENTS])
    return python


def cuda_include_dirs() -> list[Path]:
    """Return the folders of the oldest CUDA's headers, which are the same for all platforms."""
    # The functions of cudaProfiler.h are the same in CUDA 12.0.
    packages = {"cuda": f"cuda-cudart-dev_linux-64={OLDEST_CUDA}",
                "profiler": "cuda-profiler-api=12.1"}
    return [conda_packages(name, ["--no-deps", package]) / "targets/x86_64-linux/include"
            for name, package in packages.items()]


def mingw_licence() -> Path:
    """Return the licence of MinGW's C runtime, which conda leaves in its cache of packages."""
    record, = WINDOWS.program("gcc").parents[1].glob("conda-meta/mingw-w64-*-crt-*.json")
    package = json.loads(record.read_bytes())["link"]["source"]
    return Path(package, "info/licenses/COPYING")


def oldest_driver() -> Path:
    """Return a library for x86-64 that exports what the oldest supported driver exports."""
    prefix = conda_packages("driver", ["--no-deps", f"cuda-driver-dev_linux-64={OLDEST_CUDA}"])
    return prefix / "targets/x86_64-linux/lib/stubs/libcuda.so"
