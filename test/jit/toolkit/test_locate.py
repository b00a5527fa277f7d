from __future__ import annotations

import os
import subprocess
import sys

import pytest

from pycuda._jit.base.settings import Settings
from pycuda._jit.toolkit import locate


pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="uses POSIX names")


def program(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("#!/bin/sh\n")
    path.chmod(0o755)
    return path


def test_symlink_is_resolved_unless_it_leads_to_a_launcher(tmp_path):
    for target, resolved in [("toolkit/bin/nvcc", True), ("bin/ccache", False)]:
        link = tmp_path / str(resolved) / "nvcc"
        link.parent.mkdir()
        link.symlink_to(program(tmp_path / target))
        assert locate.find_nvcc(str(link), Settings.read()) == str(
            tmp_path / target if resolved else link)


def test_nvcc_from_a_wheel_needs_no_path(tmp_path, monkeypatch):
    nvcc = program(tmp_path / "nvidia" / "cu13" / "bin" / "nvcc")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("PATH", "")
    assert locate.find_nvcc("nvcc", Settings.read()) == str(nvcc)
    assert locate.find_nvcc("nvcc-99", Settings.read()) is None


def test_build_script_can_run_it_without_the_package():
    subprocess.run([sys.executable, "-I", "-S", locate.__file__], check=True)


def test_windows_names(monkeypatch):
    monkeypatch.setattr(locate, "WINDOWS", True)
    assert locate.executable("nvlink") == "nvlink.exe"
    assert locate.static_library("cudadevrt") == "cudadevrt.lib"
    assert locate.shared_library("nvrtc", 13) == "nvrtc64_130_0.dll"
    assert os.path.join("root", "lib", "x64") in locate.library_dirs("root")
    assert locate.quoted_dirs(r' "/LIBPATH:C:\Program Files\CUDA/lib/x64"') == [
        r"C:\Program Files\CUDA/lib/x64"]
