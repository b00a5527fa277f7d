"""What a checked call hands to the driver, at first and when C++ repeats it. No GPU is involved."""
from __future__ import annotations

import textwrap

import pytest


PRELUDE = '''
import ctypes, struct, sys, threading, types, weakref
import numpy as np, pytest
import pycuda.driver as cuda
from pycuda import gpuarray
from pycuda.compiler import SourceModule
from stand_in_driver.arrays import Exported, Interface, Tensor

sys.modules["torch"] = stand_in_driver.arrays
cuda.init()
primary = cuda.Device(0).retain_primary_context()
ONE = {"grid": 1, "block": 1}
SOURCE = """
    struct __half { short bits; };
    struct __nv_bfloat16;
    __global__ void copy(float *to, const float *from) {}
    __global__ void numbers(bool, short, unsigned long long, __half, float, double, float2) {}
    __global__ void wide(float4 *) {}
    __global__ void narrow(__nv_bfloat16 *) {}"""

def kernel(name):
    return SourceModule(SOURCE, no_extern_c=True).get_kernel(name)

def is_repeated(kernel, *args, **options):
    """Call twice. Both have to launch the same, and the result says if Python stayed out."""
    kernel(*args, **ONE | options)
    checks, inspect = [], kernel._inspect
    kernel._inspect = lambda *given: checks.append(1) or inspect(*given)
    kernel(*args, **ONE | options)
    del kernel._inspect
    first, second = stand_in.launches()[-2:]
    assert first == second, (first, second)
    return not checks

def refuses(error, words, kernel, *args, **options):
    before = len(stand_in.launches())
    with pytest.raises(error, match=words):
        kernel(*args, **ONE | options)
    assert len(stand_in.launches()) == before

def floats(*shape):
    return np.zeros(shape or 8, "f4")
'''


@pytest.fixture
def run(run_with_stand_in, nvrtc):
    def run(program, context=True):
        start = "import pycuda.autoprimaryctx\n" * context
        run_with_stand_in(PRELUDE + start + textwrap.dedent(program), PYCUDA_BACKEND="nvrtc")
    return run


def test_repeated_call_packs_and_refuses_as_the_first_does(run):
    run("""
        numbers, fresh = kernel("numbers"), kernel("numbers")
        good = [True, -2, 5, 0.5, 1.5, 2.5, (1, 2)]
        assert is_repeated(numbers, *good)
        assert stand_in.launches()[-1].parameters == struct.pack(
            "?hQefdff", True, -2, 5, 0.5, 1.5, 2.5, 1, 2)

        def outcome(kernel, args):
            try:
                kernel(*args, **ONE)
            except (TypeError, OverflowError) as error:
                return str(error)
            return stand_in.launches()[-1]

        values = [0, 1, 2, -1, 2**15, 2**63, 2**64, 10**400, False, 0.1, -0.0, 7e4, 1e300, np.True_,
                  np.int8(3), np.int8(-3), np.uint64(1), np.uint64(2**63), np.float16(2),
                  np.float32(0.1), ctypes.c_int(1), ctypes.c_int(-1), 1j, None, (3, 4), (3,),
                  (3, 4, 5), (3, 4.5), [3, 4], {"x": 3, "y": 4}, {"y": 5, "x": 6}, {"x": 3, "z": 4},
                  {"x": 3, "y": 4, "z": 5}, np.ones(2, "f4"), np.ones(2, "i4"), bytes(8), bytes(9)]
        for position in range(len(good)):
            for value in values * 2:
                args = [*good[:position], value, *good[position + 1:]]
                fresh._set_plans(())
                assert outcome(numbers, args) == outcome(fresh, args), args
        refuses(TypeError, "takes 7", numbers, *good, 1)
        """)


def test_arrays_are_checked_at_each_call(run):
    run("""
        copy, wide, narrow = map(kernel, ["copy", "wide", "narrow"])
        host = floats(4, 4)
        device = gpuarray.to_gpu(host)
        for kind in (None, Interface, Tensor, Exported):
            def make(view):
                return kind(view(host)) if kind else view(device)

            x, row = make(lambda a: a), make(lambda a: a[1:2])
            address = device.ptr if x is device else host.ctypes.data
            assert is_repeated(copy, x, row) == (type(x) is not Exported)
            assert stand_in.launches()[-1].parameters == struct.pack("QQ", address, address + 16)
            refuses(ValueError, "argument 2.*x.T", copy, x, make(lambda a: a.T))
            refuses(ValueError, "contiguous", copy, x, make(lambda a: a[:, :2]))
            refuses(TypeError, "int32", copy, x, make(lambda a: a.view("i4")))
            wide(row, **ONE)
            refuses(ValueError, "aligned", wide, make(lambda a: a.reshape(16)[1:5]))

        x, read_only = Interface(host), Interface(host, data=(host.ctypes.data, True))
        assert is_repeated(copy, x, read_only)
        refuses(ValueError, "read-only", copy, read_only, x)
        refuses(ValueError, "mask", copy, x, Interface(host, mask=x))
        for kind in (Tensor, Exported):
            refuses(ValueError, "another GPU", copy, kind(host), kind(host, device=(2, 1)))
            refuses(TypeError, "to_gpu", copy, kind(host), kind(host, device=(1, 0)))
            narrow(kind(host.view("i2"), code=4), **ONE)
            refuses(TypeError, "of bfloat16", wide, kind(host.view("i2"), code=4))
        for flag in ("neg", "conj"):
            z = Tensor(host.view("c8"))
            assert is_repeated(wide, z)
            z.flag = flag
            refuses(ValueError, f"resolve_{flag}", wide, z)
        for memory in [None, device.gpudata, np.uintp(device.ptr), gpuarray.empty(0, "f4")]:
            assert is_repeated(wide, memory)
        refuses(ValueError, "aligned", wide, np.uintp(device.ptr + 4))
        """)


def test_choice_does_not_depend_on_the_call_before(run):
    run("""
        put = SourceModule("__global__ void put(float2) {} __global__ void put(float *) {}"
                           "__global__ void put(size_t) {}", no_extern_c=True).get_kernel("put")
        managed = cuda.managed_zeros(4, "f4", mem_flags=cuda.mem_attach_flags.GLOBAL)[2:]
        assert is_repeated(put, floats(2))
        put(managed, **ONE)
        assert stand_in.launches()[-1].parameters == struct.pack("Q", managed.ctypes.data)
        assert put.resolve(np.uint64(8)).parameters != ("float*",)
        assert put.resolve(ctypes.c_void_p(8)).parameters == ("float*",)

        show = SourceModule("template <class T> __global__ void show(T) {}").get_kernel("show")
        assert is_repeated(show, 2**63)
        unsigned = stand_in.launches()[-1].kernel
        assert is_repeated(show, 1) and stand_in.launches()[-1].kernel != unsigned
        show(2**63, **ONE)
        assert stand_in.launches()[-1].kernel == unsigned
        """)


def test_launch_is_ordered_with_the_streams_of_its_arrays(run):
    run("""
        copy, own = kernel("copy"), gpuarray.empty(8, "f4")
        streams = [cuda.Stream(flags) for flags in (0, 1, 1, 1)]
        blocking, a, b, captured = (stream.handle for stream in streams)
        stand_in.library.cuStreamBeginCapture_v2(ctypes.c_void_p(captured))
        Tensor.current_stream, tensor = a, Tensor(floats())

        def on(stream):
            return Interface(floats(), stream=stream)

        # Arguments and stream; the stream used; those that it waits for; those that wait for it.
        for *args, given, used, before, after in [
                (own, own, None, 0, [], []), (on(1), on(None), None, 0, [], []),
                (own, own, blocking, blocking, [], []), (own, own, a, a, [0], []),
                (tensor, tensor, None, a, [], []), (own, tensor, None, a, [0], [0]),
                (own, on(blocking), None, blocking, [], []), (own, on(2), None, 2, [], []),
                (on(b), tensor, None, b, [a], [a]), (tensor, None, b, b, [a], []),
                (tensor, tensor, 0, 0, [a], []), (own, on(captured), None, captured, [], []),
                (tensor, own, captured, captured, [], []), (None, np.uintp(0), a, a, [], []),
                (tensor, on(captured), None, a, [captured], [captured]),
                (tensor, Exported(floats()), None, a, [0], [0])] * 2:
            waits, count = len(stand_in.waits()), len(stand_in.launches())
            copy(*args, stream=given, **ONE)
            assert stand_in.launches()[-1].stream == used
            assert stand_in.waits()[waits:] == [(used, each, count) for each in before] + [
                (each, used, count + 1) for each in after], (args, given)

        # CuPy is asked for its stream at each call.
        stream = types.SimpleNamespace(ptr=0)
        sys.modules["cupy"] = cupy = types.SimpleNamespace(
            ndarray=type("ndarray", (types.SimpleNamespace,), {}),
            cuda=types.SimpleNamespace(get_current_stream=lambda: stream))
        x = cupy.ndarray(dtype=own.dtype, shape=(8,), strides=(4,), data=own.ptr)
        for stream.ptr in (0, a, b):
            waits = stand_in.waits()
            assert is_repeated(copy, x, x) and stand_in.launches()[-1].stream == stream.ptr
            assert stand_in.waits() == waits

        # An exported array is told the stream, and lives until the kernel is done.
        exported = Exported(floats())
        memory = weakref.ref(exported.array)
        copy(own, exported, **ONE)
        copy(own, exported, stream=streams[1], **ONE)
        assert exported.streams == [1, a]
        del exported
        assert memory() is not None
        streams[1].synchronize()
        copy(own, Exported(floats()), **ONE)
        assert memory() is None
        """)


def test_launch_attributes(run):
    run("""
        wide = kernel("wide")
        assert is_repeated(wide, None, grid=(8, 2), cluster=(4, 2), dependent=True, shared=1 << 16)
        assert stand_in.launches()[-1].attributes == {4: (4, 2, 1), 6: (1, 0, 0)}
        refuses(cuda.Error, "not a multiple of the cluster", wide, None, cluster=0)
        refuses(TypeError, "cluster is 2.0", wide, None, cluster=2.0)
        assert (wide.max_blocks(1024), wide.max_blocks(1024, cluster=(2, 4))) == (264, 16 * 8)
        module = SourceModule(SOURCE)
        assert module.handle == module.module.handle != module.get_function("copy").handle != 0
        """)


def test_limit_is_named(run):
    run("""
        wide = kernel("wide")
        # The stand-in refuses no launch, but C++ does for a cluster of 0.
        for words, options in [
                ("has 0 threads", {"block": 0}), ("2048 threads.*1 to 1024", {"block": (64, 32)}),
                ("block's z size of 65", {"block": (1, 1, 65)}),
                ("grid's y size of 65536.*limit of 65535", {"grid": (1, 65536)}),
                ("limit of 232448 bytes", {"shared": 232449})]:
            refuses(cuda.Error, f"wide: .*{words}", wide, None, cluster=0, **options)
        assert wide.max_blocks(2048) == wide.max_blocks(32, 232449) == 0
        assert wide.max_blocks(32, 232448) > 0
        """)


def test_context_of_another_library_is_used_and_left_as_it_was(run):
    run("""
        def current():
            handle = ctypes.c_void_p()
            stand_in.library.cuCtxGetCurrent(ctypes.byref(handle))
            return handle.value, cuda.Context.get_current()

        def on_a_thread(*args, kernel):
            def call():
                try:
                    kernel(*args, **ONE)
                    outcome.append(current())
                except cuda.LogicError as error:
                    outcome.append(str(error))
            outcome, thread = [], threading.Thread(target=call)
            thread.start()
            thread.join()
            return outcome[0]

        stand_in.library.cuCtxSetCurrent(ctypes.c_void_p(primary.handle))
        wide, x = kernel("wide"), Tensor(floats())
        assert is_repeated(wide, x) and current() == (primary.handle, None)
        assert on_a_thread(x, kernel=wide) == (None, None) and len(stand_in.launches()) == 3

        own = cuda.Device(0).make_context()
        refuses(cuda.LogicError, "autoprimaryctx", wide, x)
        in_own = kernel("wide")
        assert on_a_thread(None, kernel=in_own) == (None, None)
        assert "autoprimaryctx" in on_a_thread(x, kernel=in_own)

        stand_in.library.cuCtxSetCurrent(ctypes.c_void_p(primary.handle))
        assert is_repeated(kernel("wide"), x) and current() == (primary.handle, own)
        own.pop()

        own.detach()
        stand_in.library.cuCtxSetCurrent(None)
        refuses(cuda.LogicError, "detached", in_own, None)
        """, context=False)
