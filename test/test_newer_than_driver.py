"""PTX from a toolkit that is newer than the driver, as the latest wheels mostly are."""
from __future__ import annotations

import numpy as np
import pytest

from pycuda._jit.base.arch import Gpu
from pycuda._jit.binary.image import identify
from pycuda._jit.build import select
from pycuda._jit.build.request import make_request
from pycuda._jit.module.program import build
from pycuda.compiler import LinkError, SourceModule, compile, list_kernels


SOURCE = """
    __device__ int offset = 40;
    __device__ int only_for_the_host;
    __global__ void add(int *x) { *x += offset; }"""


def before(image):
    """Return an H100 whose driver is one minor version too old for the *image*, even a .0."""
    major, minor = identify(image, "the image").toolkit
    return Gpu(90, (major, minor - 1))


def image_for(gpu, source, **settings):
    return build(make_request(source, gpu=gpu, load=True, **settings)).image


@pytest.mark.parametrize("archs", [["compute_80"], ["sm_80", "compute_75", "compute_80"]])
def test_ptx_in_our_fatbin_is_finished(backend, archs):
    shipped = compile(SOURCE, arch=archs, target="fatbin")
    image = image_for(before(shipped), shipped)
    code = identify(image, "the image")
    assert (code.kind, code.arch_names, code.relocatable) == ("cubin", "sm_90", False)
    assert list(list_kernels(image)) == ["add"] and b"only_for_the_host\0" in image


def test_image_that_the_driver_takes_stays_as_it_is(backend):
    shipped = compile(SOURCE, arch=["sm_90", "compute_80"], target="fatbin")
    assert image_for(before(shipped), shipped) == shipped
    assert image_for(Gpu(120, (99, 0)), shipped) == shipped


def test_bare_and_compressed_ptx_are_finished(run_nvcc):
    ptx = run_nvcc(SOURCE, "k.ptx", "--ptx", arch="compute_80")
    packed = run_nvcc(SOURCE, "k.fatbin", "--fatbin", "-Xfatbin=-compress-all", arch="sm_80")
    gpu = before(ptx.read_bytes())
    several = ["-gencode=arch=compute_80,code=sm_80", "-gencode=arch=compute_80,code=compute_80"]
    for image in (image_for(gpu, ptx), image_for(gpu, packed),
                  image_for(gpu, SOURCE, arch="sm_80", options=several, no_extern_c=True)):
        assert identify(image, "the image").arch_names == "sm_90"
        assert list(list_kernels(image)) == ["add(int*)"]


def test_advice_without_a_linker(backend, monkeypatch):
    shipped = compile(SOURCE, arch=["compute_80"], target="fatbin")
    gpu = before(shipped)
    if gpu.driver[0] < 12:
        pytest.skip("nvJitLink came with CUDA 12")
    monkeypatch.setattr(select, "linkers", lambda *_: [])
    with pytest.raises(LinkError, match=r"pip install --upgrade nvidia-nvjitlink'.*-cu12"):
        image_for(gpu, shipped)


@pytest.mark.parametrize("relocatable", [False, True])
def test_fatbin_of_ptx_runs(gpu, backend, relocatable):
    """This meets a newer toolkit only where one is installed."""
    major, minor = gpu.Context.get_device().compute_capability()
    number = min(10*major + minor, 75)
    shipped = compile(SOURCE, arch=[f"compute_{number}"], target="fatbin", relocatable=relocatable,
                      no_extern_c=True)
    module = SourceModule(shipped)
    x = np.array([2], np.int32)
    module.get_function("add")(gpu.InOut(x), block=(1, 1, 1))
    assert x[0] == 42
    assert module.get_global("offset")[1] == 4
    gpu.module_from_buffer(module.image).get_function("_Z3addPi")
