"""The virtual environment in ``build/`` that the developer commands run in."""
from __future__ import annotations

import hashlib
import os
import shutil
import subprocess
import sys
import venv
from typing import TYPE_CHECKING

from tools import BUILD, ROOT, ToolError, upstream_setup


if TYPE_CHECKING:
    from collections.abc import Iterable
    from pathlib import Path

VENV = BUILD / "venv-{}.{}".format(*sys.version_info)
PYTHON = VENV / ("Scripts/python.exe" if sys.platform == "win32" else "bin/python")

#: What the package's extras of the same names hold.
EXTRAS = {"cuda13": "cuda-toolkit[nvrtc,nvjitlink,cudart,cccl,crt,curand]>=13,<14",
          "cuda12": "cuda-toolkit[nvrtc,nvjitlink,cudart,cccl,nvcc,curand]>=12.8,<13"}
#: With the extra cuda13, these give its oldest libraries.
_OLDEST = ("cuda-toolkit==13.0.*", "nvidia-nvjitlink==13.0.*")
_NVCC = "cuda-toolkit[nvcc,nvvm,profiler]==13.0.*"
UPSTREAM_TESTS = ("test_driver.py", "test_gpuarray.py", "test_cumath.py", "test_compiler.py")


def install(name: str, *arguments: str, inputs: Iterable[Path] = ()) -> None:
    """Run ``pip install``, unless it has run with these *arguments* and *inputs* before."""
    digest = hashlib.sha256(repr([arguments, [(str(path), path.read_bytes()) for path in inputs]])
                            .encode()).hexdigest()
    stamp = VENV / f"installed-{name}"
    if not stamp.exists() or stamp.read_text() != digest:
        print(f"Installing {name} into {VENV.relative_to(ROOT)} ...", flush=True)
        if subprocess.call([PYTHON, "-m", "pip", "install", "--quiet", *arguments],
                           env=variables()):
            raise ToolError(f"pip could not install {name}.")
        stamp.write_text(digest)


def install_tools() -> None:
    """Create the environment, with all but the fork."""
    if not any(VENV.glob("installed-*")):
        venv.create(VENV, clear=True, with_pip=True, symlinks=sys.platform != "win32")

    requirements = ROOT / "tools" / "requirements.txt"
    nvcc = shutil.which("nvcc")
    older = nvcc and b"release 12." in subprocess.run([nvcc, "--version"], capture_output=True,
                                                      check=False).stdout
    wheels = [EXTRAS["cuda12"]] if older else [EXTRAS["cuda13"], *_OLDEST]
    if not nvcc:
        wheels.append(_NVCC)
    install("tools", "--requirement", str(requirements), *wheels, inputs=[requirements])
    install("cutlass", "--no-deps", "nvidia-cutlass")  # for CuTe's headers


def prepare() -> None:
    """Create the environment, and install the fork as it is now."""
    install_tools()

    # With the environment's own pip, which may have to download the release.
    if subprocess.call([PYTHON, "-c", "import tools.upstream_setup as s; s.assemble()"],
                       cwd=ROOT, env=variables()):
        sys.exit(1)
    source = upstream_setup.SOURCE
    built_from = [*(source / "pycuda").rglob("*"), *(source / "src").rglob("*"),
                  source / "setup.py",
                  *ROOT.glob("*.py"), *(ROOT / "tools").glob("*.py")]
    install("pycuda", "--no-build-isolation", str(ROOT),
            inputs=sorted(path for path in built_from if path.is_file()))


def variables() -> dict[str, str]:
    """Return the environment for its programs, with any nvcc from PyPI last on the PATH."""
    wheels = VENV.glob("[Ll]ib/*/site-packages/nvidia/cu13/bin")
    path = [str(PYTHON.parent), os.environ.get("PATH", ""), *map(str, wheels)]
    return {**os.environ, "PATH": os.pathsep.join(path), "PYTHONPATH": ""}


def pytest_arguments(source: Path, keywords: str = "") -> list[str]:
    """Return the arguments that run a tree's tests, or those that match the expression *keywords*.

    Upstream's own tests are left out where there is no GPU, since they cannot load.
    """
    selection = "not wrappers_8gb and not wrappers_16gb"
    if keywords:
        selection += f" and ({keywords})"
    has_gpu = not subprocess.call(
        [PYTHON, "-c", "import pycuda.autoinit"], stderr=subprocess.DEVNULL, env=variables())
    return ["-m", "pytest", "--quiet", "--timeout=600", "--numprocesses=auto", "--maxprocesses=6",
            "-p", "no:cacheprovider", "-k", selection,
            f"--ignore={source / 'test' / 'undistributed'}", str(source / "test"),
            *(f"--ignore={source / 'test' / name}" for name in UPSTREAM_TESTS if not has_gpu)]
