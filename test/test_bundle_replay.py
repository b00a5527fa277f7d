"""Records ``bundled_program.py``, moves it, and runs it on the GPU with the toolkit hidden."""
from __future__ import annotations

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from pycuda import _curand_library
from pycuda._jit.base.settings import Settings
from pycuda._jit.build import select
from pycuda._jit.build.request import make_request
from pycuda._jit.cache.store import Store
from pycuda.compiler import CudaModule


def python(folder, *arguments, **variables):
    return subprocess.run([sys.executable, *arguments], cwd=folder, env=os.environ | variables,
                          capture_output=True, text=True, check=False)


def record(tmp_path, archs, *parts):
    """Return the folder that the recorded program was moved to, and what it printed."""
    built = tmp_path / "built"
    (built / "include").mkdir(parents=True)
    shutil.copyfile(Path(__file__).with_name("bundled_program.py"), built / "app.py")
    (built / "include" / "two.h").write_bytes(b"#define TWO 2\n")
    (built / "halve.cu").write_bytes(
        b'#include "two.h"\n__global__ void run(float *x) { x[threadIdx.x] /= TWO; }\n')
    done = python(built, "-m", "pycuda.compiler", "bundle", "app.kernels", "--arch", archs,
                  "app.py", "usual", *parts)
    assert done.returncode == 0 and done.stdout.endswith("correct\n"), done.stderr
    # gpuarray.max builds with keep=True, which prints the compiler's folder.
    printed = [line for line in done.stdout.splitlines(keepends=True) if not line.startswith("***")]
    return built.rename(tmp_path / "moved"), "".join(printed)


def replay(folder, *parts):
    """The cache's folder is below a file, so it cannot be created."""
    return python(folder, "app.py", "alone", *parts, PYCUDA_BUNDLE="app.kernels", PATH="",
                  PYCUDA_CACHE_DIR=str(folder / "app.py" / "cache"))


@pytest.fixture
def archs(gpu, cache_dir):
    """The GPU's number, and that of an earlier generation that the compiler knows."""
    major, minor = gpu.Context.get_device().compute_capability()
    known = select.compiler(make_request(""), Store(None, Settings.read())).toolkit.archs
    earlier = [number for number in known if number // 10 < major and number >= 52]
    if not earlier:
        pytest.skip("needs a compiler that knows an earlier GPU")
    return 10*major + minor, max(earlier)


@pytest.mark.parametrize("part", [
    "arrays", "random_numbers", "quasirandom_numbers", "modules", "dynamic_module", "instances",
    "checked_calls"])
@pytest.mark.parametrize("code", ["machine code", "PTX"])
def test_program_runs_with_a_driver_alone(archs, tmp_path, part, code):
    if "random" in part and not _curand_library.is_installed():
        pytest.skip("needs cuRAND")
    if part == "checked_calls" and not hasattr(CudaModule, "get_kernel"):
        pytest.skip("needs get_kernel")
    own, earlier = archs
    names = f"sm_{earlier},sm_{own}" if code == "machine code" else f"compute_{earlier}"
    folder, expected = record(tmp_path, names, part)
    done = replay(folder, part)
    assert (done.returncode, done.stdout) == (0, expected), done.stderr


def test_error_says_that_the_gpu_is_missing(archs, tmp_path):
    own, earlier = archs
    folder, _ = record(tmp_path, f"sm_{earlier}", "instances")
    program = ("import pycuda.autoinit; from pycuda.compiler import SourceModule\n"
               "import runpy; source = runpy.run_path('app.py')['TEMPLATES']\n"
               "SourceModule(source, no_extern_c=True, nvcc='absent-nvcc')")
    done = python(folder, "-c", program, PYCUDA_BUNDLE="app.kernels", PYCUDA_BACKEND="")
    assert f"app.kernels lacks this GPU (sm_{own})" in done.stderr.splitlines()[-1]
