"""On a GPU, an instance on demand works on its module's variables."""
from __future__ import annotations

import ctypes
import gc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from pycuda.compiler import SourceModule, compile


pytestmark = pytest.mark.usefixtures("gpu", "backend")

BUILDS = pytest.mark.parametrize("settings", [
    {}, {"relocatable": True}, {"lto": True}, {"options": ["-G"]},
    {"options": ["-G"], "relocatable": True}, {"options": ["-lineinfo"]}, {"arch": "compute_75"},
    {"options": ["-gencode=arch=compute_75,code=compute_75", "-gencode=arch=compute_80,code=sm_80"]}
    ], ids=str)
ONE = {"grid": 1, "block": 1}


def write(gpu, module, name, *values):
    gpu.memcpy_htod(module.get_global(name)[0], np.array(values, np.int32))


def read(gpu, module, name):
    return gpu.from_device(module.get_global(name)[0], 1, np.int32)[0]


@BUILDS
def test_every_kind_of_variable(gpu, first_value, settings):
    module = SourceModule("""
        __device__ int plain = 1, target = 1;
        __managed__ int managed = 1;
        static __device__ int hidden = 1;
        namespace { __device__ int nameless = 1; }
        __device__ int &local() { static int value = 1; return value; }
        inline __device__ int &unused() { static int value = 1; return value; }
        template <class T> __device__ T held = 1;
        template <class T> __device__ T *pointer = &target;
        __constant__ int step[2];

        template <int N> __global__ void add(int *x)
        {
            int *all[] = {&plain, &managed, &hidden, &nameless, &local(), &unused(), &held<int>,
                          pointer<int>};
            for (int *each: all) *x += *each += N*step[1];
        }
        __global__ void sum(int *x) { *x = plain + managed + hidden + nameless + local() + target; }
        """, no_extern_c=True, **settings)
    write(gpu, module, "step", 0, 1)
    assert first_value(module.get_function("add<10>")) == 8*11
    write(gpu, module, "step", 0, 2)
    assert first_value(module.get_function("add<100>")) == 8*211
    assert first_value(module.get_function("sum")) == 6*211
    assert read(gpu, module, "held<int>") == read(gpu, module, "unused()::value") == 211


@pytest.mark.parametrize("settings", [{}, {"lto": True}, {"arch": "compute_75"}], ids=str)
def test_host_comes_first_to_a_variable_that_the_module_lacks(gpu, first_value, settings):
    module = SourceModule("""
        template <int> __device__ int held;
        template <int> __constant__ int rate;
        inline __device__ int spare;
        template <int N> __global__ void k(int *x) { *x = held<N> + rate<N> + spare; }
        """, no_extern_c=True, **{"relocatable": True} | settings)
    for name, value in {"held<1>": 1, "rate<1>": 20, "spare": 300}.items():
        write(gpu, module, name, value)
    assert list(map(first_value, module.get_functions(["k<1>", "k<2>"]))) == [321, 300]
    with pytest.raises(gpu.LogicError, match="no variable is named 'absent'"):
        module.get_global("absent")


def test_host_comes_first_without_separate_compilation(gpu, first_value):
    module = SourceModule("""
        template <int> __device__ int held;
        template <int> __constant__ int rate;
        template <int N> __global__ void k(int *x) { *x = held<1> += N*rate<1>; }""")
    write(gpu, module, "held<1>", 100)
    write(gpu, module, "rate<1>", 3)
    assert [first_value(module.get_function(name)) for name in ("k<1>", "k<10>")] == [103, 133]


def test_threads_agree_on_a_new_variable(first_value):
    module = SourceModule("""
        template <class T> __device__ T total;
        template <int N> __global__ void add(int *x) { *x = total<int> += N; }""")
    with ThreadPoolExecutor(4) as pool:
        kernels = list(pool.map(module.get_function, [f"add<{n}>" for n in (1, 2, 3, 4)]))
    del module
    gc.collect()
    assert list(map(first_value, reversed(kernels))) == [4, 7, 9, 10]


@pytest.mark.parametrize("lto", [False, True])
@pytest.mark.parametrize("space", ["__device__", "__constant__"])
def test_static_variables_of_one_name(first_value, space, lto):
    change = "++" if space == "__device__" else ""
    module = SourceModule([f"""
        static {space} int count[2] = {{{10*unit}}};
        [[maybe_unused]] static __device__ int &calls() {{ static int value; return value; }}
        __global__ void plain{unit}(int *x) {{ *x = {change}count[*x]; }}
        template <int> __global__ void k{unit}(int *x) {{ *x = {change}count[*x] + 100*calls()++; }}
        """ for unit in (1, 2, 3)], lto=lto)
    names = ["k2<0>", "plain2", "k3<0>", "k2<1>", "plain1", "k1<0>"]
    assert [first_value(module.get_function(name)) for name in names] == (
        [21, 22, 31, 123, 11, 12] if change else [20, 20, 30, 120, 10, 10])


@BUILDS
def test_pointer_to_a_constant(gpu, first_value, settings):
    module = SourceModule("""
        __constant__ int table[2];
        __device__ const int *kept;
        template <int N> __global__ void keep(int *x) { kept = table + N; *x = table[N]; }
        __global__ void follow(int *x) { *x = *kept; }
        __global__ void compare(int *x) { *x = (size_t) kept == (size_t) &table[*x + 1]; }
        """, no_extern_c=True, **settings)
    write(gpu, module, "table", 0, 5)
    assert first_value(module.get_function("keep<1>")) == 5
    write(gpu, module, "table", 0, 6)
    assert list(map(first_value, module.get_functions(["follow", "compare"]))) == [6, 1]


CONSTANTS = """
    __constant__ char tiny; __constant__ int a, b, unread[8], c;
    template <int N> __global__ void k(int *x) { *x += N*(tiny + a + b + c); }"""


def test_constants_written_on_streams(gpu):
    module = SourceModule(CONSTANTS)
    x, streams = gpu.to_device(np.zeros(1, np.int32)), [gpu.Stream(), gpu.Stream()]
    values = gpu.pagelocked_empty(60, np.int32)
    values[:] = range(60)
    prepared, checked = module.get_function("k<1>").prepare("P"), module.get_kernel("k<1>")
    for at in range(60):
        stream = streams[at % 2]
        stream.wait_for_event(gpu.Event().record(streams[1 - at % 2]))
        gpu.memcpy_htod_async(module.get_global("abc"[at % 3])[0], values[at:at + 1], stream)
        if at < 30:
            prepared.prepared_async_call((1, 1), (1, 1, 1), stream, x)
        else:
            checked(x, stream=stream, **ONE)
    assert gpu.from_device(x, 1, np.int32)[0] == sum(
        sum(values[max(0, at - 2):at + 1]) for at in range(60))


def test_constants_written_after_a_graph_was_captured(gpu):
    module, driver = SourceModule(CONSTANTS), ctypes.CDLL("libcuda.so.1")
    kernel, stream = module.get_kernel("k<2>"), gpu.Stream()
    x = gpu.to_device(np.zeros(1, np.int32))
    handle, graph, runnable = ctypes.c_void_p(stream.handle), ctypes.c_void_p(), ctypes.c_void_p()
    assert not driver.cuStreamBeginCapture_v2(handle, 0)
    kernel(x, stream=stream, **ONE)
    assert not driver.cuStreamEndCapture(handle, ctypes.byref(graph))
    assert not driver.cuGraphInstantiateWithFlags(ctypes.byref(runnable), graph, ctypes.c_uint64())
    for value in (3, 40):
        write(gpu, module, "b", value)
        assert not driver.cuGraphLaunch(runnable, handle)
    assert gpu.from_device(x, 1, np.int32)[0] == 86


@pytest.mark.parametrize("lto", [False, True])
def test_nested_launch(gpu, first_value, lto):
    module = SourceModule("""
        __device__ int total;
        __constant__ int step;
        __global__ void count() { atomicAdd(&total, step); }
        template <int N> __global__ void spawn(int *) { count<<<dim3(2, 2), N>>>(); }
        """, relocatable=True, lto=lto)
    write(gpu, module, "step", 5)
    first_value(module.get_function("spawn<3>"))
    assert read(gpu, module, "total") == 60


def test_variables_of_a_compiled_input(gpu, first_value):
    unit = compile("""
        __device__ int rate = 1;
        static __device__ int calls;
        __device__ int next() { return ++calls; }""", relocatable=True)
    module = SourceModule([unit, """
        extern __device__ int rate;
        __device__ int next();
        __constant__ int bias;
        __global__ void plain(int *x) { *x = next(); }
        template <int N> __global__ void k(int *x) { *x = N*rate + next() + bias; }"""])
    write(gpu, module, "rate", 10)
    write(gpu, module, "bias", 100)
    assert list(map(first_value, module.get_functions(["plain", "k<3>", "plain"]))) == [1, 132, 3]


def test_function_pointers_need_name_expressions(gpu, first_value):
    module = SourceModule("""
        __device__ int square(int x) { return x*x; }
        __device__ int (*step)(int) = square;
        template <int N> __global__ void apply(int *x) { *x = step(N); }
        template <int N> __global__ void direct(int *x) { *x = square(N); }
        """, name_expressions=["apply<3>"])
    *found, error = module.get_functions(["apply<3>", "direct<4>", "apply<5>"],
                                         return_exceptions=True)
    assert list(map(first_value, found)) == [9, 16]
    assert isinstance(error, gpu.LogicError) and "name_expressions=['apply<5>']" in str(error)
