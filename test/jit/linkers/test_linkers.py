"""What differs between nvlink and nvJitLink, with each of them in turn."""
from __future__ import annotations

import re
import struct

import pytest

from pycuda._jit.base.options import parse_options
from pycuda._jit.build import select
from pycuda._jit.linkers.link import may_read_other_files
from pycuda.compiler import LinkError, compile, list_kernels


CALLER = "__device__ int f(int); __global__ void k(int *x) { *x = f(*x); }"
CALLEE = "__device__ int f(int x) { return x + 1; }"
OTHER = "__device__ int g(int x) { return x + 2; }"
NESTED = "__global__ void c() {} __global__ void p() { c<<<1, 1>>>(); }"


@pytest.fixture(params=["nvlink", "nvJitLink"])
def linker(request, cache_dir, monkeypatch):
    """Allow only this linker, with whichever compiler there is."""
    every = select.linkers

    def only(call, compiler, job, *rest):
        newest = max(code.toolkit for code in job.inputs)
        found = [each for each in every(call, compiler, job, *rest)
                 if each.name == request.param and each.version >= newest and not each.fault]
        return found or pytest.skip(f"needs an {request.param} for these inputs")

    monkeypatch.setattr(select, "linkers", only)


def unit(source, arch="sm_90", **settings):
    return compile(source, arch=arch, relocatable=True, **settings)


def kernels(inputs, arch="sm_90", **settings):
    return set(list_kernels(compile(inputs, arch=arch, link=True, **settings)))


@pytest.mark.parametrize("lto", [False, True])
def test_nested_launch(linker, lto):
    assert kernels(NESTED, lto=lto) == {"c()", "p()"}


@pytest.mark.parametrize("lto", [False, True])
@pytest.mark.parametrize("arch", ["sm_75", "sm_87", "sm_90"])
def test_ptx_input(linker, arch, lto):
    assert kernels([CALLER, unit(CALLEE, "compute_75")], arch, lto=lto) == {"k(int*)"}


def test_jetson_needs_ptx(linker):
    with pytest.raises(LinkError, match="input 2 is for the architecture sm_86"):
        kernels([CALLER, unit(CALLEE, "sm_86")], "sm_87")
    both = unit(CALLEE, ["sm_86", "compute_86"], target="fatbin")
    assert kernels([CALLER, both], "sm_87") == {"k(int*)"}


@pytest.mark.parametrize(("lto", "where"), [
    ((False, False, True, True), "in both input 3 and input 4"),
    ((False, False, False, True), "in both input 3 and input 4"),
    ((False, True, True, True), "more than once among input 2, input 3, input 4")])
def test_duplicate_in_ltoir_names_the_inputs_that_may_define_it(linker, lto, where):
    inputs = [unit(source, lto=each)
              for source, each in zip([CALLER, OTHER, CALLEE, CALLEE], lto, strict=True)]
    with pytest.raises(LinkError, match=rf"f\(int\) is defined {where}"):
        kernels(inputs, lto=True)


def test_log_names_the_input(linker):
    with pytest.raises(LinkError) as caught:
        kernels([OTHER, CALLER, OTHER.replace("g(", "h(")])
    assert set(re.findall(r"(?s) in '(.*?)'", caught.value.stderr)) == {"input 2"}


def test_library_behind_xnvlink_is_read_each_time(run_nvcc, tmp_path):
    for number in (77001, 77002):
        run_nvcc(f"__device__ int f(int) {{ return {number}; }}", "libf.a", "--lib", "-rdc=true")
        image = compile(CALLER, arch="sm_90", link=True, options=["-Xnvlink", f"-L{tmp_path},-lf"])
        assert struct.pack("<I", number) in image
        (tmp_path / "libf.a").unlink()


@pytest.mark.parametrize(("value", "reads"), [
    ("-v,--suppress-stack-size-warning", False), ("-maxrregcount 32", False), ("-lf", True),
    ("--library=f", True), ("f.o", True), ("-optf,more", True), ("-Xptxas=-optf=more", True)])
def test_options_that_may_name_a_file(value, reads):
    assert may_read_other_files(parse_options(["-Xnvlink", value])) == reads
