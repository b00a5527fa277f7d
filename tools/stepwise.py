"""Checks that a series builds, imports, lints and passes its tests after every commit."""
from __future__ import annotations

import json
import os
import subprocess
import sys
from typing import TYPE_CHECKING

from tools import ROOT, ToolError, environment, git, release, tree


if TYPE_CHECKING:
    from pathlib import Path

# Without a driver, the build's empty stand-in satisfies the loader if symbols are bound lazily.
_IMPORT = """
import ctypes, glob, os, sys
for stand_in in glob.glob("build/*/libcuda.so"):
    ctypes.CDLL(os.path.abspath(stand_in))
    sys.setdlopenflags(os.RTLD_LAZY)
import pycuda.compiler, pycuda.cumath, pycuda.driver, pycuda.reduction, pycuda.scan
assert pycuda.__file__.startswith(os.getcwd())
"""


def _findings(python: Path, folder: Path, names: list[str]) -> int:
    names = [name for name in names if name.endswith(".py") and (folder / name).exists()]
    if not names:
        return 0
    done = subprocess.run([python, "-m", "ruff", "check", "--no-cache", "--exit-zero",
                           "--output-format=json", *names], cwd=folder, capture_output=True,
                          check=True)
    return len(json.loads(done.stdout))


def check(folder: Path) -> None:
    python = environment.prepare()
    settings = environment.variables() | {"PYTHONPATH": str(folder)}

    def run(*arguments: str, cwd: Path = folder, **extra: str) -> str:
        done = subprocess.run([python, *arguments], cwd=cwd, env=settings | extra, text=True,
                              stdout=subprocess.PIPE, stderr=subprocess.STDOUT, errors="replace",
                              check=False)
        if done.returncode:
            raise ToolError(f"this fails after the patch above:\n{done.stdout[-6000:]}")
        return done.stdout

    commits = git.lines(folder, "log", "--reverse", "--format=%H %s", f"{git.BASE}..")
    git.git(folder, "checkout", "--quiet", git.BASE)
    # A git checkout has these as submodules.
    tree.write({name: file for name, file in release.read(release.tarball()).items()
                if name.startswith(("bpl-subset/", "pycuda/compyte/"))}, folder)

    for number, line in enumerate(commits, 1):
        commit, _, subject = line.partition(" ")
        print(f"{number}/{len(commits)} {subject}", flush=True)
        changed = git.lines(folder, "diff", "--name-only", "HEAD", commit)
        before = _findings(python, folder, changed)
        git.git(folder, "checkout", "--quiet", commit)
        if _findings(python, folder, changed) > before:
            run("-m", "ruff", "check", "--no-cache", *(n for n in changed if n.endswith(".py")))

        if number == 1 or any(name.startswith("src/") for name in changed):
            run("-m", "tools.upstream_setup", str(folder), cwd=ROOT, PYTHONPATH="",
                **({} if sys.platform == "win32" else {
                    "CXXFLAGS": os.environ.get("CXXFLAGS", "") + " -O0 -g0"}))
        run("-c", _IMPORT)
        print("   ", run(*environment.pytest_arguments(folder)).splitlines()[-1], flush=True)
