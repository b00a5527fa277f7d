"""A submitted build has the files of the moment of the call. The driver is needed only to load."""
from __future__ import annotations

import pickle
import re
import shutil
import threading

import pytest

from pycuda._errors import InputError
from pycuda._jit.base import background, workers
from pycuda._jit.build.request import make_request
from pycuda._jit.module import submission
from pycuda._jit.module.program import Program, build
from pycuda.compiler import compile


KERNEL = "__global__ void k(int *x) { *x = VALUE; }\n"


def value_in(artifact):
    return int(re.search(rb"770(\d\d)", artifact.image)[1])


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8")


def submit(source, target="ptx", **arguments):
    request = make_request(source, arch="sm_80", target=target, **arguments)
    return submission.start(request, None, lambda request, connection, artifact: artifact)


@pytest.fixture
def go(monkeypatch):
    """Keep submitted builds from starting until this is called."""
    event = threading.Event()
    monkeypatch.setattr(workers, "limit", lambda: 1)
    background.submit(event.wait)
    yield event.set
    event.set()


def test_source_that_is_rewritten_and_removed(backend, go, tmp_path):
    folder, futures = tmp_path / "José's", []
    write(folder, {"base.h": "#define BASE 77000\n", "include/base.h": "#error not this one\n"})
    for number in (1, 2):
        write(folder, {"k.cu": f'#include "base.h"\n#define VALUE (BASE + {number})\n{KERNEL}'})
        futures.append(submit(folder / "k.cu", include_dirs=[folder / "include"]))
    write(tmp_path, {"gone/k.cu": f"#include <stdint.h>\n#define VALUE 77003\n{KERNEL}"})
    futures.append(submit(tmp_path / "gone/k.cu"))
    shutil.rmtree(tmp_path / "gone")
    go()
    assert [value_in(future.result()) for future in futures] == [1, 2, 3]


def test_source_that_is_rewritten_while_nvcc_runs(wrap_nvcc, tmp_path):
    write(tmp_path, {"k.cu": KERNEL.replace("VALUE", "77001")})
    nvcc = wrap_nvcc(f"[ $1 = --ptx ] && sed -i s/77001/77002/ '{tmp_path}/k.cu'")
    assert value_in(submit(tmp_path / "k.cu", nvcc=nvcc).result()) == 1


def test_compiled_input_that_is_rewritten(nvrtc, go, tmp_path):
    futures, main = [], "__device__ int f(); __global__ void k(int *x) { *x = f(); }"
    for number in (77001, 77002):
        (tmp_path / "f.cubin").write_bytes(compile(
            f"__device__ int f() {{ return {number}; }}", arch="sm_80", relocatable=True,
            backend="nvrtc"))
        futures.append(submit([main, tmp_path / "f.cubin"], "cubin", backend="nvrtc"))
    go()
    assert (77001).to_bytes(4, "little") in futures[0].result().image


@pytest.mark.parametrize(("name", "is_refused"), [
    ("late/v.h", True), ("early/v.h", True), ("src/v.h", True), ("early/sub/maybe.h", True),
    ("early/there.h", True), ("src/other.cu", False), ("late/sub/next.h", False)])
def test_header_that_changes_after_the_call(nvrtc, go, tmp_path, name, is_refused):
    write(tmp_path, {
        "src/k.cu": '#include "v.h"\n#include "sub/w.h"\n#if __has_include("sub/maybe.h") && '
                    f'__has_include("there.h")\n#endif\n{KERNEL}',
        "late/v.h": "#define VALUE 77001\n", "late/sub/w.h": "", "early/sub/other.h": "",
        "early/there.h": ""})
    future = submit(tmp_path / "src/k.cu", include_dirs=[tmp_path / "early", tmp_path / "late"],
                    backend="nvrtc")
    if name == "early/there.h":
        (tmp_path / name).unlink()
    else:
        write(tmp_path, {name: "#define VALUE 77002\n"})
    go()
    if is_refused:
        with pytest.raises(InputError, match="has changed since submit was called"):
            future.result()
    else:
        assert value_in(future.result()) == 1


def test_build_that_would_not_list_its_headers_runs_at_once(nvcc, go, tmp_path):
    write(tmp_path, {"v.h": "#define VALUE 77001\n"})
    future = submit(f"#include <v.h>\n{KERNEL}", options=["-MD"], include_dirs=[tmp_path])
    assert value_in(future.result(0)) == 1


def test_instance_has_the_source_of_its_module(backend, tmp_path):
    write(tmp_path, {"k.cu": f"#define VALUE N + 77000\ntemplate <int N> {KERNEL}"})
    request = make_request(tmp_path / "k.cu", arch="compute_80")
    module = build(request)
    write(tmp_path, {"k.cu": "#error rewritten"})
    instance, = Program(pickle.loads(pickle.dumps(request)), module).instances(["k<5>"])
    assert value_in(instance) == 5


def test_detach_waits_for_a_load_and_fails_the_later_ones(nvrtc, run_with_stand_in):
    assert run_with_stand_in("""
        import ctypes, threading, time
        from pycuda import driver
        from pycuda._jit.base import workers
        from pycuda.compiler import submit

        @ctypes.CFUNCTYPE(None)
        def while_loading():
            loading.set()
            time.sleep(0.3)
            print("loaded")

        ctypes.c_void_p.in_dll(stand_in.library, "while_loading").value = ctypes.cast(
            while_loading, ctypes.c_void_p).value
        loading, workers.limit = threading.Event(), lambda: 1
        driver.init()
        context = driver.Device(0).make_context()
        first, second = [submit("__global__ void k() {}", backend="nvrtc") for _ in range(2)]
        loading.wait()
        context.detach()
        print("detached", first.exception(), "was detached" in str(second.exception()))
        """) == "loaded\ndetached None True\n"
