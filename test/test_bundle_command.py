"""``python -m pycuda.compiler bundle``, and programs that run from its files."""
from __future__ import annotations

import os
import re
import subprocess
import sys

import pytest


COMPILES = """
import sys
from pycuda.compiler import compile, list_kernels, use_bundle

def kernel(name):
    return compile("__global__ void %s() {}" % name, arch="sm_80")
"""
ALONE = """
import os, sys
def forbid(event, arguments):
    if event == "subprocess.Popen" or (event == "ctypes.dlopen" and "nv" in str(arguments[0])):
        os._exit(70)
sys.addaudithook(forbid)
"""


@pytest.fixture
def python(tmp_path, cache_dir):
    def run(*arguments, **variables):
        return subprocess.run(
            [sys.executable, *arguments], cwd=tmp_path, env=os.environ | variables, text=True,
            capture_output=True, check=False)
    return run


@pytest.fixture
def record(python, tmp_path):
    def run(program, *arguments):
        (tmp_path / "app.py").write_text(program, encoding="utf-8")
        return python("-m", "pycuda.compiler", "bundle", "app.kernels", *(arguments or ["app.py"]))
    return run


def test_program_gets_its_own_arguments(record):
    program = "import sys; print(__name__, sys.argv[1:])"
    for start in (["app.py"], ["-m", "app"]):
        done = record(program, "--arch", "sm_80", *start, "--arch", "x", "-h", "a b")
        assert (done.returncode, done.stdout) == (0, "__main__ ['--arch', 'x', '-h', 'a b']\n")
        assert "app.kernels holds nothing" in done.stderr


@pytest.mark.parametrize(("arguments", "message"), [
    (["--arch", "sm_80,90", "app.py"], "'90' is not an architecture"),
    (["--arch", "sm_80"], "the program to run")])
def test_bad_arguments(record, tmp_path, arguments, message):
    done = record("", *arguments)
    assert done.returncode == 2 and message in done.stderr
    assert not (tmp_path / "app.kernels").exists()


def test_file_that_is_no_bundle_is_left_alone(record, tmp_path):
    (tmp_path / "app.kernels").write_text("notes", encoding="utf-8")
    done = record("print('ran')")
    assert (done.returncode, done.stdout) == (1, "")
    assert "app.kernels is not a bundle" in done.stderr
    assert (tmp_path / "app.kernels").read_text(encoding="utf-8") == "notes"


def test_runs_add_up_and_failed_ones_do_not(backend, record, python, tmp_path):
    assert "holds 1 module, in " in record(COMPILES + "kernel('first')").stderr
    before = (tmp_path / "app.kernels").read_bytes()
    assert record(COMPILES + "kernel('lost'); sys.exit(4)").returncode == 4
    assert (tmp_path / "app.kernels").read_bytes() == before
    assert re.search(r"holds 2 modules, in [\d.]+ KiB", record(COMPILES + "kernel('next')").stderr)

    program = ALONE + COMPILES + (
        "print(*list_kernels(kernel('first')), *list_kernels(kernel('next')))")
    done = python("-c", program, PYCUDA_BUNDLE="app.kernels", PYCUDA_DISABLE_CACHE="1")
    assert done.stdout == "first next\n", done.stderr
    done = python("-m", "pycuda.compiler", "info", PYCUDA_BUNDLE=f"app.kernels{os.pathsep}absent")
    assert re.search(r"bundle: .*app\.kernels \(2 modules.*\n.*not usable.*absent", done.stdout)


def test_children_threads_and_sudden_ends_are_recorded(nvcc, record):
    done = record(COMPILES + """
import multiprocessing, os, threading
use_bundle("app.kernels")
if __name__ == "__main__":
    child = multiprocessing.get_context("spawn").Process(target=kernel, args=["in_child"])
    for worker in child, threading.Thread(target=kernel, args=["in_thread"]):
        worker.start()
        worker.join()
    os.chdir("..")
    os._exit(0)
""")
    assert done.returncode == 0 and "holds 2 modules" in done.stderr, done.stderr


@pytest.mark.skipif(sys.platform == "win32", reason="needs inherited descriptors")
def test_program_gets_the_files_that_the_shell_opened(tmp_path):
    (tmp_path / "input").write_text("text", encoding="utf-8")
    with open(tmp_path / "input", "rb") as file:
        output = subprocess.check_output(
            [sys.executable, "-m", "pycuda.compiler", "bundle", tmp_path / "app.kernels", "-c",
             f"print(open({file.fileno()}).read())"], pass_fds=[file.fileno()], text=True)
    assert output == "text\n"


def test_child_that_outlives_the_command_still_compiles(nvcc, record, python):
    folder = record("import os; print(os.environ['PYCUDA_BUNDLE_RECORDING'])").stdout.strip()
    done = python("-c", COMPILES + "print(*list_kernels(kernel('late')))",
                  PYCUDA_BUNDLE_RECORDING=folder)
    assert done.stdout == "late\n", done.stderr


def test_info_shows_a_name_that_its_output_cannot_encode(python):
    done = python("-m", "pycuda.compiler", "info", PYCUDA_BUNDLE="Jos\xe9.kernels",
                  PYTHONIOENCODING="ascii")
    assert done.returncode == 0 and r"Jos\xe9.kernels cannot be read" in done.stdout, done.stderr


def test_missing_code_for_one_gpu_fails_the_command(nvcc, record, tmp_path):
    done = record(COMPILES + r"compile('#if __CUDA_ARCH__ == 800\n#error no\n#endif')",
                  "--arch=sm_80", "app.py")
    assert done.returncode == 1 and "cannot be built for sm_80" in done.stderr
    assert not (tmp_path / "app.kernels").exists()


@pytest.mark.skipif(sys.platform == "win32", reason="needs signals")
def test_killed_program(record, tmp_path):
    assert record("import os; os.kill(os.getpid(), 9)").returncode == 128 + 9
    assert not (tmp_path / "app.kernels").exists()
