from __future__ import annotations

import os
import re
import subprocess
import sys
import time

import pytest

from pycuda._errors import InputError
from pycuda._jit import (
    cache,
    job,
    lean,
    listing,
    nvrtc as backend,
    nvrtc_options,
    options,
    pch,
    toolkit,
)


def compile(text, flags=(), **settings):
    return backend.compile(job.Job(text, None, options.parse(flags), "sm_90", "ptx", **settings),
                           toolkit.nvrtc(None, cache.Cache(None)), False)


def test_common_options_are_translated(nvrtc):
    output = compile("__global__ void k(float *x) { *x = A + B + sinf(*x); }", [
        "-O3", "-g", "-m64", "-ccbin", "g++", "-Xcompiler", "-fPIC,-Wall", "-lm", "-DA=1,B=2",
        "--use_fast_math", "-std=c++17", "--maxrregcount", "32", "-Xptxas", "-O2", "-lineinfo",
        "-Wno-deprecated-gpu-targets", "-Wno-deprecated-declarations", "--expt-relaxed-constexpr",
        "--fmad=false"])
    assert b"sin.approx" in output.data


@pytest.mark.parametrize("flags", [["-Xcompiler", "-funsigned-char"], ["--optix-ir"]])
def test_other_options_are_refused_by_name(flags):
    with pytest.raises(InputError, match=" ".join(flags)):
        nvrtc_options.translate(options.parse(flags))


def test_c_headers_stand_in(nvrtc):
    includes = "".join(f"#include <{name}>\n" for name in os.listdir(backend._C_HEADERS))
    output = compile(includes + """
        __global__ void k(std::uint8_t *x) {
            assert(x); printf("%f", std::sqrt(M_PI) + FLT_MAX + INFINITY + INT_MAX); }""")
    assert b"vprintf" in output.data and output.log == ""


def test_precompiled_header_is_never_stale(nvrtc, tmp_path):
    early, late = tmp_path / "early", tmp_path / "late"
    early.mkdir()
    late.mkdir()

    def value():
        output = compile(
            '#include "value.h"\ntemplate <int> __global__ void k(int *x) { *x = VALUE; }',
            [f"-I{early}", f"-I{late}"], expressions=("k<0>",))
        assert output.symbols == {"k<0>": "_Z1kILi0EEvPi"} and output.log == ""
        assert any(path.endswith("value.h") for path, _, _ in output.depends.files)
        return output.data

    for number, folder in [(1111, late), (2222, late), (3333, early)]:
        (folder / "value.h").write_text(f"#define VALUE {number}\n")
        time.sleep(0.011)
        assert b"%d" % number in value()
        assert "--use-pch" in list(pch._headers.values())[-1].options("")[0]
        assert b"%d" % number in value()


def test_headers_with_a_byte_order_mark(nvrtc, tmp_path):
    for name, text in [("a.h", '#include "b.h"'), ("b.h", '#include "c.h"'), ("c.h", "#define C")]:
        (tmp_path / name).write_text(text, encoding="utf-8" if name == "c.h" else "utf-8-sig")
    output = compile("#include <a.h>\nC __global__ void k() {}", [f"-I{tmp_path}"])
    assert {path for path, _, _ in output.depends.files} == set(map(str, tmp_path.iterdir()))


def test_headers_are_recorded_once_and_only_from_a_whole_list(tmp_path):
    calls = []
    headers = listing.Listing(str(tmp_path), lambda paths: calls.append(paths) or "record")
    path = tmp_path / "kernel.d"
    assert not headers.record_if_whole()
    path.write_text("/a.h\n /b.h\n/a.h\n")
    assert not headers.record_if_whole() and headers.depends() is None

    path.write_text("/a.h\n /b.h\n/a.h\n__nv_name_map\n")
    assert headers.record_if_whole() and calls == [["/a.h", "/b.h"]]
    assert headers.depends() == "record" and len(calls) == 1

    path.write_text("/a.h\n__nv_name_map\n/late.h\n")
    assert headers.depends() == "record" and calls[1] == ["/a.h", "/late.h"]


@pytest.mark.skipif(not os.path.isdir("/sys/kernel/mm/transparent_hugepage"),
                    reason="needs a kernel with huge pages")
def test_small_allocations_get_huge_pages_and_the_room_is_given_back():
    subprocess.run([sys.executable, "-c", """if True:
        import ctypes, re
        from pycuda._jit import heap

        def advised():
            areas = re.findall(r"(?ms)^(\\w+)-(\\w+) .*?^VmFlags:([^\\n]*)",
                               open("/proc/self/smaps").read())
            return [range(int(a, 16), int(b, 16)) for a, b, flags in areas if " hg" in flags]

        for _ in range(20):
            with heap.huge_pages():
                blocks = [bytearray(100_000) for _ in range(1000)]
                address = ctypes.addressof(ctypes.c_char.from_buffer(blocks[-1]))
                assert any(address in area for area in advised())
                del blocks
        assert sum(map(len, advised())) < 400 << 20"""], check=True)


def test_math_functions_promote_as_with_nvcc(nvrtc, run_nvcc):
    types = ["bool", "signed char", "short", "int", "unsigned", "long", "float", "double"]
    calls = [f"{name}(({a}) 1)" for name in ("sin", "sqrt", "fabs", "floor", "tanh") for a in types]
    calls += [f"{name}(({a}) 1, ({b}) 1)" for name in ("pow", "fmax", "fmod")
              for a in types for b in types if (name, a, b) != ("pow", "float", "int")]
    source = "#include <pycuda-complex.hpp>\n" + "".join(
        f"__global__ void k{n}(decltype({call})) {{}}\n" for n, call in enumerate(calls))
    theirs = run_nvcc(source, "k.ptx", "--ptx", f"-I{job.INCLUDE_DIR}").read_bytes()
    signatures = re.findall(rb"\.entry (\w+)", theirs)
    assert re.findall(rb"\.entry (\w+)", compile(source).data) == signatures
    assert len(signatures) == len(calls)


@pytest.mark.parametrize(("text", "fits"), [
    ("// a CUDA kernel\n/* with no\ntexture */ int x;", True),
    ("// a CUDA kernel\n#ifdef CUDART_VERSION\n#endif", False),
    ("c << <1, 1 >> > ();", False),
    ('auto a = "/*";\n#ifdef CUDART_VERSION\n#endif // */', False),
    ('auto a = R"(" /*)";\n#ifdef CUDART_VERSION\n#endif // */', False),
    ("char a = '\"', b[] = \"//\"; cudaError_t c;", False)])
def test_only_comments_do_not_count_against_minimal(text, fits):
    work = job.Job(text, None, options.parse([]), "sm_90", "ptx")
    assert (lean.MINIMAL in lean.for_nvrtc(work, text, [], (13, 0))) == fits


@pytest.mark.parametrize(("body", "flags"), [
    ("*x = sinf(*x)*warpSize; __syncthreads();", []),
    ("*x = __shfl_sync(~0u, __ldg(x), 0);", []),
    ("if (*x) k<<<1, 1>>>(x + 1);", ["-rdc=true"])])
def test_leaving_out_declarations_changes_no_code(nvrtc, body, flags):
    work = job.Job(f"__global__ void k(float *x) {{ {body} }}", None, options.parse(flags),
                   "sm_90", "cubin")
    found = toolkit.nvrtc(None, cache.Cache(None))
    assert backend.compile(work, found, False) == backend.compile(work, found, False, False)


@pytest.mark.parametrize(("text", "settings", "spared"), [
    ("// half as slow", {}, True),
    ("using T = half;", {}, False),
    ("#include <cuda_bf16.h>", {}, False),
    ("", {"expressions": ("k<__half>",)}, False),
    ("", {"flags": ["-DT=__nv_bfloat16"]}, False),
    ("", {"flags": ["-rdc=true"]}, False),
    ("", {"flags": ["-I/opt/project"]}, False),
    ("", {"headers": (("cuda/own.h", ""),)}, False)])
def test_cccl_has_half_types_wherever_they_may_be_used(nvrtc, text, settings, spared):
    output = compile(f"""#include <cuda/std/limits>
        {text}
        template <class> __global__ void k() {{}}""", **settings)
    assert any("cuda_fp16.h" in path for path, _, _ in output.depends.files) != spared


@pytest.mark.parametrize(("flags", "limit"), [([], 10), (["-D_CCCL_META_UNROLL_LIMIT=12"], 12)])
def test_cccl_unrolls_as_with_nvcc_unless_told(nvrtc, tmp_path, flags, limit):
    (tmp_path / "check.h").write_text(f'static_assert(_CCCL_META_UNROLL_LIMIT == {limit}, "");')
    assert compile("#include <cuda/std/tuple>\n#include <check.h>",
                   [f"-I{tmp_path}", *flags]).log == ""
