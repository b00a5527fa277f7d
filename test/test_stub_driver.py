"""A toolkit's stub libcuda fails every call, and has no text for the error."""
from __future__ import annotations

import importlib.util
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest


@pytest.mark.skipif(sys.platform != "linux" or not shutil.which("cc"), reason="needs Linux and cc")
def test_error_without_text_is_raised(tmp_path):
    extension = Path(importlib.util.find_spec("pycuda._driver").origin).read_bytes()
    (tmp_path / "stub.c").write_bytes(b"".join(
        b"int %s() { return 34; }\n" % name
        for name in set(re.findall(rb"\0(cu[A-Z]\w+)(?=\0)", extension))))
    subprocess.run(
        ["cc", "-shared", "-fPIC", "-Wl,-soname,libcuda.so.1", "stub.c", "-o", "stub.so"],
                   cwd=tmp_path, check=True)
    done = subprocess.run(
        [sys.executable, "-c", "import pycuda.driver; pycuda.driver.init()"],
        env={**os.environ, "LD_PRELOAD": str(tmp_path / "stub.so")}, capture_output=True, text=True,
        check=False)
    assert done.returncode == 1
    assert "LogicError: cuInit failed: unknown error code" in done.stderr
