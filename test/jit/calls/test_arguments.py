"""Conversion, refusal and packing, none of which needs a GPU."""
from __future__ import annotations

import contextlib
import ctypes
import enum
import struct
from fractions import Fraction
from types import SimpleNamespace

import numpy as np
import pytest

from pycuda._jit.calls import arrays, overloads
from pycuda._jit.calls.arguments import Signature
from pycuda._jit.cxx.parameter_types import classify
from pycuda._jit.cxx.probes import Argument


ADDRESS = 0x7f00_1234_5600
FLOAT4 = np.dtype([(name, "f4") for name in "xyzw"])


class Foreign:
    """Shows a host array's shape and strides, at a made-up address."""

    def __init__(self, dtype="f4", shape=4, view=lambda array: array):
        self.like = view(np.zeros(shape, dtype))
        self.__cuda_array_interface__ = {
            **self.like.__array_interface__, "data": (ADDRESS, False), "strides": self.like.strides}


class Own(Foreign):
    """Has the attributes of a GPUArray that a repeated call reads."""

    def __init__(self, *args, **kwargs):
        super().__init__(*args, **kwargs)
        self.dtype, self.shape, self.strides = self.like.dtype, self.like.shape, self.like.strides
        self.gpudata = ADDRESS


class Allocation:
    def __index__(self):
        return ADDRESS


class Managed(bytearray):
    pass


class Handler(SimpleNamespace):
    def get_device_alloc(self):
        return Allocation()


class Pair(ctypes.Structure):
    _fields_ = (("tag", ctypes.c_char), ("weight", ctypes.c_double))


class Bfloat16(Foreign):
    dtype = "torch.bfloat16"


class NeedsDetach:
    @property
    def __cuda_array_interface__(self):
        raise RuntimeError("use var.detach()")


def inspected(args):
    classes = arrays.MemoryClasses((Allocation,), Managed, Handler)
    return [arrays.inspect(each, classes) for each in args]


def signature(*parameters, name="k"):
    """Each parameter is a type, or None, and a size."""
    layout = tuple((16 * position, size) for position, (_, size) in enumerate(parameters))
    types = [classify(text) for text, _ in parameters] if parameters[0][0] else None
    return Signature(name, layout, types, "" if types else "No source.")


def pack(text, size, argument):
    kernel = signature((text, size))
    return kernel.pack(kernel.check(inspected([argument])))


@pytest.mark.parametrize(("text", "argument"), [
    ("float*", Foreign()), ("float const*", Own()), ("float volatile* restrict", Foreign()),
    ("float*", Foreign(shape=(3, 4), view=np.transpose)),
    ("float*", Foreign(shape=(3, 4), view=lambda array: array[::3])),
    ("float*", Foreign(view=lambda array: array[:0:2])),
    ("long long*", Foreign("i8")), ("char*", Foreign("u1")), ("char*", Foreign("i1")),
    ("__half*", Foreign("f2")), ("bool*", Foreign("?")), ("void*", Foreign("c8")),
    ("float4*", Foreign("i2")), ("float**", Foreign("u8")), ("float (*) [3]", Foreign("i4")),
    ("Box<float>*", Foreign("f8")), ("float*", Allocation()), ("float*", np.uintp(ADDRESS)),
    ("float*", Handler(array=np.ones(3, "f4"))),
])
def test_pointer_takes(text, argument):
    assert pack(text, 8, argument) == struct.pack("Q", ADDRESS)


def test_null_pointer():
    assert pack("int*", 8, None) == pack("int*", 8, Handler(array=np.ones(0, "i4"))) == bytes(8)


def test_view_of_a_managed_array_keeps_its_offset():
    whole = np.ndarray(8, "f4", Managed(32))
    assert pack("float*", 8, whole[2:][3:]) == struct.pack("Q", whole.ctypes.data + 20)


@pytest.mark.parametrize(("text", "argument", "code", "expected"), [
    ("int", -5, "i", [-5]), ("int", np.uint8(5), "i", [5]), ("int", np.True_, "i", [1]),
    ("int", enum.IntEnum("Mode", "A B").B, "i", [2]), ("bool", True, "?", [True]),
    ("bool", np.int64(0), "?", [False]), ("unsigned long long", 2**64 - 1, "Q", [2**64 - 1]),
    ("__int128", -2, "qq", [-2, -1]), ("Mode", 3, "i", [3]), ("Mode", b"\1\0\0\0", "i", [1]),
    ("float", 2, "f", [2]), ("float", np.float64(0.1), "f", [0.1]), ("float", True, "f", [1]),
    ("double", Fraction(1, 4), "d", [0.25]), ("double", np.float16(1.5), "d", [1.5]),
    ("__half", 0.1, "e", [0.1]), ("__half", -1e9, "e", [-np.inf]), ("float", 1e300, "f", [np.inf]),
    ("__nv_bfloat16", 1.01171875, "H", [0x3f82]), ("__nv_bfloat16", 1.00390625, "H", [0x3f80]),
    ("float2", 1 + 2j, "ff", [1, 2]), ("double2", np.complex64(1 + 2j), "dd", [1, 2]),
    ("pycuda::complex<float>", np.complex128(1 + 2j), "ff", [1, 2]),
    ("cuda::std::__4::complex<double>", 3, "dd", [3, 0]),
    ("float4", np.array((1, 2, 3, 4), FLOAT4), "4f", [1, 2, 3, 4]),
    ("float4", np.ones(2, FLOAT4)[1], "4f", [1, 1, 1, 1]),
    ("Pair", Pair(b"a", 6.5), "cd", [b"a", 6.5]), ("wchar_t", 65, "i", [65]),
    ("float2", np.array(1 + 2j, ">c8"), "ff", [1, 2]),
    ("float4", np.ones(2, FLOAT4.newbyteorder(">"))[1], "4f", [1, 1, 1, 1]),
    ("pycuda::complex<float>", np.array(3.0), "ff", [3, 0]),
    ("Traits<float>::type", np.float32(2), "f", [2]),
    ("Traits<float>::pointer", Foreign(), "Q", [ADDRESS]),
])
def test_value_is_converted(text, argument, code, expected):
    assert pack(text, struct.calcsize(code), argument) == struct.pack(code, *expected)


@pytest.mark.parametrize(("text", "size", "argument", "error", "words"), [
    ("float*", 8, Foreign("f8"), TypeError, "float64.*float32"),
    ("float*", 8, Foreign("i4"), TypeError, "int32"),
    ("float*", 8, Foreign(">f4"), TypeError, ">f4"),
    ("int*", 8, Foreign("u4"), TypeError, "uint32"),
    ("__half*", 8, Foreign("V2"), TypeError, "float16"),
    ("float*", 8, Handler(array=np.ones(2)), TypeError, "float64"),
    ("float*", 8, np.ones(4, "f4"), TypeError, "host array.*InOut"),
    ("float*", 8, ADDRESS, TypeError, "uintp"),
    ("float*", 8, np.intp(ADDRESS), TypeError, "uintp"),
    ("float*", 8, NeedsDetach(), TypeError, "detach"),
    ("void*", 8, Foreign(view=lambda array: array[::2]), ValueError, "contiguous"),
    ("void*", 8, Foreign(view=lambda array: array[::-1]), ValueError, "contiguous"),
    ("void*", 8, Foreign(shape=(3, 4), view=lambda array: array[:, :2]), ValueError, "contiguous"),
    ("void*", 8, Handler(array=np.ones(4)[::2]), ValueError, "contiguous"),
    ("int", 4, 2**31, OverflowError, "2147483647"),
    ("unsigned int", 4, np.int8(-1), OverflowError, "0 to"),
    ("bool", 1, 2, OverflowError, "0 to 1"),
    pytest.param("double", 8, 10**5000, OverflowError, "bits", id="huge"),
    ("int", 4, 2.0, TypeError, "float 2.0.*integer"),
    ("unsigned long long", 8, Allocation(), TypeError, "Allocation"),
    ("int", 4, None, TypeError, "None"),
    ("Mode", 4, 1.0, TypeError, "float"),
    ("float", 4, 1j, TypeError, "complex"),
    ("float", 4, np.complex64(1), TypeError, "complex64"),
    ("float", 4, np.array(1, "f4"), TypeError, "array"),
    ("float", 4, Foreign(shape=()), TypeError, "Foreign"),
    ("float", 4, "1", TypeError, "str"),
    ("float4", 16, bytes(12), TypeError, "12 bytes.*16"),
    ("float4", 16, 1j, TypeError, "record"),
    ("float2", 8, 1.0, TypeError, "record"),
    ("int2", 8, 1, TypeError, "record"),
    ("Box", 8, np.array(None), TypeError, "record"),
    ("Box<float>", 4, 2, TypeError, "record"),
    ("Traits<float>::type", 4, 2, TypeError, "NumPy scalar"),
    ("decltype ((float)())", 4, Foreign(), TypeError, "pointer has 8"),
    ("__half*", 8, Bfloat16("f2"), TypeError, "bfloat16"),
    ("float*", 8, Handler(array=np.float64(1)), TypeError, "float64"),
    (None, 4, 2.0, TypeError, "Python number.*No source"),
    (None, 1, True, TypeError, "Python number"),
    (None, 4, np.float64(2), TypeError, "4 bytes"),
    (None, 4, Foreign(), TypeError, "pointer"),
    (None, 8, np.ones(2, "f4"), TypeError, "InOut"),
])
def test_refusal_says_where_and_why(text, size, argument, error, words):
    with pytest.raises(error, match=words) as caught:
        pack(text, size, argument)
    assert f"argument 1 is {text or f'<{size} bytes>'}" in str(caught.value)
    assert str(caught.value).startswith("k(")


def test_wrong_count_shows_the_signature():
    with pytest.raises(TypeError, match=r"k\(float\*, int\) takes 2 arguments, not 1"):
        signature(("float*", 8), ("int", 4)).check([1])


def test_sizes_alone_take_numpy_scalars_and_pointers():
    assert pack(None, 8, np.float64(2)) == struct.pack("d", 2)
    assert pack(None, 8, Foreign("i2")) == struct.pack("Q", ADDRESS)


VALUES = [0, 1, 2, -1, 300, 2**31, 2**63, 2**70, True, 0.5, 1e300, 7e4, -0.0, np.True_, np.int8(-3),
          np.int8(3), np.int64(2**40), np.int64(1), np.uint64(2**63), np.uint64(1), np.float16(2),
          np.float32(0.1), np.float32(1e30), np.float64(0.1), np.float64(1e40), 1j, None,
          Allocation(), Foreign(), Foreign("f8")]


@pytest.mark.parametrize("parameter", [
    ("float*", 8), ("void*", 8), ("bool", 1), ("signed char", 1), ("int", 4), ("unsigned int", 4),
    ("long long", 8), ("unsigned long long", 8), ("__half", 2), ("__nv_bfloat16", 2), ("float", 4),
    ("double", 8), ("Mode", 4), ("float2", 8), (None, 1), (None, 4), (None, 8)], ids=str)
def test_repeated_call_packs_as_the_first_did(parameter):
    def checked(value):
        try:
            return pack(*parameter, value)
        except (TypeError, ValueError, OverflowError):
            return None

    accepted = [value for value in VALUES if checked(value) is not None]
    assert accepted
    for first in accepted:
        packer = signature(parameter).direct_packer(inspected([first]))
        for later in VALUES:
            if packer and type(later) is type(first):
                with contextlib.suppress(struct.error, OverflowError):
                    assert packer(later) == checked(later), (first, later)


def test_usual_call_has_a_packer():
    kernel = signature(("float*", 8), ("float", 4), ("int", 4))
    packer = kernel.direct_packer(inspected([Own(), 2.0, 4]))
    assert packer(Own().gpudata, 3.0, 5) == struct.pack("=Q8xf12xi", ADDRESS, 3, 5)


def test_description_for_deduction():
    args = [Foreign("f2"), Own(FLOAT4), None, True, 1, 2**63, 1.0, 1j, np.int16(1), Pair()]
    assert overloads.for_deduction("k", inspected(args), {FLOAT4: "float4"}) == (
        Argument("array", "f2"), Argument("array", "V16", "float4"), Argument("address"),
        *(Argument("scalar", code) for code in ("b1", "i8", "u8", "f8", "c16", "i2")),
        Argument("record", "V16"))
    with pytest.raises(TypeError, match=r"k: argument 2 is a host array.*InOut"):
        overloads.for_deduction("k", [1, np.ones(3)], {})


@pytest.mark.parametrize(("args", "expected"), [
    ([Foreign("f4"), 2], ["k<float>"]), ([Own(FLOAT4), 2], ["k<float4>"]), ([Foreign("f8"), 2], []),
    ([Foreign("i4"), np.float32(2)], ["k<int, float>"]), ([Foreign("i4"), 2.5], ["k<int, float>"]),
    ([Foreign("i4"), np.int32(2)], ["k<int>"]), ([Foreign("i4"), 2], ["k<int>", "k<int, float>"]),
    ([Foreign("f4")], [])])
def test_choice_without_a_source(args, expected):
    known = [signature((f"{each}*", 8), ("int", 4), name=f"k<{each}>")
             for each in ("float", "float4", "int")]
    known.append(signature(("int*", 8), ("float", 4), name="k<int, float>"))
    arguments = inspected(args)
    described = overloads.for_deduction("k", arguments, {FLOAT4: "float4"})
    assert [each.name for each in overloads.best_fits(known, arguments, described)] == expected


def test_choice_without_a_source_prefers_the_arrays_own_type():
    known = [signature(("void*", 8), ("double", 8)), signature(("float const*", 8), ("float", 4))]
    arguments = inspected([Foreign("f4"), 2.0])
    described = overloads.for_deduction("k", arguments, {})
    assert overloads.best_fits(known, arguments, described) == known[1:]


def test_byte_swapped_array_selects_no_type():
    described = overloads.for_deduction("k", inspected([Foreign(">c8")]), {})
    assert described == (Argument("array", "V8"),)


@pytest.mark.parametrize(("name", "argument", "expected"), [
    ("k", 0.1, True), ("k", np.float32(0.1), False), ("k", 1, False), ("k<float>", 0.1, False)])
def test_overload_that_rounds_may_have_a_rival(name, argument, expected):
    described = overloads.for_deduction("k", [argument], {})
    assert overloads.rounds_scalar(signature(("float", 4), name=name), described) is expected
