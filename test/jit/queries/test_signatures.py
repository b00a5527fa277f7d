"""What the compiler says a name declares, and which kernel a call selects."""
from __future__ import annotations

import time

import pytest

from pycuda._errors import InputError
from pycuda._jit.base.settings import Settings
from pycuda._jit.build.request import make_request
from pycuda._jit.calls import kernel_names
from pycuda._jit.calls.binding import signature_of
from pycuda._jit.cxx import demangle, names
from pycuda._jit.cxx.probes import Argument
from pycuda._jit.module.lookup import Index
from pycuda._jit.module.program import Program, build
from pycuda._jit.queries import probing


@pytest.fixture
def ask(backend, cache_dir):
    def program(source, options=(), **settings):
        request = make_request(source, options, arch="sm_75", cache_dir=str(cache_dir),
                               settings=Settings.read(), **settings)
        return Program(request, build(request))
    return program


def described(text):
    """Read ``"array f4, scalar i8"``."""
    return [Argument(*item.split()) for item in text.split(",") if item]


PLAIN = """
#define T float
#define out 1
enum class Mode : unsigned char { SLOW, FAST };
struct Tiny { int value; };
__global__ void scale(const T *__restrict__ x, Mode mode, Tiny tiny, void (*f)(int, int)) {}
__global__ void twin(int *x) {}
extern "C++" { __device__ int twin(float) { return 1; } }
namespace outer { namespace inner { __global__ void deep(double a) {} } }
extern "C++" { __device__ void deep(int) {} }
"""


@pytest.mark.parametrize("options", [[], ["-G", "-std=c++11"]], ids=str)
def test_types_of_an_extern_c_kernel(ask, options):
    signature = signature_of("scale", ((0, 8), (8, 1), (12, 4), (16, 8)), ask(PLAIN, options))
    assert signature.type_names == ("float const*", "Mode", "Tiny", "void (*)(int, int)")
    assert [type(each).__name__ for each in signature.types] == [
        "Pointer", "Scalar", "Struct", "Pointer"]


def test_extern_c_kernel_in_a_namespace_or_named_like_a_function(ask):
    program = ask(PLAIN)
    assert signature_of("deep", ((0, 8),), program).type_names == ("double",)
    assert signature_of("twin", ((0, 8),), program).type_names == ("int*",)


def test_extern_c_kernel_that_shares_its_name_with_a_template(ask):
    program = ask("""
        template <class T> __device__ void fill(T *x, T a) { *x = a; }
        extern "C" __global__ void fill(float *x) { fill(x, 1.f); }""", no_extern_c=True)
    with pytest.raises(InputError, match="parameter types"):
        signature_of("fill", ((0, 8),), program)
    assert signature_of("fill", ((0, 8),), program, "fill(float*)").type_names == ("float*",)


def test_namespace_in_a_header_file(ask, tmp_path):
    (tmp_path / "lib.cuh").write_text("""
        namespace lib {
        extern "C" __global__ void plain(float) {}
        template <class T> __global__ void generic(T *) {}
        }""")
    time.sleep(0.02)
    program = ask('#include "lib.cuh"', [f"-I{tmp_path}"])
    assert signature_of("plain", ((0, 4),), program).type_names == ("float",)
    assert [each.name for each in program.declarations("generic")] == ["lib::generic"]


def test_kernel_of_a_later_source_and_of_a_compiled_input(ask):
    from pycuda.compiler import compile

    unit = compile('extern "C" __global__ void third(int) {}', arch="sm_75", relocatable=True)
    program = ask(["static __global__ void second(int) {}",
                     'extern "C" __global__ void second(float) {}', unit], lto=True)
    assert signature_of("second", ((0, 4),), program).type_names == ("float",)
    assert signature_of("third", ((0, 4),), program).type_names == ("<4 bytes>",)


def test_dependent_types_are_resolved(ask):
    program = ask("""
        template <class T> struct Traits { typedef double wide; };
        template <class T> __global__ void sum(typename Traits<T>::wide *, T) {}
        """, name_expressions=["sum<int>"])
    symbol = program.artifact.symbols["sum<int>"]
    assert signature_of(symbol, ((0, 8), (8, 4)), program).type_names == ("double*", "int")


def test_members_of_a_template_argument_are_resolved(ask):
    program = ask("""
        namespace ns { struct Config { typedef float real; }; }
        template <class C> __global__ void array(const typename C::real *) {}
        template <class C> __global__ void scalar(typename C::real) {}
        """, name_expressions=["array<ns::Config>", "scalar<ns::Config>"])
    array = program.artifact.symbols["array<ns::Config>"]
    scalar = program.artifact.symbols["scalar<ns::Config>"]
    assert signature_of(array, ((0, 8),), program).type_names == ("float const*",)
    # With no source, it must not pass for an enum, which would take the bits of an integer.
    with pytest.raises(TypeError, match="pass a NumPy scalar"):
        signature_of(scalar, ((0, 4),), None).check([2])


def test_edited_header_is_not_asked(ask, tmp_path):
    path = tmp_path / "k.cu"
    path.write_text('extern "C" __global__ void k(float) {}')
    program = ask(f'#include "{path}"')
    path.write_text('extern "C" __global__ void k(int) {}')
    with pytest.raises(InputError, match="has changed"):
        signature_of("k", ((0, 4),), program)
    with pytest.raises(InputError, match="has changed"):
        program.deduce("k", described("scalar i4"))


TEMPLATES = """
#define N 3
struct Particle { float x, y; };
struct View { __device__ explicit View(int) {} int a, b, c; };
template <class T> __global__ void axpy(T *y, const T *x, T a, int n) {}
template <class T, class I> __global__ void mixed(T *y, T a, I n, I m) {}
template <int M, class T = float> __global__ void add(T *x) {}
template <class T> __global__ void gather(T *x, const long long *at, float4 *v, View view) {}
template <class T, class I> __global__ void wide(
    T *, float4 *, float4 *, float4 *, int *, T, T, T, T, T, T, I, I) {}
template <class... A> __global__ void many(int *out, A... rest) {}
template <class T> __global__ void picky(T *) { static_assert(sizeof(T) == 4, "four bytes only"); }
__global__ void mark(float *) {}
__global__ void mark(long long *) {}
__global__ void mark(float2 *) {}
__global__ void mark(int *, int) {}
__global__ void mark(int *, Particle) {}
template <class T> __global__ void mark(int *, T) {}
namespace ns { template <class T> static __global__ void hidden(T *) {} }
namespace a { template <class T> __global__ void twice(T *) {} }
namespace b { template <class T> __global__ void twice(T *) {} }
__global__ void lone(float *) {}
__global__ void special(float *) {}
template <class T> __global__ void special(T *) {}
"""


@pytest.mark.parametrize(("name", "arguments", "expected"), [
    ("axpy", "array f4, array f4, scalar f8, scalar i8", "axpy<float>("),
    ("axpy", "array c8, address, scalar i8, scalar i8", "axpy<float2>("),
    ("axpy", "address, address, scalar i2, scalar i8", "axpy<short>("),
    ("axpy", "array V8 Particle, array V8 Particle, record V8, scalar i8", "axpy<Particle>("),
    ("mixed", "array f4, scalar f8, scalar i2, scalar i8", "mixed<float, short>("),
    ("add<N>", "array f8", "add<3, double>("),
    ("gather", "array f4, array i8, array f4, record V12 Undeclared", "gather<float>("),
    ("wide", "array f4," * 4 + "array i4," + "scalar f8," * 6 + "scalar i4," * 2,
     "wide<float, int>("),
    ("many", "array i4, scalar f4, array u1", "many<float, unsigned char*>("),
    ("mark", "array i8", "mark(long long*)"),
    ("mark", "array c8", "mark(float2*)"),
    ("mark", "array i4, record V8 Particle", "mark(int*, Particle)"),
    ("ns::hidden", "array b1", "ns::hidden<bool>("),
])
def test_deduction(ask, name, arguments, expected):
    kernel, reason = ask(TEMPLATES).deduce(name, described(arguments))
    assert kernel.startswith(expected), reason


@pytest.mark.parametrize(("name", "arguments", "expected"), [
    ("show", "scalar f8", "show<double>("),
    ("pick<1>", "scalar i8", "pick<1>(Mode)"),
    ("pair", "scalar i8, scalar f4", "pair<float>(Mode, float)")])
def test_deduction_from_scalars_alone(ask, name, arguments, expected):
    kernel, reason = ask("""
        enum Mode { SLOW, FAST };
        template <class T> __global__ void show(T) {}
        template <int N> __global__ void pick(Mode) {}
        template <class T> __global__ void pair(Mode, T) {}
        """).deduce(name, described(arguments))
    assert kernel.startswith(expected), reason


DEFAULTS = """
template <class T, class A = float> __global__ void sum(T *, A) {}
template <class T, class A = T> __global__ void scale(T *, A) {}
template <class T, class I = int> __global__ void walk(T *, T, I) {}
template <class T, class A = float> __global__ void held(T *, A) {}
template __global__ void held(float *, float);
template <class T, class I = int> __global__ void only(T *, I) { static_assert(sizeof(I) < 8); }
"""


@pytest.mark.parametrize(("name", "arguments", "expected"), [
    ("sum", "array i4, scalar f8", "sum<int, double>("),
    ("sum<int, float>", "array i4, scalar f8", "sum<int, float>("),
    ("scale", "array f4, scalar f8", "scale<float, double>("),
    ("walk", "array f4, scalar f8, scalar u4", "walk<float, unsigned int>("),
    ("held", "array f4, scalar f8", "held<float, float>("),
    ("only", "array f4, scalar i8", "only<float, int>(")])
def test_scalar_comes_before_a_default_template_argument(ask, name, arguments, expected):
    kernel, reason = ask(DEFAULTS).deduce(name, described(arguments))
    assert kernel.startswith(expected), reason


@pytest.mark.parametrize(("name", "dtype", "expected"), [
    ("special", "i8", "special<long long>("), ("overload", "i8", "overload(long long*)"),
    ("count", "u8", "count<unsigned long long>(")])
def test_long_long_is_also_a_64_bit_integer(ask, name, dtype, expected):
    kernel, reason = ask("""
        template <class T> __global__ void special(T *) {}
        template <> __global__ void special(long long *) {}
        template <class T> __global__ void overload(T *) {}
        __global__ void overload(long long *) {}
        template <class T> __global__ void count(T *n) { atomicAdd(n, T(1)); }
        """).deduce(name, [Argument("array", dtype)])
    assert kernel.startswith(expected), reason


def test_usual_deduction_takes_one_compile(ask, monkeypatch):
    program, compiles, compile_unit = ask(TEMPLATES), [], probing.compile_unit
    monkeypatch.setattr(probing, "compile_unit",
                        lambda *args: compiles.append(args) or compile_unit(*args))
    for dtype in ("f4", "i4", "i8"):
        program.deduce("axpy", described(f"array {dtype}, array {dtype}, scalar i8, scalar i8"))
    assert len(compiles) == 3


def test_class_with_a_copy_constructor(ask, backend):
    strict = ["-Werror", "all-warnings"] if backend == "nvcc" else []
    program = ask("#include <pycuda-complex.hpp>\n" + TEMPLATES, strict,
                    name_expressions=["axpy<pycuda::complex<double>>"])
    call = "array {0}, array {0}, scalar c16, scalar i8"
    assert program.deduce("axpy", described(call.format("c8"))).kernel.startswith(
        "axpy<pycuda::complex<float>")
    assert program.deduce("axpy", described(call.format("c16"))) == ("", "")
    assert program.declarations("lone")[0].declared == ("float*",)


def test_scalars_may_come_first(ask):
    program, arguments = ask(TEMPLATES), described("array i4, scalar f8")
    assert program.deduce("mark", arguments).kernel == "mark(int*, int)"
    assert program.deduce("mark", arguments, scalars_first=True).kernel.startswith("mark<double>")


@pytest.mark.parametrize(("name", "arguments", "words"), [
    ("axpy", "array f4, array f8, scalar f8, scalar i8", "(float *, double *"),
    ("axpy", "array f4", "no instance"),
    ("picky", "array f8", "four bytes only")])
def test_failed_deduction_has_the_compilers_reason(ask, name, arguments, words):
    kernel, reason = ask(TEMPLATES).deduce(name, described(arguments))
    assert not kernel and words in reason and "pycuda_name" not in reason, reason


def test_answers_are_cached(ask, monkeypatch):
    def answers():
        program = ask(TEMPLATES)
        return [program.deduce("add<1>", described("array f4")),
                program.deduce("add<1>", described("scalar f4")),
                program.declarations("absent"), program.declarations("hidden")]

    first = answers()
    monkeypatch.delattr(probing, "compile_unit")
    assert answers() == first


@pytest.mark.parametrize(("name", "kernel", "family", "without_source"), [
    ("lone", "lone", "", ("lone", "")),
    ("mark(float*)", "mark(float*)", "", ("mark(float*)", "")),
    ("mark", "", "mark", ("", "mark")),
    ("special", "", "special", ("special", "")),
    ("axpy", "", "axpy", ("", "axpy")),
    ("axpy<float>", "axpy<float>", "", ("axpy<float>", "")),
    ("axpy<int>", "axpy<int>", "", ("axpy<int>", "")),
    ("mixed<float>", "", "mixed<float>", ("", "mixed<float>")),
    ("add<2>", "add<2>", "add<2>", ("add<2>", "")),
    ("hidden", "", "ns::hidden", ("hidden", "")),
    ("twice", "twice", "", ("twice", "")),
    ("absent", "absent", "", ("absent", "")),
])
def test_meaning_of_a_name(ask, name, kernel, family, without_source):
    program = ask(TEMPLATES, name_expressions=["axpy<float>", "mixed<float, int>"])
    entries = program.artifact.names
    resolved = kernel_names.interpret(name, Index(entries, {}, True), entries, program)
    assert resolved[:2] == (kernel, family)
    resolved = kernel_names.interpret(name, Index(entries, {}, False), entries, None)
    assert resolved[:2] == without_source


def test_rival_in_a_header_file(ask, tmp_path):
    (tmp_path / "any.cuh").write_text("template <class T> __global__ void k(T *) {}")
    time.sleep(0.02)
    program = ask('#include "any.cuh"\n__global__ void k(float *) {}', [f"-I{tmp_path}"])
    entries = program.artifact.names
    assert kernel_names.interpret("k", Index(entries, {}, True), entries, program)[:2] == ("", "k")


@pytest.mark.parametrize("function", ["square", "ns::cube<float>"])
def test_instance_with_a_function_as_its_argument_can_be_named(ask, function):
    program = ask("""
        __device__ float square(float x) { return x * x; }
        namespace ns { template <class T> __device__ T cube(T x) { return x * x * x; } }
        template <float (*F)(float), class T> __global__ void apply(T *x) { *x = F(*x); }""")
    kernel = program.deduce(f"apply<{function}>", described("array f8")).kernel
    name = names.nameable(kernel)
    built, = program.instances([name])
    assert demangle.readable(built.symbols[name]) == kernel


OPEN_ENDED = """
template <class... A> __global__ void any(A...) {}
template <int N, class... A> __global__ void some(A...) { static_assert(sizeof...(A), "none"); }
__global__ void bare() {}
template <class T> __global__ void bare(T *) {}
__global__ void idle() {}
"""


@pytest.mark.parametrize(("name", "kernel", "family"), [
    ("any", "", "any"), ("some<2>", "", "some<2>"), ("bare", "", "bare"), ("idle", "idle", "")])
def test_name_that_a_call_can_still_extend(ask, name, kernel, family):
    program = ask(OPEN_ENDED)
    entries = program.artifact.names
    resolved = kernel_names.interpret(name, Index(entries, {}, True), entries, program)
    assert resolved[:2] == (kernel, family)


def test_kernel_without_parameters_is_declared(ask):
    declaration, = ask(OPEN_ENDED).declarations("idle")
    assert (declaration.kernel, declaration.declared) == ("idle()", ())
