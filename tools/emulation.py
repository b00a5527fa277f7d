"""Runs tests on the wheels for Windows and ARM, under Wine and QEMU.

Each run builds the wheel, and installs it into a new environment with the extra cuda13 and nvcc.
"""
from __future__ import annotations

import os
import runpy
import shlex
import shutil
import subprocess
import sys
from typing import TYPE_CHECKING

from tools import ROOT, ToolError, environment, targets, upstream_setup, wheels
from tools.targets import ARM, WINDOWS, Target, run


if TYPE_CHECKING:
    from collections.abc import Mapping, Sequence
    from pathlib import Path

PYTHON_VERSION = "3.12"

_REQUIREMENTS = ("pytest>=8.2", "pytest-timeout", "pytest-xdist", "cuda-toolkit[nvcc,nvvm]")

# What differs on Windows: the extension, paths and encodings, locks and times of files, child
# processes, NVIDIA's libraries and their layout, COFF objects, nvlink's partial link, the sizes of
# types, and the mangling of names. Wine starts processes slowly, so LTO is kept to a few tests.
_WINDOWS_TESTS = (
    "test_extension.py", "test_call_path.py", "test_types.py", "test_paths.py", "test_linking.py",
    "test_compile_cache.py", "jit/base", "jit/binary/test_coff.py",
    "jit/bundles/test_released_bundle.py", "jit/cache", "jit/cxx", "jit/compilers/test_nvcc.py",
    "jit/compilers/test_nvrtc_child.py", "jit/module/test_lookup.py", "jit/toolkit",
    "jit/module/test_type_lookup.py::test_built_in_types_agree_with_the_compiler",
    "jit/module/test_type_lookup.py::test_unusual_classes",
    "jit/linkers/test_linkers.py::test_nested_launch",
    "jit/linkers/test_linkers.py::test_units_with_different_floating_point_options[nvlink-ltoir]",
    "jit/linkers/test_linkers.py::test_log_names_the_input",
    "test_compile_link.py::test_symbol_errors",
    "--deselect=test/test_compile_cache.py::test_always_equal_to_a_fresh_build",
    "--deselect=test/jit/cache/test_store.py::test_scans_are_rare")

# What differs on ARM: the extension, the toolkit's layout, the calls into its libraries, host
# objects, and code for Jetson boards. The first needs the newest nvcc, which only this run has.
_ARM_TESTS = (
    "jit/binary/test_versions.py::test_concatenated_entries", "jit/toolkit", "test_extension.py",
    "test_call_path.py::test_repeated_call_packs_and_refuses_as_the_first_does",
    "test_compile_link.py::test_every_kind_of_input[nvrtc-o]",
    "jit/linkers/test_linkers.py::test_nested_launch",
    "jit/linkers/test_linkers.py::test_jetson_needs_ptx", "test_newer_than_driver.py")


def _require(program: str, *packages: str) -> None:
    """Install Debian's *packages* if the *program* is missing. That takes root."""
    if shutil.which(program):
        return
    if not shutil.which("apt-get") or os.geteuid() != 0:
        raise ToolError(f"this needs Linux with {program}. On Debian and Ubuntu, run: "
                        f"sudo apt-get install {' '.join(packages)}")
    print(f"Installing {', '.join(packages)} ...", flush=True)
    run("apt-get", "update")
    run("apt-get", "install", "--yes", "--no-install-recommends", *packages,
        DEBIAN_FRONTEND="noninteractive")


def _install(target: Target, site_packages: Path, *requirements: str) -> None:
    """Make *site_packages* hold today's wheel and what its tests need, and nothing else."""
    wheel = wheels.build(target, PYTHON_VERSION)
    shutil.rmtree(site_packages, ignore_errors=True)
    target.install_wheels(site_packages, PYTHON_VERSION,
                          [f"{wheel}[cuda13]", *_REQUIREMENTS, *requirements])


def _pytest(python: Sequence[object], variables: Mapping[str, str], selection: Sequence[str],
            arguments: Sequence[str]) -> int:
    """Run the *selection*, unless the *arguments* name tests. Return pytest's exit status."""
    tests = upstream_setup.assemble() / "test"
    if any(argument.startswith("test/") for argument in arguments):
        selection = ()
    command = [*map(str, python), "-m", "pytest", "--quiet", "-rfE", "--timeout=900",
               "--numprocesses=2", "-p", "no:cacheprovider", "--ignore=undistributed",
               *(f"--ignore={name}" for name in environment.UPSTREAM_TESTS), *selection,
               *(argument.removeprefix("test/") or "." for argument in arguments)]
    # Python under Wine cannot start if its output is a file, so it always gets a pipe.
    with subprocess.Popen(command, cwd=tests, env={**targets.clean_variables(), **variables},
                          stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
                          stderr=subprocess.STDOUT) as child:
        assert child.stdout
        while chunk := os.read(child.stdout.fileno(), 4096):
            sys.stdout.buffer.write(chunk)
            sys.stdout.flush()
    return child.returncode


def _windows_path(path: Path) -> str:
    return "Z:" + str(path).replace("/", "\\")


def test_windows(arguments: Sequence[str]) -> int:
    """Microsoft's ``cl.exe`` is missing, as on most users' machines, so nvcc cannot compile."""
    _require("wine", "wine", "wine64")
    python = WINDOWS.python(PYTHON_VERSION)
    site_packages = python / "Lib" / "site-packages"
    _install(WINDOWS, site_packages, "colorama")
    # conda puts pip there, and Windows cannot tell that folder from "Lib".
    shutil.rmtree(python / "lib", ignore_errors=True)
    # Wine 8 ends a process that uses either of these, and Python can do without them.
    (python / "DLLs" / "_wmi.pyd").unlink(missing_ok=True)
    (site_packages / "sitecustomize.py").write_text("import _winapi; del _winapi.CopyFile2\n")

    driver = targets.FOLDER / "nvcuda.dll"
    stand_in = runpy.run_path(str(ROOT / "test" / "stand_in_driver" / "__init__.py"))
    stand_in["build"](driver, *site_packages.glob("pycuda/_driver.*"), WINDOWS.program("gcc"))

    variables = {
        "LC_ALL": "C.UTF-8",  # for file names; Windows programs then get the code page 1252
        "STAND_IN_DRIVER": _windows_path(driver),
        "WINEDEBUG": "-all",
        # No prompt to install .NET or a browser, and Microsoft's C library in place of Wine's.
        "WINEDLLOVERRIDES": "mscoree=;mshtml=;winedbg.exe=;ucrtbase=n,b",
        "WINEPATH": ";".join(map(_windows_path, [python, python / "Library" / "bin"])),
        "WINEPREFIX": str(targets.FOLDER / "wine")}
    run("wine", "winecfg", "-v", "win10", **variables)
    return _pytest(["wine", python / "python.exe"], variables, _WINDOWS_TESTS, arguments)


def _write_qemu_script(script: Path, program: Path) -> None:
    """Let *script* start *program*, since the kernel cannot start an ARM program by itself."""
    system = ARM.program("gcc").parents[1] / ARM.triple
    command = [shutil.which("qemu-aarch64"), "-L", system / "sysroot", "-E",
               f"LD_LIBRARY_PATH={system / 'lib'}", "-0", script, program]
    script.write_text(f'#!/bin/sh\nexec {shlex.join(map(str, command))} "$@"\n', encoding="utf-8")
    script.chmod(0o755)


def test_arm(arguments: Sequence[str]) -> int:
    """nvcc's host compiler is the one that built the wheel."""
    _require("qemu-aarch64", "qemu-user")
    python = ARM.python(PYTHON_VERSION)
    site_packages = python / "lib" / f"python{PYTHON_VERSION}" / "site-packages"
    _install(ARM, site_packages)
    _write_qemu_script(python / "bin" / "python-qemu", python / "bin" / "python")

    toolkit = site_packages / "nvidia" / "cu13"
    for path in [*toolkit.glob("bin/*"), *toolkit.glob("nvvm/bin/*")]:
        if path.is_file() and path.read_bytes().startswith(b"\x7fELF"):
            _write_qemu_script(path, path.rename(path.with_name(f".{path.name}")))
    (site_packages / "host").mkdir()
    for name in ("cc", "gcc", "g++", "ar"):
        (site_packages / "host" / name).symlink_to(ARM.program(name))

    search_path = f"{site_packages / 'host'}:{toolkit / 'bin'}:{os.defpath}"
    return _pytest([python / "bin" / "python-qemu"], {"PATH": search_path}, _ARM_TESTS, arguments)
