"""A toolkit's stub libcuda fails every call, and has no text for the error."""
from __future__ import annotations

import os
import shutil
import subprocess
import sys

import pytest


@pytest.mark.skipif(sys.platform != "linux" or not shutil.which("cc"), reason="needs Linux and cc")
def test_error_without_text_is_raised(tmp_path):
    (tmp_path / "stub.c").write_text(
        "int cuInit(unsigned flags) { return 34; }\n"
        "int cuGetErrorString(int code, const char **text) { return 34; }\n")
    subprocess.run(["cc", "-shared", "-fPIC", "-Wl,-soname,libcuda.so.1", "stub.c", "-o", "stub.so"],
                   cwd=tmp_path, check=True)
    done = subprocess.run(
        [sys.executable, "-c", ("import os, sys; sys.setdlopenflags(os.RTLD_LAZY)\n"
                                "import pycuda.driver; pycuda.driver.init()")],
        env={**os.environ, "LD_PRELOAD": str(tmp_path / "stub.so")}, capture_output=True, text=True)
    assert done.returncode == 1
    assert "LogicError: cuInit failed: unknown error code" in done.stderr
