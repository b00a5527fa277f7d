"""A call of a host function, which nvcc only warns about, is an error if a kernel can reach it."""
from __future__ import annotations

import pytest

from pycuda.compiler import CompileError, compile


pytestmark = [pytest.mark.usefixtures("nvcc"), pytest.mark.filterwarnings("ignore:The CUDA")]

FUNCTIONS = """
    inline int on_the_host(int x) { return x + 1; }
    template <class T> __host__ __device__ T step(T x) { return
        on_the_host(x); }
    __host__ __device__ inline int maybe(int x, bool host) { return host ? on_the_host(x) : x; }
    __device__ int exported(int x) { return step(x); }
"""


def build(statement, arch="sm_90", **settings):
    return compile([f"{FUNCTIONS} __global__ void k(int *x) {{ {statement}; }}"], arch=arch,
                   **settings)


@pytest.mark.parametrize("settings", [
    {"options": ["-no-err-no"]}, {"arch": "compute_100"}, {"lto": True, "link": True}])
def test_reachable_call_is_named(settings):
    for _ in ("compiled", "from the cache"):
        with pytest.raises(CompileError, match=r"(?s)can reach.*\(4\).*on_the_host\(int\).*step"):
            build("*x = step(*x)", **settings)


def test_call_that_no_kernel_makes():
    assert build("*x = maybe(*x, false)", link=True)


def test_call_from_another_unit():
    caller = "__device__ int exported(int); __global__ void k(int *x) { *x = exported(*x); }"
    with pytest.raises(CompileError, match="on_the_host"):
        compile([FUNCTIONS, caller], arch="sm_90")
    assert compile([FUNCTIONS, "__global__ void k() {}"], arch="sm_90")


def test_instance_of_a_name_expression():
    with pytest.raises(CompileError, match="on_the_host"):
        compile(FUNCTIONS + "template <class T> __global__ void k(T *x) { *x = step(*x); }",
                arch="sm_90", name_expressions=["k<int>"])


@pytest.mark.parametrize("option", ["-w", "-diag-suppress=20011,20014", "-diag-suppress=20014"])
def test_suppressed_warning(option):
    assert build("*x = step(*x)", options=[option])


@pytest.mark.parametrize("pragma", ["nv_exec_check_disable", "nv_diag_suppress 20011, 20014"])
def test_call_that_a_pragma_excuses(pragma):
    excused = FUNCTIONS.replace("    template", f"#pragma {pragma}\n    template")
    assert compile([excused + "__global__ void k(int *x) { *x = step(*x); }"], arch="sm_90")
