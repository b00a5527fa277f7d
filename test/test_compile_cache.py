"""The cache, as callers of compile() see it."""
from __future__ import annotations

import logging
import os
import random
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from pycuda.compiler import CompileError, compile, list_kernels


@pytest.fixture
def compiles(caplog):
    """Return how many sources were compiled since the last call."""
    caplog.set_level(logging.INFO, "pycuda.compiler")

    def count():
        found = sum(message.startswith("compiling") for message in caplog.messages)
        caplog.clear()
        return found
    return count


def names(source, **settings):
    try:
        return set(list_kernels(compile(source, arch="sm_90", **settings)))
    except CompileError:
        return "error"


@pytest.mark.parametrize("seed", range(2))
def test_always_equal_to_a_fresh_build(backend, tmp_path, compiles, seed):
    """Each kernel's name records what the preprocessor found."""
    rng = random.Random(seed)
    folders = [tmp_path / name for name in ("first", "second", "last")]
    last = folders[2]
    (last / "sub").mkdir(parents=True)
    texts = {"a.h": "#define A {}", "sub/b.h": '#include "c.h"\n#define B {}',
             "c.h": "#define C {}",
             "sub/c.h": "#define C {}", "maybe.h": "#define MAYBE {}"}
    for name in ("a.h", "sub/b.h", "c.h"):
        (last / name).write_text(texts[name].format(0))
    source = """#include "a.h"
        #include <sub/b.h>
        #if __has_include("maybe.h")
        #include "maybe.h"
        #endif
        #define JOIN(a, b, c, m, o) k_##a##_##b##_##c##_##m##_##o
        #define NAME(...) JOIN(__VA_ARGS__)
        __global__ void NAME(A, B, C, MAYBE, OPTION)() {}"""
    second, unit = tmp_path / "second.cu", tmp_path / "unit.ptx"
    second.write_text("")
    unit.write_bytes(compile("", arch="sm_90", target="ptx", relocatable=True))
    (tmp_path / "flags").write_text("")
    settings = {"include_dirs": folders, "options": ["-optf", str(tmp_path / "flags")]}

    seen = set()
    for _ in range(12 if backend == "nvcc" else 80):
        value, name = rng.randrange(10), rng.choice(list(texts))
        action = rng.choice(["write"]*5 + ["remove"]*2 + ["option", "order", "source", "unit"])
        if action == "write":
            path = rng.choice(folders) / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(texts[name].format(value))
            os.utime(path, (10**9, 10**9))
        elif action == "remove":
            rng.choice([path for folder in folders for path in folder.rglob("*.h")]).unlink()
            for name in ("a.h", "sub/b.h", "c.h"):
                if rng.random() < 0.8 and not (last / name).exists():
                    (last / name).write_text(texts[name].format(value))
        elif action == "option":
            (tmp_path / "flags").write_text(f"-DOPTION={value}")
        elif action == "order":
            rng.shuffle(folders)
        elif action == "source":
            second.write_text(f"__global__ void second{value}() {{}}")
        else:
            unit.write_bytes(compile(f"__global__ void unit{value}() {{}}", arch="sm_90",
                                     target="ptx", relocatable=True))

        cached = names([source, second, unit], **settings)
        assert cached == names([source, second, unit], cache_dir=False, **settings), action
        compiles()
        assert names([source, second, unit], **settings) == cached
        assert cached == "error" or compiles() == 0
        seen.add(str(cached))
    assert len(seen) > 2


def test_edit_to_one_source_compiles_one(backend, compiles):
    sources = [f"__global__ void k{number}() {{}}" for number in range(4)]
    assert len(names(sources)) == 4 == compiles()
    sources[2] = "__global__ void edited() {}"
    assert "edited()" in names(sources) and compiles() == 1


def test_hit_starts_nothing_and_replays_warnings(backend):
    program = """if 1:
        import sys
        from pycuda.compiler import compile
        watched = "subprocess.Popen", "ctypes.dlopen"
        sys.addaudithook(lambda event, _: event in watched and print(event))
        compile(["#include <stdio.h>\\n__global__ void c() { int unused; }",
                 "__global__ void c(); __global__ void p() { c<<<1, 1>>>(); }"], arch="sm_90")"""
    cold, warm = (subprocess.run([sys.executable, "-c", program], capture_output=True, check=True)
                  for _ in range(2))
    assert cold.stdout and not warm.stdout
    assert b"succeeded, but said" in warm.stderr and warm.stderr == cold.stderr


def test_threads_compile_a_key_once(backend, compiles):
    with ThreadPoolExecutor(6) as pool:
        found = list(pool.map(names, [f"__global__ void k{n % 2}() {{}}" for n in range(6)]))
    assert found == [{"k0"}, {"k1"}]*3 and compiles() == 2


def test_processes_compile_a_key_once(backend):
    program = ("import logging; logging.basicConfig(level='INFO')\n"
               "from pycuda.compiler import compile\n"
               "compile('__global__ void k() {}', arch='sm_90')")
    racers = [subprocess.Popen([sys.executable, "-c", program], stderr=subprocess.PIPE)
              for _ in range(4)]
    assert sum(b"compiling" in racer.communicate()[1] for racer in racers) == 1
    assert [racer.returncode for racer in racers] == [0]*4


def test_clock_is_never_cached(backend, compiles):
    for _ in range(2):
        assert names("__device__ char built[] = __TIME__;") == set() and compiles() == 1


def test_line_directives_do_not_prevent_hits(backend, compiles):
    for expected in (1, 0):
        assert names('#include <stdio.h>\n#line 7 "made.py"\n#line 1 "/no/such.py"\n'
                     "__global__ void k() {}") == {"k"}
        assert compiles() == expected


@pytest.mark.parametrize("settings", [
    {"arch": ["sm_80", "sm_90"]},
    {"arch": "sm_90", "options": ["-gencode", "arch=compute_80,code=sm_80"]}])
def test_each_branch_of_a_fatbin(backend, tmp_path, settings):
    for name in ("before", "after"):
        (tmp_path / "old.h").write_text(f"__device__ int {name}_marker;")
        assert f"{name}_marker".encode() in compile(
            '#if __CUDA_ARCH__ == 800\n#include "old.h"\n#endif', include_dirs=[tmp_path],
            target="fatbin", **settings)


def test_compiler_and_its_environment(wrap_nvcc, monkeypatch):
    source = "__global__ void NAME() {}"
    for name in ("a", "b"):
        assert names(source, nvcc=wrap_nvcc(f'set -- -DNAME={name} "$@"')) == {name}
    for name in ("c", "d"):
        monkeypatch.setenv("NVCC_APPEND_FLAGS", f"-DNAME={name}")
        assert names(source) == {name}


def test_header_edited_during_the_compile(wrap_nvcc, tmp_path):
    header = tmp_path / "name.h"
    header.write_text("#define NAME before")
    nvcc = wrap_nvcc(f"""if [ "$1" = --cubin ]; then
        "$real" "$@"; echo '#define NAME after' > '{header}'; exit; fi""")
    for name in ("before", "after"):
        assert names(f'#include "{header}"\n__global__ void NAME() {{}}', nvcc=nvcc) == {name}


def test_error_leaves_no_folder(backend, tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    assert names(["#include <stdio.h>\ntemplate <int> typo", ""]) == "error"
    assert os.listdir(tmp_path) == []


@pytest.mark.parametrize("option", ["-I", "-isystem"])
def test_symlink_to_the_headers_is_moved(backend, tmp_path, option):
    for name in ("v1", "v2"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "name.h").write_text(f"#define NAME {name}")
    for name in ("v1", "v2"):
        (tmp_path / "current").unlink(missing_ok=True)
        (tmp_path / "current").symlink_to(name)
        assert names("#include <name.h>\n__global__ void NAME() {}",
                     options=[option, str(tmp_path / "current")]) == {name}


@pytest.mark.parametrize("options", [["-MMD"], ["-Xcompiler", "-P"]])
def test_options_that_spoil_the_list_of_headers(nvcc, tmp_path, options):
    for name in ("before", "after"):
        (tmp_path / "name.h").write_text(f"#define NAME {name}")
        assert names("#include <name.h>\n__global__ void NAME() {}",
                     options=[*options, "-isystem", str(tmp_path)]) == {name}


@pytest.mark.parametrize("target", ["cubin", "fatbin"])
def test_header_with_an_odd_name(backend, tmp_path, compiles, target):
    header = tmp_path / "a b: $$ #1 \u00e9.h"
    for name, count in [("before", 1), ("after", 1), ("after", 0)]:
        header.write_text(f"#define NAME {name}")
        assert names(f'#include "{header}"\n__global__ void NAME() {{}}', target=target) == {name}
        assert min(compiles(), 1) == count


def test_toolkit_header_is_shadowed(backend, tmp_path):
    (tmp_path / "cuda" / "std").mkdir(parents=True)
    source = "#include <cuda/std/climits>\n__global__ void NAME() {}"
    assert names(source, no_extern_c=True, include_dirs=[tmp_path]) == {"NAME()"}
    (tmp_path / "cuda" / "std" / "climits").write_text("#define NAME mine")
    assert names(source, no_extern_c=True, include_dirs=[tmp_path]) == {"mine()"}
