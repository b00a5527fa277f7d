"""The stand-ins for the standard headers mean what the host's headers mean to nvcc."""
from __future__ import annotations

import re
import string
import sys
from pathlib import Path

import pytest

from pycuda import compiler
from pycuda.compiler import compile, list_kernels


STAND_INS = Path(compiler._find_pycuda_include_path()) / "nvrtc"
C_HEADERS = sorted(path.relative_to(STAND_INS).as_posix() for path in STAND_INS.glob("**/*.h")
                   if not path.name.startswith("pycuda") and "overrides" not in path.parts)
C_FORMS = [f"c{name[:-2]}" for name in C_HEADERS if (STAND_INS / f"c{name[:-2]}").exists()]
CXX_HEADERS = sorted(path.name for path in STAND_INS.iterdir()
                     if path.is_file() and not path.suffix and path.name not in C_FORMS)
LIBCUDACXX = ["cuda/std/cfloat", "cuda/std/climits", "cuda/std/cmath", "cuda/std/cstddef",
              "cuda/std/cstdint", "cuda/std/ctime"]

pytestmark = pytest.mark.usefixtures("nvrtc")
needs_glibc = pytest.mark.skipif(sys.platform != "linux", reason="compares with glibc's names")

# A fact is a list of numbers. It comes out of the compiler as the name of a kernel.
FACTS = """
    template <class T> struct Kind { enum { value = T(0.5) != T(0) ? 2 : T(-1) < T(0) }; };
    #define TYPE(T) sizeof(T), Kind<T>::value
    #define BITS(x) __builtin_bit_cast(unsigned long long, (double) (x))
    #define VALUE(x) TYPE(decltype(x)), BITS(x), \\
        (unsigned long long) (Kind<decltype(x)>::value == 2 ? 0 : (x) - 0)
    #define FACT(name, ...) template <unsigned long long...> __global__ void name() {} \\
        template __global__ void name<__VA_ARGS__>();
    """
NUMBERS = ["bool", "signed char", "short", "int", "unsigned", "long", "float", "double"]


def includes(names):
    return "".join(f"#include <{name}>\n" for name in names)


def skip_with_cuda_12_8(backend):
    source = """#include <cuda/std/version>
        #if CCCL_VERSION < 2008000
        __global__ void k() {}
        #endif"""
    if backend == "nvrtc" and list_kernels(compile(source, arch="sm_90", backend=backend)):
        pytest.skip("needs the headers of CUDA 12.9")


def supplied(pattern, headers=C_HEADERS):
    text = "".join((STAND_INS / name).read_text() for name in headers)
    return sorted(set(re.findall(pattern, text, re.MULTILINE)))


def evaluate(backend, preamble, facts):
    source = preamble + FACTS + "".join(f"FACT(f{n}, {fact})\n" for n, fact in enumerate(facts))
    ptx = compile(source, options=["-w"], arch="compute_90", backend=backend, no_extern_c=True)
    found = re.findall(r"\.entry _Z\d+f(\d+)I(\w+)", ptx.decode())
    assert len(found) == len(facts)
    return {facts[int(n)]: re.findall(r"Ly(\d+)E", numbers) for n, numbers in found}


def assert_same_as_nvcc(preamble, facts):
    assert evaluate("nvrtc", preamble, facts) == evaluate("nvcc", preamble, facts)


def facts_about_names(headers):
    checked_apart = r"PRI|NULL|LDBL_(?:MAX|MIN|TRUE_MIN)\b"
    macros = supplied(rf"^#define ((?!{checked_apart})[A-Z]\w+) ", headers)
    types = {name for names in supplied(r"^typedef [\w ]*? ((?:\w+, )*\w+);", headers)
             for name in names.split(", ")} - {"max_align_t"}
    return [*(f"VALUE({name})" for name in macros), *(f"TYPE({name})" for name in sorted(types)),
            "sizeof(NULL)", "sizeof(max_align_t), alignof(max_align_t)"]


@needs_glibc
@pytest.mark.parametrize("headers", [C_HEADERS, C_HEADERS + LIBCUDACXX, LIBCUDACXX + C_HEADERS],
                         ids=["alone", "before libcu++", "after libcu++"])
def test_each_name_has_the_value_and_size_that_nvcc_gives(nvcc, headers):
    facts = facts_about_names(C_HEADERS)
    assert len(facts) > 150
    facts += [f"VALUE({name}(1))" for name in supplied(r"^#define (\w+_C)\(")]
    facts += ["BITS(LDBL_MAX/1e4900L)", "BITS(LDBL_MIN*1e4900L)", "BITS(LDBL_TRUE_MIN*1e4900L)",
              "offsetof(Record, weights[1])"]
    record = "struct Record { char tag; double weights[2]; };"
    assert_same_as_nvcc(includes(headers) + record, facts)


@needs_glibc
def test_names_that_need_no_include(nvcc):
    assert_same_as_nvcc("", facts_about_names(
        ["limits.h", "math.h", "stdio.h", "stdlib.h", "sys/types.h", "time.h"]))


@needs_glibc
@pytest.mark.parametrize("preamble", [
    "typedef long int64_t; typedef long time_t;\n",
    "#include <stdint.h>\ntypedef unsigned long uint64_t;\n",
    "typedef unsigned long uintptr_t;\n#include <stdint.h>\n"])
def test_source_that_repeats_a_type_of_the_c_library_keeps_the_other_names(nvcc, preamble):
    assert_same_as_nvcc(preamble, ["TYPE(decltype(fmax(1.f, 1)))", "TYPE(int64_t)"])


@needs_glibc
def test_macros_that_describe_the_platform(nvcc):
    macros = supplied(r"^#define (__\w+) ", ["pycuda-prelude-c.h", "sys/types.h"])
    macros = [name for name in macros if "PYCUDA" not in name]
    assert "__BYTE_ORDER__" in macros
    assert_same_as_nvcc("", [f"VALUE({name})" for name in macros])


@needs_glibc
@pytest.mark.parametrize(("source", "options"), [
    ("#if BYTE_ORDER == BIG_ENDIAN\n#error\n#endif", []),
    ("#if __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__\n#error\n#endif", []),
    ("static_assert(sizeof(NULL) == 8);", []),
    ("static_assert(sizeof(M_E) == 8);", ["-DM_E=2.7f"])])
def test_name_that_would_silently_mean_something_else(backend, source, options):
    assert compile(source, options=["-std=c++17", *options], arch="compute_90")


def math_calls():
    """Return calls of each overloaded function."""
    def names(pattern):
        return supplied(pattern, ["pycuda-math-overloads.h"])

    calls = [f"{name}(({a}) 1)" for name in names(r"UNARY(?:\(|_AS\([a-z ]+, )([a-z]\w+)")
             for a in NUMBERS]
    calls += [f"{name}(({a}) 1, ({b}) 1)" for name in names(r"BINARY\(([a-z]\w+)")
              for a in NUMBERS[2:] for b in NUMBERS[2:]]
    calls += [call.format(f"({a}) 1") for a in NUMBERS for call in [
        "ldexp({}, 1)", "ldexp({}, 1L)", "frexp({}, (int *) 0)", "scalbn({}, 1)", "scalbln({}, 1L)",
        "remquo({}, 1.f, (int *) 0)", "fma({}, 1.f, 1.f)"]]
    return calls + [f"abs(({a}) 1)" for a in ("short", "int", "long", "float", "double")]


@pytest.mark.parametrize(("preamble", "prefix"), [
    ("#include <cmath>\n", "std::"), ("", "+"), ("#include <cmath>\nusing namespace std;\n", "+")])
def test_math_functions_return_the_types_that_nvcc_gives(nvcc, preamble, prefix):
    # The unary plus is for ::isnan and the like, which are built in, and return an int.
    calls = math_calls()
    assert len(calls) > 700
    assert_same_as_nvcc(preamble, [f"TYPE(decltype({prefix}{call}))" for call in calls])


@pytest.mark.parametrize(("preamble", "call"), [
    ("", "pow(x, n)"), ("", "pow(*out, n)"), ("#include <cmath>", "std::pow(x, 3)"),
    ("#include <cuda/std/cmath>", "pow(x, n)"),
    ("template <class T> __device__ auto f(T x) -> decltype(pow(x, 2)) { return pow(x, 2); }",
     "f(x)"),
    ("#ifdef __CUDACC_RTC__\ntypedef short uint;\n#endif", "pow(x, n)")])
def test_power_with_an_integer_exponent_is_that_of_two_doubles(nvrtc, preamble, call):
    def code(call):
        source = f"""{preamble}
            extern "C" __global__ void k(double *out, float x, int n) {{ *out = {call}; }}"""
        ptx = compile(source, arch="compute_90", backend="nvrtc", no_extern_c=True)
        return re.sub(rb"//.*|.*_INTERNAL_.*|BB\d+", b"", ptx[ptx.index(b".entry"):])

    in_double = re.sub(r"\((\*?\w+), (\w)\)", r"(double(\1), double(\2))", call)
    assert code(call) == code(in_double.replace("f(x)", "pow(double(x), 2.0)"))


def test_power_on_the_gpu(gpu, backend):
    import numpy as np

    out = np.zeros(1)
    module = compiler.SourceModule(
        "__global__ void k(double *y, float x, int n) { *y = pow(x, n); }")
    module.get_function("k")(gpu.Out(out), np.float32(1e19), np.int32(3), block=(1, 1, 1))
    assert out[0] == pytest.approx(1e57, rel=1e-6)


def test_own_function_named_pow_keeps_its_symbol():
    assert b"_Z3pow1Si" in compile(
        "struct S { float x; }; __device__ float pow(S s, int) { return pow(s.x, s.x); }",
        arch="compute_90", relocatable=True, backend="nvrtc")


@needs_glibc
def test_stand_ins_use_no_name_that_belongs_to_the_user(run_nvcc):
    """Each of their names is reserved, or is in the host's headers too."""
    def words(text):
        code = re.sub(r'//.*|#\s*(include|pragma|error).*|"[\w+]*"|##\w+|\\x\w+', "", text)
        return set(re.findall(r"\b[A-Za-z]\w*", code))

    ours = words("".join(path.read_text() for path in STAND_INS.rglob("*") if path.is_file()))
    hosts = words(run_nvcc(includes(C_HEADERS + C_FORMS + CXX_HEADERS), "k.ii", "-E", "-std=c++20",
                           "-Xcompiler", "-dD").read_text())
    assert len(ours) > 800
    assert ours - hosts <= {
        "complex", "cuda", "defined", "elif", "endif", "ifdef", "ifndef", "NDEBUG", "CCCL_VERSION"}


@pytest.mark.parametrize("headers", [C_HEADERS + C_FORMS, CXX_HEADERS], ids=["C", "C++"])
def test_short_macros_do_not_break_a_stand_in(headers):
    """The host's headers have some of these names too, but nvcc includes them first."""
    if headers == CXX_HEADERS:
        skip_with_cuda_12_8("nvrtc")
    names = [*string.ascii_letters, *["type", "value", "smallest"]*(headers != CXX_HEADERS)]
    source = "".join(f"#define {name} 4\n" for name in names) + includes(headers)
    options = [f"-D{name}=4" for name in "FRUV"]  # CUDA's own headers use T
    assert compile(source, options=options, arch="sm_90", backend="nvrtc")


def test_formats_fit_their_types():
    checks = "".join(
        f'static_assert((sizeof({name}) > 2) == (sizeof(int{kind.lower()}_t) == 8), "{name}");\n'
        for name in supplied(r"^#define (PRI\w+)")
        for kind in [re.sub(r"^(?=LEAST|FAST)", "_", name[4:])])
    assert checks.count("\n") == 84
    assert compile(f"#include <inttypes.h>\n{checks}", arch="sm_90", backend="nvrtc")


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("headers", "standard"), [
    (C_HEADERS + C_FORMS, "c++03"), (C_HEADERS + C_FORMS, "c++11"),
    (C_HEADERS + C_FORMS + CXX_HEADERS, "c++17"), (CXX_HEADERS + C_FORMS, "c++20")])
def test_headers_are_silent_and_keep_the_wrapper(headers, standard):
    image = compile(includes(headers) + "__global__ void k() {}", options=[f"-std={standard}"],
                    arch="sm_90", backend="nvrtc")
    assert list(list_kernels(image).values()) == ["k"]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("headers", [C_HEADERS + LIBCUDACXX, LIBCUDACXX + C_HEADERS])
def test_headers_agree_with_libcudacxx(headers):
    assert compile(includes(headers) + "static_assert(cuda::std::is_same_v<"
                   "cuda::std::int_fast16_t, int_fast16_t>);\n"
                   "static_assert(cuda::std::is_same_v<int64_t, long long>);",
                   arch="sm_90", backend="nvrtc", no_extern_c=True)


def test_each_inclusion_of_assert_h_looks_at_ndebug(backend):
    ptx = compile("""
        #define NDEBUG
        #include <assert.h>
        __global__ void quiet(int *x) { assert(x[1] == 1); }
        #undef NDEBUG
        #include <cassert>
        __global__ void loud(int *x) { assert(x[2] == 2); }
        #define NDEBUG
        #include <cassert>
        __global__ void quiet_again(int *x) { assert(x[3] == 3); }""", arch="compute_90")
    kernels = ptx.decode().split(".entry ")[1:]
    assert [kernel.partition("(")[0] for kernel in kernels if "assert" in kernel] == ["loud"]


def test_infinity_and_nan_are_constants(backend):
    ptx = compile("#include <math.h>\n__constant__ float table[] = {-INFINITY, NAN, HUGE_VALF};",
                  arch="compute_90")
    assert b"{0, 0, 128, 255, 0, 0, 192, 127, 0, 0, 128, 127}" in ptx


@pytest.mark.parametrize("preamble", [
    "", "#include <math.h>", "#include <cuda/std/cmath>", "#include <limits>\n#include <cmath>"])
def test_infinity_and_nan_initialise_members(backend, preamble):
    assert compile(preamble + """
        template <class T> struct S {
            static constexpr T a = INFINITY, b = NAN, c = HUGE_VAL, d = HUGE_VALF, e = -INFINITY;
            T f = INFINITY, g = NAN;
        };
        struct Plain { static constexpr float a = INFINITY, b = NAN, c = HUGE_VALF; };
        static_assert(S<double>::a > 1e308 && S<double>::c == S<double>::d && S<float>::e < -3e38f);
        static_assert(Plain::a == Plain::c && Plain::b != Plain::b && S<float>().f == Plain::a);
        """, options=["-std=c++17"], arch="sm_90", no_extern_c=True)


THRUST_COMPLEX = """
    #include <thrust/complex.h>
    __global__ void k(thrust::complex<float> *z)
    {
        z[0] = thrust::exp(z[0])*conj(z[0]) + abs(z[0]);
        z[1] = thrust::pow(z[1], 2)/thrust::sqrt(thrust::complex<double>(z[1]));
    }"""


def test_thrust_complex(backend):
    skip_with_cuda_12_8(backend)
    assert len(list_kernels(compile(THRUST_COMPLEX, arch="sm_90"))) == 1


def test_thrust_complex_on_the_gpu(gpu, backend):
    import numpy as np

    skip_with_cuda_12_8(backend)
    z = np.array([1 + 2j, 3 - 1j], np.complex64)
    expected = [np.exp(z[0])*z[0].conj() + abs(z[0]), z[1]**1.5]
    compiler.SourceModule(THRUST_COMPLEX).get_function("k")(gpu.InOut(z), block=(1, 1, 1))
    np.testing.assert_allclose(z, expected, rtol=1e-5)


@pytest.mark.parametrize(("statement", "expected"), [
    ("cudaGridDependencySynchronize()", "griddepcontrol.wait"),
    ("::cudaTriggerProgrammaticLaunchCompletion()", "griddepcontrol.launch_dependents"),
    ("cudaGraphSetConditional(*x, 1)", "cudaGraphSetConditional"),
    ("cudaGraphKernelNodeSetEnabled((cudaGraphDeviceNode_t) x, true)", "NodeSetEnabled"),
    ("cudaGraphLaunch(cudaGetCurrentGraphExec(), cudaStreamGraphTailLaunch)", "cudaGraphLaunch")])
def test_device_runtime_that_needs_no_link(backend, statement, expected):
    source = f"__global__ void k(long *x) {{ {statement}; }}\n#ifdef __CUDACC_EWP__\n#error\n#endif"
    assert expected.encode() in compile(source, arch="sm_90", target="ptx")
    assert list(list_kernels(compile(source, arch="sm_90"))) == ["k"]


CXX_PROGRAM = includes(CXX_HEADERS) + """
    #include <cmath>
    #include <cstddef>
    using namespace std;

    template <class T, std::enable_if_t<std::is_integral<T>::value, int> = 0>
    __device__ T largest() { return std::numeric_limits<T>::max(); }

    extern "C" __global__ void k(int *x)
    {
        std::array<int, 3> a = {x[1], x[2], x[3]};
        auto [first, second] = std::make_tuple(a[0], std::make_pair(a[1], 2.f));
        static_assert(std::tuple_size<decltype(a)>::value == 3);
        static_assert(std::is_same_v<std::tuple_element_t<1, decltype(second)>, float>);
        x[0] = largest<short>();
        x[1] = std::max(first, std::get<0>(second)) + std::clamp(a[2], 0, 2);
        x[2] = sqrt(8.f*a[1]) + abs(-std::move(first)) + std::min(a[1], 4);
        static_assert(std::gcd(6, 4) == 2);
        x[3] = std::plus<int>()(*std::optional<int>(a[2]), std::to_integer<int>(std::byte{1} << 2));
    }"""


def test_cxx_headers(backend):
    image = compile(CXX_PROGRAM, options=["-std=c++17", "--expt-relaxed-constexpr"], arch="sm_90",
                    no_extern_c=True)
    assert list(list_kernels(image)) == ["k"]


def test_cxx_headers_on_the_gpu(gpu, backend):
    import numpy as np

    module = compiler.SourceModule(
        CXX_PROGRAM, options=["-std=c++17", "--expt-relaxed-constexpr"], no_extern_c=True)
    x = np.arange(4, dtype=np.int32)
    module.get_function("k")(gpu.InOut(x), block=(1, 1, 1))
    assert x.tolist() == [32767, 4, 7, 7]
