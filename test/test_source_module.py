"""SourceModule on a GPU, with either compiler."""
from __future__ import annotations

import gc
import shutil
import subprocess
import sys
import weakref

import numpy as np
import pytest

from pycuda import compiler
from pycuda._jit.build.context import prepare
from pycuda._jit.build.request import make_request
from pycuda.compiler import SourceModule, compile


pytestmark = pytest.mark.usefixtures("backend")

NESTED = """
    __global__ void child(int *x) { x[threadIdx.x] *= 3; }
    __global__ void tail(int *x) { x[threadIdx.x] += 1; }
    __global__ void k(int *x) {
        if (threadIdx.x) return;
        child<<<1, 4>>>(x);
        tail<<<1, 4, 0, cudaStreamTailLaunch>>>(x); }"""
CALLER = "__device__ int f(int); __global__ void k(int *x) { x[threadIdx.x] = f(x[threadIdx.x]); }"
CALLEE = "__device__ int f(int x) { return 3*x + 1; }"
EXPECTED = [1, 4, 7, 10]
ARCH = "__global__ void k(int *x) {\n#ifdef __CUDA_ARCH__\n*x = __CUDA_ARCH__ / 10;\n#endif\n}"
TEMPLATE = """
    template <int N, class T = int> __global__ void add(T *x) { x[threadIdx.x] += N; }
    __device__ int offset;
    template <int N> __global__ void shared(int *x) { x[threadIdx.x] += N + offset; }"""


@pytest.fixture
def run(gpu):
    def launch(module, name="k"):
        x = np.arange(4, dtype=np.int32)
        module.get_function(name)(gpu.InOut(x), block=(4, 1, 1))
        return x.tolist()
    return launch


@pytest.fixture
def number(gpu):
    major, minor = gpu.Context.get_device().compute_capability()
    return 10*major + minor


@pytest.fixture
def runs_sm_75(number):
    """For tests that load code for the oldest architecture that CUDA 13 knows."""
    if number < 75:
        pytest.skip("needs compute capability 7.5")


@pytest.mark.parametrize("settings", [
    {"relocatable": True}, {"lto": True}, {"options": ["-dc"]}, {"options": ["-dlto"]},
    {"options": ["-rdc", "true", "-lcudadevrt", "-G"]}, {"relocatable": True, "arch": "compute_75"},
    {"relocatable": True, "arch": "sm_75"}, {"lto": True, "arch": "compute_75"},
    {"relocatable": True, "arch": "native"}, {"relocatable": True, "arch": "all"},
    {"relocatable": True, "arch": ["sm_75", "compute_75"]}], ids=str)
def test_nested_launch(run, settings, runs_sm_75):
    for _ in ("cold", "warm"):
        module = SourceModule(NESTED, **settings)
        assert run(module) == EXPECTED
        assert {name.partition("(")[0] for name in module.kernels} == {"child", "tail", "k"}


def test_architectures(run, number, monkeypatch, runs_sm_75):
    for settings in [{"arch": "sm_75"}, {"arch": "compute_75"},
                     {"arch": "compute_75", "code": f"sm_{number}"},
                     {"arch": "compute_75", "options": ["-maxrregcount=32"]},
                     {"arch": "compute_75", "options": ["-Xptxas", "-O1"]}]:
        assert run(SourceModule(ARCH, **settings))[0] == 75, settings
    assert run(SourceModule(ARCH, arch="all-major"))[0] // 10 == number // 10
    if number == 90:
        for arch in ("sm_90a", "compute_90a"):
            assert run(SourceModule([CALLER, CALLEE], arch=arch)) == EXPECTED
    monkeypatch.setenv("PYCUDA_ARCH", "compute_75")
    assert run(SourceModule(ARCH))[0] == 75


@pytest.mark.parametrize("kind", ["sm", "compute"])
@pytest.mark.parametrize("relocatable", [False, True])
def test_architecture_above_the_gpu(gpu, number, kind, relocatable):
    newest = prepare(make_request("")).compiler.toolkit.archs[-1]
    if newest // 10 <= number // 10:
        pytest.skip("needs a compiler that knows a later GPU")
    with pytest.warns(UserWarning, match="higher than"), pytest.raises(
            gpu.Error, match=rf"this GPU \(sm_{number}\) cannot run"):
        SourceModule(ARCH, arch=f"{kind}_{newest}", relocatable=relocatable)


def test_compiler_that_does_not_know_the_gpu(run, wrap_nvcc, runs_sm_75):
    nvcc = wrap_nvcc('[ "$1" = --list-gpu-arch ] && echo compute_75 && exit')
    assert run(SourceModule(ARCH, nvcc=nvcc, backend="nvcc"))[0] == 75
    assert run(SourceModule(NESTED, nvcc=nvcc, backend="nvcc", relocatable=True)) == EXPECTED


@pytest.mark.parametrize("lto", [False, True])
def test_every_kind_of_input_in_one_call(run, run_nvcc, number, lto):
    kinds = {"cubin": ["--cubin"], "ptx": ["--ptx"], "fatbin": ["--fatbin"], "o": ["-c"],
             "a": ["--lib"], "ltoir": ["--ltoir", "-dlto"]}
    files = [run_nvcc(f"__device__ int f{n}(int x) {{ return x + {10**n}; }}", f"f{n}.{kind}",
                      "-rdc=true", *flags, arch=f"sm_{number}")
             for n, (kind, flags) in enumerate(kinds.items())]
    source = """__device__ int f0(int), f1(int), f2(int), f3(int), f4(int), f5(int);
        __global__ void k(int *x) { x[threadIdx.x] = f0(f1(f2(f3(f4(f5(x[threadIdx.x])))))); }"""
    for inputs in (files, [file.read_bytes() for file in files]):
        assert run(SourceModule([source, *inputs], lto=lto))[1] == 111112


@pytest.mark.parametrize("lto", [False, True])
def test_pointers_virtuals_and_variables_across_units(gpu, run, lto):
    module = SourceModule(["""#include "shape.h"
        __global__ void k(int *x) { Square s; Shape *volatile p = &s;
            x[threadIdx.x] = p->area(x[threadIdx.x]) + hook(ns::bias); atomicAdd(&calls, 1); }
        """, """#include "shape.h"
        namespace ns { __constant__ int bias; }
        __device__ int calls, host_only = 77;
        static __device__ int negate(int x) { return -x; }
        __device__ int (*hook)(int) = negate;
        __device__ int Square::area(int x) { return x*x; }"""], lto=lto, headers={"shape.h": """
        struct Shape { __device__ virtual int area(int) = 0; };
        struct Square : Shape { __device__ int area(int) override; };
        namespace ns { extern __constant__ int bias; }
        extern __device__ int calls, (*hook)(int);"""})
    gpu.memcpy_htod(module.get_global("ns::bias")[0], np.array([5], np.int32))
    assert run(module) == [-5, -4, -1, 4]
    assert module.get_global("bias") == module.get_global("ns::bias")
    for name, value in [("calls", 4), ("host_only", 77)]:
        assert gpu.from_device(module.get_global(name)[0], 1, np.int32)[0] == value


def test_names(gpu, run):
    module = SourceModule("""
        namespace a { __global__ void k(int *x) { x[0] = 1; } }
        namespace b { __global__ void k(int *x) { x[0] = 2; } }
        namespace { __global__ void hidden(int *x) { x[0] = 3; } }
        static __global__ void local(int *x) { x[0] = 4; }
        __global__ void over(int *x) { x[0] = 5; }
        __global__ void over(float *x) {}""", relocatable=True,
                          name_expressions=["hidden", "local"])
    for value, name in enumerate(["a::k", "_ZN1b1kEPi", "hidden", "local", "over(int *)"], 1):
        assert run(module, name)[0] == value
    for name, message in [("k", "(?s)several.*b::k"), ("oevr", r"over\(int\*\)"), ("a::x", "a::k")]:
        with pytest.raises(gpu.LogicError, match=message):
            module.get_function(name)
    with pytest.raises(TypeError):
        module.kernels["x"] = "y"

    wrapped = SourceModule("namespace a { __global__ void k(int *x) { x[0] = 9; } }")
    assert [run(wrapped, name)[0] for name in ("k", "a::k", "a::k(int*)")] == [9]*3


@pytest.mark.parametrize(
    "settings", [{}, {"relocatable": True}, {"lto": True}, {"arch": "compute_75"}], ids=str)
def test_instances(gpu, run, settings, runs_sm_75):
    module = SourceModule(TEMPLATE, name_expressions=["shared<2*2>"], **settings)
    before = module.image, dict(module.kernels)
    gpu.memcpy_htod(module.get_global("offset")[0], np.array([100], np.int32))
    assert [run(module, name)[0] for name in ("shared<2*2>", "shared<4>", "shared<1+3>")] == [104]*3
    assert [run(module, name)[0] for name in ("add<7>", "add<7, int>", "add<-1>")] == [7, 7, -1]
    assert (module.image, dict(module.kernels)) == before
    assert run(module, "shared<5>")[0] == 105
    for name, message in [("add<1, typo>", "typo"), ("add", "add<"),
                          ("add<1>; int x", "not the C")]:
        with pytest.raises(gpu.LogicError, match=message):
            module.get_function(name)


def test_instance_after_an_edit_is_of_the_modules_source(run, tmp_path):
    (tmp_path / "t.cu").write_text(TEMPLATE)
    module = SourceModule(tmp_path / "t.cu")
    assert run(module, "add<1>")[0] == 1
    (tmp_path / "t.cu").write_text(TEMPLATE.replace("+=", "-="))
    assert run(module, "add<2>")[0] == 2


def test_instance_belongs_to_the_modules_context(gpu, run):
    module = SourceModule(TEMPLATE)
    other = gpu.Device(0).make_context()
    module.get_function("add<3>")
    assert gpu.Context.get_current() == other
    other.detach()
    assert run(module, "add<3>")[0] == 3


def test_shipping(gpu, run, number, monkeypatch, runs_sm_75):
    archs = ["sm_75", f"sm_{number}", "compute_75"]
    images = [
        compile([CALLER, CALLEE], arch=archs, target="fatbin"),
        compile([CALLER, CALLEE], arch=archs, target="fatbin", lto=True),
        compile(CALLER + CALLEE, arch=archs, target="fatbin", relocatable=True),
        compile([CALLER + CALLEE], arch=["sm_75", "compute_75"], target="fatbin"),
        compile([CALLER + CALLEE], arch="sm_75", target="fatbin"),
        compile(NESTED, arch=archs, target="fatbin", link=True),
        SourceModule(NESTED, relocatable=True).image]
    instances = compile(TEMPLATE, arch=archs, target="fatbin", name_expressions=["add<2*64>"])

    monkeypatch.setattr("pycuda._jit.toolkit.locate.find_nvcc", lambda *_: None)
    monkeypatch.setattr("pycuda._jit.toolkit.locate.all_library_dirs", lambda _: [])
    assert [run(SourceModule(image)) for image in images] == [EXPECTED]*len(images)
    assert run(gpu.module_from_buffer(images[-1]), "_Z1kPi") == EXPECTED
    assert run(SourceModule(instances), "add<128, int>")[0] == 128
    with pytest.raises(gpu.LogicError, match="add<128, int>"):
        SourceModule(instances).get_function("add<2*64>")


def test_log_after_a_hit(gpu):
    for _ in ("cold", "warm"):
        with pytest.warns(UserWarning, match="succeeded, but said"):
            assert "unused" in SourceModule("__global__ void k() { int unused; }").log


def test_printf_in_a_second_unit(gpu, run, capfd):
    import ctypes

    run(SourceModule(
        [CALLER, '#include <stdio.h>\n__device__ int f(int x) { return printf("<%d>", x); }']))
    gpu.Context.synchronize()
    ctypes.CDLL(None).fflush(None)
    assert "<3>" in capfd.readouterr().out


@pytest.mark.skipif(not shutil.which("compute-sanitizer"), reason="needs compute-sanitizer")
@pytest.mark.parametrize("settings", [
    {"options": ["-lineinfo"]}, {"options": ["-G"]}, {"options": ["-lineinfo"], "lto": True},
    {"options": ["-lineinfo"], "arch": "compute_75"}], ids=str)
def test_sanitizer_names_the_line(gpu, tmp_path, settings, runs_sm_75):
    (tmp_path / "second.cu").write_text(
        "__device__ int f(int x) {\n\n  return *(int *) (8L*x + 8);\n}")
    done = subprocess.run(["compute-sanitizer", sys.executable, "-c", f"""if 1:
        import pathlib, pycuda.autoinit, pycuda.compiler, pycuda.driver
        module = pycuda.compiler.SourceModule([{CALLER!r}, pathlib.Path("second.cu")], **{settings})
        module.get_function("k")(pycuda.driver.mem_alloc(4), block=(1, 1, 1))
        pycuda.autoinit.context.synchronize()"""], cwd=tmp_path, capture_output=True, text=True,
                          check=False)
    assert "second.cu:3" in done.stdout, done.stdout + done.stderr


def test_bare_cuda_module(gpu, run):
    module = compiler.CudaModule()
    module.module = gpu.module_from_buffer(compile(f"__device__ int v; {CALLEE} {CALLER}"))
    module._bind_module()
    assert run(module) == EXPECTED and module.get_global("v")[1] == 4


def test_module_is_freed_without_the_collector(run):
    gc.disable()
    try:
        module = SourceModule(TEMPLATE)
        assert run(module, "add<1>")[0] == 1
        reference = weakref.ref(module.module)
        del module
        assert reference() is None
    finally:
        gc.enable()


def test_static_twins_are_ambiguous(gpu):
    module = SourceModule([f"static __device__ int v; __global__ void k{n}() {{ v++; }}"
                           for n in range(2)])
    with pytest.raises(gpu.LogicError, match="fits several"):
        module.get_global("v")
