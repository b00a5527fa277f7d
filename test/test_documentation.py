"""Runs the examples, and the code in the guide."""
from __future__ import annotations

import importlib.util
import re
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest


ROOT = Path(__file__).parents[1]


def run(*arguments, cwd=None):
    return subprocess.check_output([sys.executable, *arguments], cwd=cwd, text=True)


@pytest.mark.parametrize("name", [
    "nested_launch", "virtual_architecture", "older_architecture", "several_files",
    "template_kernel", "link_and_launch", "struct_arguments"])
def test_example(gpu, backend, name):
    assert "correct" in run(ROOT / "examples" / f"{name}.py")


def test_pytorch_example(gpu):
    pytest.importorskip("torch")
    assert "correct" in run(ROOT / "examples" / "pytorch_layer.py")


def test_solver_example(gpu, backend):
    if not importlib.util.find_spec("nvmath"):
        pytest.skip("needs nvmath-python")
    assert "correct" in run(ROOT / "examples" / "solve_in_kernel.py")


def test_linking_example_needs_no_gpu(backend, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    output = run(ROOT / "examples" / "link_and_launch.py")
    assert "no usable GPU" in output and "fill_rows<3>(int*, int)" in output


def blocks_in(page):
    blocks = re.findall(r"\.\. code-block:: python\n((?:\n|    .*\n)+)",
                        page.read_text(encoding="utf-8"))
    return [textwrap.dedent(block) for block in blocks]


def program_in(page):
    return "".join(blocks_in(page))


LIBRARIES = ROOT / "doc" / "compiling_libraries.rst"
PAGES = [page for page in sorted(ROOT.glob("doc/compiling_*.rst"))
         if program_in(page) and page != LIBRARIES]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_guide(gpu, nvcc, tmp_path, request, page):
    """The blocks of a page make one program, which checks its own results."""
    program = program_in(page)
    for library in re.findall(r"(?m)^import (torch|cupy)", program):
        pytest.importorskip(library)
    if "nvrtc" in program:
        request.getfixturevalue("nvrtc")
    assert run("-c", f"{program}\nprint('done')", cwd=tmp_path).endswith("done\n")


@pytest.mark.parametrize("number", range(1, len(blocks_in(LIBRARIES))))
def test_device_library(gpu, nvcc, tmp_path, number):
    """Each later block of that page makes a program with the first."""
    blocks = blocks_in(LIBRARIES)
    program = blocks[0] + blocks[number]
    for package in re.findall(r"from (nvmath|numba)", program):
        if not importlib.util.find_spec(package):
            pytest.skip(f"needs {package}")
    if "cmake" in program and not shutil.which("cmake"):
        pytest.skip("needs CMake")
    assert run("-c", f"{program}\nprint('done')", cwd=tmp_path).endswith("done\n")
