"""Function.__call__ and prepared calls put each argument where the kernel reads it."""
from __future__ import annotations

import struct
from types import SimpleNamespace

import numpy as np
import pytest


_pvt_struct = pytest.importorskip("pycuda._pvt_struct", exc_type=ImportError)

POINTER = 0x7f12_3456_7800
FLOAT4 = struct.pack("4f", 1, 2, 3, 4)


def pack(layout, format, *values, symbol="kernel"):
    from pycuda._parameter_layout import pack_arguments

    function = SimpleNamespace(
        _parameter_layout=lambda: layout, _symbol=lambda: symbol, _format_that_fits=None)
    first = pack_arguments(function, format, values)
    assert pack_arguments(function, format, values) == first
    return first


@pytest.mark.parametrize(("layout", "format", "values"), [
    pytest.param((), "", [], id="no parameters"),
    pytest.param(None, "P16s", [POINTER, FLOAT4], id="driver without layouts"),
    pytest.param(((0, 8), (8, 4), (12, 4)), "Pfi", [POINTER, 2, 3], id="plain"),
    pytest.param(((0, 8), (16, 16)), "Pq16s", [POINTER, 0, FLOAT4], id="scalar as padding"),
    pytest.param(((0, 8), (16, 16)), "Pii16s", [POINTER, 7, 7, FLOAT4], id="two as padding"),
    pytest.param(((0, 8), (16, 16)), "P8x4f", [POINTER, 1, 2, 3, 4], id="pad bytes"),
    pytest.param(((0, 16), (16, 8)), "diP", [1, 2, POINTER], id="members of a padded struct"),
    pytest.param(((0, 8), (8, 8)), "Pii", [POINTER, 1, 2], id="two ints for an int2"),
    pytest.param(((0, 8), (8, 4), (12, 4)), "PF", [POINTER, 1 + 2j], id="complex for two floats"),
    pytest.param(((0, 4), (4, 4), (8, 8)), "16s", [FLOAT4], id="one record for all")])
def test_call_that_fits_is_unchanged(layout, format, values):
    assert pack(layout, format, *values) == _pvt_struct.pack(format, *values)


@pytest.mark.parametrize(("layout", "format", "values", "expected"), [
    (((0, 8), (16, 16), (32, 4)), "P16si", [POINTER, FLOAT4, 5], ("=Q8x16si", POINTER, FLOAT4, 5)),
    (((0, 8), (16, 16)), "PD", [POINTER, 1 + 2j], ("=Q8xdd", POINTER, 1, 2)),
    (((0, 4), (8, 8)), "fF", [3, 1 + 2j], ("=f4xff", 3, 1, 2)),
    (((0, 4), (8, 16)), "i12s", [1, FLOAT4[:12]], ("=i4x12s4x", 1, FLOAT4[:12])),
    (((0, 1), (2, 2)), "?e", [np.True_, np.float16(1.5)], ("=?xe", True, 1.5))])
def test_argument_goes_to_its_offset(layout, format, values, expected):
    assert pack(layout, format, *values) == struct.pack(*expected)


@pytest.mark.parametrize(("layout", "format", "values"), [
    pytest.param(((0, 8), (8, 8)), "P", [POINTER], id="too few"),
    pytest.param(((0, 4), (4, 4), (8, 8)), "iP", [1, POINTER], id="one in a gap"),
    pytest.param(((0, 4), (8, 8), (16, 8)), "fffP", [1, 2, 3, POINTER], id="half a float2"),
    pytest.param(((0, 8),), "Pi", [POINTER, 1], id="too many"),
    pytest.param(((0, 8), (16, 16)), "Pffff", [POINTER, 1, 2, 3, 4], id="no padding"),
    pytest.param(((0, 12),), "16s", [FLOAT4], id="long record"),
    pytest.param(((0, 16),), "8s", [FLOAT4[:8]], id="float2 for a float4"),
    pytest.param(((0, 12),), "8s", [FLOAT4[:8]], id="float2 for a float3"),
    pytest.param(((0, 4),), "q", [3], id="scalar for an unknown type")])
def test_call_that_does_not_fit_is_refused(layout, format, values):
    with pytest.raises(TypeError, match=r"kernel: .*bytes"):
        pack(layout, format, *values)


@pytest.mark.parametrize(("mangled", "size", "code", "value", "expected"), [
    ("f", 4, "q", 3, struct.pack("f", 3)), ("d", 8, "i", -3, struct.pack("d", -3)),
    ("f", 4, "d", 2.5, struct.pack("f", 2.5)), ("f", 4, "F", 2 + 0j, struct.pack("f", 2)),
    ("i", 4, "q", -7, struct.pack("i", -7)), ("y", 8, "I", 2**31, struct.pack("Q", 2**31)),
    ("b", 1, "i", 1, b"\1"), ("Pf", 8, "i", 0, bytes(8)), ("i", 4, "d", 3, struct.pack("i", 3)),
    ("N6pycuda7complexIdEE", 16, "F", 1 + 2j, struct.pack("dd", 1, 2)),
    ("i", 4, "q", 2**31, OverflowError), ("y", 8, "i", -1, OverflowError),
    ("i", 4, "P", POINTER, OverflowError), ("b", 1, "i", 2, OverflowError),
    ("i", 4, "d", 2.5, TypeError), ("i", 4, "d", float("nan"), TypeError),
    ("13__nv_bfloat16", 2, "f", 1, b"\x80\x3f"), ("f", 4, "d", -0.0, struct.pack("f", -0.0)),
    ("f", 4, "F", 1j, TypeError), ("4int2", 8, "i", 1, TypeError), ("4Mode", 4, "q", 1, TypeError)])
def test_scalar_of_another_size_keeps_its_value(mangled, size, code, value, expected):
    if isinstance(expected, bytes):
        assert pack(((0, size),), code, value, symbol=f"_Z1k{mangled}") == expected
    else:
        with pytest.raises(expected, match="parameter #0"):
            pack(((0, size),), code, value, symbol=f"_Z1k{mangled}")


# {{{ on the GPU

SOURCE = """
#include <cuda_fp16.h>
extern "C" __global__ void report(double *out, float4 v, bool on, double2 z, __half h, int n, int m)
{
    double all[] = {v.x, v.w, 1. * on, z.y, __half2float(h), 1. * n, 1. * m};
    for (int i = 0; i < 7; ++i) out[i] = all[i];
}
"""


@pytest.fixture
def gpu():
    driver = pytest.importorskip("pycuda.driver", reason="needs a GPU", exc_type=ImportError)
    try:
        driver.init()
        context = driver.Device(0).make_context()
    except driver.Error:
        pytest.skip("needs a GPU")
    yield driver

    from pycuda.tools import clear_context_caches
    clear_context_caches()
    context.detach()


@pytest.fixture
def report(gpu):
    from pycuda.compiler import SourceModule

    function = SourceModule(SOURCE, no_extern_c=True).get_function("report")
    if function._parameter_layout() is None:
        pytest.skip("needs a driver for CUDA 12.4")
    return function


@pytest.mark.parametrize("prepared", [False, True])
def test_aligned_arguments_arrive(report, prepared):
    from pycuda import gpuarray

    out = gpuarray.zeros(7, np.float64)
    values = [gpuarray.vec.make_float4(1, 2, 3, 4), np.bool_(True), np.complex128(5 + 6j),
              np.float16(7.5), np.int64(-8), np.int64(9)]
    if prepared:
        report.prepare(["P", *(value.dtype for value in values)])
        report.prepared_call((1, 1), (1, 1, 1), out.gpudata, *values)
    else:
        report(out, *values, block=(1, 1, 1))
    assert out.get().tolist() == [1, 4, 1, 6, 7.5, -8, 9]


def test_padding_by_hand_and_too_few_arguments(gpu, report):
    from pycuda import gpuarray

    out = np.ones(7)
    start = [gpu.Out(out), np.int64(0), gpuarray.vec.make_float4(1, 2, 3, 4)]
    with pytest.raises(TypeError, match="report: the 3 arguments"):
        report(*start, block=(1, 1, 1))
    report(*start, np.zeros(16, np.uint8), np.complex128(6j), np.float16(7.5), np.int32(8),
           np.int32(9), block=(1, 1, 1))
    assert out.tolist() == [1, 4, 0, 6, 7.5, 8, 9]

# }}}
