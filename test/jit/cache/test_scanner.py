from __future__ import annotations

import pytest

from pycuda._jit.cache import scanner


ALIAS = "#define MY_HAS_INCLUDE(x) __has_include(x)\n"


def scan(*texts):
    return scanner.combine(scanner.scan_text(text.encode()) for text in texts)


@pytest.mark.parametrize(("text", "uses_clock"), [
    ("__TIME__", True), ("x = __DATE__;", True), ("#define WHEN __TIMESTAMP__", True),
    ("__DA\\\nTE__", True), ("// a\r__DATE__", True), ('"//" __DATE__', True),
    ("// built __DATE__", False), ("/* \n __TIME__ */", False), ('puts("__DATE__");', False),
    ("MY__DATE__ __TIMESIZE", False)])
def test_clock(text, uses_clock):
    assert bool(scan(text).clock_macros) == uses_clock


def test_clock_in_a_system_header():
    assert scanner.scan_text(b"char when[] = __DATE__;", is_system=True).clock_macros
    assert not scanner.scan_text(b"/* __DATE__ */", is_system=True).clock_macros


@pytest.mark.parametrize("texts", [
    ["#if __has_include(NAME)"],
    ["#if __has_include_next (NAME)"],
    ["#if __has_\\\ninclude(NAME)"],
    ["#if __has_embed(NAME)"],
    ["#define HAVE(x) __has_include(<x>)"],
    ["#define HAVE(x) __has_include(<sub/x.h>)"],
    ["#define HAVE(...) __has_include(<__VA_ARGS__>)"],
    ["#define HAVE(x) __has_include(x)"],
    ["#define HAVE(x) __has_include(#x)"],
    ["#define HAVE __has_include"],
    ["#define MY_HAS_INCLUDE(x) __has_include(<x>)"],
    ["#define MY_HAS_INCLUDE(x) __has_include(NAME)"],
    ["#if 1\r#define HAVE(x) __has_include(<x>)"],
    [ALIAS, "#if MY_HAS_INCLUDE(NAME)"],
    [ALIAS, "#define HAVE MY_HAS_INCLUDE"],
    [ALIAS, "#define NAME a\n", "#if MY_HAS_INCLUDE(<NAME.h>)\n"],
    ["NAME=a", "#define HAVE __has_include(<NAME.h>)\n"],
    ["HAVE(x)=__has_include(<x>)"]])
def test_computed_names(texts):
    assert "__has_include" in scanner.why_uncacheable(scan(*texts))


@pytest.mark.parametrize(("text", "tested"), [
    ('#if __has_include( "a b.h" ) || __has_include(<sub/B.h>)', {"a b.h", "sub/B.h"}),
    ("#if defined(__has_include) && __has_include /* why */ (<a.h>)", {"a.h"}),
    ("#define HAVE_A __has_include(<a.h>)\n", {"a.h"}),
    (ALIAS + "#if MY_HAS_INCLUDE(<a.h>)", {"a.h"}),
    ("#define MY_HAS_INCLUDE __has_include\n#if (1)==1 && MY_HAS_INCLUDE(<a.h>)", {"a.h"}),
    ("/*\n#endif */ #if __has_include(<a.h>)", {"a.h"}),
    ("#ifndef __has_include\n#define __has_include(x) 0\n#endif // __has_include", set()),
    ("// __has_include(NAME)\n/* __has_include(<a.h>) */", set()),
    ("#if LIB_HAS_INCLUDE_DIR\nbool has_include(int);", set())])
def test_plain_names(text, tested):
    assert scan(text).tested == tested
    assert not scanner.why_uncacheable(scan(text))
