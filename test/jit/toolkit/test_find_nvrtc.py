"""The real NVRTC, with its headers in the places where each way of installing puts them."""
from __future__ import annotations

import ctypes
import os
import sys
from types import SimpleNamespace

import pytest

from pycuda._jit.base.settings import Settings
from pycuda._jit.cache.store import Store
from pycuda._jit.toolkit import libnvrtc, locate
from pycuda._jit.toolkit.nvrtc import find_nvrtcs


def found_with(**environment):
    settings = Settings({"PATH": "", **environment}, ())
    return list(find_nvrtcs(settings, Store(None, settings)))


def touch(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.touch(0o755)
    return path


@pytest.fixture
def usual(nvrtc):
    settings = Settings.read()
    return next(find_nvrtcs(settings, Store(None, settings)))


@pytest.fixture
def no_wheels(usual, monkeypatch):
    monkeypatch.setattr(locate, "wheel_roots", lambda _: [])


def test_description(usual):
    assert usual.version >= (12, 0) and 90 in usual.archs and not usual.fault
    assert locate.first_file(usual.include_dirs, "cuda_fp16.h")


@pytest.mark.skipif(sys.platform == "win32", reason="the HPC SDK is for Linux")
@pytest.mark.parametrize(("variable", "folder"), [
    ("PATH", "compilers/bin"), ("NVHPC_ROOT", ""), ("CUDA_HOME", "cuda/{}"), ("CUDA_HOME", "cuda")])
def test_hpc_sdk(usual, no_wheels, tmp_path, variable, folder):
    release, major = "{}.{}".format(*usual.version), usual.version[0]
    cuda = tmp_path / "cuda" / release
    touch(tmp_path / "compilers/bin/nvcc")
    touch(cuda / "lib64" / locate.shared_library("cudart", major))
    library = cuda / "lib64" / os.path.basename(usual.path)
    library.symlink_to(usual.path)
    headers = [touch(cuda / "include/cuda_runtime.h"),
               touch(tmp_path / "math_libs" / release / "include/curand_kernel.h")]
    (tmp_path / "cuda/11.8").mkdir()
    other_major = touch(tmp_path / "math_libs/11.8/include/curand_kernel.h")

    found = found_with(**{variable: str(tmp_path / folder.format(release))})[0]
    assert found.path == str(library)
    assert all(str(header.parent) in found.include_dirs for header in headers)
    assert str(other_major.parent) not in found.include_dirs


@pytest.mark.skipif(sys.platform != "win32", reason="conda's layout on Windows")
@pytest.mark.parametrize("below", ["", "cccl"])
def test_conda_on_windows(usual, no_wheels, tmp_path, monkeypatch, below):
    touch(tmp_path / "Library/bin" / locate.shared_library("cudart", usual.version[0]))
    folder = tmp_path / "Library/include/targets/x64" / below
    touch(folder / "cuda/std/version")
    monkeypatch.setattr(sys, "prefix", str(tmp_path))
    assert str(folder.resolve()) in found_with(PATH=os.path.dirname(usual.path))[0].include_dirs


def test_broken_library_does_not_hide_the_next(usual, tmp_path):
    broken = touch(tmp_path / "nvidia/cu13/lib" / locate.shared_library("nvrtc", 13))
    settings = Settings.read()._replace(python_path=(str(tmp_path), *sys.path))
    first, second, *_ = find_nvrtcs(settings, Store(None, settings))
    assert first.path == str(broken) and "cannot be loaded" in first.fault
    assert second.path == usual.path


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")
def test_thread_keeps_its_locale(monkeypatch):
    libc = ctypes.CDLL(None)
    libc.newlocale.restype = libc.uselocale.restype = ctypes.c_void_p

    def as_nvrtc_12_6(*arguments):
        libc.uselocale(ctypes.c_void_p(libc.newlocale(1, b"C", None)))

    monkeypatch.setattr(libnvrtc, "load", lambda path: SimpleNamespace(compile=as_nvrtc_12_6))
    before = libc.uselocale(None)
    libnvrtc.compile("libnvrtc.so.12")
    assert libc.uselocale(None) == before
