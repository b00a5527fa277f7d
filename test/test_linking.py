from __future__ import annotations

import re
import shutil
import subprocess

import numpy as np
import pytest

from pycuda.compiler import SourceModule, compile, compile_plain


pytestmark = pytest.mark.skipif(not shutil.which("nvcc"), reason="needs nvcc")

CALLER = """
__device__ int change(int x);
extern "C" __global__ void k(int *x) { *x = change(*x); }
"""
TWICE = "__device__ int change(int x) { return 2*x; }"
THRICE = "__device__ int change(int x) { return 3*x; }"
NESTED = """
__global__ void child(int *x) { atomicAdd(x, 1); }
extern "C" __global__ void k(int *x) { child<<<2, 16>>>(x); }
"""


# {{{ with nvcc alone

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
    with pytest.raises(Exception, match="finished image"):
        build([CALLER, TWICE, build("__global__ void other() {}")])


def test_bytes_are_not_source_text():
    with pytest.raises(ValueError, match="Source text goes in a str"):
        build(TWICE.encode())

# }}}


# {{{ on the GPU

@pytest.fixture
def drv(tmp_path, monkeypatch):
    """Make a context current, use an empty cache, and return :mod:`pycuda.driver`."""
    driver = pytest.importorskip("pycuda.driver", reason="needs a GPU", exc_type=ImportError)
    from pycuda.tools import init_cuda_context_fixture

    monkeypatch.setenv("PYCUDA_CACHE_DIR", str(tmp_path))
    for _ in init_cuda_context_fixture():
        yield driver


def run(drv, module):
    """Return what the kernel makes of 10."""
    x = np.array([10], np.int32)
    module.get_function("k")(drv.InOut(x), block=(1, 1, 1))
    return x[0]


def current_arch(drv):
    major, minor = drv.Context.get_device().compute_capability()
    return 10*major + minor


def test_nested_launch(drv):
    assert run(drv, SourceModule(NESTED, relocatable=True)) == 42


def test_several_sources(drv):
    # The second module shows that each source is a part of the cache's key.
    assert run(drv, SourceModule([CALLER, TWICE])) == 20
    assert run(drv, SourceModule((CALLER, THRICE))) == 30


def test_object_of_a_code_generator_is_text(drv):
    class Generated:
        def __str__(self):
            return TWICE

    assert run(drv, SourceModule([CALLER, Generated()])) == 20


def test_unit_with_options_of_its_own(drv):
    source = "__device__ int change(int x) { return FACTOR*x; }"
    for factor, target in [(4, "cubin"), (5, "ptx")]:
        unit = compile(source, options=[f"-DFACTOR={factor}"], target=target, relocatable=True)
        assert run(drv, SourceModule([CALLER, unit])) == 10*factor


def test_linked_image_loads(drv):
    unit = compile(NESTED, relocatable=True)
    for image in [compile(NESTED, link=True), compile(unit, link=True)]:
        assert run(drv, drv.module_from_buffer(image)) == 42
        assert run(drv, SourceModule(image)) == 42


def test_units_suit_the_drivers_linker(drv):
    linker = drv.Linker()
    for source in [CALLER, TWICE]:
        linker.add_data(compile(source, relocatable=True), drv.jit_input_type.CUBIN)
    assert run(drv, drv.module_from_buffer(linker.complete())) == 20


def test_link_for_a_virtual_architecture(drv):
    arch = f"compute_{current_arch(drv)}"
    assert run(drv, SourceModule(NESTED, arch=arch, relocatable=True)) == 42
    assert compile([CALLER, TWICE], arch=arch).startswith(b"\x7fELF")


def test_link_for_an_earlier_generation(drv):
    known = re.findall(rb"'sm_(\d+)'", subprocess.check_output(["nvcc", "--help"]))
    earlier = [number for number in map(int, known) if number // 10 < current_arch(drv) // 10]
    if not earlier:
        pytest.skip("nvcc knows no earlier generation than this GPU's")
    assert run(drv, SourceModule([CALLER, TWICE], arch=f"sm_{max(earlier)}")) == 20


def test_undefined_function_is_named(drv):
    with pytest.raises(drv.CompileError, match="change"):
        SourceModule(CALLER, relocatable=True)


def test_edited_header_is_noticed(drv, tmp_path):
    for callee, result in [(TWICE, 20), (THRICE, 30)]:
        (tmp_path / "change.h").write_text(callee, encoding="utf-8")
        module = SourceModule([CALLER, '#include "change.h"'], include_dirs=[str(tmp_path)])
        assert run(drv, module) == result


def test_rebuilt_library_is_noticed(drv, tmp_path):
    for callee, result in [(TWICE, 20), (THRICE, 30)]:
        (tmp_path / "change.cu").write_text(callee, encoding="utf-8")
        (tmp_path / "libchange.a").unlink(missing_ok=True)
        subprocess.run(["nvcc", "--lib", "-rdc=true", f"-arch=sm_{current_arch(drv)}",
                        "change.cu", "-o", "libchange.a"], cwd=tmp_path, check=True)
        module = SourceModule(CALLER, options=[f"-L{tmp_path}", "-lchange"], relocatable=True)
        assert run(drv, module) == result

# }}}

# vim: foldmethod=marker
