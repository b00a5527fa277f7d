"""Fixtures for the compiler's tests. Those that take ``gpu`` skip where there is none."""
from __future__ import annotations

import importlib.util
import os
import shlex
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np
import pytest
import stand_in_driver

from pycuda._jit.base.settings import Settings
from pycuda._jit.cache.store import Store
from pycuda._jit.toolkit import locate
from pycuda._jit.toolkit.nvcc import find_nvcc


def pytest_configure(config):
    config.addinivalue_line("markers", "gpu: needs a GPU")
    config.addinivalue_line("markers", "nvcc: needs nvcc")
    config.addinivalue_line("markers", "nvrtc: needs NVRTC")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        backend = item.callspec.params.get("backend") if hasattr(item, "callspec") else None
        for name in ("gpu", "nvcc", "nvrtc"):
            if name in item.fixturenames or name == backend:
                item.add_marker(name)


@pytest.fixture
def cache_dir(tmp_path_factory, monkeypatch):
    """An empty cache, and none of the settings of whoever runs the tests."""
    for name in ("DISABLE_CACHE", "CACHE_MAX_SIZE", "BACKEND", "ARCH", "NO_SHORTCUTS"):
        monkeypatch.delenv(f"PYCUDA_{name}", raising=False)
    path = tmp_path_factory.mktemp("cache")
    monkeypatch.setenv("PYCUDA_CACHE_DIR", str(path))
    return path


@pytest.fixture
def nvcc(cache_dir):
    settings = Settings.read()
    found = find_nvcc("nvcc", [], settings, Store(None, settings)) or pytest.skip("needs nvcc")
    if found.fault:
        pytest.skip("needs nvcc's host compiler")
    if 90 not in found.archs:
        pytest.skip("needs an nvcc that knows sm_90")
    return found.path


@pytest.fixture
def nvrtc(cache_dir):
    folders = list(locate.all_library_dirs(Settings.read()))
    found = (locate.first_file(folders, locate.shared_library("nvrtc", n)) for n in (13, 12))
    return next(filter(None, found), None) or pytest.skip("needs NVRTC")


@pytest.fixture(params=["nvcc", "nvrtc"])
def backend(request, cache_dir, monkeypatch):
    request.getfixturevalue(request.param)
    monkeypatch.setenv("PYCUDA_BACKEND", request.param)
    return request.param


@pytest.fixture
def run_nvcc(nvcc, tmp_path):
    """Build a file as a Makefile would, with nothing of PyCUDA's."""
    def run(source, name, *flags, arch="sm_90"):
        path = tmp_path / name
        text = path.with_name(f"{path.stem}_source.cu")
        text.write_text(source, encoding="utf-8")
        subprocess.run([nvcc, *[f"-arch={arch}"]*bool(arch), *flags, text, "-o", path], check=True)
        return path
    return run


@pytest.fixture
def wrap_nvcc(nvcc, tmp_path):
    """Return a script that runs some shell code, and then nvcc."""
    if sys.platform == "win32":
        pytest.skip("needs a shell")

    def wrap(before=""):
        script = tmp_path / "wrapper" / "nvcc"
        script.parent.mkdir(exist_ok=True)
        script.write_text(f'#!/bin/sh\nreal={shlex.quote(nvcc)}\n{before}\nexec "$real" "$@"\n')
        script.chmod(0o755)
        return str(script)
    return wrap


@pytest.fixture(scope="session")
def stand_in_library(tmp_path_factory):
    """Return the path of the stand-in driver. Without ``cc``, STAND_IN_DRIVER has to name it."""
    if "STAND_IN_DRIVER" in os.environ:
        return os.environ["STAND_IN_DRIVER"]
    if sys.platform != "linux" or not shutil.which("cc"):
        pytest.skip("needs Linux and cc")
    library = tmp_path_factory.mktemp("driver") / "libcuda.so.1"
    stand_in_driver.build(library, importlib.util.find_spec("pycuda._driver").origin)
    return str(library)


@pytest.fixture
def run_with_stand_in(stand_in_library, cache_dir, tmp_path):
    """Return a function that runs a program in a new process, on a driver that runs no kernel.

    The program has ``stand_in``, a :class:`stand_in_driver.Driver`. It has to succeed, and its
    output is returned.
    """
    def run(program, **variables):
        script = tmp_path / "program.py"
        script.write_text(
            f"import sys; sys.path.append({str(Path(__file__).parent)!r})\n"
            f"import stand_in_driver; stand_in = stand_in_driver.Driver({stand_in_library!r})\n"
            + textwrap.dedent(program), encoding="utf-8")
        done = subprocess.run([sys.executable, script], cwd=tmp_path, env=os.environ | variables,
                              capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout
    return run


@pytest.fixture
def gpu(cache_dir):
    """Make a new context current, and return :mod:`pycuda.driver`."""
    driver = pytest.importorskip("pycuda.driver", reason="needs a GPU", exc_type=ImportError)
    try:
        driver.init()
        context = driver.Device(0).make_context()
    except driver.Error:
        pytest.skip("needs a GPU")
    yield driver

    from pycuda.tools import clear_context_caches
    clear_context_caches()
    context.detach()


@pytest.fixture
def first_value(gpu):
    """Return a function that runs a kernel on one thread, and returns the int that it wrote."""
    def launch(function):
        x = np.zeros(1, np.int32)
        function(gpu.InOut(x), block=(1, 1, 1))
        return x[0]
    return launch
