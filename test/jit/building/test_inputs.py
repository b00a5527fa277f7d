from __future__ import annotations

import io
import pickle
import re
import shutil
from pathlib import Path

import pytest

from pycuda._jit.base.arch import Gpu
from pycuda._jit.build.request import make_request
from pycuda._jit.module.program import build
from pycuda.compiler import CompileError, compile, list_kernels


KERNEL = "__global__ void k(int *x) { *x = 41; }"


def test_iterator_is_a_list(backend, tmp_path):
    (tmp_path / "a.cu").write_text("__device__ int f() { return 1; }")
    (tmp_path / "b.cu").write_text("__device__ int f(); __global__ void k(int *x) { *x = f(); }")
    assert list(list_kernels(compile(tmp_path.glob("*.cu"), arch="sm_90"))) == ["k(int*)"]


def test_code_generator_that_can_be_iterated_is_text(cache_dir):
    class Lines:
        def __iter__(self):
            return self

        def __next__(self):
            raise StopIteration

        def __str__(self):
            return KERNEL

    assert make_request(Lines()).inputs[0].text == KERNEL


@pytest.mark.parametrize("source", [io.StringIO(KERNEL), {Path("a.cu")}, [[KERNEL]], None],
                         ids=["file", "set", "nested", "None"])
def test_what_is_no_input(source, cache_dir):
    with pytest.raises(TypeError, match="must be str, Path or bytes"):
        make_request(source)


def test_ptx_as_text(backend):
    ptx = compile(KERNEL, arch="sm_90", target="ptx").decode()
    for text in (ptx, ptx.replace("\n", "\r\n"), [KERNEL, ptx[ptx.index(".version"):]]):
        with pytest.raises(CompileError, match="Pass PTX as bytes"):
            compile(text, arch="sm_90")


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "utf-16-be"])
def test_utf16_source(backend, tmp_path, encoding):
    (tmp_path / "k.cu").write_text(KERNEL, encoding=encoding)
    with pytest.raises(CompileError, match=r"k\.cu is saved as UTF-16") as caught:
        compile(tmp_path / "k.cu", arch="sm_90")
    restored = pickle.loads(pickle.dumps(caught.value))
    assert (restored.stdout, restored.stderr) == ("", "")


def test_ptx_becomes_a_cubin_for_the_contexts_gpu(backend):
    ptx = compile(KERNEL, arch="compute_80")
    assert build(make_request(ptx, gpu=Gpu(90, (99, 0)))).image.startswith(b"\x7fELF")
    assert build(make_request(ptx, gpu=Gpu(90, (99, 0)), load=True)).image == ptx


def test_request_keeps_the_settings_of_its_call(nvcc, monkeypatch):
    monkeypatch.setenv("NVCC_APPEND_FLAGS", "-DNAME=early")
    request = make_request("__global__ void NAME() {}", arch="sm_90")
    monkeypatch.setenv("NVCC_APPEND_FLAGS", "-DNAME=late")
    monkeypatch.setenv("PATH", "")
    assert list(list_kernels(build(request).image)) == ["early"]


@pytest.mark.parametrize("option", ["-lineinfo", "-G"])
@pytest.mark.parametrize("cached", [True, False])
def test_line_information_names_files_that_exist(backend, cache_dir, tmp_path, monkeypatch, option,
                                                 cached):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    header = f"__device__ void put(int *x) {{ *x = 1; }} // {tmp_path.name}"
    source = f"""#include "lib/put.h"
        __global__ void k(int *x) {{ put(x); x[1] = 2; }} // {tmp_path.name}"""
    for _ in ("cold", "warm"):
        ptx = compile(source, options=[option], arch="sm_90", target="ptx", cache_dir=cached,
                      headers={"lib/put.h": header}).decode()
        names = re.findall(r'\.file\s+\d+\s+"([^"]+)"', ptx)
        files = {Path(name).name: Path(name) for name in names}
        assert files["kernel.cu"].read_text() == source and files["put.h"].read_text() == header
        if cached:
            shutil.rmtree(files["kernel.cu"].parent)


def test_messages_still_say_kernel_cu(backend):
    with pytest.raises(CompileError, match=r"\nkernel\.cu\(2\): error"):
        compile("\n__global__ void k() { typo; }", options=["-lineinfo"], arch="sm_90")
