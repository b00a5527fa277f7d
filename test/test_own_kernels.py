from __future__ import annotations

import logging

import numpy as np
import pytest

from pycuda import compiler
from pycuda._jit.build.context import prepare
from pycuda._jit.build.own_kernels import own_kernels
from pycuda._jit.build.request import make_request


@pytest.mark.parametrize(("flags", "setting", "expected"), [
    ([], "", "nvrtc"), (["-O3", "-use_fast_math"], "", "nvrtc"), ([], "nvcc", "nvcc"),
    (["-Xcompiler", "-funsigned-char"], "", "nvcc")])
def test_choice_of_compiler(gpu, nvcc, nvrtc, caplog, monkeypatch, flags, setting, expected):
    from pycuda import cumath, elementwise, gpuarray

    def compilers():
        found = [text.split()[-1] for text in caplog.messages if text.startswith("compiling")]
        caplog.clear()
        return found

    caplog.set_level(logging.INFO, "pycuda.compiler")
    monkeypatch.setattr(compiler, "DEFAULT_NVCC_FLAGS", flags)
    monkeypatch.setenv("PYCUDA_BACKEND", setting)
    x = np.linspace(0, 1, 1000, dtype=np.float32)
    x_gpu = gpuarray.to_gpu(x)
    assert gpuarray.sum(cumath.sin(x_gpu)).get() == pytest.approx(np.sin(x).sum(), 1e-4)
    assert compilers()[-1] == expected

    elementwise.ElementwiseKernel("float *x", "x[i] = 2")(x_gpu)
    assert compilers() == ["nvcc"] and (x_gpu.get() == 2).all()


def test_mixed_types_keep_their_precision(gpu, backend):
    from pycuda import gpuarray

    x, n = np.linspace(1, 2, 9, dtype=np.float32), np.arange(9, dtype=np.int32)
    x_gpu, n_gpu = gpuarray.to_gpu(x), gpuarray.to_gpu(n)
    np.testing.assert_allclose((x_gpu**n_gpu).get(), x.astype(np.float64)**n, rtol=1e-14)
    np.testing.assert_array_equal(gpuarray.maximum(x_gpu, n_gpu).get(), np.maximum(x, n))


@pytest.mark.parametrize(("ambient", "expected"), [
    (" -ccbin=g++", "nvrtc"), ("-ccbin g++ -DSIZE=4", "nvcc")])
def test_flags_in_the_environment(nvcc, nvrtc, caplog, monkeypatch, ambient, expected):
    caplog.set_level(logging.INFO, "pycuda.compiler")
    monkeypatch.setenv("NVCC_PREPEND_FLAGS", ambient)
    with own_kernels():
        compiler.compile("__global__ void k() {}", arch="sm_90")
    assert f"compiling kernel.cu with {expected}" in caplog.messages


def test_typo_costs_one_run_of_each_compiler(nvcc, nvrtc, monkeypatch):
    runs = []
    for name in ("nvcc", "nvrtc"):
        kind = type(prepare(make_request("", backend=name)).compiler)
        monkeypatch.setattr(kind, "compile", lambda self, *job, original=kind.compile: (
            runs.append(self.toolkit.name) or original(self, *job)))
    with own_kernels(), pytest.raises(compiler.CompileError, match="typo"):
        compiler.compile("__global__ void k() { typo; }", no_extern_c=True, arch="sm_90")
    assert runs == ["nvrtc", "nvcc"]
