from __future__ import annotations

import shutil
import subprocess

import pytest

from pycuda.compiler import _find_pycuda_include_path


@pytest.mark.skipif(not shutil.which("nvcc"), reason="needs nvcc")
def test_two_units_that_include_it_link(tmp_path):
    for name in ("first", "second"):
        (tmp_path / f"{name}.cu").write_text(f"""
            #include <pycuda-complex.hpp>
            __global__ void {name}(pycuda::complex<double> *z) {{ *z = sqrt(*z) / abs(*z); }}""")
    done = subprocess.run(
        ["nvcc", "-rdc=true", "-dlink", "--cubin", f"-I{_find_pycuda_include_path()}",
         "first.cu", "second.cu", "-o", "both.cubin"], cwd=tmp_path, capture_output=True,
        check=False)
    assert done.returncode == 0, done.stderr
