from __future__ import annotations

import sys

import pytest

from pycuda._jit.binary.symbols import Symbol
from pycuda._jit.cxx.catalog import catalog
from pycuda._jit.module.lookup import Index, Match


SIZE_T = "y" if sys.platform == "win32" else "m"  # as it is mangled
CATALOG = catalog(Symbol(symbol, "kernel", "global") for symbol in [
    "plain", "_Z5totalILj64EEvPKiPi", "_ZN2up5shiftEPi", "_ZN4down5shiftEPi", "_Z5scalePfj",
    "_Z5scalePdj", "_ZN2ns5scaleEv", "_Z4pairI1AIiELh3EEvv",
    "__nv_static_9__a_4_k_cu__ZN12_GLOBAL__N_16hiddenEv", f"_Z1zPK1AIiERV{SIZE_T}"])
WITH_SOURCE = Index(CATALOG, {"total<8*8>": CATALOG[1].symbol}, has_source=True)
FINISHED = Index(CATALOG, {}, has_source=False)


@pytest.mark.parametrize(("wanted", "expected"), [
    ("total<64>", [1]), ("total< 64u >(const int *, int *)", [1]), ("total", []), ("total<6>", []),
    ("shift", [2, 3]), ("::up::shift", [2]), ("p::shift", []), ("scale", [4, 5]),
    ("void scale(float * __restrict__, unsigned)", [4]), ("scale(void)", [6]),
    ("scale(float *x, const uint32_t n)", [4]), ("total<64U>(int const *in, int *const)", [1]),
    ("::shift", []), ("z(const A<int> *a, volatile size_t &)", [9]), ("plain(int)", []),
    ("pair<A<int>,3>", [7]), ("pair<A<int32_t>, 3>", [7]), ("total<8*8>", [1]),
    ("_ZN2up5shiftEPi", [2]), ("hidden", [8])])
def test_matches(wanted, expected):
    assert WITH_SOURCE.find(wanted, "kernel").fits == [CATALOG[index] for index in expected]


def test_c_linkage_hides_namespace_and_parameters():
    assert FINISHED.find("ns::plain(int)", "kernel") == Match(CATALOG[:1])


@pytest.mark.parametrize(("wanted", "asks"), [
    *((name, False) for name in ["plain", "total<64u>", "total<8*8>", "shift", "absent"]),
    *((name, True) for name in ["total<64>", "total<2*32>", "total<SIZE>", "pair<A<int>>",
                                "ns::plain", "total<128>", "other<N + 1>"])])
def test_question_for_the_compiler(wanted, asks):
    assert WITH_SOURCE.find(wanted, "kernel").asks_compiler == asks
    assert not FINISHED.find(wanted, "kernel").asks_compiler


def test_compiler_confirms_a_typedef():
    entries = catalog(Symbol(symbol, "kernel", "global") for symbol in [
        "_Z1kIjEvPT_", "_Z1kI4halfEvPT_", "_Z1hILi1EEvP6__half", "_Z1fPj"])
    index = Index(entries, {}, has_source=True)
    for name, at in [("k<uint>", 0), ("k<uint32_t>", 0), ("k<__half>", 1), ("f(uint *)", 3)]:
        assert index.find(name, "kernel") == ([entries[at]], True, True)
    for name, at in [("k<unsigned>", 0), ("h<1>", 2), ("h<1>(__half *)", 2)]:
        assert index.find(name, "kernel")[:2] == ([entries[at]], False)


def test_variables_and_kernels_are_apart():
    index = Index(catalog([Symbol("_ZZ5tallyiE5calls", "variable", "local")]), {}, False)
    assert [entry.readable for entry in index.find("calls", "variable").fits] == [
        "tally(int)::calls"]
    assert not index.find("calls", "kernel").fits


def test_static_twins():
    twins = catalog(Symbol(f"__nv_static_1_{unit}__Z1kv", "kernel", "local") for unit in "ab")
    index = Index(twins, {}, has_source=False)
    assert index.find("k() #2", "kernel").fits == twins[1:]
    assert "fits several kernels" in index.failure("k", "kernel", index.find("k", "kernel").fits)
    assert Index([twins[0], twins[0]], {}, False).repeated_symbols == {twins[0].symbol}


def test_failure_says_what_is_no_name():
    assert "is not the C++ name" in WITH_SOURCE.failure("total<1 > 2>", "kernel", [])


def test_failure_lists_the_closest_first():
    lines = FINISHED.failure("plian", "kernel", []).splitlines()
    assert "no kernel is named 'plian'" in lines[0] and lines[1:3] == ["Candidates:", "  plain"]
