"""Linking without a GPU, with either compiler and its linker."""
from __future__ import annotations

import shutil
import subprocess

import pytest

from pycuda._jit.binary import elf, fatbin
from pycuda._jit.build.context import prepare
from pycuda._jit.build.request import make_request
from pycuda._jit.toolkit import describe
from pycuda.compiler import CompileError, LinkError, compile, list_kernels


CALLER = """
    namespace lib { __device__ float scale(float, int); }
    __global__ void apply(float *x) { *x = lib::scale(*x, 2); }"""
CALLEE = """
    namespace lib { __device__ float scale(float x, int n) { return x*n; } }
    __global__ void spare() {}"""
BOTH = {"apply(float*)", "spare()"}
NESTED = "__global__ void c() {} __global__ void p() { c<<<1, 1>>>(); }"
KINDS = {"cubin": ["--cubin"], "ptx": ["--ptx"], "fatbin": ["--fatbin"], "o": ["-c"],
         "a": ["--lib"], "ltoir": ["--ltoir", "-dlto"]}


def link(sources, **settings):
    return set(list_kernels(compile(sources, **{"arch": "sm_90", "link": True, **settings})))


def toolkit_of(backend):
    return prepare(make_request("", backend=backend)).compiler.toolkit


@pytest.fixture
def built(run_nvcc, backend):
    """Build an input with nvcc, for a linker that is no older."""
    if toolkit_of(backend).version[0] < toolkit_of("nvcc").version[0]:
        pytest.skip("NVRTC is a major version behind nvcc")
    return lambda source, name, *flags, **settings: run_nvcc(
        source, name, "-rdc=true", *KINDS[name.rpartition(".")[2]], *flags, **settings)


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_of_input(built, kind):
    callee, caller = built(CALLEE, f"my callee.{kind}"), built(CALLER, f"caller.{kind}")
    for lto in (False, True):
        assert link([CALLER, callee], lto=lto) == BOTH
        assert link([caller.read_bytes(), CALLEE], lto=lto) == BOTH
    assert link([caller, callee], arch=None) == BOTH


@pytest.mark.parametrize("lto", [False, True])
def test_runtime_is_added_only_when_needed(built, lto):
    assert len(compile([CALLER, CALLEE], arch="sm_90", lto=lto)) < 50_000
    assert link(NESTED, lto=lto) == link(built(NESTED, "nested.o"), lto=lto) == {"c()", "p()"}


def test_runtime_counts_only_where_it_is_used(backend, tmp_path, monkeypatch):
    copy = tmp_path / "runtime.a"
    shutil.copy(describe.device_runtime(toolkit_of(backend), make_request("").settings), copy)
    monkeypatch.setattr(describe, "device_runtime", lambda *_: str(copy))
    assert link(NESTED) == {"c()", "p()"}

    copy.write_bytes(b"")
    assert link("__global__ void k() {}  // not k<<<1, 1>>>()") == {"k()"}
    with pytest.raises(CompileError, match="cudadevrt cannot be used"):
        link(NESTED)


def test_libraries(built, tmp_path):
    built(CALLEE, "libscale.a")
    assert link(CALLER, link=False, libraries=["scale"], library_dirs=[tmp_path]) == BOTH
    assert link([CALLER], link=False, options=[f"-L{tmp_path}", "-lm,scale,cudart_static"]) == BOTH
    with pytest.raises(LinkError, match=r"libabsent\.a was not found"):
        link(CALLEE, libraries=["absent"])
    with pytest.raises(LinkError, match=r"(?s)lib::scale.*-labsent"):
        link(CALLER, options=["-labsent"])


@pytest.mark.skipif(not (shutil.which("cc") and shutil.which("ar")), reason="needs cc and ar")
def test_host_library(backend, tmp_path):
    (tmp_path / "host.c").write_text("int LAPACKE_dgesv(void) { return 0; }")
    subprocess.run(["cc", "-c", "host.c"], cwd=tmp_path, check=True)
    subprocess.run(["ar", "rcs", "liblapacke.a", "host.o"], cwd=tmp_path, check=True)
    with pytest.raises(CompileError, match=r"liblapacke\.a.*cannot call a host library"):
        link(CALLEE, libraries=["lapacke"], library_dirs=[tmp_path])


@pytest.mark.parametrize("lto", [False, True])
@pytest.mark.parametrize(("sources", "message"), [
    ([CALLER], r"lib::scale\(float, int\) is used by kernel.cu.*include_dirs"),
    (["", "extern __device__ int v; __global__ void k() { v++; }"], "v is used by input 2"),
    ([CALLER, CALLEE, CALLEE + " "], r"scale\(float, int\) is defined in both input 2 and input 3"),
    ([CALLER, 'extern "C" __device__ float scale(float x, int) { return x; }'],
     'used by input 1.*extern "C" or without'),
], ids=["missing", "variable", "duplicate", "linkage"])
def test_symbol_errors(backend, sources, message, lto):
    with pytest.raises(LinkError, match=f"(?s){message}"):
        link(sources, lto=lto)


def test_symbol_errors_in_opaque_inputs(built):
    with pytest.raises(LinkError, match=r"lib::scale\(float, int\) is used by \S*caller\.o"):
        link(built(CALLER, "caller.o"))
    with pytest.raises(LinkError, match=r"is defined in both \S*first\.o and \S*second\.o"):
        link([built(CALLEE, "first.o"), built(CALLEE, "second.o")])


def test_register_cap(backend):
    heavy = """__device__ void heavy(double *p) { double v[40];
        _Pragma("unroll") for (int i = 0; i < 40; ++i) v[i] = ((volatile double *) p)[i];
        _Pragma("unroll") for (int i = 0; i < 40; ++i) ((volatile double *) p)[i] = v[39 - i]; }"""
    with pytest.raises(LinkError, match=r"k\(double\*\) may use 32 registers.*heavy\(double\*\)"):
        link([heavy, """__device__ void heavy(double *);
            __global__ void __launch_bounds__(1024, 2) k(double *p) { heavy(p); }"""])


def test_wrong_architecture_and_finished_image(built):
    for name in ("old.cubin", "new.o"):
        arch = "sm_80" if name == "old.cubin" else "sm_100"
        with pytest.raises(LinkError, match=f"{name} is for the architecture {arch}"):
            link([CALLER, built(CALLEE, name, arch=arch)])
    with pytest.raises(LinkError, match="input 2 is a finished image"):
        link([CALLER, compile(CALLEE, arch="sm_90")])


@pytest.mark.parametrize("kind", KINDS)
def test_truncated_input_is_named(built, kind):
    whole = built(CALLEE, f"callee.{kind}").read_bytes()
    with pytest.raises(CompileError, match=r"input 2 (cannot be used|is damaged)"):
        link([CALLER, whole[:-20 if kind == "ptx" else len(whole) // 2]])


def test_input_from_a_newer_toolkit(backend):
    ptx = compile(CALLEE, arch="compute_90", relocatable=True)
    head, _, rest = ptx.partition(b".version ")
    with pytest.raises(LinkError, match=r"\(CUDA 1\d\.\d\) is older than input 2 \(CUDA 44\.0\)"):
        link([CALLER, head + b".version 40.0" + rest[3:]])


@pytest.mark.parametrize("settings", [{}, {"lto": True}])
def test_one_fatbin_for_several_gpus(backend, settings):
    archs = ["sm_80", "sm_90a", "compute_100"]
    image = compile([CALLER, CALLEE], arch=archs, target="fatbin", **settings)
    assert [str(entry.arch) for entry in fatbin.read(image)] == ["sm_80", "sm_90a", "sm_100"]
    assert set(list_kernels(image)) == BOTH

    unit = compile(CALLEE, arch=archs, target="fatbin", relocatable=True, **settings)
    for arch in ("sm_80", "sm_120"):
        assert link([CALLER, unit], arch=arch, **settings) == BOTH


def test_debugging_turns_lto_off(backend):
    with pytest.warns(UserWarning, match="-G turns"):
        assert b".debug_info" in compile([CALLER, CALLEE], arch="sm_90", lto=True, options=["-G"])


@pytest.mark.parametrize("lto", [False, True])
def test_line_information_survives(backend, tmp_path, lto):
    (tmp_path / "second_unit.cu").write_text(CALLEE)
    image = compile([CALLER, tmp_path / "second_unit.cu"], arch="sm_90", options=["-lineinfo"],
                    lto=lto)
    assert b".debug_line" in image and b"second_unit.cu" in image


def test_library_in_a_wheel(built, tmp_path, monkeypatch):
    (tmp_path / "nvidia" / "scale" / "lib").mkdir(parents=True)
    built(CALLEE, "nvidia/scale/lib/libscale.a")
    monkeypatch.syspath_prepend(tmp_path)
    assert link(CALLER, libraries=["scale"]) == BOTH


def test_advice_leads_to_device_libraries(backend):
    with pytest.raises(LinkError, match=r"(?s)dgesv_.*cuSolverDx.*'Device Libraries'"):
        link('extern "C" __device__ void dgesv_(); __global__ void k() { dgesv_(); }')


@pytest.mark.parametrize("header", ["Absent/Dense", "cuda_utils.h", "curanddx.hpp"])
def test_missing_header_of_a_library(backend, header):
    with pytest.raises(CompileError, match="include_dirs") as caught:
        link(f"#include <{header}>")
    assert "backend=" not in caught.value.msg


def test_bitcode_is_named(tmp_path):
    (tmp_path / "library.bc").write_bytes(b"BC\xc0\xde" + bytes(64))
    for given in (tmp_path / "library.bc", (tmp_path / "library.bc").read_bytes()):
        with pytest.raises(CompileError, match="is LLVM bitcode"):
            link([CALLER, given])


def test_floating_point_options_reach_lto(built):
    source = "__global__ void k(float *x) { x[0] = x[1]*x[2] + x[3]; }"

    def code(*options, inputs=()):
        image = compile([source, *inputs], arch="sm_90", lto=True, link=True, options=options)
        return elf.Elf(image).contents(".text._Z1kPf")

    assert len({code(), code("-fmad=false"), code("-ftz=true")}) == 3
    theirs = built(CALLEE, "callee.o", "-dlto", "-ftz=true")
    assert code("-ftz=true", inputs=[theirs]) == code("-ftz=true")


def test_library_option_alone_links_but_breaks_nothing(built, tmp_path):
    built(CALLEE, "libscale.a")
    built(CALLEE, "libnewer.a", arch="sm_100")
    options = [f"-L{tmp_path}", "-lscale"]
    assert link(CALLER, link=False, no_extern_c=True, options=options) == BOTH
    assert link(CALLEE, link=False, options=[*options, "-lnewer"]) == {"spare"}
