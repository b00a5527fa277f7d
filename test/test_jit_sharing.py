from __future__ import annotations

import pytest

from pycuda._jit import build, request, sharing


FIRST = """
    __device__ int counter, spare;
    __constant__ int scale = 2;
    __managed__ int managed;
    namespace cuda { __device__ int mine; }
    static __device__ int hidden;
    namespace ns { __device__ const int table[] = {1, 5, 7}; }
    __device__ int pure(int), impure(int);
    __device__ __noinline__ int bump(int x) { return counter += x; }
    __device__ int (*const indirect[])(int) = {pure, bump};
    __device__ int look(int x) { static const int fixed[] = {3, 9, 4}; return fixed[x]; }
    __device__ int tally(int x) { static int calls = 1; return calls += x; }
    template <int> __global__ void k(int *x) { static int own; __shared__ int s[4];
        s[*x] = own++; *x = s[1] + USE; }"""
SECOND = """
    __device__ int theirs;
    __device__ int pure(int x) { return 2*x; }
    __device__ int impure(int x) { return theirs + x; }"""


def writable(use, second, cache_dir):
    made = request.make([FIRST, second], [f"-DUSE={use}", "-w"], arch="sm_90",
                        name_expressions=["k<1>"], cache_dir=str(cache_dir))
    return sharing.writable_variables(made, build.build(made))


@pytest.mark.parametrize(("use", "expected"), [
    ("pure(*x) + ns::table[*x] + look(*x) + sin(1.5 * *x)", []),
    ("scale + managed + hidden++ + cuda::mine", ["cuda::mine", "hidden", "managed", "scale"]),
    ("indirect[*x](1) + impure(1) + tally(1)", ["counter", "tally(int)::calls", "theirs"])])
def test_reachable_variables(backend, cache_dir, use, expected):
    assert writable(use, SECOND, cache_dir) == expected


def test_opaque_code_may_use_any_variable(run_nvcc, cache_dir):
    library = run_nvcc(SECOND, "second.o", "-dc")
    assert "theirs" in writable("pure(1)", library, cache_dir)
    assert writable("1", library, cache_dir) == []


def test_constants_of_cccl_are_not_the_modules(backend, cache_dir):
    made = request.make("#include <cub/block/block_reduce.cuh>\n__device__ int mine;", arch="sm_90")
    found = build.build(made).names
    assert [name.readable for name in found if name.kind == "variable"] == ["mine"]
