"""How often the compiler runs, and which run counts."""
from __future__ import annotations

import pytest

from pycuda._jit.build.context import prepare
from pycuda._jit.build.request import make_request
from pycuda.compiler import CompileError, compile, list_kernels


@pytest.fixture
def runs(backend, monkeypatch):
    found, compiler = [], type(prepare(make_request("")).compiler)
    original = compiler.compile
    monkeypatch.setattr(
        compiler, "compile", lambda self, *job: found.append(job) or original(self, *job))
    return found


@pytest.mark.parametrize("source", [
    "__global__ void k() { linkage = 1; }",
    "__global__ void k() { int a }",
    "#include <stdio.h>\n__global__ void k() { typo(); }",
    "#include <absent.h>",
    "__global__ void k(int) {} __global__ void k(float) { typo; }",
    "template <int> __global__ void k() {}\n__global__ void j() { typo; }",
    "#include <cuda_fp16.h>\n__global__ void k() { typo; }"])
@pytest.mark.parametrize("settings", [{}, {"lto": True, "link": True}], ids=["plain", "linked"])
def test_typo_costs_one_run_each_for_the_shortcuts_and_the_wrapper(runs, source, settings):
    with pytest.raises(CompileError) as caught:
        compile(source, arch="sm_90", **settings)
    assert len(runs) <= 2 + (not settings) and '"C" linkage' not in str(caught.value)


@pytest.mark.parametrize(("source", "kernels", "most"), [
    ("__global__ void k() {}", {"k"}, 1),
    ("template <int> struct S; __global__ void k() {}", {"k()"}, 1),
    ("__global__ void k(int) {} __global__ void k(float) {}", {"k(int)", "k(float)"}, 2),
    ('} template <int> struct S; extern "C" { __global__ void k() {}', {"k"}, 1)])
def test_valid_source(runs, source, kernels, most):
    assert set(list_kernels(compile(source, arch="sm_90"))) == kernels and len(runs) <= most
