"""The layouts that the compiler gives for types, parameters and variables."""
from __future__ import annotations

import random
import re
import subprocess
import sys

import numpy as np
import pytest

from pycuda._errors import InputError
from pycuda._jit.build import compile_step
from pycuda._jit.build.request import make_request
from pycuda._jit.cxx import builtin_types
from pycuda._jit.cxx.dtypes import dtype_of
from pycuda._jit.cxx.types import Field, Span, flatten
from pycuda._jit.module.program import Program, build
from pycuda._jit.module.type_lookup import TypeLookup
from pycuda._jit.queries import layouts
from pycuda._jit.queries.kinds import TypeLayout
from pycuda.compiler import compile


@pytest.fixture
def program(backend, cache_dir):
    def built(source, options=(), **settings):
        request = make_request(source, options, arch="sm_75", cache_dir=str(cache_dir), **settings)
        return Program(request, build(request))
    return built


@pytest.fixture
def compiles(monkeypatch):
    """The jobs that have reached a compiler."""
    jobs, run = [], compile_step._compile
    monkeypatch.setattr(compile_step, "_compile", lambda *args: jobs.append(args[2]) or run(*args))
    return jobs


def described(program, *names):
    return [layouts.type_of(result) for result in program.run(list(map(TypeLayout, names)))]


def symbol_of(program, start):
    return next(each.symbol for each in program.artifact.names if each.readable.startswith(start))


def parameters(program, start):
    return TypeLookup(program).parameters(symbol_of(program, start))


def numbers(source, expressions):
    """Return what the compiler makes of the constant *expressions*."""
    ptx = compile(f"{source}\n__device__ unsigned told[] = {{{', '.join(expressions)}, 1}};",
                  arch="compute_75", no_extern_c=True, options=["-w"]).decode()
    data = bytes(map(int, re.search(r"told\[\d+\] = \{(.*?)\}", ptx, re.DOTALL)[1].split(",")))
    return np.frombuffer(data.ljust(4*len(expressions) + 4, b"\0"), "u4").tolist()[:-1]


SCALARS = {"bool": "?", "signed char": "i1", "unsigned short": "u2", "int": "i4", "float": "f4",
           "long long": "i8", "double": "f8", "float *": np.uintp, "Small": "u1", "Plain": "i4",
           "float4": [(axis, "f4") for axis in "xyzw"], "short3": [(axis, "i2") for axis in "xyz"]}


def random_structs(rng, count):
    """Return a source, and for each of its structs the type and shape of each field."""
    source, structs = "enum class Small : unsigned char { A }; enum Plain { B };\n", {}
    for index in range(count):
        name, body = f"S{index}", ""
        base = rng.choice([*structs, *[""]*(len(structs) + 1)])
        fields = dict(structs.get(base, {}))
        for position in range(rng.randint(1, 5)):
            kind = rng.choice([*SCALARS, *list(structs)[-6:]])
            shape = tuple(rng.randint(1, 3) for _ in range(rng.choice([0, 0, 0, 1, 2])))
            fields[f"f{index}_{position}"] = kind, shape
            aligned = rng.choice(["", "", "", "", "alignas(64) "])
            body += f"{aligned}{kind} f{index}_{position}{''.join(f'[{n}]' for n in shape)}; "
        pack = rng.choice([0, 0, 1, 2, 4])
        head = rng.choice(["", "", "", "alignas(64) "]) + name + (base and f" : {base}")
        text = f"struct {head} {{ {body}}};\n"
        source += f"#pragma pack(push, {pack})\n{text}#pragma pack(pop)\n" if pack else text
        structs[name] = fields
    return source, structs


@pytest.mark.parametrize("seed", [1, 2])
def test_random_structs_agree_with_sizeof_and_offsetof(program, seed):
    source, structs = random_structs(random.Random(seed), 30)
    types = dict(zip(structs, described(program(source, ["-w"]), *structs), strict=True))
    dtypes = {name: dtype_of(each) for name, each in types.items()}

    found = {}
    for name, fields in structs.items():
        dtype = dtypes[name]
        assert dtype.names == tuple(fields)
        found |= {f"sizeof({name})": dtype.itemsize, f"alignof({name})": types[name].alignment}
        for field, (kind, shape) in fields.items():
            assert (dtype[field].base, dtype[field].shape) == ((dtypes | SCALARS)[kind], shape)
            found[f"offsetof({name}, {field})"] = dtype.fields[field][1]
    assert found == dict(zip(found, numbers("#include <stddef.h>\n" + source, found), strict=True))


def test_built_in_types_agree_with_the_compiler(backend):
    parts = ["char", "uchar", "short", "ushort", "int", "uint", "long", "ulong", "longlong",
             "ulonglong", "float", "double"]
    names = [*(f"{part}{count}" for part in parts for count in (1, 2, 3, 4)), "dim3", "wchar_t",
             "__half2", "__nv_bfloat162", "__nv_fp8_e4m3", "pycuda::complex<float>",
             "cuda::std::complex<float>", "cuda::std::complex<double>"]
    source = "#include <cuda_fp8.h>\n#include <cuda/std/complex>\n#include <pycuda-complex.hpp>"
    types = map(builtin_types.from_name, names)
    assert [number for each in types for number in (each.size, each.alignment)] == numbers(
        source, [f"{what}({name})" for name in names for what in ("sizeof", "alignof")])


UNUSUAL = """
#include <cuda_fp16.h>
#include <pycuda-complex.hpp>
struct Base { int id; };
struct Node : Base {
    float id; Node *next; union { int whole; short halves[2]; }; struct { char tag; };
    __half small; pycuda::complex<double> z; void (*visit)(Node *);
};
struct Flags { int a : 3; };
struct Shape { __device__ virtual int sides() { return 0; } };
struct Square : Shape { int side; };
struct Declared;
template <class T> struct Lazy { T x; };
struct Holder { Lazy<double> *lazy; Declared *declared; struct Unused *unused; int2 *pairs; };
struct Unused { short x; };
"""


def test_unusual_classes(program):
    node, flags, square, declared, holder, absent = described(
        program(UNUSUAL), "Node", "Flags", "Square", "Declared", "Holder", "Absent")
    dtype = dtype_of(node)
    assert {name: (dtype[name].str, dtype.fields[name][1]) for name in dtype.names} == {
        "Base::id": ("<i4", 0), "id": ("<f4", 4), "next": ("<u8", 8), "whole": ("<i4", 16),
        "halves": ("|V4", 16), "tag": (dtype["tag"].str, 20), "small": ("<f2", 22),
        "z": ("<c16", 24), "visit": ("<u8", 40)}
    for each, words in [(flags, "bit-fields"), (square, "virtual"), (declared, "only declared")]:
        with pytest.raises(TypeError, match=f"{each.name} .*{words}"):
            dtype_of(each)
    assert [field.type.pointee.size for field in holder.fields] == [8, 0, 2, 8]
    assert absent is None


def test_fields_of_types_that_debug_information_tells_little_about(program):
    holder, = described(program("""
        namespace mine {
        struct float2 { int p, q; };
        template <class T> struct complex { T im, re; };
        }
        struct alignas(16) Wide { float a, b, c, d; };
        struct Holder { mine::float2 pair; mine::complex<float> z; Wide *wide; float3 *three; };
        """), "Holder")
    dtype = dtype_of(holder)
    assert (dtype["pair"], dtype["z"].names) == ([("p", "i4"), ("q", "i4")], ("im", "re"))
    assert [field.type.pointee.alignment for field in holder.fields[2:]] == [16, 4]


def test_spans(program):
    span, static, strided, left, aliased, holder = described(program("""
        #include <cuda/std/mdspan>
        #include <cuda/std/span>
        using namespace cuda::std;
        using Square = extents<int, 3, 3>;
        using Left = layout_left;
        namespace mine { template <class T, int N> struct span { T *data; }; }
        template <class T> struct Box { T x; };
        struct Holder { char tag; mdspan<float, Square> fixed; mine::span<int, 2> other;
                        span<Box<short>> boxes; mdspan<int, dextents<int, 1>, Left> columns[2];
                        mdspan<mdspan<int, extents<int, 2>>, extents<int, 5>> nested; };
        """), "span<const float>", "span<float4, 4>",
        "mdspan<double, extents<int, 3, dynamic_extent>, layout_stride>",
        "mdspan<short, dextents<size_t, 2>, layout_left>", "mdspan<char, Square, Left>", "Holder")

    def shape(span):
        return (span.pointer.type.pointee.name, span.pointer.type.is_const, span.layout,
                [(each.offset, each.type.size) if isinstance(each, Field) else each
                 for each in (*span.extents, *span.strides)])

    assert shape(span) == ("float", True, "right", [(8, 8)])
    assert shape(static) == ("float4", False, "right", [4])
    assert shape(strided) == ("double", False, "stride", [3, (8, 4), (12, 4), (16, 4)])
    assert shape(left) == ("short", False, "left", [(8, 8), (16, 8)])
    assert shape(aliased) == ("char", False, "left", [3, 3])
    assert shape(holder.fields[1].type) == ("float", False, "right", [3, 3])
    assert not isinstance(holder.fields[2].type, Span)
    assert holder.fields[3].type.pointer.type.pointee.size == 2
    assert shape(holder.fields[4].type.element) == ("int", False, "left", [(8, 4)])
    assert holder.fields[5].type.extents == (5,)


def test_private_spans(program):
    holder, = described(program("""
        #include <cuda/std/mdspan>
        using Row = cuda::std::mdspan<float, cuda::std::dextents<int, 1>>;
        class Base { protected: Row first; };
        class Holder : Base { Row second; };"""), "Holder")
    assert [type(field.type) for field in holder.fields] == [Span, Span]


MACROS = """
#if defined(__CUDACC_DEBUG__) || defined(__CUDACC_RDC__) || __CUDA_ARCH__ != 750
typedef int real;
#else
typedef float real;
#endif
struct Cell { real x; };
__global__ void k(real a, Cell *cell) { cell->x = a; }
"""


@pytest.mark.parametrize(("options", "expected"), [
    (["-lineinfo", "-Xptxas=-O3", "-Werror", "all-warnings"], "float"),
    (["-G"], "int"), (["-rdc=true"], "int")], ids=["optimised", "debug", "relocatable"])
def test_source_sees_the_macros_of_the_module(program, options, expected):
    a, cell = parameters(program(MACROS, options), "k")
    assert (a.name, cell.pointee.fields[0].type.name) == (expected, expected)


def test_types_that_symbols_do_not_spell(program):
    built = program("""
        namespace { struct Hidden { short a; }; }
        struct twice { float b; };
        template <class T> struct Traits { typedef const double wide; };
        __global__ void hidden(Hidden (*rows)[2]) {}
        __global__ void twice(struct twice value) {}
        template <class T> __global__ void sum(typename Traits<T>::wide *) {}
        template <class T> __global__ void square(decltype(T() * T())) {}
        struct both { int c; };
        __global__ void both(struct both) {} __global__ void both(int) {}
        """, name_expressions=["sum<int>", "square<short>"])
    assert [next(flatten(each)).name for each in (
        parameters(built, "hidden")[0].pointee.element, *parameters(built, "twice"))] == ["a", "b"]
    assert parameters(built, "square")[0].name == "int"
    with pytest.raises(InputError, match="both cannot be named"):
        parameters(built, "both(both)")
    wide, = parameters(built, "sum")
    assert (wide.name, wide.is_const) == ("double const*", True)


def test_struct_is_that_of_the_kernels_own_source(program):
    built = program([
        "struct Job { int first, second; }; __global__ void first(Job) {}",
        'struct Job { float x, y; }; namespace ns { extern "C" __global__ void second(Job) {} }'])
    assert [parameters(built, name)[0].fields[0].type.name for name in ("first", "second")] == [
        "int", "float"]


def test_variables(program):
    built = program("""
        __constant__ float table[2][3];
        __managed__ short count;
        namespace run { static __device__ struct { char state; double sum; } stats; }
        __global__ void add() { run::stats.sum += table[1][2] + count; }""", no_extern_c=True)
    table, count, stats = (dtype_of(TypeLookup(built).variable(symbol_of(built, name)))
                           for name in ("table", "count", "run::stats"))
    assert (table, count) == (("f4", (2, 3)), "i2")
    assert stats == np.dtype([("state", stats["state"]), ("sum", "f8")], align=True)


SWEEP = """
struct Job { float gain; }; struct Cell { int id; };
__global__ void plain(const float4 *, float (*)[3], void *, Cell **, float (*)(Job)) {}
template <int N> __global__ void k(Job, const Cell *, Job *) {}
"""


def test_compiles_are_few_and_cached(program, compiles):
    built = program(SWEEP, name_expressions=["k<1>", "k<2>"])
    compiles.clear()
    parameters(built, "plain")
    assert not compiles
    assert parameters(built, "k<1>") == parameters(built, "k<2>")
    assert TypeLookup(built).named("Cell").size == 4
    assert len(compiles) == 1
    for _ in range(2):
        with pytest.raises(InputError, match="Absent"):
            TypeLookup(built).named("Absent")
    assert len(compiles) == 2


def test_hit_imports_no_elf_library(backend, cache_dir):
    script = f"""if True:
        import sys
        from pycuda._jit.build.request import make_request
        from pycuda._jit.module.program import Program, build
        from pycuda._jit.module.type_lookup import TypeLookup
        request = make_request("struct Job {{ int n; }};", arch="sm_75",
                               cache_dir={str(cache_dir)!r})
        job = TypeLookup(Program(request, build(request))).named("Job")
        print(job.size, "elftools" in sys.modules)
        """
    assert [subprocess.check_output([sys.executable, "-c", script], text=True).split()
            for _ in range(2)] == [["4", "True"], ["4", "False"]]


def test_date_does_not_stop_the_questions(program, tmp_path):
    (tmp_path / "real.h").write_text("typedef float real;\n")
    built = program('#include "real.h"\n__global__ void set(real *x) { *x = __DATE__[0]; }',
                    include_dirs=[tmp_path])
    assert parameters(built, "set")[0].name == "float*"
    (tmp_path / "real.h").unlink()
    with pytest.raises(InputError, match=r"real\.h has changed"):
        parameters(built, "set")


@pytest.mark.parametrize("text", ["int>(0); } void f() { g<int", "Job; int x", "Job // ", " "])
def test_only_a_type_reaches_the_compiler(text):
    with pytest.raises(InputError, match="not the name of a type"):
        TypeLookup(Program(None, None)).named(text)


def test_pointer_in_a_kernel_of_numba():
    symbol = "_ZN8__main__4axpyB2v1B6cw51cXE10float32_2a7void_2af"
    assert [each.name for each in TypeLookup(None).parameters(symbol)] == [
        "float*", "void*", "float"]


def test_long_symbol():
    pytest.importorskip("pydemumble")
    symbol = f"_Z1kI1100{'A'*1100}EvPfi"
    assert [each.name for each in TypeLookup(None).parameters(symbol)] == ["float*", "int"]


@pytest.mark.parametrize("backend", ["nvcc"], indirect=True)  # NVRTC takes no such names
def test_field_with_a_greek_name(program):
    whole, = described(program("struct Normal { float \u03bc, mask_u1024; };"), "Normal")
    assert dtype_of(whole).names == ("\u03bc", "mask_u1024")
