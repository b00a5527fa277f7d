"""The checks on a wheel, and what a build says when it cannot work."""
from __future__ import annotations

import os
import subprocess
import sys
import zipfile

import pytest

from tools import ROOT, ToolError, targets, wheels
from tools.targets import ARM, WINDOWS, X86_64


@pytest.fixture
def check_wheel_with(tmp_path):
    """Return a function that checks a wheel with one library. It installs no compiler."""
    def check(target, member, source, *flags):
        if not (targets.FOLDER / f"gcc-{target.name}").exists():
            pytest.skip(f"needs 'python -m tools.dev wheels --platform {target.name}'")
        subprocess.run([target.program("g++"), "-shared", "-fPIC", *flags, "-x", "c++", "-", "-o",
                        tmp_path / "library.so"], input=source.encode(), check=True)
        with zipfile.ZipFile(tmp_path / "made.whl", "w") as archive:
            archive.write(tmp_path / "library.so", member)
        wheels.check(tmp_path / "made.whl", target)
    return check


@pytest.mark.parametrize("target", [X86_64, ARM], ids=lambda target: target.name)
@pytest.mark.parametrize("function", ["cuCtxCreate_v4", "cuFuncGetParamInfo"])
def test_function_of_a_later_driver_is_refused(check_wheel_with, target, function):
    with pytest.raises(ToolError, match=f"needs {function}, which a CUDA 12.0 driver lacks"):
        check_wheel_with(target, "pycuda/_driver.so", f"""
            extern "C" int cuInit(int), {function}();
            int call() {{ return cuInit(0) + {function}(); }}""")


@pytest.mark.parametrize("target", targets.TARGETS.values(), ids=targets.TARGETS)
def test_foreign_library_is_refused(check_wheel_with, target):
    with pytest.raises(ToolError, match=r"holds pycuda\.libs/curand"):
        check_wheel_with(target, "pycuda.libs/curand", "")


def test_library_path_of_the_build_machine_is_refused(check_wheel_with):
    with pytest.raises(ToolError, match="a folder of this machine"):
        check_wheel_with(X86_64, "pycuda/_driver.so", "", "-Wl,-rpath,/opt/build")


def test_library_that_windows_lacks_is_refused(check_wheel_with):
    with pytest.raises(ToolError, match=r"needs lib\S+\.dll, which Windows lacks"):
        check_wheel_with(WINDOWS, "pycuda/_driver.pyd", "void call() { throw 1; }")


def test_large_wheel_is_refused(tmp_path):
    (tmp_path / "large.whl").write_bytes(bytes(wheels.MAX_SIZE))
    with pytest.raises(ToolError, match="must stay under"):
        wheels.check(tmp_path / "large.whl", X86_64)


def test_missing_installer_says_what_to_install(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(ToolError, match="no micromamba, mamba or conda"):
        WINDOWS.program("g++")


@pytest.mark.parametrize("version", ["2.99", "3.9", "3.14t"])
def test_unsupported_python_is_named(version, capsys):
    with pytest.raises(SystemExit):
        wheels.main([version])
    assert f"'{version}' is not a version such as 3.12" in capsys.readouterr().err


def test_free_threaded_python_is_refused_at_once():
    program = ("import runpy, sysconfig; sysconfig.get_config_vars()['Py_GIL_DISABLED'] = 1\n"
               "runpy.run_path('setup.py', run_name='__main__')")
    done = subprocess.run([sys.executable, "-c", program], cwd=ROOT, capture_output=True, text=True,
                          check=False)
    assert done.returncode == 1
    assert "error: PyCUDA does not support free-threaded Python" in done.stderr


@pytest.mark.skipif(sys.platform == "win32", reason="MSVC is not found through the PATH")
def test_source_build_without_a_compiler_says_so(tmp_path):
    done = subprocess.run(
        [sys.executable, "setup.py", "build_ext", "--build-temp", tmp_path, "--build-lib",
         tmp_path], cwd=ROOT, env=os.environ | {"PATH": str(tmp_path), "CC": "cc", "CXX": "c++"},
        capture_output=True, text=True, check=False)
    assert done.returncode == 1
    assert "needs a C++ compiler" in done.stderr
    assert "toolkit" not in done.stderr
