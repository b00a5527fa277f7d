"""Finds what C++ text depends on that a compiler's list of headers does not show.

No macro is expanded and no condition evaluated, so text that the compiler skips counts too.
"""
from __future__ import annotations

import re
from collections.abc import Iterable
from typing import NamedTuple

from pycuda._jit.cxx import lexer


_CLOCK_MACRO = r"__(?:DATE|TIME|TIMESTAMP)__\b"
_OPERATORS = frozenset({"__has_include", "__has_include_next", "__has_include__", "__has_embed"})
# These operators, and the macros that libraries define for them, such as _CCCL_HAS_INCLUDE.
_TEST_PART = r"has_include|HAS_INCLUDE|__has_embed"
_TEST = rf"\w*(?:{_TEST_PART})\w*"
_NAME = r'<[^>\n]+>|"[^"\n]+"'
_USE = rf"(\bdefined[\s(]+)?\b({_TEST})\s*(?:\(\s*({_NAME})\s*\))?"
_DEFINITION = r"\s+([\w$]+)(?:\(([^)]*)\))?(.*)"
_DIRECTIVES_WITHOUT_TESTS = (
    "ifdef", "ifndef", "elifdef", "elifndef", "else", "endif", "undef", "include", "error")


class Scan(NamedTuple):
    """What one text has, or all the texts of a compile."""

    clock_macros: frozenset[str] = frozenset()
    #: The headers whose existence is tested, each with its quotes or angle brackets.
    tested: frozenset[str] = frozenset()
    #: The macros that pass their argument on to ``__has_include`` as it is.
    aliases: frozenset[str] = frozenset()
    #: The operators and possible aliases that are used with something other than a header's name.
    unclear: frozenset[str] = frozenset()

    # The rest is left empty for the system's headers.
    included: frozenset[str] = frozenset()
    macros: frozenset[str] = frozenset()
    #: The base names of the files in ``#line`` directives.
    line_names: frozenset[str] = frozenset()


NOTHING = Scan()


def combine(scans: Iterable[Scan]) -> Scan:
    fields = zip(*(scan for scan in scans if scan is not NOTHING), strict=True)
    return Scan(*(frozenset().union(*field) for field in fields))


def has_computed_test(everything: Scan, users: Scan) -> bool:
    """Whether a compile may test for a header whose name comes from a macro.

    *users* is the part of *everything* that is not from the system's headers.
    """
    if everything.unclear & (_OPERATORS | everything.aliases):
        return True
    # Unlike a name in quotes, one in angle brackets is made of tokens that can be macros.
    return any(users.macros.intersection(_words(name))
               for name in users.tested if name.startswith("<"))


def scan_file(data: bytes, is_system: bool) -> Scan:
    """Scan a header. Few of the system's have anything, and the others are not even decoded."""
    if not is_system:
        return _scan_users(_decode(data))
    mentions_clock = (b"__DATE__" in data or b"__TIME" in data) and re.search(
        _CLOCK_MACRO.encode(), data)
    if not (mentions_clock or b"has_include" in data or b"HAS_INCLUDE" in data):
        return NOTHING
    # Taking the comments out is slow, and needless if they have nothing that would count.
    text = _decode(data)
    found = _scan_tests(lexer.spliced(text))
    return _scan_code(text) if mentions_clock or found.unclear else found


def scan_text(data: bytes) -> Scan:
    """Scan a source or a header in memory, or the value of an option."""
    text = _decode(data)
    found = _scan_users(text)
    if "\n" in text:
        return found
    defined_by_option = re.findall(r"(?:^|,|-D)\s*(\w+)", text)
    return found._replace(macros=found.macros.union(defined_by_option))


def _decode(data: bytes) -> str:
    return data.decode("utf-8-sig", "surrogateescape")


def _words(text: str) -> list[str]:
    return re.findall(r"\w+", text)


def _scan_users(text: str) -> Scan:
    spliced = lexer.spliced(text)
    found = NOTHING
    if re.search(_CLOCK_MACRO, spliced) or re.search(_TEST_PART, spliced):
        found = _scan_code(text)
    line_paths = re.findall(r'#[ \t]*(?:line)?[ \t]*\d+[ \t]+"([^"\n]+)"', spliced)
    return found._replace(
        included=frozenset(re.findall(rf"#[ \t]*(?:include|import)\w*[ \t]*({_NAME})", spliced)),
        macros=frozenset(re.findall(r"define[ \t]+(\w+)", spliced)),
        line_names=frozenset(re.split(r"[/\\]", path)[-1] for path in line_paths))


def _scan_code(text: str) -> Scan:
    """Find the clock's macros and the tests for headers, outside of comments."""
    code = lexer.without_comments(text)
    clock_macros = frozenset(re.findall(_CLOCK_MACRO, code))
    if clock_macros and not lexer.is_ambiguous(text):  # leave out those in strings
        clock_macros &= {token.text for token in lexer.tokens(code)}
    return _scan_tests(code)._replace(clock_macros=clock_macros)


def _scan_tests(code: str) -> Scan:
    lines = code.replace("\r", "\n").split("\n")
    return combine(_scan_line(line) for line in lines if "has_" in line or "HAS_" in line)


def _scan_line(line: str) -> Scan:
    directive = re.fullmatch(r"\s*#\s*(\w+)(.*)", line)
    if not directive:  # an option, or a directive in a form that is not understood here
        return Scan(unclear=frozenset(re.findall(_TEST, line)))
    keyword, rest = directive.groups()
    if keyword in _DIRECTIVES_WITHOUT_TESTS:
        return NOTHING
    definition = re.fullmatch(_DEFINITION, rest)
    if keyword != "define" or not definition:
        return _scan_uses(rest, [])

    macro, parameters, body = definition[1], _words(definition[2] or ""), definition[3]
    if re.fullmatch(_TEST, macro) and _only_forwards(body, parameters):
        return Scan(aliases=frozenset([macro]))
    return _scan_uses(body, [*parameters, "__VA_ARGS__"])


def _only_forwards(body: str, parameters: list[str]) -> bool:
    """Whether a macro's *body* is a test, to which it gives its own argument."""
    test, *arguments = _words(body) or [""]
    has_only_words = re.fullmatch(r"[\w\s()]+", body)
    return bool(has_only_words and re.fullmatch(_TEST, test)) and arguments == parameters


def _scan_uses(code: str, parameters: list[str]) -> Scan:
    """Sort the tests in *code*, which is a condition, or the body of a macro with *parameters*."""
    tested, unclear = set(), set()
    for defined, test, name in re.findall(_USE, code):
        if defined:
            continue
        is_pieced_together = name.startswith("<") and (
            "#" in name or " " in name or set(parameters).intersection(_words(name)))
        if name and not is_pieced_together:
            tested.add(name)
        else:
            unclear.add(test)
    return Scan(tested=frozenset(tested), unclear=frozenset(unclear))
