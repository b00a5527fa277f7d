"""A precompiled header changes nothing but time."""
from __future__ import annotations

import os
import re
import shutil
import subprocess
import sys
import tempfile
import time

import pytest

from pycuda._jit.base.options import parse_options
from pycuda._jit.build.context import prepare
from pycuda._jit.build.request import make_request
from pycuda._jit.compilers import attempts
from pycuda._jit.compilers.interface import Attempt, Job, Mode
from pycuda._jit.compilers.nvrtc import pch
from pycuda._jit.toolkit import libnvrtc


pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")

PACKED = "\nstruct S { char a; int b; };"
KERNEL = "\ntemplate <int N> __global__ void k(int *x) { x[N] = sizeof(S); }"


@pytest.fixture
def instance(nvrtc, monkeypatch):
    """Compile ``k<number>``, and return the result, and whether a precompiled header gave it."""
    compiler = prepare(make_request("", backend="nvrtc")).compiler
    if compiler.toolkit.version < (12, 8):
        pytest.skip("needs NVRTC 12.8")
    if not pch._is_fit_folder(tempfile.gettempdir()):
        pytest.skip("needs a temporary folder on a disk")
    monkeypatch.setattr(pch, "_headers", {})
    monkeypatch.setattr(pch, "_pays_off", {})
    commands, run = [], libnvrtc.compile
    monkeypatch.setattr(libnvrtc, "compile", lambda *args: commands.append(args[3]) or run(*args))

    def compile(text, number, options=(), shortcuts=True, arch="sm_90"):
        job = Job(text, None, parse_options(options), arch, "ptx", expressions=(f"k<{number}>",))
        _, compiled = attempts.settle(compiler, lambda attempt: compiler.compile(*attempt),
                                      Attempt(job, Mode(shortcuts=shortcuts)))
        return compiled, "--use-pch" in " ".join(commands[-1])
    return compile


@pytest.mark.parametrize(("header", "text", "is_used"), [
    ("", PACKED, True),
    ("#pragma once\nstruct S { char a; };", "\n#include <h.h>", True),
    ("", PACKED + "__global__ void other() { int unused; }", True),
    ("", "\n#pragma pack(1)" + PACKED, False),
    ("", "\n#if 1\n# pragma pack(push, 2)\n#endif" + PACKED, False),
    ("#pragma pack(1)", PACKED, False),
    ("#pra\\\ngma pack(1)", PACKED, False),
    ('#define PACK _Pragma("pack(1)")\nPACK', PACKED, False),
    ("#include <cuda/std/version>\n#ifdef _CCCL_PRAGMA\n_CCCL_PRAGMA(pack(1))\n#endif", PACKED,
     False),
    ('#define JOIN(a, b) a##b\nJOIN(_Pra, gma)("pack(1)")', PACKED, False),
    ('#define JOIN(a, b, c) a##b##c\nJOIN(_, P, ragma)("pack(1)")', PACKED, False),
    ("#pragma nv_diag_suppress 177", PACKED + "__global__ void other() { int unused; }", False),
    ("__device__ int f() { int unused; return 1; }", PACKED, False),
    ("template <int> __device__ void f() { int unused; }\n__device__ void g() { f<1>(); }", PACKED,
     None),
    ("static __device__ int unused;\nstatic __device__ void f() {}", PACKED, None),
    ("#define A 1", "\n#define A 2" + PACKED, False),
    ("", '\n#line 70 "other.cu"\nstruct S { char a[__LINE__]; };', False),
    ("", "\n#warning old" + PACKED, False)])
def test_same_code_and_log(instance, tmp_path, header, text, is_used):
    (tmp_path / "h.h").write_text(header + "\n")
    time.sleep(0.02)
    text, options = f"#include <h.h>{text}{KERNEL}", [f"-I{tmp_path}"]
    for number in range(3):
        compiled, used = instance(text, number, options)
        plain, _ = instance(text, number, options, shortcuts=False)
        assert (compiled.data, compiled.log) == (plain.data, plain.log)
        assert is_used is None or used == (is_used and number > 0)


def test_instances_of_a_template_with_cub_share_one(instance):
    text = """
        #include <cub/block/block_reduce.cuh>
        template <int N> __global__ void k(float *x)
        {
            uint i = threadIdx.x;
            x[i] = cub::BlockReduce<float, N>().Sum(x[i]);
        }"""
    instance(text, 64)
    compiled, used = instance(text, 128)
    plain, _ = instance(text, 128, shortcuts=False)
    codes = {re.sub(rb"_INTERNAL_\w+", b"", each.data) for each in (compiled, plain)}
    assert used and len(codes) == 1 and compiled.log == plain.log


def test_question_about_a_name_uses_that_of_the_module(instance):
    text = "#include <stdint.h>" + PACKED + KERNEL
    instance(text, 0)
    compiled, used = instance(text, 1, arch="compute_90")
    assert used and compiled.symbols == {"k<1>": "_Z1kILi1EEvPi"}


def test_never_stale(instance, tmp_path):
    early, late = tmp_path / "early", tmp_path / "late"
    early.mkdir()
    late.mkdir()
    options = [f"-I{early}", f"-I{late}"]
    for size, folder in [(1111, late), (2222, late), (3333, early)]:
        (folder / "h.h").write_text(f"struct S {{ char a[{size}]; }};\n")
        time.sleep(0.02)
        for number in range(2):
            compiled, used = instance('#include "h.h"' + KERNEL, number, options)
            assert b"%d" % size in compiled.data and used == (number == 1)
        (folder / "h.h").write_text("")
        assert compiled.dependencies.changed()


@pytest.mark.parametrize("size", ["4k", "1m", "3g"])
def test_temporary_folder_in_memory_that_is_full_during_a_compile(nvrtc, tmp_path, size):
    def python(program):
        mount = f'mount -t tmpfs -o size={size} none "$TMPDIR" && exec "$@"'
        command = ["unshare", "-m", "sh", "-c", mount, "-", sys.executable, "-c", program]
        return subprocess.call(command, env={**os.environ, "TMPDIR": str(tmp_path)})

    if not shutil.which("unshare") or python(""):
        pytest.skip("cannot mount a tmpfs")
    assert python("""if True:
        import os
        from pycuda._jit.toolkit import libnvrtc
        from pycuda.compiler import compile

        def resize(size):
            assert not os.system(f'mount -o remount,size={size} "$TMPDIR"')

        def with_no_room(*arguments, run=libnvrtc.compile):
            status = os.statvfs(os.environ["TMPDIR"])
            resize(min(status.f_blocks*status.f_frsize, 1 << 20))
            result = run(*arguments)
            resize(status.f_blocks*status.f_frsize)
            return result

        libnvrtc.compile = with_no_room
        for n in range(3):
            compile("#include <pycuda-complex.hpp>\\ntemplate <int> __global__ void k() {}",
                    name_expressions=[f"k<{n}>"], arch="sm_90", backend="nvrtc")""") == 0
