"""Which compiler and linker a call gets, on machines that have several, or broken ones."""
from __future__ import annotations

import os
import sys

import pytest

from pycuda._jit import cli
from pycuda._jit.base.arch import Gpu
from pycuda._jit.base.settings import Settings
from pycuda._jit.binary.image import identify
from pycuda._jit.build.request import make_request
from pycuda._jit.module.program import build
from pycuda._jit.toolkit import locate
from pycuda.compiler import CompileError, LinkError, compile, list_kernels


KERNEL = "__global__ void k() {}"
NESTED = "__global__ void c() {} __global__ void p() { c<<<1, 1>>>(); }"


def info(*gpus):
    driver = gpus[0].driver if gpus else (13, 0)
    devices = [("a GPU", divmod(gpu.number, 10)) for gpu in gpus]
    return dict(cli.info(lambda: (driver, devices), Settings.read()))


def majors(name):
    return {major for _, major in locate.libraries(name, Settings.read())}


@pytest.fixture
def nvcc_alone(cache_dir, monkeypatch, tmp_path):
    """An nvcc, and no host compiler."""
    path = locate.find_nvcc("nvcc", Settings.read()) or pytest.skip("needs nvcc")
    for name in ("NVCC_CCBIN", "NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS"):
        monkeypatch.delenv(name, raising=False)
    if sys.platform == "win32":
        monkeypatch.setenv("PATH", os.path.dirname(path))
    else:
        (tmp_path / "nvcc").symlink_to(path)
        monkeypatch.setenv("PATH", str(tmp_path))
    if info()["  host compiler"] != "not found":
        pytest.skip("this nvcc brings its own host compiler")


def test_nvrtc_takes_over_from_nvcc_without_a_host_compiler(nvrtc, nvcc_alone):
    assert list(list_kernels(compile(KERNEL, arch="sm_90"))) == ["k"]
    lines = info()
    assert "has no host compiler" in lines["nvcc"] and "CUDA 0.0" not in lines["nvcc"]
    assert lines["default compiler"].startswith("nvrtc")


def test_missing_host_compiler_is_named(nvcc_alone, monkeypatch):
    advice = r"has no host compiler.*Install (g\+\+|the Build Tools)"
    with pytest.raises(CompileError, match=advice):
        compile(KERNEL, arch="sm_90", backend="nvcc")
    monkeypatch.setattr(locate, "all_library_dirs", lambda _: [])
    with pytest.raises(CompileError, match=advice + ".*pip install"):
        compile(KERNEL, arch="sm_90")


@pytest.fixture
def both_extras(nvrtc):
    if not {12, 13} <= majors("nvrtc") & majors("nvJitLink"):
        pytest.skip("needs the libraries of both CUDA 12 and CUDA 13")


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("gpu", [Gpu(70, (13, 0)), Gpu(90, (12, 4))], ids=["V100", "driver 12"])
def test_old_gpu_or_driver_gets_cuda_12(both_extras, gpu, order, monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path[::order])
    for source, relocatable in [(KERNEL, False), (NESTED, True)]:
        image = build(make_request(source, relocatable=relocatable, gpu=gpu, load=True)).image
        code = identify(image, "the image")
        assert code.toolkit[0] == 12 and code.arch_names == f"sm_{gpu.number}"


@pytest.mark.parametrize("lto", [False, True])
@pytest.mark.parametrize("gpu", [None, Gpu(90, (12, 4))], ids=["no driver", "driver 12"])
def test_unit_of_cuda_12_is_linked_by_cuda_12(both_extras, gpu, lto):
    unit = build(make_request(NESTED, relocatable=True, lto=lto, gpu=Gpu(90, (12, 4)))).image
    image = build(make_request(unit, link=True, gpu=gpu)).image
    assert identify(image, "the image").toolkit[0] == 12
    assert set(list_kernels(image)) == {"c()", "p()"}


def test_list_of_dropped_architectures_gets_cuda_12(both_extras):
    request = make_request("__global__ void k() {}", arch=["sm_60", "sm_70"], load=True,
                           gpu=Gpu(90, (13, 0)))
    assert b".target sm_70" in build(request).image


def test_unit_that_is_too_new_for_the_driver(backend):
    unit = compile(KERNEL, arch="sm_90", relocatable=True)
    major = identify(unit, "the unit").toolkit[0]
    with pytest.raises(LinkError, match=f"rebuild the inputs with CUDA {major - 1}"):
        build(make_request(unit, gpu=Gpu(90, (major - 1, 4)), load=True))


@pytest.mark.parametrize(("gpu", "advice"), [
    (Gpu(70, (13, 0)), "cuda12"), (Gpu(90, (12, 4)), "cuda12"), (Gpu(90, (13, 0)), "cuda13")])
def test_advice_names_the_extra_that_fits(cache_dir, monkeypatch, gpu, advice):
    assert info(gpu)["  fitting extra"].startswith(advice)
    monkeypatch.setattr(locate, "all_library_dirs", lambda _: [])
    with pytest.raises(CompileError, match=f"The extra {advice} of"):
        build(make_request(KERNEL, backend="nvrtc", gpu=gpu))
