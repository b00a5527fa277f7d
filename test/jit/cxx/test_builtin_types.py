"""The types that a symbol settles, how they flatten, and their dtypes."""
from __future__ import annotations

import numpy as np
import pytest

from pycuda._jit.calls.fits import fits
from pycuda._jit.cxx.builtin_types import from_name
from pycuda._jit.cxx.dtypes import dtype_of
from pycuda._jit.cxx.types import Array, Field, Opaque, Pointer, Struct, flatten, sole_scalar


@pytest.mark.parametrize(("name", "pointee", "size", "is_const"), [
    ("float*", "float", 4, False),
    ("float const* restrict", "float", 4, True),
    ("int const volatile&", "int", 4, True),
    ("float const**", "float const*", 8, False),
    ("float* const*", "float*", 8, True),
    ("float const (*) [2][3]", "float const [2][3]", 24, True),
    ("double4_32a*", "double4_32a", 32, False),
    ("cuda::std::__4::complex<double>*", "cuda::std::__4::complex<double>", 16, False),
    ("(anonymous namespace)::Cell (*) [2]", "(anonymous namespace)::Cell [2]", 0, False),
    ("float (*)(float const*)", "float (float const*)", 0, False)])
def test_pointers(name, pointee, size, is_const):
    found = from_name(name)
    assert isinstance(found, Pointer)
    assert (found.pointee.name, found.pointee.size, found.is_const) == (pointee, size, is_const)


@pytest.mark.parametrize(("name", "kind"), [
    ("Mode", "named"), ("Box<float*>", "class"), ("mine::complex<float>", "class"),
    ("Traits<float>::type", "unknown"), ("typename Policy::type", "unknown")])
def test_other_names_are_opaque(name, kind):
    assert from_name(name, 12) == Opaque(name, 12, 1, kind)


def test_large_array_is_not_gone_through():
    rows = from_name("float4 [1000000000][3]")
    whole = Struct("S", rows.size + 16, 16,
                   (Field("n", 0, from_name("int")), Field("rows", 16, rows)))
    assert fits(rows, np.dtype("f4")) and not fits(whole, np.dtype("f4"))
    assert (sole_scalar(rows).name, sole_scalar(whole)) == ("float", None)


def test_padding_is_not_flattened():
    padded = Struct("S", 8, 8, (Field("x", 0, from_name("float")),))
    assert [each.offset for each in flatten(Array("S [3]", 24, 8, padded, 3))] == [0, 8, 16]


@pytest.mark.parametrize(("name", "dtype"), [
    ("unsigned short", "u2"), ("__half", "f2"), ("bool", "?"), ("void*", np.uintp),
    ("pycuda::complex<float>", "c8"), ("int [2][3]", ("i4", (2, 3))),
    ("float2", [("x", "f4"), ("y", "f4")])])
def test_dtypes(name, dtype):
    assert dtype_of(from_name(name)) == np.dtype(dtype)
