"""get_dtype and get_variable, and what a plain call learns from the module's source."""
from __future__ import annotations

import textwrap

import numpy as np
import pytest

from pycuda.compiler import SourceModule, compile


ONE = {"grid": 1, "block": 1}
SOURCE = """
struct Tagged { short tag; };
template <class T> struct Body : Tagged { float speed; T mass[2]; float *trail; };
struct Flags { int a : 3, b : 5; };
struct Stats { char state; double sum; };
__constant__ float table[2][3];
__managed__ int calls;
namespace run { __device__ Stats stats; }
__global__ void weigh(Body<double> *b) { b += threadIdx.x; b->mass[1] = b->tag * b->speed; }
__global__ void add() { run::stats.sum += table[1][2]; ++calls; }
"""


def test_dtype_is_what_the_kernel_reads(gpu, backend):
    from pycuda import gpuarray

    module = SourceModule(SOURCE)
    bodies = np.zeros(2, module.get_dtype("Body<double>"))
    bodies["tag"], bodies["speed"] = [2, 3], 1.5
    bodies = gpuarray.to_gpu(bodies)
    module.get_kernel("weigh")(bodies, grid=1, block=2)
    assert bodies.get()["mass"].tolist() == [[0, 3], [0, 4.5]]


def test_variables_are_arrays(gpu, backend):
    module = SourceModule(SOURCE)
    table, stats, calls = map(module.get_variable, ["table", "stats", "calls"])
    assert (table.shape, table.dtype, stats.shape) == ((2, 3), np.float32, ())
    table.set(np.arange(6, dtype="f4").reshape(2, 3))
    calls.set(np.array(10, "i4"))
    module.get_kernel("add")(**ONE)
    assert (stats.get()["sum"], calls.get()) == (5, 11)
    with pytest.raises(gpu.LogicError, match=r"(?s)finished image.*get_global"):
        SourceModule(compile(SOURCE)).get_variable("table")


FILLS = """
    import numpy as np
    from pycuda import gpuarray

    dtype = np.dtype([("state", "i1"), ("sum", "f8")], align=True)
    for shape in [(), 0, 1, (3, 7)]:
        x = gpuarray.empty(shape, dtype).fill((-1, 2.5))
        assert (x.get() == np.array((-1, 2.5), dtype)).all()
        assert not gpuarray.zeros_like(x).get()["sum"].any()
    x[2, 1].set((4, 5))
    assert x[2, :2].copy().get().tolist() == [(-1, 2.5), (4, 5)]
    count = gpuarray.empty((), "i4")
    count.set(3)
    assert count.get() == 3
    """


def test_records_are_filled_and_set(run_with_stand_in):
    run_with_stand_in("\n    import pycuda.autoinit" + FILLS)


def test_records_and_variables_are_filled_on_the_gpu(gpu):
    exec(textwrap.dedent(FILLS), {})
    module = SourceModule(SOURCE)
    module.get_variable("table").fill(2)
    stats = module.get_variable("stats").fill((1, 5))
    module.get_kernel("add")(**ONE)
    assert stats.get().tolist() == (1, 7)


def test_types_without_a_dtype_are_explained(run_with_stand_in, nvrtc):
    run_with_stand_in(f"""
        import numpy as np, pytest
        import pycuda.autoinit
        from pycuda import driver, gpuarray
        from pycuda.compiler import SourceModule

        module = SourceModule({SOURCE!r}, backend="nvrtc")
        assert module.get_dtype("unsigned") == np.uint32
        with pytest.raises(TypeError, match="Flags has bit-fields"):
            module.get_dtype("Flags")
        with pytest.raises(driver.LogicError, match="Bdy.*undefined"):
            module.get_dtype("Bdy")

        padded = np.array([(1, 2), (3, 4)], np.dtype("f4,f8", align=True))
        assert gpuarray.to_gpu(padded).get().tolist() == [(1, 2), (3, 4)]
        """)


def test_plain_call_asks_the_source_only_if_sizes_differ(run_with_stand_in, nvrtc):
    run_with_stand_in("""
        import struct
        import numpy as np
        import pycuda.autoinit
        from pycuda.compiler import SourceModule

        module = SourceModule("enum Mode : char { ON = 1 }; __global__ void k(float, Mode) {}",
                              backend="nvrtc")
        k = module.get_function("k")
        k(np.float32(3), np.int8(1), block=(1, 1, 1))
        assert "pycuda._jit.module.type_lookup" not in sys.modules
        k(np.int64(3), np.int32(1), block=(1, 1, 1))
        assert [each.parameters for each in stand_in.launches()] == [struct.pack("fb", 3, 1)]*2
        """)


def test_extern_c_variable_in_a_namespace(run_with_stand_in, backend):
    run_with_stand_in("""
        import pycuda.autoinit
        from pycuda.compiler import SourceModule

        # The stand-in gives each variable 4 KiB.
        module = SourceModule('''
            namespace run { __device__ double sums[2][256]; }
            __global__ void add() { run::sums[0][0] += 1; }''')
        for name in ("run::sums", "sums"):
            sums = module.get_variable(name)
            assert (sums.shape, sums.dtype) == ((2, 256), "f8")
        """)
