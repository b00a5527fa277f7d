from __future__ import annotations

import pytest

from pycuda._jit.cxx import lexer


@pytest.mark.parametrize(("text", "code"), [
    ("a // b\nc /* d\n */ e", "a c e"),
    ("a // b \\\n c\nd", "a d"),
    ('"ERROR" \\\n // a', '"ERROR"'),
    ('"//" a \'"\' // b', '"//" a \'"\''),
    ('R"x(" /* )" )x" a // b', 'R"x(" /* )" )x" a'),
    ("1'000 + \"'//\" a // b", "1'000 + \"'//\" a")])
def test_comments_go_and_literals_stay(text, code):
    assert lexer.without_comments(text).split() == code.split()


@pytest.mark.parametrize("text", [
    "// a\rb", "// a \\ \nb", "// a ??/\nb", "#include <a//b.h>"])
def test_text_that_compilers_read_differently_keeps_its_comments(text):
    assert lexer.without_comments(text) == text


def test_only_code_is_searched():
    text = 'a1 /* a2 */ "a3" R"(" a4)" ba5 1\'0 a\\\n6 // a7'
    assert lexer.find_in_code(r"a\d", text) == ["a1", "a6"]


def test_namespaces():
    text = """#define OPEN {
        namespace a::b { inline namespace c { struct S { int k; }; } namespace { k } }
        using namespace a; void f() { "k"; kk; k; }"""
    assert lexer.namespaces_around("k", text) == ["a::b::c::", "a::b::", ""]
