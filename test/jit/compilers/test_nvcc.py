from __future__ import annotations

import sys

import pytest

from pycuda._errors import InputError
from pycuda._jit.base.options import parse_options
from pycuda._jit.base.settings import Settings
from pycuda._jit.base.short_paths import shortened
from pycuda._jit.binary import fatbin, symbols
from pycuda._jit.binary.image import identify
from pycuda._jit.build.context import prepare
from pycuda._jit.build.request import make_request
from pycuda._jit.compilers.interface import Job, Mode
from pycuda._jit.compilers.nvcc.arguments import Arguments
from pycuda._jit.compilers.nvcc.listing import paths_in_rule
from pycuda._jit.compilers.source import wrapper_must_fail


def compiler_at(path):
    return prepare(make_request("", nvcc=path, backend="nvcc")).compiler


def compile(nvcc, text, flags=(), **settings):
    job = Job(text, None, parse_options(flags), "sm_90", "ptx", **settings)
    return compiler_at(nvcc).compile(job, Mode())


def test_expressions_point_to_their_symbols(nvcc):
    output = compile(nvcc, "template <int N> __global__ void k() {}", expressions=("k<1 + 1>",))
    pointers = symbols.pointers(identify(output.data, "k"), "pycuda_name")
    assert pointers[output.symbols["k<1 + 1>"]] == "_Z1kILi2EEvv"


def test_only_an_option_for_compression_compresses_a_fatbin(nvcc):
    def compressed(*flags):
        work = Job("__global__ void k() {}", None, parse_options(flags), "sm_90", "fatbin")
        data = compiler_at(nvcc).compile(work, Mode()).data
        return any(entry.compressed for entry in fatbin.read(data))

    assert not compressed("-Dcompress=1", "-I/opt/compression")
    assert compressed("-Xfatbin", "-compress-all")


@pytest.mark.parametrize("flags", [[], ["-Xfatbin", "-compress-all"]])
def test_ltoir_from_an_nvcc_without_that_option(nvcc, flags):
    work = Job("__global__ void k() {}", None, parse_options(["-dc", "-dlto", *flags]),
               "compute_90", "ltoir")
    old = compiler_at(nvcc)
    old.toolkit = old.toolkit._replace(version=(12, 0))
    unit = identify(old.compile(work, Mode()).data, "k")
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
    assert {str(folder / "a.h"), str(folder / "b.h")} <= set(output.dependencies.paths())
    with pytest.raises(InputError, match="shell"):
        compile(nvcc, "", ["-Xcompiler", "`touch $MARK`"])
    assert not (tmp_path / "ran").exists()


def test_empty_output_is_an_error(wrap_nvcc):
    failure = compile(wrap_nvcc('[ "$1" = --ptx ] && touch kernel.ptx && exit 0'), "")
    assert "wrote no code" in failure.reason


@pytest.mark.parametrize(("flags", "expected"), [
    (["-DS=a$b", "-US"], "S"), (["-US", "-DS=a$b"], "a$b"), (["-DS=a$b", "-US", "-DS=2"], "2"),
    (["-DS=1", "-US", "-DS=a$b"], "a$b"), (["-DT=a$b,S=1", "-UR,S"], "S"),
    (["-DS(x)=a$b", "-US", "-DS=3"], "3"), (["-Da$b=1", "-Ua$b", "-DS=a$b"], "a$b"),
    (["-DT=$\\", "-DS=a$b"], "a$b")])
def test_macros_keep_their_order(nvcc, flags, expected):
    text = f"""#define QUOTE(x) #x
        #define TEXT(x) QUOTE(x)
        static_assert(sizeof(TEXT(S)) == {len(expected) + 1} && *TEXT(S) == '{expected[0]}', "");"""
    assert compile(nvcc, text, flags).data


@pytest.mark.parametrize(("variable", "test"), [("PREPEND", "ifndef"), ("APPEND", "ifdef")])
def test_macros_from_the_environment_keep_their_place(nvcc, monkeypatch, variable, test):
    monkeypatch.setenv(f"NVCC_{variable}_FLAGS", "-US")
    assert compile(nvcc, f"#{test} S\n#error\n#endif", ["-DS=a$b"]).data


def test_forced_headers_keep_their_order_and_see_all_macros(nvcc, tmp_path):
    flags = []
    for number, name in enumerate(["plain.h", "with $ and \u00e9.h", "last.h"]):
        (tmp_path / name).write_text(f"constexpr int v{number + 1} = v{number} + sizeof(TEXT);")
        flags += ["-include", str(tmp_path / name)]
    assert compile(nvcc, 'static_assert(v3 == 6, "");', [*flags, "-Dv0=0", '-DTEXT="$"']).data


def test_dependency_file_from_gcc():
    assert paths_in_rule(b"make: kernel.cu /a\\ b/$$\\#.h \\\n /t\\\tb/c\\d.h /e\\\\\\ f:.h\n") == [
        "kernel.cu", "/a b/$#.h", "/t\tb/c\\d.h", "/e\\ f:.h"]


@pytest.mark.skipif(sys.platform != "win32", reason="needs Windows")
def test_dependency_file_in_the_ansi_code_page():
    letter = b"\xe9".decode("mbcs", "ignore")
    if not letter:
        pytest.skip("needs a code page with one byte to a letter")
    assert paths_in_rule(b"kernel.obj : C:/Jos\xe9/a.h\r\n") == [f"C:/Jos{letter}/a.h"]


@pytest.mark.skipif(sys.platform != "win32", reason="needs Windows")
def test_command_line_keeps_to_the_ansi_code_page(tmp_path):
    folder = tmp_path / "\u0416\u4e2d"
    folder.mkdir()
    (folder / "a.h").touch()
    job = Job("", None, parse_options(["-I", folder, "-include", folder / "a.h"]), "sm_90", "ptx")
    words = Arguments(job, Mode(), str(tmp_path), Settings.read()).words
    spelled, header = (words[words.index(option) + 1] for option in ("-I", "-include"))
    assert folder.samefile(spelled)
    if header != str(folder / "a.h"):  # as it is where the code page is UTF-8
        assert (tmp_path / header).read_bytes() == f'\ufeff#include "{folder / "a.h"}"\n'.encode()
    if shortened(str(folder), str.isascii).isascii():  # not every volume has short names
        assert " ".join(words).encode("mbcs").decode("mbcs") == " ".join(words)


def test_dependency_file_from_windows():
    assert paths_in_rule(
        b"C:/t/kernel.obj : kernel.cu \\\r\n    C:/Program\\ Files/a.h \\\r\n    D:\\x\\b.h\r\n"
    ) == ["kernel.cu", "C:/Program Files/a.h", "D:\\x\\b.h"]


@pytest.mark.parametrize(("text", "certain"), [
    ("#include <stdio.h>\n#define N 2\ntemplate <int> void f();", True),
    ("#include <cub/cub.cuh>", True),
    ("#define NO(...)\nNO(template <class T>)", False),
    ('// template\nconst char *s = "template";', False),
    ("#if 0\ntemplate <int> void f();\n#endif", False),
    ('extern "C++" { template <int> void f(); }', False),
    ('}\n#include <cub/cub.cuh>\nextern "C" {', False)])
def test_wrapper_is_skipped_only_where_it_must_fail(text, certain):
    job = Job(text, None, parse_options([]), "sm_90", "ptx")
    assert wrapper_must_fail(job) == certain
