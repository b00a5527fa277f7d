from __future__ import annotations

import pytest

from pycuda._jit.build.request import make_request
from pycuda._jit.module.program import Program, build


FIRST = """
    __device__ int counter, spare;
    __constant__ int scale = 2;
    __managed__ int managed;
    namespace cuda { __device__ int mine; }
    static __device__ int hidden;
    namespace ns { __device__ const int table[] = {1, 5, 7}; }
    __device__ int pure(int), impure(int);
    __device__ __noinline__ int bump(int x) { return counter += x; }
    __device__ int (*const indirect[])(int) = {pure, bump};
    __device__ int look(int x) { static const int fixed[] = {3, 9, 4}; return fixed[x]; }
    __device__ int tally(int x) { static int calls = 1; return calls += x; }
    template <int> __global__ void k(int *x) { static int own; __shared__ int s[4];
        s[*x] = own++; *x = s[1] + USE; }"""
SECOND = """
    __device__ int theirs;
    __device__ int pure(int x) { return 2*x; }
    __device__ int impure(int x) { return theirs + x; }"""


def writable(sources, *flags):
    request = make_request(sources, ["-w", *flags], arch="sm_90", link=isinstance(sources, list))
    instance, = Program(request, build(request)).instances(["k<1>"])
    return instance.facts.get("k<1>", [])


@pytest.mark.parametrize(("use", "expected"), [
    ("pure(*x) + ns::table[*x] + look(*x) + sin(1.5 * *x)", []),
    ("scale + managed + hidden++ + cuda::mine", ["cuda::mine", "hidden", "managed", "scale"]),
    ("indirect[*x](1) + impure(1) + tally(1)", ["counter", "tally(int)::calls", "theirs"])])
def test_reachable_variables(backend, cache_dir, use, expected):
    assert writable([FIRST, SECOND], f"-DUSE={use}") == expected


@pytest.mark.parametrize("flags", [[], ["-G"]])
def test_const_is_not_enough(backend, flags):
    source = """
        struct Counted { int size; mutable int hits; };
        struct Nested { Counted inside[2]; };
        struct Port { volatile int level; };
        struct Plain { double a; const char *name; };
        __device__ const volatile int flag = 0, flags[2] = {};
        __device__ const Counted counted = {1, 2};
        __device__ const Nested nested = {};
        __device__ const Port port = {1};
        __constant__ const Plain plain[2] = {{1, "a"}, {2, "b"}};
        __device__ int local(int x) { static const Counted c[2] = {}; return c[x].hits++; }
        __device__ int signal(int x) { static const volatile int s[2] = {}; return s[x]; }
        template <int> __global__ void k(int *x) {
            *x = flag + flags[*x] + counted.hits++ + nested.inside[*x].hits + port.level
                 + *plain[*x].name + local(*x) + signal(*x); }"""
    assert writable([source], *flags) == [
        "counted", "flag", "flags", "local(int)::c", "nested", "port", "signal(int)::s"]


@pytest.mark.parametrize(("declaration", "is_constant"), [
    ("static const __align__(16) int t[2] = {1, 5}", True),
    ("static constexpr Pair t[2] = {{1}, {5}}", True),
    ("static __align__(16) int t[2]", False),
    ("STATIC int t[2]", False),
    ("static const int *t[2]", False),
    ("{ static const int t[2] = {1, 5}; i = t[i]; } STATIC int t[2]", False)])
def test_static_local_goes_by_its_own_declaration(backend, declaration, is_constant):
    assert writable([f"""
        #define STATIC static
        struct Pair {{ int a; }};
        __device__ int namesake(int i) {{ static const int t[2] = {{1, 5}}; return t[i]; }}
        __device__ const void *place(int i) {{ {declaration}; return &t[i]; }}
        template <int> __global__ void k(volatile size_t *x) {{ *x = (size_t) place(*x); }}"""]
                    ) == ([] if is_constant else ["place(int)::t"])


@pytest.mark.parametrize("source", [
    "extern __constant__ int c[4];\n#define USE c[*x]",
    """__constant__ int c[4];
    #ifdef __CUDACC_RDC__
    #define USE 1
    #else
    #define USE c[*x]
    #endif"""])
def test_what_separate_compilation_would_hide(backend, source):
    assert writable(source + "\ntemplate <int> __global__ void k(int *x) { *x = USE; }") == ["c"]


def test_temporaries_of_the_compiler_are_not_the_modules(backend):
    assert writable(["""
        __global__ void count(int *x) { atomicAdd(x, 1); }
        extern "C" __device__ __noinline__ void more(int *x) { count<<<dim3(3, 2), 1>>>(x); }
        template <int N> __global__ void k(int *x) { count<<<dim3(2, 2), N>>>(x); more(x); }"""]
                    ) == []


def test_opaque_code_may_use_any_variable(run_nvcc, cache_dir):
    library = run_nvcc(SECOND, "second.o", "-dc")
    assert "theirs" in writable([FIRST, library], "-DUSE=pure(1)")
    assert writable([FIRST, library], "-DUSE=1") == []


def test_constants_of_cccl_are_not_the_modules(backend, cache_dir):
    made = make_request("#include <cub/block/block_reduce.cuh>\n__device__ int mine;", arch="sm_90")
    found = build(made).names
    assert [name.readable for name in found if name.kind == "variable"] == ["mine"]
