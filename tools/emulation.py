"""Sets up a Python of another platform, with NVIDIA's wheels for it, and runs the tests in it.

The fork is used from ``build/source``, without its C++ extension.
"""
from __future__ import annotations

import os
import shutil
import subprocess
import sys
from typing import TYPE_CHECKING

from tools import ToolError, environment, upstream_setup


if TYPE_CHECKING:
    from collections.abc import Mapping, Sequence
    from pathlib import Path

PYTHON_VERSION = "3.12"

_REQUIREMENTS = ("mako", "numpy", "platformdirs", "pydemumble", "pyelftools", "pytools",
                 "pytest>=8.2", "pytest-timeout",
                 "pytest-xdist", "cuda-toolkit[nvcc,nvvm]")


def check_call(*command: object, variables: Mapping[str, str] | None = None) -> None:
    """Run a step of the setup, and show its output only if it fails."""
    done = subprocess.run([str(word) for word in command], env=variables, check=False,
                          stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
                          stderr=subprocess.STDOUT, text=True, errors="replace")
    if done.returncode:
        raise ToolError(f"{' '.join(done.args)} failed:\n{done.stdout}")


def require_programs(programs: Sequence[str], packages: Sequence[str]) -> None:
    """Install Debian's *packages* if one of the *programs* is missing. That takes root."""
    if all(shutil.which(program) for program in programs):
        return
    if sys.platform != "linux" or os.geteuid() != 0 or not shutil.which("apt-get"):
        raise ToolError(f"this needs Linux with {', '.join(programs)}. On Debian and Ubuntu, run: "
                        f"sudo apt-get install {' '.join(packages)}")
    print(f"Installing {', '.join(packages)} ...", flush=True)
    check_call("apt-get", "update")
    check_call("apt-get", "install", "--yes", "--no-install-recommends", *packages,
               variables={**os.environ, "DEBIAN_FRONTEND": "noninteractive"})


def is_set_up(folder: Path, recipe: object) -> bool:
    """Whether :func:`mark_set_up` was called for *folder* with this *recipe*."""
    stamp = folder / "recipe"
    return stamp.exists() and stamp.read_text() == repr(recipe)


def mark_set_up(folder: Path, recipe: object) -> None:
    (folder / "recipe").write_text(repr(recipe))


def start_over(folder: Path) -> None:
    """Make *folder* an empty folder."""
    print(f"Setting up {folder} ...", flush=True)
    if folder.exists():
        shutil.rmtree(folder)
    folder.mkdir(parents=True)


def create_python(prefix: Path, platform: str, packages: Sequence[str] = ()) -> None:
    """Install conda-forge's Python for the conda *platform*, and further *packages*."""
    if not shutil.which("micromamba"):
        raise ToolError("this needs micromamba on the PATH, to fetch a Python for " + platform)
    # Copies, because the setup edits files, and links would carry that into the package cache.
    check_call("micromamba", "create", "--yes", "--always-copy", "--prefix", prefix,
               "--platform", platform, "--override-channels", "--channel", "conda-forge",
               f"python={PYTHON_VERSION}", *packages)


def requirements() -> list[str]:
    """Return what the tests need from PyPI on every platform, with the newest CUDA 13."""
    return [*_REQUIREMENTS, environment.EXTRAS["cuda13"]]


def install_wheels(site_packages: Path, platforms: Sequence[str], names: Sequence[str]) -> None:
    """Install wheels with one of the tags *platforms*. pip reads markers as for this machine."""
    check_call(sys.executable, "-m", "pip", "install", "--no-compile", "--only-binary=:all:",
               "--target", site_packages, "--python-version", PYTHON_VERSION,
               *(f"--platform={platform}" for platform in platforms), *names)


def clean_variables() -> dict[str, str]:
    """Return the environment without what points to this machine's CUDA or Python."""
    return {name: value for name, value in os.environ.items()
            if not name.startswith(("CUDA_", "NVCC_", "PYCUDA_", "PYTHON", "LD_"))}


def run_tests(python: Sequence[str], variables: Mapping[str, str], arguments: Sequence[str]
              ) -> int:
    """Run pytest in ``build/source`` with the command *python*, and return its exit status."""
    command = [*python, "-m", "pytest", "--quiet", "-rfEs", "--timeout=900",
               "-p", "no:cacheprovider", "-o", "testpaths=test", "--ignore=test/undistributed",
               *(f"--ignore=test/{name}" for name in environment.UPSTREAM_TESTS), *arguments]
    # Python under Wine cannot start if its output is a file, so it always gets a pipe.
    with subprocess.Popen(command, cwd=upstream_setup.assemble(), env=variables,
                          stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
                          stderr=subprocess.STDOUT) as child:
        assert child.stdout
        while chunk := os.read(child.stdout.fileno(), 4096):
            sys.stdout.buffer.write(chunk)
            sys.stdout.flush()
    return child.returncode
