"""Runs the tests under Wine, with Python and NVIDIA's compilers and linkers for Windows.

Microsoft's ``cl.exe`` is missing, as on most users' machines, so nvcc cannot compile.
"""
from __future__ import annotations

import shutil
import subprocess
from typing import TYPE_CHECKING

from tools import BUILD, emulation, upstream_setup


if TYPE_CHECKING:
    from collections.abc import Sequence
    from pathlib import Path

FOLDER = (BUILD / "windows").resolve()
_PYTHON = FOLDER / "python"
_SITE_PACKAGES = _PYTHON / "Lib" / "site-packages"

# Wine 8 ends a process that calls CopyFile2, and shutil can do without it.
_START_UP = "import _winapi; del _winapi.CopyFile2\n"


def _windows_path(path: Path) -> str:
    return "Z:" + str(path).replace("/", "\\")


def _variables() -> dict[str, str]:
    return emulation.clean_variables() | {
        "LC_ALL": "C.UTF-8",  # for file names; Windows programs then get the code page 1252
        "PYTHONPATH": _windows_path(upstream_setup.SOURCE),
        "PYTHONPYCACHEPREFIX": _windows_path(FOLDER / "bytecode"),
        "WINEDEBUG": "-all",
        # No prompt to install .NET or a browser, and Microsoft's C library in place of Wine's.
        "WINEDLLOVERRIDES": "mscoree=;mshtml=;winedbg.exe=;ucrtbase=n,b",
        "WINEPATH": ";".join(map(_windows_path, [_PYTHON, _PYTHON / "Library" / "bin"])),
        "WINEPREFIX": str(FOLDER / "wine")}


def _set_up() -> None:
    emulation.require_programs(["wine"], ["wine", "wine64"])
    requirements = [*emulation.requirements(), "colorama"]
    recipe = emulation.PYTHON_VERSION, requirements
    if emulation.is_set_up(FOLDER, recipe):
        return

    emulation.start_over(FOLDER)
    emulation.create_python(_PYTHON, "win-64")
    # micromamba puts pip there, and Windows cannot tell that folder from "Lib".
    shutil.rmtree(_PYTHON / "lib", ignore_errors=True)
    (_PYTHON / "DLLs" / "_wmi.pyd").unlink()  # which the module platform can do without
    emulation.install_wheels(_SITE_PACKAGES, ["win_amd64"], requirements)
    emulation.check_call("wine", "winecfg", "-v", "win10", variables=_variables())
    subprocess.run(["wineserver", "--wait"], env=_variables(), check=False)
    emulation.mark_set_up(FOLDER, recipe)


def run_tests(arguments: Sequence[str]) -> int:
    """Set up what is missing, run pytest with the *arguments*, and return its exit status."""
    _set_up()
    (_SITE_PACKAGES / "sitecustomize.py").write_text(_START_UP)
    return emulation.run_tests(["wine", str(_PYTHON / "python.exe")], _variables(), arguments)
