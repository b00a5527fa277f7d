"""Name expressions and instances on demand, as far as they go without a GPU."""
from __future__ import annotations

import logging
import time

import pytest

from pycuda._errors import CompileError, InputError
from pycuda._jit.base import workers
from pycuda._jit.binary.elf import Elf
from pycuda._jit.build.compile_step import UnknownNameError
from pycuda._jit.build.request import make_request
from pycuda._jit.cxx.catalog import kernels
from pycuda._jit.module.program import Program, build


SQUARE = """template <unsigned N> __global__ void square(int *x)
    { static_assert(N != 13, "unlucky"); *x = N*N; }"""
HEADERS = {"scale.h": "template <class T> __global__ void scale(T *x) { *x = *x + *x; }"}
UNITS = [
    "#include <stddef.h>\n// negate is elsewhere\n__device__ int base() { return 100; }",
    """#include "scale.h"
    __device__ int base();
    namespace heat { template <int N> __global__ void step(int *x) { *x = base() + N; } }""",
    """#include "scale.h"
    template <int N> __global__ void negate(int *x) { *x = -N; }
    struct Late { __device__ Late operator+(Late) { return {}; } };"""]


@pytest.fixture
def compiled(caplog):
    """Return the labels of the sources that code was generated for since the last call."""
    caplog.set_level(logging.INFO, "pycuda.compiler")

    def labels():
        found = [text[10:].partition(" with")[0] for text in caplog.messages
                 if text.startswith("compiling")]
        caplog.clear()
        return sorted(found)
    return labels


class Module:
    def __init__(self, source, options=(), **settings):
        self.request = make_request(source, options, arch="sm_90", **settings)
        self.artifact = build(self.request)

    def instantiate(self, *names):
        return Program(self.request, self.artifact).instances(names)


def held(artifact):
    return {name.partition("(")[0] for name in kernels(artifact.names)}


def test_each_name_goes_to_the_first_source_that_can_name_it(backend, cache_dir, caplog):
    settings = {"headers": HEADERS, "cache_dir": cache_dir}
    names = ["negate<1>", "heat::step<2>", "scale<int>", "scale<Late>"]
    assert held(Module(UNITS, name_expressions=names, **settings).artifact) == set(names)
    caplog.set_level(logging.INFO, "pycuda.compiler")
    Module(UNITS, name_expressions=[*names, "scale<float>"], **settings)
    assert not any(text.startswith("finished input 1") for text in caplog.messages)


@pytest.mark.parametrize("name", ["absent<1>", "step<1>", "negate<typo>", "negate"])
def test_error_is_about_the_name(backend, name):
    with pytest.raises(CompileError, match=f"^none of the sources can name '{name}'"):
        Module(UNITS, headers=HEADERS, name_expressions=[name])


@pytest.mark.parametrize("first", [
    "template <unsigned N> __global__ void square(int *x);",
    "template <unsigned N> __device__ int square(int x) { return x*N; }"])
@pytest.mark.parametrize("lto", [False, True])
def test_source_that_lacks_the_kernels_definition_yields(backend, cache_dir, compiled, first, lto):
    settings = {"name_expressions": ["square<2>"], "lto": lto, "cache_dir": cache_dir}
    module = Module([first, SQUARE], **settings)
    assert held(module.artifact) == {"square<2u>"}
    assert "square<3u>" in held(module.instantiate("square<3>")[0])
    compiled()
    assert Module([first, SQUARE], **settings).artifact == module.artifact and not compiled()


def test_name_that_is_only_declared(backend):
    with pytest.raises(CompileError, match="declared in input 2, but none of the sources defines"):
        Module(["", "template <int> __global__ void k();"], name_expressions=["k<1>"])


def test_instance_compiles_only_its_own_unit(backend, cache_dir, compiled):
    module = Module(UNITS, headers=HEADERS, cache_dir=cache_dir,
                    name_expressions=["heat::step<1>", "scale<Late>"])
    compiled()
    instance, = module.instantiate("heat::step<2>")
    assert "heat::step<2>" in held(instance)
    assert compiled().count("input 1") == 1  # which is only asked whether it knows the names


def test_lone_source_compiles_no_announced_name_again(backend):
    instance, = Module(SQUARE, name_expressions=["square<1>"]).instantiate("square<2>")
    assert held(instance) == {"square<2u>"}


def test_unit_that_needs_an_announced_instance(backend, cache_dir):
    module = Module(["template <int N> __device__ int table[2] = {N, 1};" + SQUARE, """
        template <int N> extern __device__ int table[2];
        __global__ void k(int *x) { *x = table<1>[*x]; }"""],
                    ["-w"], name_expressions=["table<1>"], cache_dir=cache_dir)
    assert "square<2u>" in held(module.instantiate("square<2>")[0])


def test_batches_lose_nothing_to_a_bad_name(backend, cache_dir, compiled, monkeypatch):
    monkeypatch.setattr(workers, "limit", lambda: 2)
    module = Module(SQUARE, cache_dir=cache_dir)
    names = [f"square<{number}>" for number in range(10, 18)]
    found = module.instantiate(*names, "square<typo>")
    assert isinstance(found.pop(), UnknownNameError) and "unlucky" in str(found.pop(3))
    names.remove("square<13>")
    assert all(name.replace(">", "u>") in held(each)
               for name, each in zip(names, found, strict=True))
    assert len({each.image for each in found}) < len(names)

    compiled()
    assert module.instantiate(names[4], names[0]) == [found[4], found[0]] and not compiled()


def test_another_spelling_gives_the_same_symbol(backend):
    module = Module(SQUARE, name_expressions=["square<256u>"])
    instance, = module.instantiate("square<2*128>")
    assert instance.symbols == {"square<2*128>": module.artifact.symbols["square<256u>"]}


@pytest.mark.parametrize("extra", ["", "__device__ char built[] = __TIME__;"])
def test_instance_after_an_edit_is_refused(backend, tmp_path, extra):
    (tmp_path / "value.h").write_text("#define VALUE 1")
    time.sleep(0.05)
    module = Module(f'#include "value.h"\n{extra}{SQUARE}', include_dirs=[tmp_path])
    (tmp_path / "value.h").write_text("#define VALUE 2")
    assert isinstance(module.instantiate("square<2>")[0], InputError)


def test_threads_for_many_names_leave_the_machine_code(backend, monkeypatch):
    def machine_code(threads):
        monkeypatch.setattr(workers, "limit", lambda: threads)
        file = Elf(Module(
            "template <int N> __global__ void k(double *x) { for (int i = 0; i < N; ++i) "
            "x[i] = sqrt(x[i + 1])*x[0] + i; }",
            name_expressions=[f"k<{number}>" for number in range(16)]).artifact.image)
        return {section.name: file.contents(section.name) for section in file.sections
                if section.name.startswith(".text")}

    assert len(machine_code(1)) == 16 and machine_code(4) == machine_code(1)


@pytest.mark.parametrize(("count", "expected"), [(3, ""), (16, "--split-compile=4")])
def test_only_many_names_get_threads(wrap_nvcc, tmp_path, monkeypatch, count, expected):
    monkeypatch.setattr(workers, "limit", lambda: 8)
    Module(SQUARE, nvcc=wrap_nvcc(f'echo "$@" > "{tmp_path}/arguments"'),
           name_expressions=[f"square<{20 + number}>" for number in range(count)])
    arguments = (tmp_path / "arguments").read_text().split()
    assert "".join(word for word in arguments if "split" in word) == expected
