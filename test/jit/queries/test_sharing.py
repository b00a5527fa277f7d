"""Which variables an instance shares with its module, and what it is refused for."""
from __future__ import annotations

import logging
import sys

import pytest

from pycuda._jit.binary import variables
from pycuda._jit.binary.elf import Elf
from pycuda._jit.build.request import make_request
from pycuda._jit.cxx import demangle
from pycuda._jit.module.program import Program, build
from pycuda._jit.queries import sharing
from pycuda.compiler import compile


FIRST = """
    __device__ int counter, spare, target, *pointer = &target;
    __constant__ int scale = 2;
    __managed__ int managed;
    static __device__ int hidden;
    __device__ int pure(int), impure(int);
    __device__ int tally(int x) { static int calls = 1; return calls += x; }
    __device__ __noinline__ int bump(int x) { asm("\\n.reg .b32 t;"); return counter += x; }
    template <int> __global__ void k(int *x) { __shared__ int s[4]; s[*x] = 1; *x = s[1] + USE; }"""
SECOND = """
    __device__ int theirs;
    __device__ int pure(int x) { return 2*x; }
    __device__ int impure(int x) { return theirs + x; }"""
POINTERS = ["function pointers or virtual functions"]


def instance(sources, *flags, **settings):
    request = make_request(sources, ["-w", *flags], arch="sm_90", link=isinstance(sources, list),
                           **settings)
    built, = Program(request, build(request)).instances(["k<1>"])
    return built


def shared(built):
    assert not sharing.obstacles(built, "k<1>")
    names = sorted(demangle.readable(use.name) for use in sharing.uses(built, "k<1>"))
    assert bool(built.facts.get("k<1>")) == bool(names)  # for which earlier releases refuse it
    return names


@pytest.mark.parametrize(("use", "expected"), [
    ("pure(*x) + sin(1.5 * *x)", []),
    ("scale + managed + hidden++ + *pointer + bump(1) + impure(1) + tally(1)",
     ["counter", "hidden", "managed", "pointer", "scale", "tally(int)::calls", "target",
      "theirs"])])
def test_reachable_variables(backend, cache_dir, use, expected):
    assert shared(instance([FIRST, SECOND], f"-DUSE={use}", cache_dir=cache_dir)) == expected


def test_static_variables_keep_their_names_from_one_compile_to_the_next(backend):
    source = """
        namespace { __device__ int nameless; }
        static __device__ int &either(bool first)
        { if (first) { static int twin; return twin; } static int twin; return twin; }
        __global__ void other(int *x) { *x = either(*x); }
        template <int> __global__ void k(int *x) { either(*x) = nameless; }"""
    module = build(make_request([source], arch="sm_90", link=True))
    names = {use.name for use in sharing.uses(instance([source]), "k<1>")}
    assert len(names) == 3 and names == set(map(sharing.stable_name, sharing.variables_of(module)))


@pytest.mark.parametrize("linked", [False, True])
@pytest.mark.parametrize("form", ["template <int> static {}", "namespace {{ template <int> {} }}"])
def test_kernel_that_is_local_to_its_unit(backend, form, linked):
    source = "__device__ int v; " + form.format("__global__ void k() { ++v; }")
    assert shared(instance([source] if linked else source)) == ["v"]


def test_linker_may_choose_any_definition_of_an_inline_function(backend):
    header = "static __device__ int v; inline __device__ __noinline__ int f() { return ++v; }"
    assert shared(instance([header + "__global__ void other(int *x) { *x = f(); }", header + """
        template <int> __global__ void k(int *x) { *x = f(); }"""])) == ["v", "v"]


@pytest.mark.parametrize("lto", [False, True])
def test_namesakes_stay_in_the_order_of_their_units(backend, lto):
    built = instance(["__device__ int x[4];", "static __device__ int x[3];", """
        static __device__ int x[1]; template <int> __global__ void k(int *i) { ++x[*i]; }""",
        "static __device__ int x[2];"], lto=lto)
    use, = sharing.uses(built, "k<1>")
    sizes = [symbol.size for symbol in Elf(built.image).symbols()
             if sharing.stable_name(symbol.name) == use.name]
    assert (sizes, use.position, use.namesakes) == ([12, 4, 8, 16], 1, 4)


@pytest.mark.parametrize(("body", "flags", "in_constant_memory"), [
    ("*x = (size_t) c[*x]", [], ["c"]),
    ("*x = (size_t) c[*x]", ["-G"], ["c"]),
    ("*x = (size_t) c", [], []),
    ("*x = (size_t) at<N>", [], [])])
def test_constant_whose_address_is_taken_is_read_as_global_memory(
        backend, body, flags, in_constant_memory):
    built = instance(f"""
        __constant__ int c[4];
        template <int> __device__ const int *at = c;
        template <int N> __global__ void k(size_t *x) {{ {body}; }}""", *flags)
    assert "c" in shared(built) and variables.constants(built.image) == in_constant_memory


@pytest.mark.parametrize("body", [
    "*x = (*(Step *) x)(1)", "*(Step *) x = twice", "*x = ((Shape *) x)->sides()",
    "Shape shape; memcpy(x, &shape, 8)"])
def test_function_pointers_are_refused(backend, body):
    built = instance(f"""
        typedef int (*Step)(int);
        __device__ int twice(int x) {{ return 2*x; }}
        struct Shape {{ __device__ virtual int sides() {{ return 0; }} }};
        template <int> __global__ void choose(Step *step) {{ *step = twice; }}
        template <int> __global__ void k(int *x) {{ {body}; }}""", name_expressions=["choose<1>"])
    assert sharing.obstacles(built, "k<1>") == POINTERS


@pytest.mark.parametrize("body", [
    "new (x) Shape", "Step all[] = {up, down, up, up, down}; *(Step *) x = all[*x]",
    "*(Step *) x = steps<N>[*x]"])
def test_function_pointers_that_are_only_in_a_table(backend, body):
    source = f"""
        #include <new>
        typedef int (*Step)(int);
        __device__ int up(int x) {{ return x + 1; }}
        __device__ int down(int x) {{ return x - 1; }}
        struct Shape {{ __device__ virtual int sides() {{ return 0; }} }};
        template <int> __device__ Step steps[2] = {{up, down}};
        template <int N> __global__ void make(int *x) {{ {body}; }}
        template <int> __global__ void k(int *x) {{ *x = (*(Step *) x)(1); }}"""
    request = make_request(source, arch="sm_90", name_expressions=["make<0>"])
    program = Program(request, build(request))
    for name in ("k<1>", "make<1>"):
        assert sharing.obstacles(*program.instances([name]), name) == POINTERS


@pytest.mark.skipif(sys.platform == "win32", reason="int64_t is long long for both compilers")
def test_variable_that_another_compiler_names_differently(nvcc, nvrtc):
    request = make_request("""
        #include <stdint.h>
        __device__ int plain;
        template <class T> __device__ T total;
        template <class T> __global__ void add() { ++total<T>; }
        template <int> __global__ void k() { ++plain; }""",
        arch="sm_90", name_expressions=["total<int64_t>"], backend="nvcc")
    module, names = build(request), ["add<int64_t>", "add<uint64_t>", "add<int>", "k<1>"]
    for compiler, expected in [("nvcc", [False]*4), ("nvrtc", [True, True, False, False])]:
        found = Program(request._replace(backend=compiler), module).instances(names)
        assert list(map(bool, map(sharing.obstacles, found, names))) == expected


@pytest.mark.parametrize("flags", [[], ["-G"]])
def test_pointer_that_the_compiler_resolves_is_none(backend, flags):
    assert shared(instance("""
        __device__ __noinline__ int twice(int x) { return 2*x; }
        __device__ int (*unused)(int) = twice;
        extern "C" __device__ __noinline__ int add(int x) { return x + 1; }  // as in add.s32
        template <int> __global__ void k(int *x) { auto step = twice; *x = add(step(*x)); }""",
        *flags)) == []


def test_temporaries_and_the_runtime_are_not_the_modules(backend):
    assert shared(instance(["""
        __device__ int total;
        __global__ void count(int *x) { atomicAdd(&total, 1); }
        extern "C" __device__ __noinline__ void more(int *x) { count<<<dim3(3, 2), 1>>>(x); }
        template <int N> __global__ void k(int *x) { count<<<dim3(2, 2), N>>>(x); more(x); }"""]
        )) == ["total"]


def test_compiled_code_may_use_any_variable(run_nvcc, cache_dir):
    library = run_nvcc(SECOND, "second.o", "-dc")
    assert shared(instance([FIRST, library], "-DUSE=1")) == []
    assert sharing.obstacles(instance([FIRST, library], "-DUSE=pure(1)"), "k<1>") == [
        "__constant__ scale, whose address it may take"]
    readable = compile(SECOND, arch="sm_90", relocatable=True)
    assert {"theirs", "counter"} < set(shared(instance([FIRST, readable], "-DUSE=pure(1)")))


def test_names_that_look_like_the_runtimes(backend):
    unit = compile("__device__ int cudaSteps;", arch="sm_90", relocatable=True)
    assert shared(instance([unit, """
        extern __device__ int cudaSteps;
        __device__ int cudartErrors;
        template <int> __global__ void k() { ++cudaSteps; ++cudartErrors; }"""]
        )) == ["cudaSteps", "cudartErrors"]


def test_compiled_code_may_follow_function_pointers(nvcc):
    unit = compile("""
        __device__ int twice(int x) { return 2*x; }
        __device__ int (*step)(int) = twice;
        __device__ int apply(int x) { return step(x); }""", arch="sm_90", relocatable=True)
    built = instance([
        "__device__ int apply(int); template <int> __global__ void k(int *x) { *x = apply(1); }",
        unit])
    assert sharing.obstacles(built, "k<1>") == POINTERS


def test_compiled_code_may_follow_a_pointer_that_only_the_module_makes(backend):
    unit = compile("""
        typedef int (*Step)(int);
        __device__ int twice(int x) { return 2*x; }
        __device__ void choose(void *slot) { *(Step *) slot = twice; }
        __device__ int apply(void *slot) { return (*(Step *) slot)(1); }""", arch="sm_90", lto=True)
    built = instance([unit, """
        __device__ void choose(void *);
        __device__ int apply(void *);
        template <int> __global__ void make(int *x) { choose(x); }
        template <int> __global__ void k(int *x) { *x = apply(x); }"""],
        lto=True, name_expressions=["make<1>"])
    assert sharing.obstacles(built, "k<1>") == POINTERS


@pytest.mark.parametrize(("source", "runs"), [
    (["__device__ int f(int x) { return x; }",
      "__device__ int f(int); template <int> __global__ void k(int *x) { *x = f(*x); }"], 6),
    ("template <int> __global__ void k(double *x) { *x = pow(*x, sin(x[1]))/x[2]; }", 2),
    ("__device__ int v; template <int> __global__ void k(int *x) { *x = v; }", 3)])
def test_only_variables_cost_a_further_compile(backend, cache_dir, caplog, source, runs):
    caplog.set_level(logging.INFO, "pycuda.compiler")
    for _ in range(2):
        instance(source, cache_dir=cache_dir)
    assert sum(text.startswith("compiling") for text in caplog.messages) == runs


def test_variable_that_is_named_like_a_temporary_is_refused(nvcc):
    built = instance("__device__ int a$1; template <int> __global__ void k() { ++a$1; }")
    assert sharing.obstacles(built, "k<1>") == ["a$1"]


def test_both_symbol_tables_of_a_new_gpu_are_edited(nvrtc):
    image = compile("__device__ int v; __global__ void k() { ++v; }", arch="sm_100",
                    backend="nvrtc")
    file = Elf(variables.edited(image, ["v"], ["v"]))
    tables = []
    file.with_symbols(lambda table: tables.append(table) or table)
    assert [symbol.section for table in tables for symbol in table if symbol.name == "v"] == [0, 0]


def test_constants_of_cccl_are_not_the_modules(backend, cache_dir):
    made = make_request("#include <cub/block/block_reduce.cuh>\n__device__ int mine;", arch="sm_90")
    found = build(made).names
    assert [name.readable for name in found if name.kind == "variable"] == ["mine"]


@pytest.mark.parametrize("space", ["__device__", "__constant__", "static __device__"])
def test_variable_is_the_same_alone_and_in_a_kernel(backend, space):
    request = make_request(f"""template <int> {space} int held;
        template <int> __global__ void k(int *x) {{ *x = held<1>; }}""", ["-w"], arch="sm_90")
    program = Program(request, build(request))
    alone, in_kernel = (sharing.uses(*program.instances([name]), name)
                        for name in ("held<1>", "k<1>"))
    assert len(alone) == 1 and alone == in_kernel
