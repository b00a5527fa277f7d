from __future__ import annotations

import contextlib
import random

import pytest

from pycuda._errors import InputError
from pycuda._jit.base.arch import Arch, parse_arch
from pycuda._jit.binary import coff, fatbin, image, symbols


SOURCE = """
    __device__ int counter; __constant__ int table[4]; __device__ int other(int);
    extern "C" { __device__ const void *pointer = table; }
    __global__ void k(int *x) { __shared__ int s[9]; s[*x] = other(counter); *x = s[table[1]]; }"""
FLAGS = {"cubin": ["--cubin"], "ptx": ["--ptx"], "fatbin": ["--fatbin", "-no-compress"],
         "ltoir": ["--ltoir", "-dlto"], "object": ["-c"], "archive": ["--lib"]}


@pytest.fixture(params=FLAGS)
def unit(request, run_nvcc):
    data = run_nvcc(SOURCE, "unit.out", "-rdc=true", *FLAGS[request.param]).read_bytes()
    found = image.identify(data, "unit")
    assert found.kind == request.param
    return found


def test_known_by_content(unit):
    assert {arch.number for _, arch in unit.pieces} == {90}
    table = symbols.read(unit)
    assert (table is None) == (unit.kind in ("ltoir", "object", "archive"))
    if table:
        assert symbols.needed(table) == ["_Z5otheri"]
        assert {(s.name, s.kind) for s in table if s.linkage != "undefined"} == {
            ("_Z1kPi", "kernel"), ("counter", "variable"), ("table", "variable"),
            ("pointer", "variable")}
        assert symbols.pointers(unit, "poi") == {"pointer": "table"}


def test_damage_is_refused_or_read_but_never_crashes(unit):
    rng = random.Random(0)
    if unit.kind not in ("ltoir", "ptx"):  # which have no length to check
        for size in rng.sample(range(9, len(unit.data) - 8), 100):
            with pytest.raises(InputError, match="the input"):
                image.identify(unit.data[:size], "the input")

    for _ in range(400):
        data = bytearray(unit.data)
        for _ in range(rng.choice([1, 4, 30])):
            at = rng.choice([rng.randrange(160), rng.randrange(len(data)), -rng.randrange(1, 900)])
            data[at % len(data)] = rng.choice([0, 255, rng.randrange(256)])
        with contextlib.suppress(InputError):
            damaged = image.identify(bytes(data), "the input")
            assert all(isinstance(symbol.name, str) for symbol in symbols.read(damaged) or [])


@pytest.mark.parametrize(("data", "reason"), [
    (b"", "empty"), (b"__global__ void k() {}", "Source text goes in a str"),
    (b".version 8.0\n.target sm_90\n.entry k() {\nret;", "truncated"),
    (b"!<arch>\n", "no device code"),
    (coff.host_object({".text$host": b"code"}), "no device code")])
def test_reason_is_given(data, reason):
    with pytest.raises(InputError, match=reason):
        image.identify(data, "x")


def test_object_without_separate_compilation(run_nvcc):
    with pytest.raises(InputError, match="nvcc -dc"):
        image.identify(run_nvcc("__global__ void k() {}", "whole.o", "-c").read_bytes(), "x")


@pytest.mark.parametrize("name", ["sm_80", "sm_90a", "sm_100f", "sm_120"])
def test_our_fatbin_is_nvccs(run_nvcc, name):
    arch = parse_arch(name)
    theirs = run_nvcc("__global__ void k() {}", "k.fatbin", "--fatbin", "-no-compress",
                      f"-code={arch}", arch=str(arch.as_virtual())).read_bytes()
    entry, = fatbin.read(theirs)
    assert entry.arch == arch
    assert fatbin.write([image.as_entry(image.identify(entry.data, "k"), arch)]) == theirs


@pytest.mark.parametrize(("name", "gpus"), [
    ("sm_80", [80, 86]), ("compute_86", [86, 90, 100, 103, 120]), ("sm_90a", [90]),
    ("compute_90a", [90]), ("compute_100f", [100, 103]), ("sm_120", [120])])
def test_what_runs_where(name, gpus):
    arch = parse_arch(name)
    assert isinstance(arch, Arch) and str(arch) == name
    assert [gpu for gpu in (75, 80, 86, 90, 100, 103, 120) if arch.runs_on(gpu)] == gpus


@pytest.mark.parametrize(("name", "gpus"), [
    ("sm_50", [52]), ("sm_60", [61]), ("sm_70", [75]), ("sm_72", [72]), ("sm_80", [89]),
    ("sm_87", [87]), ("sm_100f", [103]), ("compute_100f", [103]), ("sm_101", [101]),
    ("compute_86", [87, 88, 89, 101, 103, 110])])
def test_tegra_shares_no_machine_code(name, gpus):
    candidates = (52, 53, 61, 62, 72, 75, 87, 88, 89, 101, 103, 110)
    assert [gpu for gpu in candidates if parse_arch(name).runs_on(gpu)] == gpus


def test_ptx_that_ends_with_the_compilers_version():
    ptx = b'.version 8.0\n.target sm_90\n.entry k() {\nret;\n}\n.section .comment "release 12.0"\n'
    assert image.identify(ptx, "k").kind == "ptx"
