"""Links through compile_plain, which needs no GPU."""
from __future__ import annotations

import shutil

import pytest

from pycuda.compiler import LinkError, compile_plain


pytestmark = pytest.mark.skipif(not shutil.which("nvcc"), reason="needs nvcc")

CALLER = """
__device__ int change(int x);
extern "C" __global__ void k(int *x) { *x = change(*x); }
"""
TWICE = "__device__ int change(int x) { return 2*x; }"
NESTED = """
__global__ void child(int *x) { atomicAdd(x, 1); }
extern "C" __global__ void k(int *x) { child<<<2, 16>>>(x); }
"""


def build(source, target="cubin", **keywords):
    return compile_plain(source, [], False, "nvcc", False, target, **keywords)


def test_unit_may_call_what_it_does_not_define():
    assert b".extern .func" in build(CALLER, "ptx", relocatable=True)


@pytest.mark.parametrize("target", ["cubin", "ptx"])
def test_unit_is_linked_by_a_later_call(target):
    assert b".text._Z6changei" in build([CALLER, build(TWICE, target, relocatable=True)])


def test_link_adds_the_device_runtime():
    assert len(build(NESTED, link=True)) > 2*len(build(NESTED, relocatable=True))


def test_impossible_links_are_refused():
    with pytest.raises(ValueError, match="never target='ptx'"):
        build([CALLER, TWICE], "ptx")
    with pytest.raises(ValueError, match="empty"):
        build([])


def test_finished_image_is_not_dropped_from_a_link():
    with pytest.raises(LinkError, match="finished image"):
        build([CALLER, TWICE, build("__global__ void other() {}")])


def test_bytes_are_not_source_text():
    with pytest.raises(ValueError, match="Source text goes in a str"):
        build(TWICE.encode())
