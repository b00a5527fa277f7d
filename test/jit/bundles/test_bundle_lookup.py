"""Which calls a bundle serves. A request names its GPU as a number, so none is needed."""
from __future__ import annotations

import contextlib
import os
import re
import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from pycuda._errors import CompileError
from pycuda._jit.base.arch import Gpu
from pycuda._jit.binary.image import identify
from pycuda._jit.build.compile_step import UnknownNameError
from pycuda._jit.build.context import prepare
from pycuda._jit.build.own_kernels import own_kernels
from pycuda._jit.build.request import make_request
from pycuda._jit.bundles import active, archive, command, headers
from pycuda._jit.bundles.archive import Archive, Record
from pycuda._jit.bundles.curand import bundled
from pycuda._jit.bundles.spool import Spool
from pycuda._jit.cache.dependencies import Dependencies
from pycuda._jit.cxx.catalog import search_key
from pycuda._jit.cxx.probes import Argument
from pycuda._jit.module.program import Program, build
from pycuda._jit.toolkit.locate import static_library
from pycuda.compiler import compile, use_bundle


KERNEL = "__global__ void k(int *x) { *x = VALUE; }\n"
PLAIN = KERNEL.replace("VALUE", "77001")
TEMPLATE = '#include "value.h"\ntemplate <int N> __global__ void t(int *x) { *x = N + VALUE; }'
#: With this argument, a call that the bundle lacks fails.
ALONE = {"nvcc": "absent-nvcc"}


@pytest.fixture
def recording(tmp_path_factory, monkeypatch, cache_dir):
    """Record in this process, and then use the bundle."""
    monkeypatch.setattr(active, "_used", [])
    path = str(tmp_path_factory.mktemp("bundle") / "app.kernels")

    @contextlib.contextmanager
    def record(*archs):
        folder = str(tmp_path_factory.mktemp("spool"))
        spool = Spool(folder)
        for name in archs:
            spool.report("arch", name)
        monkeypatch.setenv(active.RECORDING, folder)
        try:
            yield spool
        finally:
            monkeypatch.delenv(active.RECORDING)
        monkeypatch.delenv("PYCUDA_BACKEND", raising=False)
        command.save(spool, path)
        use_bundle(path)

    record.path = path
    return record


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text.encode())


def value(source, **arguments):
    ptx = compile(source, arch="sm_80", target="ptx", **arguments)
    return int(re.search(rb"770(\d\d)", ptx)[1])


def misses(reason="this kernel"):
    return pytest.raises(CompileError, match=rf"app\.kernels lacks {reason}")


def on_gpu(number, source, **arguments):
    return make_request(source, gpu=Gpu(number, (99, 0)), **{"load": True, **arguments})


def archs_of(artifact):
    return identify(artifact.image, "the image").arch_names


# {{{ files

PROGRAM = {
    "src/k.cu": '#include <stdint.h>\n#include "lib/a.h"\n#include "../common/c.h"\n'
                '#if __has_include("extra.h")\n#error\n#endif\n' + KERNEL,
    "first/unused.h": "", "second/lib/a.h": '#include "b.h"\n', "second/b.h": "#define B 77000\n",
    "common/c.h": "#define VALUE (B + 1)\n"}


def program_value(folder, **arguments):
    return value(folder / "src/k.cu", include_dirs=[folder / "first", folder / "second"],
                 **arguments)


def test_files_of_a_moved_program(backend, recording, tmp_path):
    write(tmp_path / "built", PROGRAM)
    with recording():
        program_value(tmp_path / "built")

    harmless = [{}, {"src/notes.txt": "", "first/unused.h": "// edited"},
                {name: text.replace("\n", "\r\n") for name, text in PROGRAM.items()}]
    edits = [{name: PROGRAM[name] + "\n"} for name in PROGRAM if "unused" not in name]
    shadows = [{name: ""} for name in ["first/lib/a.h", "src/lib/a.h", "second/lib/b.h",
                                       "first/b.h", "first/stdint.h", "second/extra.h"]]
    for index, change in enumerate(harmless + edits + shadows):
        folder = shutil.copytree(tmp_path / "built", tmp_path / f"José's copy {index}")
        write(folder, change)
        with contextlib.nullcontext() if change in harmless else misses():
            assert program_value(folder, **ALONE) == 1

    (tmp_path / "built/second/b.h").unlink()
    with misses("this kernel: .*b.h was edited, added or removed"):
        program_value(tmp_path / "built", **ALONE)


@pytest.mark.parametrize("how", ["#include", "-include", "CPATH", "symlink"])
def test_other_ways_to_a_header(nvcc, recording, tmp_path, monkeypatch, how):
    def call(folder, **arguments):
        if how == "#include":
            return value(f'#include "{folder}/inc/v.h"\n{KERNEL}', **arguments)
        if how == "-include":
            return value(KERNEL, options=["-include", str(folder / "inc/v.h")], **arguments)
        if how == "CPATH":
            monkeypatch.setenv("CPATH", str(folder / "inc"))
            return value(f"#include <v.h>\n{KERNEL}", **arguments)
        return value(f"#include <v.h>\n{KERNEL}", include_dirs=[folder / "link"], **arguments)

    write(tmp_path / "old", {"inc/v.h": "#define VALUE 77001\n"})
    if how == "symlink":
        (tmp_path / "old/link").symlink_to("inc")
    with recording():
        call(tmp_path / "old")
    moved = (tmp_path / "old").rename(tmp_path / "new")
    assert call(moved, **ALONE) == 1
    write(moved, {"inc/v.h": "#define VALUE 77002\n"})
    assert call(moved) == 2


def test_line_endings_and_byte_order_marks_do_not_count(nvrtc, recording, tmp_path):
    def call(start, line_end, **arguments):
        def saved(text):
            return start + text.replace("\n", line_end)

        write(tmp_path, {"a.inl": saved("#define A 77000\n"), "k.cpp": saved("// nothing\n")})
        compile(tmp_path / "k.cpp", arch="sm_80", **arguments)
        return value(saved(f'#include "a.inl"\n#include "b.h"\n{KERNEL}'), include_dirs=[tmp_path],
                     headers={"b.h": saved("#define VALUE (A + 1)\n")}, **arguments)

    with recording():
        call("", "\n")
    assert call("\ufeff", "\r\n", **ALONE) == 1


def test_line_endings_count_where_files_may_be_embedded(nvrtc, recording, tmp_path):
    source = f'#if 0\n#embed "v.h"\n#endif\n#include "v.h"\n{KERNEL}'
    write(tmp_path, {"v.h": "#define VALUE 77001\r\n"})
    with recording():
        value(source, include_dirs=[tmp_path])
    assert value(source, include_dirs=[tmp_path], **ALONE) == 1
    write(tmp_path, {"v.h": "#define VALUE 77001\n"})
    with misses():
        value(source, include_dirs=[tmp_path], **ALONE)


def test_shadow_of_a_header_that_a_macro_names(nvrtc, recording, tmp_path):
    source = f'#define NAME "lib/v.h"\n#include NAME\n{KERNEL}'
    folders = [tmp_path / name for name in ("first", "second", "second/lib")]
    write(tmp_path, {"first/unused.h": "", "second/lib/v.h": "#define VALUE 77001\n"})
    with recording():
        value(source, include_dirs=folders)
    write(tmp_path, {"first/lib/v.h": "#define VALUE 77002\n"})
    assert value(source, include_dirs=folders) == 2


def test_one_source_with_two_sets_of_headers(nvcc, recording, tmp_path):
    write(tmp_path, {f"{n}/v.h": f"#define VALUE 7700{n}\n" for n in (1, 2)})
    source = f"#include <v.h>\n{KERNEL}"
    for n in (1, 2):
        with recording():
            value(source, include_dirs=[tmp_path / str(n)])
    assert [value(source, include_dirs=[tmp_path / n], **ALONE) for n in "12"] == [1, 2]


def test_header_that_was_skipped_as_a_copy(nvcc, recording, tmp_path):
    source = f'#include "a.h"\n#include "b.h"\n{KERNEL}'
    write(tmp_path, dict.fromkeys(["a.h", "b.h"], "#pragma once\n#define VALUE 77001\n"))
    for name in ("a.h", "b.h"):
        os.utime(tmp_path / name, (10**9, 10**9))
    with recording():
        value(source, include_dirs=[tmp_path])
    write(tmp_path, {"b.h": "#undef VALUE\n#define VALUE 77002\n"})
    with misses():
        value(source, include_dirs=[tmp_path], **ALONE)


def test_toolkit_folders_need_not_exist(nvcc, recording, tmp_path):
    write(tmp_path, {"cuda/include/driver_types.h": '#include_next "driver_types.h"\n',
                     "cuda/include/v.h": "#define VALUE 77001\n", "cuda/lib64/libcudadevrt.a": "",
                     "cuda/lib/x64/cudadevrt.lib": ""})
    write(tmp_path, {f"cuda/lib/{static_library('host')}": ""})
    arguments = {"include_dirs": [tmp_path / "cuda/include"],
                 "options": ["-L", tmp_path / "cuda/lib", "-lhost"]}
    with recording():
        value(f"#include <v.h>\n{KERNEL}", **arguments)
    shutil.rmtree(tmp_path / "cuda")
    assert value(f"#include <v.h>\n{KERNEL}", **arguments, **ALONE) == 1


@pytest.mark.parametrize("moved", [False, True])
def test_other_files_in_the_folders_of_a_toolkit(nvrtc, recording, tmp_path, moved):
    """As in a conda environment."""
    def call(prefix, **arguments):
        return value(f"#include <v.h>\n#include <own.h>\n{KERNEL}", backend="nvrtc",
                     include_dirs=[prefix / "include"], **arguments)

    prefix = tmp_path / "env"
    write(prefix, {"include/driver_types.h": "", f"lib/{static_library('cudadevrt')}": "",
                   "include/own.h": "// NOTICE TO LICENSEE", "include/v.h": "#define VALUE 77001"})
    with recording():
        call(prefix)
    prefix = prefix.rename(tmp_path / "other") if moved else prefix
    write(prefix, {"include/own.h": "#error This is from another release of the toolkit."})
    assert call(prefix) == 1
    write(prefix, {"include/own.h": "", "include/v.h": "#define VALUE 77002"})
    assert call(prefix) == 2


def test_library_in_the_folder_of_a_toolkit(run_nvcc, recording, tmp_path):
    def link_with(number):
        run_nvcc(f"__device__ int f() {{ return {number}; }}", f"lib/{static_library('custom')}",
                 "-lib", "-dc", arch="sm_80")
        return compile("__device__ int f(); __global__ void k(int *x) { *x = f(); }", arch="sm_80",
                       libraries=["custom"], library_dirs=[tmp_path / "lib"])

    write(tmp_path, {"include/driver_types.h": "", f"lib/{static_library('cudadevrt')}": ""})
    with recording():
        link_with(77001)
    assert (77002).to_bytes(4, "little") in link_with(77002)


@pytest.mark.parametrize("was_there", [False, True])
def test_absolute_path_that_is_tested_for(nvrtc, recording, tmp_path, was_there):
    def call(is_there):
        path.touch() if is_there else path.unlink(missing_ok=True)
        return value(f'#if __has_include("{path}")\n#define VALUE 77001\n#else\n'
                     f"#define VALUE 77000\n#endif\n{KERNEL}", backend="nvrtc")

    path = tmp_path / "setting"
    with recording():
        call(was_there)
    assert call(not was_there) == (not was_there)


@pytest.mark.parametrize("was_there", [False, True])
def test_file_beside_a_header_outside_the_calls_folders(nvrtc, recording, tmp_path, was_there):
    def call(is_there):
        path.touch() if is_there else path.unlink(missing_ok=True)
        return value(tmp_path / "app/k.cu", backend="nvrtc")

    write(tmp_path, {
        "app/k.cu": f'#include "a.h"\n{KERNEL}', "app/a.h": f'#include "{tmp_path}/far/b.h"\n',
        "far/b.h": '#if __has_include("setting")\n#define VALUE 77001\n#else\n'
                   "#define VALUE 77000\n#endif\n"})
    path = tmp_path / "far/setting"
    with recording():
        call(was_there)
    assert call(not was_there) == (not was_there)


@pytest.mark.parametrize("options", [
    ["-MD"], ["-Xcompiler", "@{}/flags"], ["-Xnvlink", "-L{}"]], ids=lambda each: each[0])
def test_call_that_hides_its_files_is_refused(nvcc, recording, tmp_path, options):
    write(tmp_path, {"flags": "-DA"})
    with recording() as spool:
        compile(PLAIN, arch="sm_80", link=True, options=[each.format(tmp_path) for each in options])
    assert "the files that it read are not known" in spool.reports("error")[0]
    assert not Archive(recording.path).read_all()


@pytest.mark.parametrize("ending", [
    "kill -9 $$", "echo \"nvcc error   : 'cicc' died due to signal 9\"; exit 1"])
def test_killed_compiler_is_not_recorded(wrap_nvcc, recording, tmp_path, ending):
    def instance():
        request = on_gpu(80, TEMPLATE, headers={"value.h": "#define VALUE 1"}, nvcc=nvcc)
        return Program(request, build(request)).instances(["t<1>"])[0]

    nvcc = wrap_nvcc(f"if [ -e '{tmp_path}/kill' ] && grep -qs 't<1>' kernel.cu; then {ending}; fi")
    (tmp_path / "kill").touch()
    with recording():
        assert isinstance(instance(), CompileError)
    (tmp_path / "kill").unlink()
    assert instance().symbols["t<1>"] == "_Z1tILi1EEvPi"


def test_each_file_is_read_once_for_all_recorded_versions(nvrtc, recording, tmp_path, monkeypatch):
    def call(number):
        write(tmp_path, {"v.h": f"#define VALUE 7700{number}\n"})
        return value(f"#include <v.h>\n{KERNEL}", include_dirs=[tmp_path], backend="nvrtc")

    with recording():
        assert [call(number) for number in range(4)] == [0, 1, 2, 3]
    paths, read = [], headers._digest_of_file
    monkeypatch.setattr(headers, "_digest_of_file",
                        lambda path, exact: paths.append(path) or read(path, exact))
    assert call(1) == 1 and len(paths) == 1


def test_source_that_the_cache_refuses(nvcc, recording, tmp_path):
    write(tmp_path, {"v.h": "#define VALUE (77001 + 0*sizeof(__DATE__))\n"})
    with recording() as spool:
        value(f"#include <v.h>\n{KERNEL}", include_dirs=[tmp_path])
    assert not spool.reports("error")
    assert value(f"#include <v.h>\n{KERNEL}", include_dirs=[tmp_path], **ALONE) == 1
    write(tmp_path, {"v.h": "#define VALUE 77002\n"})
    assert value(f"#include <v.h>\n{KERNEL}", include_dirs=[tmp_path]) == 2


def test_header_that_is_edited_during_the_compile(wrap_nvcc, recording, tmp_path):
    write(tmp_path, {"v.h": "#define VALUE 77001\n"})
    nvcc = wrap_nvcc(f"""if [ "$1" = --ptx ]; then
        "$real" "$@"; echo '#define VALUE 77002' > '{tmp_path}/v.h'; exit; fi""")
    with recording() as spool:
        value(f"#include <v.h>\n{KERNEL}", include_dirs=[tmp_path], nvcc=nvcc)
    assert "changed during the build" in spool.reports("error")[0]
    assert not Archive(recording.path).read_all()


@pytest.mark.parametrize("beside_cudadevrt", [False, True])
def test_library_counts_by_its_content(run_nvcc, recording, tmp_path, beside_cudadevrt):
    def link(folder, **arguments):
        return compile("__device__ int f(); __global__ void k(int *x) { *x = f(); }", arch="sm_80",
                       libraries=["f"], library_dirs=[folder], **arguments)

    if beside_cudadevrt:  # as in a conda environment, or in a program that ships it
        (tmp_path / static_library("cudadevrt")).write_bytes(b"!<arch>\n")
    build_library = "-lib", "-dc"
    run_nvcc("__device__ int f() { return 1; }", static_library("f"), *build_library, arch="sm_80")
    with recording():
        image = link(tmp_path)
    (tmp_path / "moved").mkdir()
    shutil.copy(tmp_path / static_library("f"), tmp_path / "moved")
    run_nvcc("__device__ int f() { return 2; }", static_library("f"), *build_library, arch="sm_80")
    assert link(tmp_path / "moved", **ALONE) == image
    with misses():
        link(tmp_path, **ALONE)

# }}}


# {{{ arguments

def test_what_changes_the_result_is_a_miss(backend, recording, monkeypatch):
    source = '#include "v.h"\n' + KERNEL
    base = {"arch": "sm_80", "headers": {"v.h": "#define VALUE 1"}, "options": ["-DA=1"]}
    with recording():
        image = compile(source, **base)
    for same in [{}, {"options": ["--define-macro", "A=1"]}, {"cache_dir": False}]:
        assert compile(source, **base | same, **ALONE) == image
    for change in [
            {"arch": "sm_86"}, {"headers": {"v.h": "#define VALUE 2"}}, {"options": ["-DA=2"]},
            {"options": ["-DA=1", "-use_fast_math"]}, {"no_extern_c": True}, {"target": "ptx"},
            {"relocatable": True}, {"lto": True}, {"link": True}, {"name_expressions": ["k"]},
            {"libraries": ["m"]}, {"code": "sm_86"}]:
        with misses():
            compile(source, **base | change, **ALONE)

    monkeypatch.setenv("PYCUDA_BACKEND", "nvcc")
    monkeypatch.setenv("NVCC_PREPEND_FLAGS", "-ccbin=/elsewhere/g++")
    assert compile(source, **base, **ALONE) == image
    monkeypatch.setenv("NVCC_APPEND_FLAGS", "-DB")
    with misses():
        compile(source, **base, **ALONE)


@pytest.mark.parametrize("default", ["", "nvcc", "nvrtc"])
def test_calls_that_name_their_compilers_stay_apart(nvcc, nvrtc, recording, monkeypatch, default):
    source = "#ifdef __CUDACC_RTC__\n#define VALUE 77001\n#else\n#define VALUE 77002\n#endif\n"
    with recording():
        assert [value(source + KERNEL, backend=name) for name in ("nvrtc", "nvcc")] == [1, 2]
    monkeypatch.setenv("PYCUDA_BACKEND", default)
    assert [value(source + KERNEL, backend=name, **ALONE) for name in ("nvrtc", "nvcc")] == [1, 2]


def test_call_that_names_the_other_compiler_is_a_miss(nvcc, nvrtc, recording, monkeypatch):
    source = "#ifdef __CUDACC_RTC__\n#define VALUE 77001\n#else\n#define VALUE 77002\n#endif\n"
    monkeypatch.setenv("PYCUDA_BACKEND", "nvrtc")
    with recording():
        value(source + KERNEL, backend="nvrtc")
    assert value(source + KERNEL, backend="nvrtc", **ALONE) == 1
    assert value(source + KERNEL, backend="nvcc") == 2


def test_warning_comes_again(nvcc, recording):
    source = "__global__ void k() { int unused; }"
    with recording(), pytest.warns(UserWarning, match="unused"):
        compile(source, arch="sm_80")
    with pytest.warns(UserWarning, match="unused"):
        compile(source, arch="sm_80", **ALONE)


def test_recording_again_replaces_equal_records(nvcc, recording):
    for _ in range(2):
        with recording():
            value(PLAIN)
    assert [len(records) for records in Archive(recording.path).read_all().values()] == [1]


def test_commands_that_end_together_lose_nothing(tmp_path, monkeypatch):
    def slow_write(*arguments, write=archive.write):
        time.sleep(0.1)
        write(*arguments)

    def save(key):
        (tmp_path / key).mkdir()
        spool = Spool(str(tmp_path / key))
        spool.add(key, Record({}, b""))
        command.save(spool, str(tmp_path / "app.kernels"))

    monkeypatch.setattr(archive, "write", slow_write)
    with ThreadPoolExecutor() as pool:
        list(pool.map(save, "abc"))
    assert sorted(Archive(str(tmp_path / "app.kernels")).read_all()) == ["a", "b", "c"]
    assert sorted(os.listdir(tmp_path)) == ["a", "app.kernels", "b", "c"]

# }}}


# {{{ GPUs

def test_nearest_machine_code_comes_before_ptx(backend, recording):
    with recording("compute_75", "sm_80", "sm_86"):
        build(on_gpu(80, PLAIN))
    found = {gpu: archs_of(build(on_gpu(gpu, PLAIN, **ALONE))) for gpu in (75, 80, 86, 89, 120)}
    assert found == {75: "compute_75", 80: "sm_80", 86: "sm_86", 89: "sm_86", 120: "compute_75"}
    with misses(r"this GPU \(sm_70\): it has this kernel for compute_75, sm_80, sm_86"):
        build(on_gpu(70, PLAIN, **ALONE))


def test_gpu_at_hand_is_only_the_default(nvcc, recording):
    with recording("sm_80"):
        build(on_gpu(75, PLAIN))
    with misses("this GPU"):
        build(on_gpu(75, PLAIN, **ALONE))
    with recording():
        build(on_gpu(75, PLAIN))
    assert [archs_of(build(on_gpu(n, PLAIN, **ALONE))) for n in (75, 80)] == ["sm_75", "sm_80"]


def test_recording_without_a_gpu_serves_one(nvcc, recording):
    with recording("sm_80"):
        image = build(make_request(PLAIN)).image
    assert build(make_request(PLAIN, **ALONE)).image == image
    assert archs_of(build(on_gpu(86, PLAIN, **ALONE))) == "sm_80"


def test_module_that_names_its_architecture(nvcc, recording):
    with recording("sm_75") as spool:
        build(on_gpu(80, PLAIN, arch="compute_75"))
        build(on_gpu(80, PLAIN, arch="sm_80"))
    assert not spool.reports("error")
    assert archs_of(build(on_gpu(120, PLAIN, arch="compute_75", **ALONE))) == "compute_75"
    assert archs_of(build(on_gpu(86, PLAIN, arch="sm_80", **ALONE))) == "sm_80"


@pytest.mark.parametrize("lto", [False, True])
def test_unit_that_a_later_call_links(backend, recording, lto):
    def program(gpu, **arguments):
        unit = build(on_gpu(gpu, "__device__ int f() { return 1; }", relocatable=True, load=False,
                            lto=lto, **arguments))
        main = "__device__ int f(); __global__ void k(int *x) { *x = f(); }"
        return archs_of(build(on_gpu(gpu, [main, unit.image], lto=lto, **arguments)))

    with recording("sm_75", "compute_80") as spool:
        program(75)
    assert not spool.reports("error")
    assert "linked code has no PTX" in spool.reports("warning")[0]
    assert [program(gpu, **ALONE) for gpu in (75, 86)] == ["sm_75", "sm_80"]
    if 90 in prepare(make_request(PLAIN)).compiler.toolkit.archs:
        assert program(90, **ALONE) == "sm_90"


def test_gpu_that_the_compiler_does_not_know_is_reported(nvrtc, recording):
    with recording("sm_80", "sm_860") as spool:
        build(make_request(PLAIN, backend="nvrtc"))
    warning, = spool.reports("warning")
    assert "does not know sm_860. In its place, the bundle has compute_" in warning


def test_failure_for_another_gpu_is_reported(nvcc, recording):
    with recording("sm_75", "sm_80") as spool:
        build(on_gpu(80, "#if __CUDA_ARCH__ == 750\n#error too old\n#endif\n" + PLAIN))
    error, = spool.reports("error")
    assert "k cannot be built for sm_75" in error and "too old" in error

# }}}


# {{{ instances

def test_instances_and_their_errors(backend, recording, tmp_path):
    def ask(gpu, names, **arguments):
        request = on_gpu(gpu, TEMPLATE, include_dirs=[tmp_path], **arguments)
        return Program(request, build(request)).instances(names)

    write(tmp_path, {"value.h": "#define VALUE 1\n"})
    with recording("sm_75", "sm_80"):
        recorded = ask(75, ["t<1>", "t<2>", "t<int>"])

    wrong, second, absent = ask(80, ["t<int>", "t<2>", "t<3>"], **ALONE)
    assert type(wrong) is type(recorded[2]) is UnknownNameError and "lacks" not in str(wrong)
    assert archs_of(second) == "sm_80" and second.symbols["t<2>"] == recorded[1].symbols["t<2>"]
    assert second.names == recorded[1].names
    assert "app.kernels lacks this kernel" in str(absent)
    assert ask(80, ["t<3>"])[0].symbols["t<3>"] == "_Z1tILi3EEvPi"


def test_module_from_a_bundle_vouches_for_no_cache_entry(nvcc, recording):
    with recording():
        build(on_gpu(80, PLAIN))
    read = build(on_gpu(80, PLAIN, **ALONE)).dependencies
    assert read.changed() is None
    assert Dependencies.from_json(read.to_json()).changed()


def test_instance_never_has_other_headers_than_its_module(nvcc, recording, tmp_path):
    for number in (1, 2):
        write(tmp_path, {"value.h": f"#define VALUE {number}\n"})
        with recording():
            request = on_gpu(80, TEMPLATE, include_dirs=[tmp_path])
            Program(request, build(request)).instances(["t<1>"])
    request = on_gpu(80, TEMPLATE, include_dirs=[tmp_path])
    module = build(request)
    write(tmp_path, {"value.h": "#define VALUE 1\n"})
    error, = Program(request, module).instances(["t<1>"])
    assert "value.h has changed since the module was built" in str(error)

# }}}


def test_tables_of_curand(recording):
    def fill(kind, result, count):
        result[:] = (np.arange(count) % 20_000)[:, None] + kind

    def absent(kind, result, count):
        raise ImportError("no cuRAND")

    small, large, expected = (np.empty((count, 2), np.uint32) for count in (3, 20_002, 20_002))
    with recording():
        bundled(fill, "table")(101, small, 3)
    bundled(absent, "table")(101, large, len(large))
    fill(101, expected, len(expected))
    assert (large == expected).all() and (small == expected[:3]).all()
    with pytest.raises(ImportError, match=r"app\.kernels lacks cuRAND's table 102"):
        bundled(absent, "table")(102, small, 3)


def test_file_of_format_1(cache_dir, monkeypatch, tmp_path):
    """Every release has to pass this with that file as it is. Never record it again."""
    monkeypatch.setattr(active, "_used", [])
    use_bundle(Path(__file__).with_name("format1.kernels"))
    found = format_1_program(tmp_path, 86, **ALONE)
    assert [archs_of(each) for each in found] == ["sm_80"]*4
    assert [sorted(entry.readable for entry in each.names) for each in found] == [
        ["k"], ["t<1>(int*)"], ["t<2>(int*)"], ["own"]]
    assert all(entry.key == search_key(entry.readable) for each in found for entry in each.names)
    assert archs_of(format_1_program(tmp_path, 120, **ALONE)[0]) == "compute_75"
    assert format_1_queries(86, **ALONE) == [
        "sm_80", [("parent", "parent", ("float*", "double"), ("float*", "double"))],
        [("add", "", (), ())], "add<float>(float*, float)", "add<float>(float*, float)",
        "_Z3addIiEvPT_S0_", ["counter"], UnknownNameError]


def format_1_program(folder, gpu, **arguments):
    write(folder, {"include/value.h": "#define VALUE 77001\n", "t.cu": TEMPLATE})
    plain = build(on_gpu(gpu, '#include "v.h"\n' + KERNEL, options=["-DA=1", "--use_fast_math"],
                         headers={"v.h": "#define VALUE A"}, **arguments))
    request = on_gpu(gpu, folder / "t.cu", include_dirs=[folder / "include"],
                     name_expressions=["t<1>"], **arguments)
    module = build(request)
    instance, = Program(request, module).instances(["t<2>"])
    with own_kernels():
        own = on_gpu(gpu, "#include <pycuda-complex.hpp>\n__global__ void own() {}", **arguments)
    return [plain, module, instance, build(own)]


def format_1_queries(gpu, **arguments):
    """Run each kind of query about a linked module."""
    request = on_gpu(gpu, ["__device__ int f() { return 1; }", """
        __device__ int f();
        __device__ int counter;
        extern "C" __global__ void parent(float *x, double) { *x = f(); }
        template <class T> __global__ void add(T *x, T a) { *x += a; }
        template <int N> __global__ void count() { counter += N; }"""], **arguments)
    module = build(request)
    program = Program(request, module)
    call = [Argument("array", "f4"), Argument("scalar", "f4")]
    symbol, = Program(request, module).instances(["add<int>"])
    shares, wrong = Program(request, module).instances(["count<1>", "count<int>"])
    return [archs_of(module), program.declarations("parent"), program.declarations("add"),
            program.deduce("add", call).kernel, program.deduce("add", call, True).kernel,
            symbol.symbols["add<int>"], shares.facts["count<1>"], type(wrong)]
