from __future__ import annotations

import re
from pathlib import Path

import pytest

from pycuda._errors import CompileError, InputError
from pycuda._jit import cache, code, fatbin, job, lean, nvcc as backend, options, symbols, toolkit


def compile(nvcc, text, flags=(), **settings):
    return backend.compile(job.Job(text, None, options.parse(flags), "sm_90", "ptx", **settings),
                           toolkit.nvcc(nvcc, [], cache.Cache(None)), False)


def test_expressions_point_to_their_symbols(nvcc):
    output = compile(nvcc, "template <int N> __global__ void k() {} __managed__ int m;",
                     expressions=("k<1 + 1>", "m"))
    pointers = symbols.pointers(code.identify(output.data, "k"), "pycuda_name")
    assert pointers[output.symbols["k<1 + 1>"]] == "_Z1kILi2EEvv"


def test_only_an_option_for_compression_compresses_a_fatbin(nvcc):
    def compressed(*flags):
        work = job.Job("__global__ void k() {}", None, options.parse(flags), "sm_90", "fatbin")
        data = backend.compile(work, toolkit.nvcc(nvcc, [], cache.Cache(None)), False).data
        return any(entry.compressed for entry in fatbin.read(data))

    assert not compressed("-Dcompress=1", "-I/opt/compression")
    assert compressed("-Xfatbin", "-compress-all")


@pytest.mark.parametrize("flags", [[], ["-Xfatbin", "-compress-all"]])
def test_ltoir_from_an_nvcc_without_that_option(nvcc, flags):
    work = job.Job("__global__ void k() {}", None, options.parse(["-dc", "-dlto", *flags]),
                   "compute_90", "ltoir")
    old = toolkit.nvcc(nvcc, [], cache.Cache(None))._replace(version=(12, 0))
    unit = code.identify(backend.compile(work, old, False).data, "k")
    assert [(kind, str(arch)) for kind, arch in unit.pieces] == [("ltoir", "compute_90")]
    assert unit.kind == "ltoir"


def test_text_never_reaches_a_shell(nvcc, tmp_path, monkeypatch):
    monkeypatch.setenv("MARK", str(tmp_path / "ran"))
    folder = tmp_path / "a, `touch $MARK` $(touch $MARK)"
    folder.mkdir()
    for name in ("a.h", "b.h"):
        (folder / name).write_text(f"#define {name[0].upper()} 1")
    output = compile(nvcc, '#include <a.h>\nstatic_assert(sizeof(TEXT) == 15*A*B, "");', [
        "-I", str(folder), "-include", str(folder / "b.h"), '-DTEXT="$(touch $MARK)"'])
    assert {str(folder / "a.h"), str(folder / "b.h")} <= {file[0] for file in output.depends.files}
    with pytest.raises(InputError, match="shell"):
        compile(nvcc, "", ["-Xcompiler", "`touch $MARK`"])
    assert not (tmp_path / "ran").exists()


def test_empty_output_is_an_error(wrap_nvcc):
    with pytest.raises(CompileError, match="wrote no code"):
        compile(wrap_nvcc('[ "$1" = --ptx ] && touch kernel.ptx && exit 0'), "")


def test_dependency_file_from_windows():
    assert backend.read_dependency_file(
        "C:/t/kernel.obj : kernel.cu \\\r\n    C:/Program\\ Files/a.h \\\r\n    D:\\x\\b.h\r\n"
    ) == ["kernel.cu", "C:/Program Files/a.h", "D:\\x\\b.h"]


@pytest.mark.parametrize(("text", "certain"), [
    ("#include <stdio.h>\n#define N 2\ntemplate <int> void f();", True),
    ("#include <cub/cub.cuh>", True),
    ('// template\nconst char *s = "template";', False),
    ("#if 0\ntemplate <int> void f();\n#endif", False),
    ('extern "C++" { template <int> void f(); }', False),
    ('}\n#include <cub/cub.cuh>\nextern "C" {', False)])
def test_wrapper_is_skipped_only_where_it_must_fail(text, certain):
    assert job.wrapper_must_fail(text) == certain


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
    ours = compile(wrap_nvcc(f'echo "$@" > "{tmp_path}/arguments"'), source, flags).data
    assert (lean.NO_CXX_LIBRARY[0] in (tmp_path / "arguments").read_text()) == spared
    assert ours == run_nvcc(source, "k.ptx", "--ptx", *flags).read_bytes()


@pytest.mark.parametrize(("value", "spared"), [
    ("(__syncthreads(), sinf(*x)*warpSize)  // not __ldg", True), ("__ldg(x)", False),
    ("__shfl_sync(~0u, *x, 0)", False), ("atomicAdd((double *) x, 1)", False),
    ("double2int(*x)", False), ("_##_ldg(x)", False)])
def test_intrinsics_are_left_out_only_where_unused(wrap_nvcc, run_nvcc, tmp_path, value, spared):
    source = f'#define VALUE {value}\nextern "C" __global__ void k(float *x) {{ *x = VALUE; }}'
    ours = compile(wrap_nvcc(f'echo "$@" > "{tmp_path}/arguments"'), source).data
    assert (lean.NO_WARP_INTRINSICS in (tmp_path / "arguments").read_text()) == spared
    assert ours == run_nvcc(source, "k.ptx", "--ptx").read_bytes()


def test_each_function_behind_a_guard_counts_as_an_intrinsic(nvcc):
    folders = toolkit.nvcc(nvcc, [], cache.Cache(None)).include_dirs
    for guard in (*lean.NO_INTRINSICS, lean.NO_WARP_INTRINSICS):
        name = guard.removeprefix("-D__").removesuffix("_H__").lower()
        header = next(path for folder in folders for below in ("crt", "")
                      if (path := Path(folder, below, f"{name}.h")).exists())
        text = re.sub(job.COMMENT, "", header.read_text(), flags=re.DOTALL)
        functions = re.findall(r"(?m)^[^#\n]*(?:_DECL__|__device__)[^(;{\n]*?(\w+)\(", text)
        assert functions
        assert not [function for function in functions if not re.match(r"_[A-Z]|.*__$", function)
                    and lean.NO_WARP_INTRINSICS in lean.for_nvcc(function, [])]
