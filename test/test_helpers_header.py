from __future__ import annotations

import shutil
import subprocess

import pytest

from pycuda.compiler import _find_pycuda_include_path


@pytest.mark.skipif(not shutil.which("nvcc"), reason="needs nvcc")
def test_it_compiles(tmp_path):
    (tmp_path / "kernel.cu").write_text(
        "#include <pycuda-helpers.hpp>\n__global__ void k(fp_tex_double *x) { x->y = 1; }")
    done = subprocess.run(["nvcc", "--ptx", f"-I{_find_pycuda_include_path()}", "kernel.cu"],
                          cwd=tmp_path, capture_output=True, check=False)
    assert done.returncode == 0, done.stderr
