"""The extension loads, and hands the driver the right bytes. No GPU is involved."""
from __future__ import annotations

import pytest


@pytest.mark.parametrize("cuda_path", ["", "uninstalled"])
def test_import_needs_only_a_driver(run_with_stand_in, tmp_path, cuda_path):
    assert run_with_stand_in("""
        import pycuda.driver
        print(pycuda.driver.get_driver_version())
        """, PYTHONWARNINGS="error", CUDA_PATH=cuda_path and str(tmp_path / cuda_path)) == "13000\n"


def test_info_names_the_device(run_with_stand_in):
    assert "sm_90" in run_with_stand_in("""
        import runpy, sys
        sys.argv[1:] = ["info"]
        runpy.run_module("pycuda.compiler", run_name="__main__")
        """)


def test_driver_error_becomes_an_exception(run_with_stand_in):
    assert run_with_stand_in("""
        import pycuda.driver
        try:
            pycuda.driver.Context.synchronize()
        except pycuda.driver.LogicError as error:
            print(error)
        """) == "cuCtxSynchronize failed: refused by the stand-in driver\n"


def test_memory_round_trip(run_with_stand_in):
    assert run_with_stand_in("""
        import numpy as np, pycuda.autoprimaryctx, pycuda.gpuarray as gpuarray
        device = pycuda.autoprimaryctx.device
        print(device.name(), device.compute_capability(), gpuarray.to_gpu(np.arange(3)).get())
        """) == "Stand-in (9, 0) [0 1 2]\n"


def test_launches_pass_the_right_bytes(run_with_stand_in, nvrtc):
    run_with_stand_in("""
        import struct
        import numpy as np, pycuda.autoinit, pycuda.driver as cuda, pycuda.gpuarray as gpuarray
        from pycuda.compiler import SourceModule

        module = SourceModule("__global__ void k(char c, float *x, short s, double d, size_t n) {}")
        x, stream = gpuarray.empty(4, np.float32), cuda.Stream()
        shape = {"grid": (5, 6, 7), "block": (2, 3, 4), "shared": 128, "stream": stream}
        plain = module.get_function("k")
        plain(np.int8(1), x, np.int16(-2), np.float64(0.5), np.uint64(2**40), **shape)
        plain.prepare("bPhdQ").prepared_async_call(
            (5, 6, 7), (2, 3, 4), stream, 1, x.ptr, -2, 0.5, 2**40, shared_size=128)
        module.get_kernel("k")(1, x, -2, 0.5, 2**40, **shape)

        parameters = struct.pack("bPhdQ", 1, x.ptr, -2, 0.5, 2**40)
        expected = ("k", (5, 6, 7), (2, 3, 4), 128, stream.handle, {}, parameters)
        assert stand_in.launches() == [expected] * 3, stand_in.launches()
        """, PYCUDA_BACKEND="nvrtc")


def test_registered_memory_is_that_of_the_array(run_with_stand_in):
    assert run_with_stand_in("""
        import numpy as np, pycuda.autoinit
        from pycuda import driver

        array = driver.aligned_zeros((32, 32), np.float32)
        registered = driver.register_host_memory(array)
        registered[1, 2] = 5
        print(array[1, 2], registered.base.base is array)
        """) == "5.0 True\n"
