"""What programs written for PyCUDA 2026.1 rely on."""
from __future__ import annotations

import subprocess
import sys
import types
from pathlib import Path

import pytest

from pycuda import compiler


KERNEL = "__global__ void NAME() {}"


def names(source=KERNEL, **settings):
    return set(compiler.list_kernels(compiler.compile(source, arch="sm_90", **settings)))


def test_default_flags_are_read_at_call_time(backend, monkeypatch):
    monkeypatch.setattr(compiler, "DEFAULT_NVCC_FLAGS", ["-DNAME=late"])
    assert names() == {"late"} and names(options=[]) == {"NAME"}


def test_source_may_be_a_generators_object(backend):
    assert names(type("Module", (), {"__str__": lambda self: KERNEL})()) == {"NAME"}


def test_debugging_keeps_the_files(backend, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    monkeypatch.setitem(sys.modules, "pycuda.driver", types.SimpleNamespace(CUDA_DEBUGGING=True))
    monkeypatch.setattr(compiler, "_current_gpu", lambda: None)
    assert b".debug_info" in compiler.compile(KERNEL, arch="sm_90")
    folder = Path(capsys.readouterr().out.removeprefix("*** compiler output in ").strip())
    assert KERNEL in (folder / "kernel.cu").read_text() and (folder / "kernel.cubin").exists()


def test_helpers(nvcc):
    assert "release" in compiler.get_nvcc_version(nvcc)
    assert "int x = 5;" in compiler.preprocess_source("int x = N;", ["-DN=5"], nvcc)
    assert compiler._new_md5().name == "md5"


@pytest.mark.skipif(sys.platform == "win32", reason="needs fork")
def test_prefork_and_fork(backend):
    assert subprocess.check_output([sys.executable, "-c", """if 1:
        import os, subprocess
        from pytools import prefork
        from pycuda.compiler import compile, list_kernels
        def build(name):
            image = compile([f"__global__ void {name}() {{}}", ""], arch="sm_90")
            print(*list_kernels(image), flush=True)
        build("parent")
        if not os.fork():
            build("child")
            os._exit(0)
        os.wait()
        prefork.enable_prefork()
        subprocess.Popen = None
        build("mpi")"""], text=True).split() == ["parent()", "child()", "mpi()"]
