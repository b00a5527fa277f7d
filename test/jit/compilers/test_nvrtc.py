"""NVRTC takes the options and the device code that nvcc takes, or says to use nvcc."""
from __future__ import annotations

import re
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

from pycuda import compiler
from pycuda._jit.build.context import prepare
from pycuda._jit.build.request import make_request
from pycuda._jit.compilers.nvrtc import listing, overlay
from pycuda.compiler import CompileError, list_kernels


pytestmark = [pytest.mark.usefixtures("nvrtc"), pytest.mark.filterwarnings("error::UserWarning")]
needs_links = pytest.mark.skipif(sys.platform == "win32", reason="needs symbolic links")

STORE_V = '\nextern "C" __global__ void k(int *x) { *x = 77000 + V; }\n'


def compile(text, **settings):
    return compiler.compile(text, **{"arch": "sm_90", "backend": "nvrtc", **settings})


def value(text, **settings):
    """Return the value of V, which is below 100, after *text*."""
    ptx = compile(text + STORE_V, target="ptx", no_extern_c=True, **settings)
    return int(re.search(rb"\b770(\d\d)\b", ptx)[1])


def toolkit():
    return prepare(make_request("", backend="nvrtc")).compiler.toolkit


@pytest.fixture
def compiles(monkeypatch):
    """The options of each call of NVRTC."""
    from pycuda._jit.toolkit.libnvrtc import Library

    calls, original = [], Library.compile

    def record(self, text, name, options, *rest):
        calls.append(options)
        return original(self, text, name, options, *rest)

    monkeypatch.setattr(Library, "compile", record)
    return calls


# {{{ options

def test_common_options_are_translated():
    assert b"sin.approx" in compile(
        "__global__ void k(float *x) { *x = A + B + sinf(*x); }", target="ptx", options=[
            "-O3", "-g", "-m64", "-ccbin", "g++", "-Xcompiler", "-fPIC,-Wall", "-lm", "-DA=1,B=2",
            "--use_fast_math", "-std=c++17", "--maxrregcount", "32", "-Xptxas", "-O2", "-lineinfo",
            "-Wno-deprecated-gpu-targets", "-Wno-deprecated-declarations", "--fmad=false",
            "-Xcompiler", "/MD /EHsc /O2 /W3 /wd4819 /nologo /utf-8 -bigobj /Zc:__cplusplus"])


@pytest.mark.parametrize("option", ["--minimal", "--no-source-include", "-default-device",
                                    "--builtin-move-forward=false", "--device-int128"])
def test_own_options_pass_through(option, compiles):
    assert value("#define V 1", options=[option]) == 1
    assert option in compiles[-1]


@pytest.mark.parametrize("options", [
    ["-Xcompiler", "-funsigned-char"], ["-Xcompiler", "/J"], ["-Xcompiler", "/Zp1"], ["--optix-ir"],
    ["--pch"], ["--no-such-option"], ["-Xcudafe", "--preinclude=h.h"], ["-Xcudafe", "-Iheaders"]])
def test_other_options_are_refused_by_name(options):
    with pytest.raises(ValueError, match=" ".join(options)):
        compile("", options=options)


@pytest.mark.skipif(sys.platform == "win32", reason="has another shell")
@pytest.mark.parametrize(("spelled", "meant"), [
    (r"a\n", "an"), (r"a\\n", "a\n"), (8*"\\" + "n", r"\n"), (r"a\\$b", "a$b"), (r"a\,b", "a,b"),
    (r'a\\\"b', 'a"b')])
def test_backslashes_in_a_macro_are_read_as_by_nvcc(backend, spelled, meant):
    ptx = compile("__device__ char text[] = TEXT;", options=[f'-DTEXT="{spelled}"'], target="ptx",
                  backend=backend)
    assert "{" + ", ".join(map(str, meant.encode())) + "}" in ptx.decode()


def test_entries_option(backend):
    image = compile("__global__ void a() {} __global__ void b() {} __global__ void c() {}",
                    options=["-e", "a,c"], backend=backend)
    assert set(list_kernels(image)) == {"a", "c"}


def test_warnings_as_errors(backend):
    with pytest.raises(CompileError, match="never referenced"):
        compile("__global__ void k() { int unused; }", options=["-Werror", "all-warnings"],
                backend=backend)


def test_old_gpu_gives_no_warning():
    assert compile("__global__ void k() {}", arch=f"sm_{toolkit().archs[0]}")

# }}}


# {{{ what nvcc takes

@pytest.mark.parametrize(("text", "options", "expected"), [
    ("#define V uint(M_PI) + (NAN != NAN)", [], 4),
    ("#define V (INT_MAX > 0) + sizeof(int32_t)", [], 5),
    ("#ifdef M_SQRT2\n#define V 1\n#else\n#define V 2\n#endif", [], 1),
    ("#ifndef M_E\n#define M_E 2.7f\n#endif\n#define V sizeof(M_E)", [], 8),
    ("#define V sizeof(fmax(1.f, 2))", [], 8),
    ("#define V sizeof(sqrt(4)) + sizeof(ldexp(1, 2))", [], 16),
    ("#define V sizeof(std::sqrt(4))", [], 8),
    ("#define V std::is_signed<int>::value", [], 1),
    ("typedef unsigned long uint64_t;\n#define V uint(sizeof(uint64_t)/sizeof(long))", [], 1),
    (("#include <utility>\nusing namespace std;\n"
      "#define V [](pair<int, int> p) { return move(p).second; }({1, 2})"),
     ["--expt-relaxed-constexpr"], 2),
    ("#include <type_traits>\n#define V std::rank<int[1][1]>::value", ["-std=c++11"], 2),
    ("#include <concepts>\n#define V std::integral<int>", ["-std=c++20"], 1),
    ("#include <cuda.h>\n#define V (CUDA_VERSION > 0) + sizeof(CUdeviceptr)", [], 9),
    ("constexpr int f(int n) { return 2*n; }\nenum { V = f(3) };", [], 6),
    ("constexpr int f(int n) { return 2*n; }\n#define V f(4)", ["--expt-relaxed-constexpr"], 8)])
def test_same_meaning(backend, text, options, expected):
    if sys.platform == "win32" and backend == "nvcc":
        pytest.skip("MSVC's library has fewer names")
    assert value(text, options=options, backend=backend) == expected


def test_header_that_tests_for_a_name_of_math_h(tmp_path):
    (tmp_path / "h.h").write_text("#ifndef M_LN2\n#define M_LN2 0.69f\n#endif\n")
    assert value("#include <h.h>\n#define V sizeof(M_LN2)", include_dirs=[tmp_path]) == 8


@pytest.mark.parametrize("text", [
    "typedef unsigned short uint;\n#define V sizeof(uint)",
    "struct ulong { short a; };\n#define V sizeof(ulong)",
    "constexpr float M_PI = 2;\n#define V M_PI",
    "enum { NAN = 2 };\n#define V NAN",
    "#define INFINITY 2\n#define V uint(INFINITY)",
    "#define M_PI 2\n#include <math.h>\n#define V M_PI*int(M_SQRT2)",
    "__device__ int ushort(int n) { return n; }\n#define V ushort(2)",
    "template <class T> __device__ T hypot(T a, T b) { return a + b; }\n#define V hypot(1, 1)",
    "namespace std { typedef short byte; }\n#define V uint(sizeof(std::byte))",
    "enum { EOF = 2 };\ntypedef short time_t;\n#define V EOF",
    "#define isnan(x) 2\n#include <cmath>\n#define V isnan(1.f)",
    "#define fpclassify(x) 1\n#define signbit(x) 2\n#include <cmath>\n#define V signbit(1.f)",
    "#define INT_MAX 2\n#include <limits.h>\n#define V INT_MAX"])
def test_source_may_define_such_a_name_itself(text):
    assert value(text) == 2


def test_small_kernel_takes_one_compile_and_no_list_of_headers(compiles):
    assert value("#define V 1") == 1
    assert len(compiles) == 1 and not any("-Xcudafe=-H" in option for option in compiles[0])


@pytest.mark.parametrize(("text", "most"), [
    ("#define V uint(sqrt(M_PI)) + typo", 2), ("uint typo 1;\n#define V 1", 2),
    ("const float a = M_PI typo;\n#define V 1", 4)])
def test_typo_is_reported_soon_and_alone(compiles, text, most):
    with pytest.raises(CompileError, match="typo") as caught:
        value(text)
    assert len(compiles) <= most and '"M_PI" is undefined' not in caught.value.stderr


def test_curand():
    if not any(Path(folder, "curand_kernel.h").exists() for folder in toolkit().include_dirs):
        with pytest.raises(CompileError, match="nvidia-curand"):
            compile("#include <curand_kernel.h>")
        return
    assert list(list_kernels(compile("""
        #include <curand_kernel.h>
        extern "C" __global__ void draw(float *x)
        {
            curandState state;
            curand_init(5, threadIdx.x, 0, &state);
            x[threadIdx.x] = curand_uniform(&state) + curand_normal(&state);
        }"""))) == ["draw"]


@needs_links
@pytest.mark.parametrize("header", ["<cute/tensor.hpp>", '"cute/layout.hpp"'])
def test_cute(header):
    package = find_spec("cutlass_library") or pytest.skip("needs nvidia-cutlass")
    folder = Path(package.origin).parent / "source" / "include"
    assert value(f"#include {header}\nusing namespace cute;\n"
                 "#define V make_layout(make_shape(Int<4>{}, 8))(1, 2)", include_dirs=[folder]) == 9


@pytest.mark.parametrize("text", [
    "__global__ void k() {} int main() { k<<<1, 1>>>(); return cudaDeviceSynchronize(); }",
    "#include <cuda.h>\n__global__ void k() {} int main() { k<<<1, 1>>>(); }",
    "__host__ int f() { return 1; }",
    "#include <vector>",
    "#include <thrust/sort.h>",
    "#include <cub/cub.cuh>"])
def test_host_code_points_to_nvcc(text):
    with pytest.raises(CompileError) as caught:
        compile(text, no_extern_c=True)
    assert "backend='nvcc'" in caught.value.msg
    assert "LAPACKE" not in caught.value.msg and "TailLaunch" not in caught.value.msg

# }}}


# {{{ headers on disk

@needs_links
@pytest.mark.parametrize("spelling", ["<a.h>", '"{}/a.h"', '"{}/plain.h"'])
def test_headers_with_a_byte_order_mark(tmp_path, spelling):
    (tmp_path / "plain.h").write_text('#include "a.h"')
    (tmp_path / "a.h").write_text('#include "b.h"', encoding="utf-8-sig")
    (tmp_path / "b.h").write_text(f'#include "{tmp_path}/c.h"', encoding="utf-8-sig")
    for number in (1, 2):
        (tmp_path / "c.h").write_text(f"#define V {number}", encoding="utf-8-sig")
        assert value(f"#include {spelling.format(tmp_path)}", include_dirs=[tmp_path]) == number


CR_TEXT = '// A comment\r#include "b.h"\r#define A 1 + \\\r 1\r'


@needs_links
@pytest.mark.parametrize("place", ["source", "file", "header", "forced", "in memory"])
def test_lines_that_end_in_carriage_returns(backend, tmp_path, place):
    (tmp_path / "a.h").write_bytes(CR_TEXT.encode())
    (tmp_path / "k.cu").write_bytes(f"{CR_TEXT}#define V A*B{STORE_V}".replace("\n", "\r").encode())
    text = {"source": CR_TEXT, "forced": ""}.get(place, "#include <a.h>\n")
    source = text + "#ifdef B\n#define V A*B\n#else\n#define V 0\n#endif" + STORE_V
    for number in (3, 4):
        (tmp_path / "b.h").write_bytes(b"// Another\r#define B %d\r" % number)
        ptx = compile(tmp_path / "k.cu" if place == "file" else source, target="ptx",
                      backend=backend, include_dirs=[tmp_path],
                      options=["-include", str(tmp_path / "a.h")]*(place == "forced"),
                      headers={"a.h": CR_TEXT} if place == "in memory" else None)
        assert b"7700%d" % (1 + number) in ptx


@needs_links
@pytest.mark.parametrize("in_header", [False, True])
def test_spaces_after_the_backslash_that_continues_a_line(backend, tmp_path, in_header):
    text = "#define V 1 + \\ \t\r\n 2\n// C:\\ \n#undef V\n"
    (tmp_path / "a.h").write_bytes(text.encode())
    assert value("#include <a.h>" if in_header else text, options=["-w"], include_dirs=[tmp_path],
                 backend=backend) == 3


@needs_links
@pytest.mark.parametrize("in_header", [False, True])
def test_accents_in_literals(backend, tmp_path, in_header):
    text = """static_assert(sizeof(u8"\u00e9") == 3 && sizeof(U"\u00e9\u20ac") == 12, "");
        static_assert(u'\u20ac' == 0x20ac && sizeof("Voici L'\u00e9'") == 12, "");
        static_assert(sizeof(u8"a" "\u00e9") == 4 && sizeof(u"a\\\r\n\u00e9") == 6, "");
        #define V 1"""
    (tmp_path / "a.h").write_bytes(text.encode())
    assert value("#include <a.h>" if in_header else text, include_dirs=[tmp_path],
                 backend=backend) == 1


def test_carriage_returns_are_refused_where_no_header_can_be_mended(tmp_path, monkeypatch):
    monkeypatch.setattr(overlay, "can_mend", lambda log: False)  # as on Windows
    (tmp_path / "a.h").write_bytes(b"// A comment\r#define A 1\r")
    with pytest.raises(CompileError, match=r"a\.h: .* carriage return"):
        compile("#include <a.h>", include_dirs=[tmp_path])


@pytest.mark.skipif(sys.platform != "linux", reason="needs any character in a path")
@pytest.mark.parametrize("name", ["a\u2028b", "a\nb", "a\rb", "a\x0cb", "a\\b", "\udce9", "a \n/b"])
def test_edit_is_seen_whatever_the_path(tmp_path, name):
    folder = tmp_path / name
    folder.mkdir(parents=True)
    for number in (1, 2):
        (folder / "h.h").write_text(f"#define V {number}")
        assert value("#include <h.h>", include_dirs=[folder]) == number


def test_has_include_in_an_option(tmp_path):
    text = "#if HAVE(h.h)\n#define V 2\n#else\n#define V 1\n#endif"
    settings = {"options": ["-DHAVE(x)=__has_include(<x>)"], "include_dirs": [tmp_path]}
    assert value(text, **settings) == 1
    (tmp_path / "h.h").touch()
    assert value(text, **settings) == 2


@pytest.mark.parametrize("options", [[], ["-Xcudafe=--error_output=/no/such/folder/list"]])
def test_list_of_headers_that_stops_working(tmp_path, monkeypatch, options):
    monkeypatch.setattr(listing, "options", lambda folder: options)
    listing._warn_once.cache_clear()
    (tmp_path / "h.h").write_text("#define V 1")
    with pytest.warns(UserWarning, match="did not list"):
        assert value("#include <h.h>", include_dirs=[tmp_path]) == 1
    (tmp_path / "h.h").write_text("#define V 2")
    assert value("#include <h.h>", include_dirs=[tmp_path]) == 2


@pytest.mark.skipif(not Path("/usr/include/math.h").exists(), reason="needs glibc's headers")
def test_toolkit_among_the_system_headers():
    from pycuda._jit.compilers.interface import Job, Mode
    from pycuda._jit.compilers.nvrtc.compiler import Nvrtc

    debian = toolkit()._replace(include_dirs=(*toolkit().include_dirs, "/usr/include"))
    text = "".join(f"#include <{name}>\n" for name in [
        "math.h", "stdio.h", "stdint.h", "cuda.h", "cuda/std/bit", "cuda/std/atomic"])
    text += "#define V uint(M_PI)" + STORE_V
    request = make_request("")
    job = Job(text, None, request.options._replace(flags=(("-default-device", None),)),
              "sm_90", "ptx")
    assert b"77003" in Nvrtc(debian, request.settings).compile(job, Mode()).data
    assert b"77003" in compile(text, include_dirs=["/usr/include"], target="ptx")

# }}}


def test_no_string_is_read_after_it_is_freed():
    """With freed memory overwritten, the names that NVRTC was given still come back."""
    subprocess.run([sys.executable, "-X", "dev", "-c", """if True:
        from pycuda.compiler import compile, list_kernels
        names = [f"k<{n}>" for n in range(20)]
        image = compile("template <int> __global__ void k() {}", name_expressions=names,
                        arch="sm_90", backend="nvrtc")
        assert set(list_kernels(image)) == {name + "()" for name in names}"""], check=True)
