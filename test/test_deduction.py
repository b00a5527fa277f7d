"""Which instance a call selects, and what asking costs. The driver is a stand-in."""
from __future__ import annotations

import textwrap

import pytest


PRELUDE = """
import numpy as np, pytest
import pycuda.autoinit
from pycuda import driver, gpuarray
from pycuda._jit.build import compile_step
from pycuda.compiler import SourceModule

compiles, compile_one = [], compile_step._compile
compile_step._compile = lambda *args: compiles.append(args[2]) or compile_one(*args)

def array(dtype, *shape):
    return gpuarray.empty(shape or 12, dtype)

def chosen(name, *args):
    return repr(module.get_kernel(name).resolve(*args)).removeprefix("<Kernel ")

def refused(name, *args, words=""):
    with pytest.raises(TypeError, match=f"(?s){name}.*{words}"):
        chosen(name, *args)
"""

#: For tests with many compiles, which nvcc takes several times as long for.
with_nvrtc = pytest.mark.parametrize("backend", ["nvrtc"], indirect=True)


@pytest.fixture
def run(run_with_stand_in, backend):
    return lambda source, program: run_with_stand_in(
        f"{PRELUDE}module = SourceModule({source!r})\n{textwrap.dedent(program)}")


def test_python_number_does_not_overrule_an_array(run):
    run("""
        template <class T> struct Vec { T x, y, z; };
        template <class T, class I> __global__ void pick(const T (*)[2], T, I) {}
        template <class T> __global__ void move(Vec<T> *, T) {}
        template <class T = float> __global__ void negate(Vec<T> *) {}
        __global__ void mark(int *) {}
        __global__ void mark(float2 *) {}""", """
        assert chosen("pick", array("f4"), 2, 3).startswith("pick<float, long")
        assert chosen("move", array("f4,f4,f4"), 2.0).startswith("move<float>")
        refused("negate", array("f8"), words="argument 1")
        refused("mark", array("i8"))
        refused("mark", np.ones(3), words="InOut")
        assert chosen("mark", array("f4")).startswith("mark(float2*)")
        """)


@with_nvrtc
def test_no_instance_is_deduced_against_an_array(run):
    run("""
        #include <pycuda-complex.hpp>
        template <class T> __global__ void copy(T *, const T *) {}
        template <class T> __global__ void axpy(T *, const T *, T) {}
        template __global__ void axpy(pycuda::complex<float> *, const pycuda::complex<float> *,
                                      pycuda::complex<float>);""", """
        refused("copy", array("c8"), array("f4"), words="does not match the dtype")
        refused("copy", array("c16"), array("c8"), words="does not match the dtype")
        refused("copy", array("i4"), array("f4"), words="no instance")
        refused("axpy", array("c8"), array("f4"), 1j)
        assert chosen("copy", array("f4"), array("f4")).startswith("copy<float>")
        assert chosen("copy<float2>", array("c8"), array("f4")).startswith("copy<float2>")
        """)


@with_nvrtc
def test_dtype_of_a_struct_selects_it(run):
    run("""
        namespace units { struct Meters { float value; }; struct Feet { float value; }; }
        template <class T> __global__ void clear(T *) {}""", """
        lengths = array(module.get_dtype("units::Meters"))
        assert chosen("clear", lengths).startswith("clear<units::Meters>")
        refused("clear", array(module.get_dtype("units::Feet")))
        """)


@with_nvrtc
def test_python_number_does_not_say_what_an_allocation_holds(run):
    run("""
        template <class T> __global__ void fill(T *, T) {}
        template <class T> __global__ void note(double *, T) {}
        __global__ void set(int *, int) {}
        __global__ void set(float *, float) {}""", """
        memory = driver.mem_alloc(8)
        refused("fill", memory, 2.0, words="Name the instance")
        refused("fill", np.uintp(int(memory)), 2.0, words="Name the instance")
        refused("set", memory, 2.0, words="Name the instance")
        assert chosen("fill", memory, np.float64(2)).startswith("fill<double>")
        assert chosen("fill<double>", memory, 2.0).startswith("fill<double>")
        assert chosen("note", memory, 2.0).startswith("note<double>")
        """)


@with_nvrtc
def test_types_of_cudas_libraries(run):
    pytest.importorskip("ml_dtypes")
    run("""
        #include <cuda/std/complex>
        #include <cuda_fp8.h>
        template <class T> __global__ void turn(cuda::std::complex<T> *) {}
        template <class T> __global__ void square(T *z) { *z = *z * *z; }
        template <class T> __global__ void idle(T *) {}""", """
        import ml_dtypes
        assert chosen("turn", array("c16")).startswith("turn<double>")
        assert "complex<float>" in chosen("square", array("c8"))
        assert chosen("idle", array(ml_dtypes.bfloat16)).startswith("idle<__nv_bfloat16>")
        assert chosen("idle", array(ml_dtypes.float8_e5m2)).startswith("idle<__nv_fp8_e5m2>")
        """)


@with_nvrtc
def test_spans(run):
    run("""
        #include <cuda/std/mdspan>
        #include <cuda/std/span>
        using namespace cuda::std;
        template <class T, class U>
        __global__ void mix(span<T>, span<const U>, span<const int>, T *, T) {}
        template <class T> __global__ void rows(mdspan<const T, dextents<int, 2>, layout_left>) {}
        template <class T, class E, class L> __global__ void generic(mdspan<T, E, L>) {}""", """
        assert chosen("mix", *map(array, ["f4", "f8", "i4", "f4"]), 2).startswith(
            "mix<float, double>")
        assert chosen("rows", array("i2", 3, 4).T).startswith("rows<short>")
        assert "layout_stride" in chosen("generic", array("f4", 2, 3, 4)[:, ::2])
        """)


@with_nvrtc
def test_dict_chooses_among_overloads(run):
    run("""
        struct Disc { float radius; }; struct Box { float side; };
        template <class T> __global__ void fill(T *, Disc) {}
        extern "C++" { __global__ void area(Disc) {} __global__ void area(Box) {} }""", """
        assert chosen("fill", array("i4"), {"radius": 1}).startswith("fill<int>")
        assert [chosen("area", {name: 1}) for name in ("radius", "side")] == [
            "area(Disc)>", "area(Box)>"]
        """)


@with_nvrtc
def test_compiles_that_checks_cost(run):
    run("""
        struct Job { float gain; }; struct Cell { int id; };
        template <int N> __global__ void plain(float4 *, float) {}
        template <int N> __global__ void typed(Job, const Cell *) {}
        template <int N, class T> __global__ void open(T *) {}""", """
        def cost(action):
            compiles.clear()
            action()
            return len(compiles)

        assert cost(lambda: module.get_kernel("plain<0>")) == 1
        plain, typed = ([f"{name}<{n}>" for n in (1, 2, 3)] for name in ("plain", "typed"))
        module.get_functions(plain + typed)
        assert cost(lambda: module.get_kernels(plain)) == 0
        assert cost(lambda: module.get_kernels(typed)) == 1

        first, second = module.get_kernels(["open<1>", "open<2>"])
        first.resolve(array("f4"))
        assert cost(lambda: second.resolve(array("f4"))) == 0
        """)


def test_checks_never_stop_silently(run_with_stand_in, nvcc, tmp_path):
    (tmp_path / "real.h").write_text("typedef float real;\n")
    run_with_stand_in(PRELUDE + textwrap.dedent("""
        import os
        def build(value, *options):
            source = '#include "real.h"\\n__global__ void k(real *x) { *x = %s; }' % value
            return SourceModule(source, include_dirs=[os.getcwd()], options=list(options))

        module = build("__DATE__[0]")
        refused("k", array("f8"), words="float64")
        with pytest.raises(driver.LogicError, match="-MD"):
            build(1, "-MD").get_kernel("k")
        module = build(1)
        os.remove("real.h")
        with pytest.raises(driver.LogicError, match="real.h has changed"):
            module.get_kernel("k")
        """))
