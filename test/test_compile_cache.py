"""The cache, as callers of compile() see it."""
from __future__ import annotations

import logging
import os
import random
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from pycuda._jit.cache import recording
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


posix = pytest.mark.skipif(sys.platform == "win32", reason="needs symlinks, or odd file names")
NAMED = "\n__global__ void NAME() {}"


class Project:
    """Files that change at random. Each kernel's name records what the preprocessor found."""

    TEXTS = (("a.h", "#define A {}"), ("sub/b.h", '#include "c.h"\n#define B {}'),
             ("c.h", "#define C {}"), ("sub/c.h", "#define C {}"), ("maybe.h", "#define MAYBE {}"))
    SOURCE = """#include "a.h"
        #include <sub/b.h>
        #define MY_HAS_INCLUDE(name) __has_include(name)
        #if MY_HAS_INCLUDE("maybe.h")
        #define FOUND 1
        #endif
        #define JOIN(a, b, c, f, o) k_##a##_##b##_##c##_##f##_##o
        #define NAME(...) JOIN(__VA_ARGS__)
        __global__ void NAME(A, B, C, FOUND, OPTION)() {}  // not __DATE__"""

    def __init__(self, root, rng):
        self.root, self.rng = root, rng
        self.changes = [self.write]*4 + [
            self.remove, self.remove, self.set_option, self.reorder, self.edit_source,
            self.rebuild_unit, self.swap_folders]
        self.trees = [root / "one", root / "two"]
        top, odd = self.trees[0], "second"
        if sys.platform != "win32":
            top, odd = root / "current", "a\tb \\c"
            top.symlink_to(self.trees[0])
            self.changes += [self.move_link, self.link_header, self.link_header,
                             self.toggle_targets, self.toggle_targets]
        self.folders = [top / "first", top / odd, top / "last"]
        self.sources = [self.SOURCE, root / "second.cu", root / "unit.ptx"]
        self.settings = {"include_dirs": self.folders, "options": ["-optf", str(root / "flags")]}
        for prepare in (self.refill, self.set_option, self.edit_source, self.rebuild_unit):
            prepare()

    def number(self):
        return self.rng.randrange(10)

    def put(self, path, text):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.unlink(missing_ok=True)
        path.write_text(text.format(self.number()))
        os.utime(path, (10**9, 10**9))

    def refill(self):
        for tree in self.trees:
            for name, text in self.TEXTS[:3]:
                if not (tree / "last" / name).exists():
                    self.put(tree / "last" / name, text)

    def write(self):
        name, text = self.rng.choice(self.TEXTS)
        self.put(self.rng.choice(self.folders) / name, text)

    def remove(self):
        self.rng.choice(sorted(path for tree in self.trees for path in tree.rglob("*.h"))).unlink()

    def set_option(self):
        (self.root / "flags").write_text(f"-DOPTION={self.number()}")

    def reorder(self):
        self.rng.shuffle(self.folders)

    def edit_source(self):
        self.sources[1].write_text(f"__global__ void second{self.number()}() {{}}")

    def rebuild_unit(self):
        self.sources[2].write_bytes(compile(f"__global__ void unit{self.number()}() {{}}",
                                            arch="sm_90", target="ptx", relocatable=True))

    def swap_folders(self):
        below = self.rng.choice(["", "last", "last/sub"])
        one, two, aside = self.trees[0] / below, self.trees[1] / below, self.root / "aside"
        for old, new in [(one, aside), (two, one), (aside, two)]:
            old.rename(new)

    def move_link(self):
        link = self.root / "current"
        other, = set(self.trees) - {link.readlink()}
        link.unlink()
        link.symlink_to(other)

    def link_header(self):
        name, _ = self.rng.choice(self.TEXTS)
        path = self.rng.choice(self.folders) / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.unlink(missing_ok=True)
        path.symlink_to(self.root / "generated" / name)

    def toggle_targets(self):
        if (self.root / "generated").exists():
            shutil.rmtree(self.root / "generated")
        else:
            for name, text in self.TEXTS:
                self.put(self.root / "generated" / name, text)


@pytest.mark.parametrize("seed", range(2))
def test_always_equal_to_a_fresh_build(backend, tmp_path, compiles, monkeypatch, seed):
    rng = random.Random(seed)
    project = Project(tmp_path, rng)

    def build(**settings):
        return names(project.sources, **project.settings, **settings)

    def build_during(change):
        """Make the change after a compiler has read the headers, and before they are recorded."""
        record, pending = recording.record, [change]

        def late(texts, *arguments):
            if pending and project.SOURCE.encode() in texts:
                pending.pop()()
            return record(texts, *arguments)

        with monkeypatch.context() as patch:
            patch.setattr(recording, "record", late)
            build()

    # Windows keeps no time of a rename, and Wine none of a file's creation. So there, a change
    # during a compile cannot be seen if the file is also backdated, as these are.
    on_windows = sys.platform == "win32"
    seen = set()
    for _ in range(12 if backend == "nvcc" or on_windows else 80):
        change = rng.choice(project.changes)
        if rng.random() < 0.3 and change != project.rebuild_unit and not on_windows:
            project.write()
            build_during(change)
        else:
            change()

        cached = build()
        assert cached == build(cache_dir=False), change.__name__
        compiles()
        assert build() == cached
        assert cached == "error" or compiles() == 0, change.__name__
        seen.add(str(cached))
        project.refill()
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
        def watch(event, arguments):
            if event == "subprocess.Popen" or (event == "ctypes.dlopen" and "nv" in str(arguments)):
                print(event)
        sys.addaudithook(watch)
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


@pytest.mark.parametrize("swap", ["ln -sfn v2 current", "mv v1 v0 && mv v2 v1"])
def test_folder_swapped_during_the_compile(wrap_nvcc, tmp_path, swap):
    for name in ("v1", "v2"):
        (tmp_path / name / "include").mkdir(parents=True)
        (tmp_path / name / "include" / "name.h").write_text(f"#define NAME {name}")
    (tmp_path / "current").symlink_to("v1")
    nvcc = wrap_nvcc(f"""if [ "$1" = --cubin ] && mkdir '{tmp_path}/once' 2> /dev/null; then
        "$real" "$@"; cd '{tmp_path}'; {swap}; exit; fi""")
    for name in ("v1", "v2"):
        assert names("#include <name.h>" + NAMED, nvcc=nvcc,
                     include_dirs=[tmp_path / "current" / "include"]) == {name}


@pytest.mark.parametrize(("test", "options"), [
    ("#define HAVE(x) __has_include(<x>)\n#if HAVE(new.h)", []),
    ("#if HAVE(new.h)", ["-DHAVE(x)=__has_include(<x>)"]),
    ("#if __has_include(HEADER)", ["-DHEADER=<new.h>"])])
def test_has_include_behind_a_macro(backend, tmp_path, test, options):
    source = f"{test}\n#define NAME found\n#endif" + NAMED
    assert names(source, options=options, include_dirs=[tmp_path]) == {"NAME"}
    (tmp_path / "new.h").touch()
    assert names(source, options=options, include_dirs=[tmp_path]) == {"found"}


@posix
@pytest.mark.parametrize("target", ["cubin", "fatbin"])
@pytest.mark.parametrize("folder", ["a\tb", "a\\b", "a\\ b", "a\nb", "a\u2028b"])
def test_folder_that_the_list_spells_differently(backend, tmp_path, folder, target):
    for name in (folder, "a/b"):  # which is how nvcc lists the one with a backslash
        (tmp_path / name).mkdir(parents=True)
        (tmp_path / name / "name.h").write_text("#define NAME wrong")
    source, settings = tmp_path / folder / "kernel.cu", {}
    source.write_text('#include "name.h"\nextern "C"' + NAMED)
    if "\n" in folder:  # which an #include cannot name
        source, settings = source.read_text(), {"include_dirs": [source.parent]}
    for name in ("before", "after"):
        (tmp_path / folder / "name.h").write_text(f"#define NAME {name}")
        assert names(source, target=target, **settings) == {name}


@pytest.mark.parametrize("include", ['#include "../name.h"', "#include HEADER"])
def test_header_above_a_search_folder_is_shadowed(backend, tmp_path, include):
    folders = [tmp_path / "early" / "include", tmp_path / "late" / "include"]
    for folder in folders:
        folder.mkdir(parents=True)
    for name in ("late", "early"):
        (tmp_path / name / "name.h").write_text(f"#define NAME {name}")
        assert names(f"#define HEADER <../name.h>\n{include}" + NAMED,
                     include_dirs=folders) == {name}


def test_copy_of_a_header_with_pragma_once(backend, tmp_path):
    for name in ("first.h", "copy.h"):
        (tmp_path / name).write_text("#pragma once\n#define NAME before")
        os.utime(tmp_path / name, (10**9, 10**9))
    source = '#include "first.h"\n#include "copy.h"' + NAMED
    assert names(source, include_dirs=[tmp_path]) == {"before"}
    (tmp_path / "copy.h").write_text("#undef NAME\n#define NAME after")
    assert names(source, include_dirs=[tmp_path]) == {"after"}


@posix
def test_paths_in_options_for_the_host_compiler(nvcc, tmp_path):
    specs = tmp_path / "my.specs"
    for name in ("before", "after"):
        specs.write_text(f"*cpp:\n+ -DNAME={name}\n\n")
        assert names(NAMED, options=["-Xcompiler", f"-specs={specs}"]) == {name}

    source = "#if __has_include(<new.h>)\n#define NAME found\n#endif" + NAMED
    options = ["-Xcompiler", f"--include-directory={tmp_path}"]
    assert names(source, options=options) == {"NAME"}
    (tmp_path / "new.h").touch()
    assert names(source, options=options) == {"found"}


@pytest.mark.parametrize("target", ["cubin", "fatbin"])
def test_source_files_for_debuggers_do_not_prevent_hits(backend, compiles, target):
    for expected in (1, 0):
        assert names('#include "name.h"' + NAMED, headers={"name.h": "#define NAME k"},
                     options=["-lineinfo"], target=target) == {"k"}
        assert min(compiles(), 1) == expected


def test_error_leaves_no_folder(backend, tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    assert names(["#include <stdio.h>\ntemplate <int> typo", ""]) == "error"
    assert os.listdir(tmp_path) == []


@posix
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


@pytest.mark.filterwarnings("ignore:.*succeeded, but said")
@pytest.mark.parametrize("options", [["-MMD"], ["-Xcompiler", "-P"]])
def test_options_that_spoil_the_list_of_headers(nvcc, tmp_path, options):
    for name in ("before", "after"):
        (tmp_path / "name.h").write_text(f"#define NAME {name}")
        assert names("#include <name.h>\n__global__ void NAME() {}",
                     options=[*options, "-isystem", str(tmp_path)]) == {name}


@posix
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
