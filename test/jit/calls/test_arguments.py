"""Conversion, refusal and packing, none of which needs a GPU."""
from __future__ import annotations

import collections
import ctypes
import dataclasses
import enum
import struct
from fractions import Fraction
from types import SimpleNamespace

import numpy as np
import pytest

from pycuda._jit.calls import arrays, overloads
from pycuda._jit.calls.arguments import Signature
from pycuda._jit.calls.fits import fits, named_dtype
from pycuda._jit.cxx.builtin_types import from_name
from pycuda._jit.cxx.probes import Argument
from pycuda._jit.cxx.types import Field, Opaque, Pointer, Scalar, Span, Struct


ADDRESS = 0x7f00_1234_5600
FLOAT4 = np.dtype([(name, "f4") for name in "xyzw"])
BFLOAT16 = named_dtype("bfloat16", 2)


def struct_of(name, size, **fields):
    """Each field is an offset, and a type or its name."""
    return Struct(name, size, 4, tuple(
        Field(field, offset, from_name(each) if isinstance(each, str) else each)
        for field, (offset, each) in fields.items()))


def pointer_to(pointee):
    return Pointer(f"{pointee.name}*", 8, 8, pointee, False)


def mdspan(layout, extents=(None, None), pointer="float*", index="int"):
    """Dynamic extents are None. They follow the pointer, and the strides follow them."""
    index = from_name(index)
    fields = (Field("", offset, index) for offset in range(8, 99, index.size))
    extents = tuple(next(fields) if each is None else each for each in extents)
    strides = tuple(next(fields) for _ in extents if layout == "stride")
    return Span("mdspan", next(fields).offset, 8, Field("", 0, from_name(pointer)), extents, layout,
                strides)


MODE = Scalar("Mode", 4, 4, "enum", False)
PAIR = struct_of("Pair", 16, tag=(0, "char"), weight=(8, "double"))
PARTICLE = struct_of("Particle", 16, x=(0, "float"), y=(4, "float"), id=(8, "short"))
RECORD = np.dtype({"names": ["x", "y", "id"], "formats": ["f4", "f4", "i2"], "itemsize": 16})
SWAPPED = np.dtype({"names": ["y", "x", "id"], "formats": ["f4", "f4", "i2"], "itemsize": 16})
TAGGED = struct_of("Tagged", 8, tag=(0, "int"), value=(4, Opaque("Either", 4, 4, "union")))
JOB = struct_of("Job", 32, data=(0, "float const*"), pair=(8, PAIR), taps=(24, "short [4]"))


class Foreign:
    """Shows a host array's shape and strides, at a made-up address."""

    def __init__(self, dtype="f4", shape=4, view=lambda array: array, **interface):
        like = view(np.zeros(shape, dtype))
        if like.dtype == BFLOAT16:
            self.dtype = like.dtype
        self.__cuda_array_interface__ = {
            **like.__array_interface__, "data": (ADDRESS, False), "strides": like.strides,
            **interface}


class Allocation:
    def __index__(self):
        return ADDRESS


class Mapped(bytearray):
    def get_device_pointer(self):
        return ADDRESS


class Handler(SimpleNamespace):
    def get_device_alloc(self):
        return Allocation()


class Pair(ctypes.Structure):
    _fields_ = (("tag", ctypes.c_char), ("weight", ctypes.c_double))


class Data(ctypes.Structure):
    _fields_ = (("data", ctypes.POINTER(ctypes.c_float)),)


class CJob(Data):
    _fields_ = (("pair", Pair), ("taps", ctypes.c_short * 4))


@dataclasses.dataclass
class Job:
    taps: object
    data: object
    pair: object


class Refusing:
    @property
    def __cuda_array_interface__(self):
        raise RuntimeError("it is sparse")


DRIVER = SimpleNamespace(
    DeviceAllocation=Allocation, PooledDeviceAllocation=(), PointerHolderBase=(),
    IPCMemoryHandle=(), ArgumentHandler=Handler,
    _calls=SimpleNamespace(active_device=lambda: 0, device_of=lambda address: address >> 60))


def inspected(args):
    return [arrays.Inspector(DRIVER).inspect(each) for each in args]


def signature(*parameters, name="k"):
    """Each parameter is a type's name, or None, and a size."""
    layout = tuple((16 * position, size) for position, (_, size) in enumerate(parameters))
    types = [from_name(*each) for each in parameters] if parameters[0][0] else None
    return Signature(name, layout, types)


def pack(wanted, argument, size=4):
    """*wanted* is a type, its name or None. *size* counts where that tells none."""
    wanted = from_name(wanted, size) if isinstance(wanted, str) else wanted
    kernel = Signature("k", ((0, wanted.size if wanted else size),), wanted and [wanted])
    return kernel.check(inspected([argument]))


@pytest.mark.parametrize(("wanted", "argument"), [
    ("float*", Foreign()), ("float volatile* restrict", Foreign()),
    ("float const*", Foreign(data=(ADDRESS, True))), ("float*", Foreign(strides=None)),
    ("float*", Foreign(shape=(3, 4), view=lambda array: array[::3])),
    ("float*", Foreign(view=lambda array: array[:0:2])), ("float*", Foreign(shape=())),
    ("float*", Allocation()), ("float*", np.uintp(ADDRESS)), ("float*", ctypes.c_void_p(ADDRESS)),
    ("float*", Handler(array=np.ones(3, "f4"))), ("float*", np.ndarray(4, "f4", Mapped(16))),
    ("float*", Handler(array=np.frombuffer(bytes(4), "f4"))),
])
def test_pointer_takes(wanted, argument):
    assert pack(wanted, argument) == struct.pack("Q", ADDRESS)


@pytest.mark.parametrize(("pointee", "fitting", "others"), [
    ("float", ["f4", "c8", FLOAT4], ["f8", "i4", ">f4", "u1", "V4", "O"]),
    ("long long", ["i8"], ["u8", "M8[s]"]), ("bool", ["?"], ["u1"]),
    ("char", ["i1", "u1", "S1", "S5"], ["?", "i2"]), ("void", ["c8", RECORD], []),
    ("__half", ["f2"], ["u2", "V2", BFLOAT16]),
    ("__nv_bfloat16", ["u2", BFLOAT16], ["f2", "f4", "u1", "i2"]),
    ("__nv_fp8_e4m3", ["u1", "V1"], ["i1", "f2"]),
    ("float4", ["f4", "c8", "u1", "V16", FLOAT4, "f4,f4"], ["f8", "i4", "f4,i4"]),
    ("float2", [], [[("y", "f4"), ("x", "f4")]]), ("float [3]", ["f4"], ["f8", "u1"]),
    ("pycuda::complex<float>", ["c8", "f4"], ["c16"]), ("float*", ["u8", "i8"], ["f8", "u4"]),
    ("Unknown", ["f8", "u1"], []), (MODE, ["i4", "u4"], ["i8", "f4"]),
    (PARTICLE, [RECORD, "u1", "V16", [("at", "f4", 2), ("id", "i2"), ("padding", "V6")]],
     [SWAPPED, "f4,f4,i2", "f4,f4,i2,i2,i4", "f4"]),
    (struct_of("Step", 8, count=(0, "int"), mode=(4, MODE)), ["i4", "i4,u4"], ["u4", "i8"]),
    (TAGGED, ["i4,f4", "i4,i2,i2"], ["f4,f4", "i4,f8"]),
    (TAGGED.fields[1].type, ["f4", "u1", "V8"], ["f8"]),
], ids=lambda each: getattr(each, "name", each if isinstance(each, str) else ""))
def test_what_fits(pointee, fitting, others):
    wanted = pointer_to(from_name(pointee) if isinstance(pointee, str) else pointee)
    for dtype in fitting:
        assert pack(wanted, Foreign(dtype)) == struct.pack("Q", ADDRESS), dtype
    for dtype in others:
        with pytest.raises(TypeError, match="Pass an array of"):
            pack(wanted, Foreign(dtype))


def test_scalars_and_arrays_of_ml_dtypes():
    ml_dtypes = pytest.importorskip("ml_dtypes")
    assert pack("float", ml_dtypes.bfloat16(1.5)) == struct.pack("f", 1.5)
    assert pack("__nv_fp8_e5m2", ml_dtypes.float8_e5m2(1)) == b"\x3c"
    array = np.ndarray(4, ml_dtypes.float8_e5m2, Mapped(4))
    assert pack("__nv_fp8_e5m2*", array) == struct.pack("Q", ADDRESS)
    for wanted, argument in [("__nv_fp8_e4m3*", array), ("int", ml_dtypes.bfloat16(1)),
                             ("__nv_fp8_e4m3", ml_dtypes.float8_e5m2(1))]:
        with pytest.raises(TypeError):
            pack(wanted, argument)


def test_null_pointer():
    for argument in [None, Handler(array=np.ones(0, "i4")), ctypes.c_void_p(),
                     Foreign("i4", 0, data=(0, False))]:
        assert pack("int*", argument) == bytes(8)


def test_view_of_a_mapped_array_keeps_its_offset():
    mapped = np.ndarray(8, "f4", Mapped(32))
    assert pack("float*", mapped[2:][3:]) == struct.pack("Q", ADDRESS + 20)


JOB_BYTES = ("Qbd4h", [ADDRESS, 1, 2.5, 3, 4, 5, 6])


@pytest.mark.parametrize(("wanted", "argument", "code", "expected"), [
    ("int", -5, "i", [-5]), ("int", np.uint8(5), "i", [5]), ("int", np.True_, "i", [1]),
    ("int", enum.IntEnum("Mode", "A B").B, "i", [2]), ("bool", True, "?", [True]),
    ("bool", np.int64(0), "?", [False]), ("unsigned long long", 2**64 - 1, "Q", [2**64 - 1]),
    ("__int128", -2, "qq", [-2, -1]), (MODE, 3, "i", [3]), ("short", ctypes.c_long(-7), "h", [-7]),
    ("Named", 3, "i", [3]), ("Named", b"\1\0\0\0", "i", [1]), ("wchar_t", 65, "i", [65]),
    ("float", 2, "f", [2]), ("float", np.float64(0.1), "f", [0.1]), ("float", True, "f", [1]),
    ("double", Fraction(1, 4), "d", [0.25]), ("double", np.float16(1.5), "d", [1.5]),
    ("double", ctypes.c_float(-0.0), "d", [-0.0]),
    ("__half", 0.1, "e", [0.1]), ("__half", -1e9, "e", [-np.inf]), ("float", 1e300, "f", [np.inf]),
    ("__nv_bfloat16", 1.01171875, "H", [0x3f82]), ("__nv_bfloat16", 1.00390625, "H", [0x3f80]),
    ("float2", 1 + 2j, "ff", [1, 2]), ("double2", np.complex64(1 + 2j), "dd", [1, 2]),
    ("pycuda::complex<float>", np.complex128(1 + 2j), "ff", [1, 2]),
    ("cuda::std::__4::complex<double>", 3, "dd", [3, 0]),
    ("float2", np.array(1 + 2j, "c8"), "ff", [1, 2]),
    (MODE, -1, "i", [-1]), (MODE, 2**31, "I", [2**31]), ("float", ctypes.c_longdouble(2), "f", [2]),
    ("float4", np.array((1, 2, 3, 4), FLOAT4), "4f", [1, 2, 3, 4]),
    ("float4", np.ones(2, FLOAT4)[1], "4f", [1] * 4), ("float4", np.ones(1, FLOAT4), "4f", [1] * 4),
    ("float3", (1, 2, 3), "3f", [1, 2, 3]), ("int2", {"y": 2, "x": 1}, "2i", [1, 2]),
    ("float3", np.arange(6, dtype="f4")[::2], "3f", [0, 2, 4]),
    ("float2", (ctypes.c_float * 2)(1, 2), "2f", [1, 2]),
    (PAIR, Pair(b"a", 6.5), "cd", [b"a", 6.5]),
    (JOB, (Foreign(), (1, 2.5), [3, 4, 5, 6]), *JOB_BYTES),
    (JOB, Job(np.arange(3, 7, dtype="i2"), Allocation(), {"weight": 2.5, "tag": 1}), *JOB_BYTES),
    (JOB, (Handler(array=np.ones(3, "f4")), Pair(b"\1", 2.5), (3, 4, 5, 6)), *JOB_BYTES),
    (JOB, CJob(ctypes.cast(ADDRESS, Data._fields_[0][1]), Pair(b"\1", 2.5), (3, 4, 5, 6)),
     *JOB_BYTES),
    ("Traits<float>::type", np.float32(2), "f", [2]), (None, np.float64(2), "d", [2]),
    ("Traits<float>::pointer", Foreign(), "Q", [ADDRESS]), (None, Foreign("i2"), "Q", [ADDRESS]),
    (mdspan("right", [None], index="unsigned long"), Foreign(), "QQ", [ADDRESS, 4]),
    (mdspan("right", [None, 4]), Foreign(shape=(3, 4)), "Qi", [ADDRESS, 3]),
    (mdspan("left"), Foreign(shape=(3, 4), view=np.transpose), "Q2i", [ADDRESS, 4, 3]),
    (mdspan("stride"), Foreign(shape=(3, 8), view=lambda array: array[:, ::2].T), "Q4i",
     [ADDRESS, 4, 3, 2, 8]),
    (mdspan("stride"), Foreign(shape=(1, 0), strides=(-4, 3)), "Q4i", [ADDRESS, 1, 0, 1, 1]),
    (mdspan("stride", pointer="float const*"), Foreign(shape=(3, 4), strides=(0, 4)), "Q4i",
     [ADDRESS, 3, 4, 0, 1]),
])
def test_value_is_converted(wanted, argument, code, expected):
    assert pack(wanted, argument, struct.calcsize(code)) == struct.pack(code, *expected)


@pytest.mark.parametrize(("wanted", "argument", "error", "words"), [
    ("float*", Foreign("f8"), TypeError, "float64.*float32"),
    ("__half*", Foreign(BFLOAT16), TypeError, "of bfloat16.*of float16"),
    (pointer_to(PARTICLE), Foreign(), TypeError, r"get_dtype\('Particle'\)"),
    ("float*", Handler(array=np.ones(2)), TypeError, "float64"),
    ("float*", Handler(array=np.float64(1)), TypeError, "float64"),
    ("float*", np.ones(4, "f4"), TypeError, "host array.*InOut"),
    ("float*", ADDRESS, TypeError, "uintp"), ("float*", np.intp(ADDRESS), TypeError, "uintp"),
    ("float*", [1.0], TypeError, "list"), ("float*", Refusing(), TypeError, "sparse"),
    ("void*", Foreign(view=lambda array: array[::2]), ValueError, "contiguous copy"),
    ("void*", Foreign(view=lambda array: array[::-1]), ValueError, "contiguous"),
    ("void*", Foreign(shape=(3, 4), view=np.transpose), ValueError, r"x\.T.*mdspan"),
    ("void*", Handler(array=np.ones(4)[::2]), ValueError, "contiguous"),
    ("float4*", Foreign(data=(ADDRESS + 4, False)), ValueError, "aligned to the 16 bytes"),
    ("float*", np.uintp(ADDRESS + 2), ValueError, "aligned"),
    ("float*", Foreign(data=(ADDRESS, True)), ValueError, "read-only"),
    ("float*", Handler(array=np.frombuffer(bytes(4), "f4"), post_call=1), ValueError, "read-only"),
    ("float*", Handler(array=np.ma.ones(3, "f4")), ValueError, "mask"),
    ("float*", Foreign(mask=Foreign("?")), ValueError, "mask"),
    ("float*", Foreign(data=(1 << 60, False)), ValueError, "another GPU"),
    ("float*", Foreign(data=(0, False)), ValueError, "no memory"),
    ("int", 2**31, OverflowError, "2147483647"), ("bool", 2, OverflowError, "0 to 1"),
    ("unsigned int", np.int8(-1), OverflowError, "0 to"),
    pytest.param("double", 10**5000, OverflowError, "bits", id="huge"),
    ("int", 2.0, TypeError, "float 2.0.*integer"), ("int", None, TypeError, "None"),
    ("unsigned long long", Allocation(), TypeError, "Allocation"),
    ("unsigned long long", ctypes.c_void_p(8), TypeError, "c_void_p"),
    (MODE, 1.0, TypeError, "float"), ("Named", 1.0, TypeError, "float"),
    ("float", 1j, TypeError, "complex"), ("float", np.complex64(1), TypeError, "complex64"),
    ("float", np.array(1, "f4"), TypeError, "array"), ("float", "1", TypeError, "str"),
    ("float", Foreign(shape=()), TypeError, "Foreign"), ("float", (1,), TypeError, "tuple"),
    ("float4", bytes(12), TypeError, "12 bytes.*16"), ("float4", 1j, TypeError, "record"),
    ("float2", 1.0, TypeError, "record"), ("int2", 1, TypeError, "record"),
    ("float2", np.zeros((), "i4,i4"), TypeError, "do not fit"),
    ("float2", np.array(1.0), TypeError, "do not fit"),
    (PARTICLE, np.zeros((), SWAPPED), TypeError, "do not fit"),
    ("float2", np.ones(2, ">f4"), TypeError, "do not fit"),
    ("float2", np.ma.array([1, 2], "f4", mask=[0, 1]), ValueError, "mask"),
    ("float*", ctypes.c_size_t(ADDRESS), TypeError, "uintp"), (MODE, 2**32, OverflowError, "range"),
    ("float4", Pair(), TypeError, "do not fit"), ("float2", np.array(None), TypeError, "record"),
    ("float3", (1, 2), TypeError, "2 values, and needs 3: x, y, z"),
    ("float2", {"x": 1, "z": 2}, TypeError, "'y' is missing.*no field 'z'"),
    ("float2", collections.namedtuple("Point", "y x")(1, 2), TypeError, "y is in the place of x"),
    (JOB, (Foreign("f8"), (1, 2), [0] * 4), TypeError, r"field data is float const\*.*float64"),
    (JOB, (None, (300, 2), [0] * 4), OverflowError, r"field pair\.tag is char.*300"),
    (JOB, (None, (1, 2), [0, 0.5, 0, 0]), TypeError, r"field taps\[1\] is short"),
    ("Box<float>", 2, TypeError, "record"), ("Box<float>", {"x": 2}, TypeError, "record"),
    (mdspan("right"), Foreign("c8", (2, 2)), TypeError, "complex64.*4 bytes"),
    (mdspan("right"), Foreign("i4", (2, 2)), TypeError, "int32"),
    (mdspan("right"), Allocation(), TypeError, "an array"),
    (mdspan("right"), np.zeros((2, 2), "f4"), TypeError, "InOut"),
    (mdspan("right"), Foreign(), ValueError, "rank of 2"),
    (mdspan("right", [None, 3]), Foreign(shape=(3, 4)), ValueError, "extent 1 has to be 3"),
    (mdspan("right"), Foreign(shape=(3, 4), view=np.transpose), ValueError, "C-contiguous"),
    (mdspan("left"), Foreign(shape=(3, 4)), ValueError, "F-contiguous"),
    (mdspan("stride"), Handler(array=np.ones((3, 4), "f4")[:, ::2]), ValueError, "be copied"),
    (mdspan("stride"), Foreign(shape=(3, 4), view=np.flipud), ValueError, "positive"),
    (mdspan("stride"), Foreign(shape=(3, 4), strides=(0, 4)), ValueError, "const"),
    (mdspan("stride"), Foreign(shape=(3, 4), strides=(18, 4)), ValueError, "multiples of 4"),
    (mdspan("right", index="short"), Foreign(shape=(200, 200)), ValueError, "overflow.*short"),
    (mdspan("stride"), Foreign(shape=(3, 4), strides=(1 << 32, 4)), ValueError, "overflow"),
    ("Traits<float>::type", 2, TypeError, "NumPy scalar"),
    ("decltype ((float)())", Foreign(), TypeError, "pointer has 8"),
    (None, 2.0, TypeError, "Python number.*no source"), (None, True, TypeError, "Python number"),
    (None, np.float64(2), TypeError, "4 bytes"), (None, np.ones(1, "f4"), TypeError, "InOut"),
])
def test_refusal_says_where_and_why(wanted, argument, error, words):
    with pytest.raises(error, match=words) as caught:
        pack(wanted, argument)
    name = getattr(wanted, "name", wanted or "<4 bytes>")
    assert str(caught.value).startswith(f"k({name}): argument 1 is {name}")


@pytest.mark.skipif(np.dtype("g").itemsize != 16, reason="needs a long double of 16 bytes")
def test_long_double_of_the_host_fits_nothing():
    assert not fits(Scalar("long double", 16, 16, "float", True), np.dtype("g"))


def test_wrong_count_shows_the_signature():
    with pytest.raises(TypeError, match=r"k\(float\*, int\) takes 2 arguments, not 1"):
        signature(("float*", 8), ("int", 4)).check([1])


def test_wrong_value_does_not_hide_a_wrong_type():
    known, strided = signature(("float*", 8), ("int", 4)), Foreign(view=lambda array: array[::2])
    assert known.takes(inspected([strided, 1]))
    assert not known.takes(inspected([strided, 1.5]))
    assert not known.takes(inspected([Foreign("f8", mask=strided), 1]))


def test_description_for_deduction():
    args = [Foreign("f2"), Foreign(FLOAT4), None, True, 1, 2**63, 1.0, 1j, np.int16(1), Pair()]
    passed = overloads.for_deduction("k", inspected(args), {FLOAT4: "float4"})
    assert tuple(each.argument for each in passed) == (
        Argument("array", "f2"), Argument("array", "V16", "float4"), Argument("address"),
        *(Argument("scalar", code) for code in ("b1", "i8", "u8", "f8", "c16", "i2")),
        Argument("record", "V16"))
    with pytest.raises(TypeError, match="k: argument 2 is str, which no parameter takes"):
        overloads.for_deduction("k", [1, "two"], {})


@pytest.mark.parametrize(("args", "expected"), [
    ([Foreign("f4"), 2], ["k<float>"]), ([Foreign(FLOAT4), 2], ["k<float4>"]),
    ([Foreign("f8"), 2], []),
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


@pytest.mark.parametrize("wanted", [
    TAGGED, *(Opaque("Unseen", 8, 4, kind) for kind in ["union", "bit-fields", "named", "unknown"])
], ids=lambda each: getattr(each, "kind", each.name))
@pytest.mark.parametrize(("dtype", "values"), [("f4", 2.0), ("(2,)i2", [1, 2])])
def test_byte_swapped_data_fits_no_opaque_type(wanted, dtype, values):
    def record(order):
        return np.array((1, values), [("tag", "i4"), ("value", order + dtype)])

    assert pack(wanted, record("<")) == record("<").tobytes()
    with pytest.raises(TypeError, match="byte-swapped"):
        pack(wanted, record(">"))
    with pytest.raises(TypeError, match="Pass an array of"):
        pack(pointer_to(wanted), Foreign(record(">").dtype))


def test_byte_swapped_array_selects_no_type():
    described = overloads.for_deduction("k", inspected([Foreign(">c8")]), {})
    assert described[0].argument == Argument("array", "V8")


@pytest.mark.parametrize(("name", "argument", "expected"), [
    ("k", 0.1, True), ("k", np.float32(0.1), False), ("k", 1, False), ("k<float>", 0.1, False)])
def test_overload_that_rounds_may_have_a_rival(name, argument, expected):
    described = overloads.for_deduction("k", [argument], {})
    assert overloads.rounds_scalar(signature(("float", 4), name=name), described) is expected
