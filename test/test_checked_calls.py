"""On the GPU, each argument arrives as the kernel declares it, or nothing is launched."""
from __future__ import annotations

import ctypes

import numpy as np
import pytest

from pycuda.compiler import SourceModule, compile


ONE = {"grid": 1, "block": 1}
FOUR = {"grid": 1, "block": 4}
SCALE = """
__global__ void scale(float *x, float factor, int count)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < count) x[i] *= factor;
}
"""
FAMILIES = """
#include <cuda_fp16.h>
#include <pycuda-complex.hpp>
template <class T> __global__ void add(T *x, T a) { x[threadIdx.x] = x[threadIdx.x] + a; }
template <class T> __global__ void copy(T *to, const T *from) { *to = *from; }
template <int N, class T = float> __global__ void fill(T *x) { x[threadIdx.x] = N; }
template <class T> __global__ void width(int *out, T) { *out = sizeof(T); }
__global__ void tag(float *x) { *x = 32; }
__global__ void tag(double *x) { *x = 64; }
__global__ void tag(int *x, int) { *x = 1; }
template <class T> __global__ void tag(int *x, T) { *x = 2; }
namespace {
enum Step { SMALL = 1, LARGE = 10 };
template <class T> __global__ void step(T *x, Step by) { *x += by; }
}
"""


def ramp(dtype, count=4):
    from pycuda import gpuarray
    return gpuarray.to_gpu(np.arange(count).astype(dtype))


@pytest.fixture
def scale(gpu):
    return SourceModule(SCALE).get_kernel("scale")


@pytest.mark.parametrize("settings", [
    {}, {"no_extern_c": True}, {"relocatable": True}, {"options": ["-dlto"]},
    {"arch": "compute_{}{}"}], ids=str)
def test_numbers_are_converted(gpu, backend, settings):
    if "arch" in settings:
        settings = {"arch": settings["arch"].format(*gpu.Context.get_device().compute_capability())}
    scale, x = SourceModule(SCALE, **settings).get_kernel("scale"), ramp("f4", 300)
    assert scale.parameters == ("float*", "float", "int")
    assert isinstance(scale.function, gpu.Function) and scale.resolve(x, 1, 1) is scale
    for _ in range(2):
        scale(x, 2, 300, grid=3, block=128)
        scale(x.gpudata, np.float64(1.5), np.int64(300), grid=(np.int32(3), 1), block=(128,))
        scale(x, 9.0, 300, grid=(3, 0), block=128)
    np.testing.assert_array_equal(x.get(), 9 * np.arange(300))


def test_mistakes_are_refused_also_after_a_good_call(gpu, scale):
    x = ramp("f4")
    scale(x, 1.0, 4, **FOUR)
    for error, words, args in [
            (TypeError, r"scale\(float\*, float, int\) takes 3", (x, 2.0)),
            (TypeError, r"argument 1 is float\*.*GPUArray of float64", (ramp("f8"), 2.0, 4)),
            (TypeError, "argument 3 is int", (x, 4, 2.5)),
            (TypeError, "InOut", (gpu.aligned_zeros(4, "f4"), 2.0, 4)),
            (ValueError, "contiguous", (x[::2], 2.0, 2)),
            (ValueError, "contiguous", (ramp("f4", 12).reshape(3, 4)[:, :2], 2.0, 2)),
            (ValueError, "contiguous", (x[::-1], 2.0, 2)),
            (OverflowError, "argument 3", (x, 2.0, 1 << 31))]:
        with pytest.raises(error, match=words):
            scale(*args, **FOUR)
    assert x.get().tolist() == [0, 1, 2, 3]


def test_each_kind_of_parameter_arrives(gpu, backend):
    from pycuda.gpuarray import vec

    class Pair(ctypes.Structure):
        _fields_ = (("tag", ctypes.c_char), ("weight", ctypes.c_double))

    module = SourceModule("""
        struct Pair { char tag; double weight; };
        struct __align__(64) Wide { int value; };
        enum Mode : signed char { BACK = -1 };
        __global__ void report(bool on, double *out, float4 v, Mode mode, Pair p, double2 z, Wide w,
                               const int *absent)
        {
            double all[] = {1. * on, v.w, 1. * mode, p.weight, z.y, 1. * w.value, 1. * !absent};
            for (int i = 0; i < 7; ++i) out[i] = all[i];
        }""")
    report, out = module.get_kernel("report"), np.zeros(7)
    report(True, gpu.Out(out), vec.make_float4(1, 2, 3, 4), -1, Pair(b"a", 6.5), 2 + 7j,
           b"\x09" + bytes(63), None, **ONE)
    assert out.tolist() == [1, 4, -1, 6.5, 7, 9, 1]
    from_driver = gpu.module_from_buffer(module.image).get_function("report")._parameter_layout()
    assert from_driver in (None, report.function._parameter_layout())


def test_each_kind_of_memory(gpu, scale):
    from pycuda import gpuarray, tools

    managed = gpu.managed_zeros(4, np.float32, mem_flags=gpu.mem_attach_flags.GLOBAL)
    managed[:] = 1
    scale(managed[1:][1:], 3, 2, **FOUR)
    gpu.Context.synchronize()
    assert managed.tolist() == [1, 1, 3, 3]

    mapped = gpu.pagelocked_zeros(4, np.float32, mem_flags=gpu.host_alloc_flags.DEVICEMAP)
    mapped[:] = 1
    scale(mapped[1:][1:], 3, 2, **FOUR)
    gpu.Context.synchronize()
    assert mapped.tolist() == [1, 1, 3, 3]

    for empty in [gpuarray.empty(0, "f4"), gpu.InOut(np.empty(0, "f4")), None] * 2:
        scale(empty, 2, 0, **FOUR)

    pool = tools.DeviceMemoryPool()
    pool.stop_holding()
    x = gpuarray.to_gpu(np.ones((2, 2), "f4"), pool.allocate)
    try:
        for memory in [x, x.gpudata, np.uintp(x.ptr)] * 2:
            scale(memory, 2, 4, **FOUR)
        assert x.get().tolist() == [[64, 64], [64, 64]]
    finally:
        x.gpudata.free()  # a pool cannot free once its context is gone


@pytest.mark.parametrize("as_handle", [False, True])
def test_copies_follow_the_stream(gpu, scale, as_handle):
    stream, x = gpu.Stream(flags=1), np.ones(1 << 20, "f4")
    where = {"block": 256, "stream": stream.handle if as_handle else stream}
    scale(gpu.InOut(x), 2, len(x), grid=len(x) // 256, **where)
    scale(gpu.Out(x), 2, len(x), grid=0, **where)
    assert set(x) == {2}


def test_template_follows_the_arrays(gpu, backend):
    from pycuda import gpuarray

    module = SourceModule(FAMILIES)
    add, copy = module.get_kernel("add"), module.get_kernel("copy")
    for dtype in ["f4", "f8", "f2", "i8", "c8"] * 2:
        x = ramp(dtype)
        add(x, 2, **FOUR)
        assert x.get().tolist() == [2, 3, 4, 5]

    vectors = gpuarray.to_gpu(np.ones(4, gpuarray.vec.float4))
    assert copy.resolve(vectors, vectors).parameters == ("float4*", "float4 const*")
    with pytest.raises(TypeError, match=r"(?s)copy.*float64.*no instance"):
        copy(ramp("f4"), ramp("f8"), **FOUR)
    with pytest.raises(TypeError, match="argument 2 is int"):
        add(ramp("i4"), 2.5, **FOUR)
    with pytest.raises(TypeError, match="resolve"):
        add.max_blocks(32)


def test_leading_arguments_overloads_and_scalars(gpu, backend):
    module = SourceModule(FAMILIES)

    def result(name, dtype, *args):
        x = ramp(dtype, 1)
        module.get_kernel(name)(x, *args, **ONE)
        return x.get()[0]

    assert module.get_kernel("fill<7>").parameters == ("float*",)
    assert [result("fill<7>", "i2"), result("add<double>", "f8", 3)] == [7, 3]
    assert [result("tag", "f4"), result("tag", "f8"), result("tag(double*)", "f8")] == [32, 64, 64]
    assert [result("tag", "i4", 5), result("tag", "i4", 0.5)] == [1, 2]
    assert [result("width", "i4", each) for each in (np.int16(1), True, 1, 1j)] == [2, 1, 8, 16]
    assert result("step", "f4", 10) == 10
    with pytest.raises(gpu.LogicError, match=r"(?s)no kernel is named 'tga'.*tag\(float\*\)"):
        module.get_kernel("tga")


def test_float_selects_half_before_int(gpu, backend):
    put, x = SourceModule("""
        #include <cuda_fp16.h>
        __global__ void put(float *x, __half value) { *x = __half2float(value); }
        __global__ void put(float *x, int value) { *x = -value; }
        """).get_kernel("put"), ramp("f4", 1)
    for value, expected in [(1.5, 1.5), (2, -2)]:
        put(x, value, **ONE)
        assert x.get()[0] == expected


def test_function_as_a_template_argument(gpu, backend):
    apply, x = SourceModule("""
        __device__ float square(float x) { return x * x; }
        template <float (*F)(float), class T> __global__ void apply(T *x) { x[3] = F(x[3]); }
        """).get_kernel("apply<square>"), ramp("f8")
    apply(x, **ONE)
    assert x.get()[3] == 9


@pytest.mark.parametrize("target", ["cubin", "ptx", "fatbin"])
def test_finished_image(gpu, target):
    scale, x = SourceModule(compile(SCALE, target=target)).get_kernel("scale"), ramp("f4")
    scale(x, np.float32(2), np.int32(4), **FOUR)
    with pytest.raises(TypeError, match=r"Python number.*finished image"):
        scale(x, 2.0, np.int32(4), **FOUR)

    module = SourceModule(compile(FAMILIES, target=target, name_expressions=["add<float>"]))
    module.get_kernel("add")(x, 1, **FOUR)
    module.get_kernel("tag")(x, **ONE)
    with pytest.raises(TypeError, match=r"add<float>\(float\*, float\)"):
        module.get_kernel("add")(ramp("f8"), 1, **FOUR)
    assert x.get().tolist() == [32, 3, 5, 7]


def test_cooperative_launch_with_large_shared_memory(gpu, backend):
    count = SourceModule("""
        #include <cooperative_groups.h>
        __global__ void count(int *arrived, int *seen)
        {
            extern __shared__ int room[];
            room[15000] = 1;
            if (threadIdx.x == 0) atomicAdd(arrived, room[15000]);
            cooperative_groups::this_grid().sync();
            seen[blockIdx.x] = *arrived;
        }""").get_kernel("count")
    where = {"block": 64, "shared": 60 << 10}
    blocks = count.max_blocks(**where)
    seen = ramp("i4", blocks)
    count(ramp("i4", 1), seen, grid=blocks, cooperative=True, **where)
    assert blocks > 1 and set(seen.get()) == {blocks}
    with pytest.raises(gpu.Error, match=f"limit of {blocks} that max_blocks"):
        count(ramp("i4", 1), seen, grid=blocks + 1, cooperative=True, **where)
    assert count.max_blocks(64, shared=1 << 20) == 0


def test_struct_and_spans_from_python_values(gpu, backend):
    from pycuda import gpuarray

    module = SourceModule("""
        #include <cuda/std/mdspan>
        #include <cuda/std/span>
        namespace cs = cuda::std;
        struct Job {
            char first; cs::span<float> sums; float2 gain;
            cs::mdspan<const float, cs::extents<int, cs::dynamic_extent, 2>,
                       cs::layout_stride> rows;
        };
        __global__ void add(Job job)
        {
            for (int i = job.first; i < job.sums.size(); ++i)
                job.sums[i] = job.gain.x * job.rows(i, 0) + job.gain.y * job.rows(i, 1);
        }""")
    host = np.arange(24, dtype="f4").reshape(6, 4)
    for view in [lambda a: a[:, :2], lambda a: a[::2, ::2], lambda a: a[1:3].T]:
        sums = gpuarray.zeros(len(view(host)), "f4")
        job = {"first": 0, "sums": sums, "gain": (1, 100), "rows": view(gpuarray.to_gpu(host))}
        module.get_kernel("add")(job, **ONE)
        np.testing.assert_array_equal(sums.get(), view(host) @ [1, 100])
    with pytest.raises(ValueError, match=r"field rows.*extent 1 has to be 2"):
        module.get_kernel("add")(job | {"rows": gpuarray.to_gpu(host)}, **ONE)


@pytest.fixture
def hopper(gpu):
    if gpu.Context.get_device().compute_capability() < (9, 0):
        pytest.skip("needs compute capability 9.0")


def test_clusters(gpu, hopper):
    module = SourceModule("""
        __device__ void note(int *x) { asm volatile("mov.u32 %0, %%cluster_nctarank;" : "=r"(*x)); }
        __global__ void any(int *x) { asm volatile("griddepcontrol.wait;" ::: "memory"); note(x); }
        __global__ void __cluster_dims__(4, 2, 1) fixed(int *x) { note(x); }""")
    free, fixed, x = module.get_kernel("any"), module.get_kernel("fixed"), ramp("i4", 1)
    for kernel, options, blocks in [
            (free, {"cluster": (2, 2)}, 4), (free, {"cluster": 8, "dependent": True}, 8),
            (free, {"cluster": 2, "cooperative": True}, 2), (free, {"dependent": True}, 1),
            (fixed, {}, 8), (fixed, {"cluster": (4, 2)}, 8)]:
        kernel(x, grid=(8, 2), block=1, **options)
        assert x.get()[0] == blocks
    for kernel, options, words in [
            (free, {"grid": 3, "cluster": 2}, "not a multiple"),
            (fixed, {"grid": 4}, "not a multiple"),
            (free, {"grid": 64, "cluster": 64}, "cluster.*limit of 0"),
            (fixed, {"grid": (8, 2), "cluster": 2}, "__cluster_dims__")]:
        with pytest.raises(gpu.Error, match=words):
            kernel(x, block=1, **options)
    assert 0 < fixed.max_blocks(1024) == free.max_blocks(1024, cluster=8) <= free.max_blocks(1024)
    assert free.max_blocks(32, cluster=64) == 0


def test_tensor_map(gpu, hopper):
    bindings = pytest.importorskip("cuda.bindings.driver")
    load = SourceModule("""
        #include <cuda.h>
        __global__ void store(char, const __grid_constant__ CUtensorMap map)
        {
            __shared__ alignas(128) float tile[4];
            for (int i = 0; i < 4; ++i) tile[i] = 7;
            asm volatile("fence.proxy.async;"
                         "cp.async.bulk.tensor.1d.global.shared::cta.bulk_group [%0, {4}], [%1];"
                         "cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;"
                         :: "l"(&map), "r"(unsigned(__cvta_generic_to_shared(tile))) : "memory");
        }""", backend="nvcc").get_kernel("store")
    x, u32, u64 = ramp("f4", 8), bindings.cuuint32_t, bindings.cuuint64_t
    status, tensor_map = bindings.cuTensorMapEncodeTiled(
        bindings.CUtensorMapDataType.CU_TENSOR_MAP_DATA_TYPE_FLOAT32, 1, x.ptr, [u64(8)], [u64(32)],
        [u32(4)], [u32(1)], bindings.CUtensorMapInterleave(0), bindings.CUtensorMapSwizzle(0),
        bindings.CUtensorMapL2promotion(0), bindings.CUtensorMapFloatOOBfill(0))
    assert status == 0
    data = ctypes.string_at(tensor_map.getPtr(), 128)
    for argument in [tensor_map, data, np.frombuffer(data, "u8"), np.frombuffer(data, "u1")] * 2:
        x.fill(0)
        load(0, argument, **ONE)
        assert x.get().tolist() == [0] * 4 + [7] * 4


def test_failed_launch_names_the_limit(gpu):
    kernel = SourceModule("__global__ void __launch_bounds__(64) idle() {}").get_kernel("idle")
    for error, words, where in [
            (gpu.Error, "2048 threads", {"block": 2048}),
            (gpu.Error, "128 threads.*1 to 64", {"block": 128}),
            (gpu.Error, "0 threads", {"block": 0}),
            (gpu.Error, "grid's y size", {"grid": (1, 1 << 16)}),
            (gpu.Error, "grid's x size", {"grid": 1 << 32}),
            (gpu.Error, "shared memory", {"shared": 1 << 20}),
            (TypeError, "grid is 2.0", {"grid": 2.0}),
            (ValueError, "block is", {"block": (1, 1, 1, 1)}),
            (ValueError, "shared is -1", {"shared": -1})]:
        with pytest.raises(error, match=f"idle: .*{words}"):
            kernel(**ONE | where)
    kernel(**ONE)
    gpu.Context.synchronize()


def test_wrong_context_is_explained(gpu, scale):
    other = gpu.Context.get_device().retain_primary_context()
    other.push()
    try:
        with pytest.raises(gpu.LogicError, match=r"pycuda\.autoprimaryctx"):
            scale(None, 1, 0, **ONE)
    finally:
        other.pop()
