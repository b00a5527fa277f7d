from __future__ import annotations

import re
from pathlib import Path

import pytest

from pycuda._jit.build.context import prepare
from pycuda._jit.build.request import make_request
from pycuda._jit.compilers import shortcuts
from pycuda._jit.cxx import lexer
from pycuda.compiler import compile


def ptx(nvcc, source, flags=()):
    return compile(source, nvcc, flags, no_extern_c=True, arch="sm_90", target="ptx")


@pytest.mark.parametrize(("text", "flags", "spared"), [
    ("#include <stdio.h>\n// std::max\n#define VALUE sinf(*x)", [], True),
    ("#define VALUE sizeof(std::numeric_limits<int>)", [], False),
    ('const char *s = "//"; using T = std::numeric_limits<int>;\n#define VALUE 1', [], False),
    ("#define VALUE sizeof(s##td::numeric_limits<int>)", [], False),
    ("", ["-DVALUE=sizeof(std::numeric_limits<int>)"], False),
    ("__device__ int f() { auto l = {1}; return distance(&l, &l); }\n#define VALUE f()",
     ["--expt-relaxed-constexpr"], False),
    ("#include <complex>\n#define VALUE 1", [], False)])
def test_cxx_library_is_left_out_only_where_unused(wrap_nvcc, run_nvcc, tmp_path, text, flags,
                                                   spared):
    source = text + '\nextern "C" __global__ void k(float *x) { *x = VALUE; }'
    ours = ptx(wrap_nvcc(f'echo "$@" > "{tmp_path}/arguments"'), source, flags)
    assert (shortcuts.NO_CXX_LIBRARY[0] in (tmp_path / "arguments").read_text()) == spared
    assert ours == run_nvcc(source, "k.ptx", "--ptx", *flags).read_bytes()


@pytest.mark.parametrize(("value", "spared"), [
    ("(__syncthreads(), sinf(*x)*warpSize)  // not __ldg", True), ("__ldg(x)", False),
    ("__shfl_sync(~0u, *x, 0)", False), ("atomicAdd((double *) x, 1)", False),
    ("double2int(*x)", False), ("(int) sizeof(struct vertex *)", True),
    ("_##_ldg(x)", False)])
def test_intrinsics_are_left_out_only_where_unused(wrap_nvcc, run_nvcc, tmp_path, value, spared):
    source = f'#define VALUE {value}\nextern "C" __global__ void k(float *x) {{ *x = VALUE; }}'
    ours = ptx(wrap_nvcc(f'echo "$@" > "{tmp_path}/arguments"'), source)
    assert (shortcuts.NO_INTRINSICS[0] in (tmp_path / "arguments").read_text()) == spared
    assert ours == run_nvcc(source, "k.ptx", "--ptx").read_bytes()


def test_each_function_behind_a_guard_counts_as_an_intrinsic(nvcc):
    folders = prepare(make_request("")).compiler.toolkit.include_dirs
    for guard in shortcuts.NO_INTRINSICS:
        name = guard.removeprefix("-D__").removesuffix("_H__").lower()
        header = next(path for folder in folders for below in ("crt", "")
                      if (path := Path(folder, below, f"{name}.h")).exists())
        text = lexer.without_comments(header.read_text())
        functions = re.findall(r"(?m)^[^#\n]*(?:_DECL__|__device__)[^(;{\n]*?(\w+)\(", text)
        assert functions
        assert not [function for function in functions if not re.match(r"_[A-Z]|.*__$", function)
                    and shortcuts.NO_INTRINSICS[0] in shortcuts.for_nvcc(function, [])]
