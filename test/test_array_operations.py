"""For every dtype, PyCUDA's own kernels give NumPy's values with both compilers, or raise."""
from __future__ import annotations

import operator

import numpy as np
import pytest

from pycuda import _pvt_struct
from pycuda.compiler import CompileError


pytestmark = pytest.mark.filterwarnings("ignore")

DTYPES = ["bool", "int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64",
          "float32", "float64", "complex64", "complex128"]
PARTNERS = ["int32", "float32", "float64"]
REFUSALS = (CompileError, TypeError, OverflowError, _pvt_struct.error)


def values(dtype, numbers=(1, 2, 3, 5, 0)):
    x = np.array(numbers)
    return {"f": 0.375*x, "c": 0.375*x - 0.25j*x[::-1]}.get(np.dtype(dtype).kind, x).astype(dtype)


def as_floats(function):
    """NumPy takes float16 for the smallest integers, which PyCUDA lacks."""
    return lambda *arrays: function(*(x.astype(np.result_type(x, np.float32)) for x in arrays))


def same(function):
    return function, function


def divide(x, y):
    """Integers are divided as in C."""
    return x/y if np.result_type(x, y).kind in "fc" else np.trunc(x/y)


def cumath_functions():
    from pycuda import cumath

    names = ["fabs", "ceil", "floor", "exp", "log", "log10", "sqrt", "sin", "cos", "tan", "asin",
             "acos", "atan", "sinh", "cosh", "tanh", "frexp", "modf"]
    return {name: (getattr(cumath, name),
                   as_floats(getattr(np, f"arc{name[1:]}" if name[0] == "a" else name)))
            for name in names}


def unary_operations():
    from pycuda import gpuarray

    def indices(x):
        return gpuarray.to_gpu(np.array([3, 1], np.int32))

    return {
        "neg": same(operator.neg), "abs": same(abs), "conj": same(lambda x: x.conj()),
        "real": same(lambda x: x.real), "imag": same(lambda x: x.imag),
        "plus": same(lambda x: x + 2), "minus": same(lambda x: 7.5 - x),
        "times": same(lambda x: 2.5*x), "over": same(lambda x: x/2.5),
        "under": same(lambda x: 2.5/(x + 1)), "cube": same(lambda x: x**3),
        "root": same(lambda x: (x + 1)**0.5), "power of": same(lambda x: 1.5**x),
        "above": same(lambda x: x > 1),
        "reverse": (lambda x: x.reverse(), lambda x: x[::-1]),
        "fill": (lambda x: x.fill(x.dtype.type(1)), np.ones_like),
        "not": (gpuarray.logical_not, np.logical_not),
        "where": (lambda x: gpuarray.where(x, x, x.reverse()), lambda x: np.where(x, x, x[::-1])),
        "if_positive": (lambda x: gpuarray.if_positive(x, x, x.reverse()),
                        lambda x: np.where(x > 0, x, x[::-1])),
        "sum": (gpuarray.sum, lambda x: x.sum(dtype=x.dtype)),
        "subset_sum": (lambda x: gpuarray.subset_sum(indices(x), x),
                       lambda x: x[[3, 1]].sum(dtype=x.dtype)),
        "subset_max": (lambda x: gpuarray.subset_max(indices(x), x), lambda x: x[[3, 1]].max()),
        "min": (gpuarray.min, np.min), "max": (gpuarray.max, np.max),
        "any": (gpuarray.any, np.any), "all": (gpuarray.all, np.all)}


def binary_operations():
    from pycuda import cumath, gpuarray

    return {
        "add": same(operator.add), "sub": same(operator.sub), "mul": same(operator.mul),
        "div": (operator.truediv, divide), "pow": same(operator.pow), "less": same(operator.lt),
        "astype": same(lambda x, y: x.astype(y.dtype)),
        "maximum": (gpuarray.maximum, np.maximum),
        "and": (gpuarray.logical_and, np.logical_and),
        "fmod": (cumath.fmod, as_floats(np.fmod)),
        "ldexp": (cumath.ldexp, as_floats(lambda x, y: np.ldexp(x, y.astype(np.int32)))),
        "dot": (gpuarray.dot, np.dot)}


def on_gpu(operations, arrays):
    """Return the arrays that each operation gives, apart from those that raise."""
    from pycuda import gpuarray
    from pycuda.tools import clear_context_caches

    clear_context_caches()
    results = {}
    for name, (function, _) in operations.items():
        try:
            result = function(*map(gpuarray.to_gpu, arrays))
        except REFUSALS:
            continue
        results[name] = [each.get() for each in (result if type(result) is tuple else [result])]
    return results


@pytest.fixture
def compare(gpu, nvcc, nvrtc, monkeypatch):
    def run(operations, *arrays):
        """Check all *operations*, and return the results with NVRTC."""
        monkeypatch.setenv("PYCUDA_BACKEND", "nvcc")
        with_nvcc = on_gpu(operations, arrays)
        monkeypatch.setenv("PYCUDA_BACKEND", "nvrtc")
        with_nvrtc = on_gpu(operations, arrays)

        assert set(with_nvcc) <= set(with_nvrtc)
        if all(x.dtype.kind == "f" and x.dtype == arrays[0].dtype for x in arrays):
            assert set(with_nvcc) == set(operations)
        for name, results in with_nvrtc.items():
            for ours, theirs in zip(results, with_nvcc.get(name, results), strict=True):
                assert ours.dtype == theirs.dtype, name
                rounding = 8*np.finfo(np.result_type(ours, "f4")).eps
                np.testing.assert_allclose(ours*1, theirs*1, rtol=rounding, err_msg=name)
            try:
                expected = operations[name][1](*arrays)
            except TypeError:  # such as the difference of two bools
                continue
            np.testing.assert_allclose(np.ravel(results)*1, np.ravel(expected)*1, rtol=1e-5,
                                       atol=1e-6, err_msg=name)
        return with_nvrtc
    return run


@pytest.mark.parametrize("dtype", DTYPES)
def test_cumath(compare, dtype):
    functions = cumath_functions()
    results = compare(functions, values(dtype))
    assert set(results) == set(functions) or ("complex" in dtype and "sqrt" in results)
    assert {x.dtype for each in results.values() for x in each} == {np.result_type(dtype, "f4")}


@pytest.mark.parametrize("dtype", DTYPES)
def test_one_array(compare, dtype):
    assert "times" in compare(unary_operations(), values(dtype))


@pytest.mark.parametrize(("first", "second"), [
    (first, second) for first in DTYPES for second in dict.fromkeys([first, *PARTNERS])
    ] + [("float32", "bool"), ("float64", "uint8"), ("complex64", "complex128")])
def test_two_arrays(compare, first, second):
    assert "mul" in compare(binary_operations(), values(first), values(second, (3, 1, 4, 2, 1)))


def test_cumath_of_integers_keeps_the_order_and_takes_out(gpu):
    from pycuda import cumath, gpuarray

    x = np.asfortranarray(np.arange(6, dtype=np.int32).reshape(2, 3))
    x_gpu, out = gpuarray.to_gpu(x), gpuarray.empty((2, 3), np.float64, order="F")
    np.testing.assert_allclose(cumath.sqrt(x_gpu).get(), np.sqrt(x))
    np.testing.assert_allclose(cumath.exp(x_gpu, out=out).get(), np.exp(x))
    with pytest.raises(TypeError, match="float64"):
        cumath.sqrt(x_gpu, out=x_gpu)
