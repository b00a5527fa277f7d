"""Finds what C++ text depends on that a compiler's list of headers does not show.

No macro is expanded and no condition evaluated, so text that the compiler skips counts too.
"""
from __future__ import annotations

import re
from collections.abc import Iterable
from typing import NamedTuple

from pycuda._jit.cxx import lexer


_CLOCK_MACRO = r"__(?:DATE|TIME|TIMESTAMP)__\b"
# The operators, and the macros that libraries define for them, such as _CCCL_HAS_INCLUDE.
_TEST = r"\b(?:__has_(?:include\w*|embed)|\w*HAS_INCLUDE(?:_NEXT)?)\b"
_NAME = r'(?:<([^>\n#\s]+)>|"([^"\n]+)")'
_NOT_A_USE = (
    r"(?m)^[ \t]*#[ \t]*(?:(?:el)?ifn?def|else|endif|undef|include|error)\b(?:(?!\*/).)*"
    r"|\bdefined[\s(]+\w+"
    # The definition of such a macro, with its body if that only passes the argument on.
    rf"|define[ \t]+{_TEST}(?:[ \t]+{_TEST}[ \t]*$"
    rf"|\(\s*(\w+)\s*\)[\s(]*{_TEST}\s*\(\s*\1\s*\)[ \t)]*$)?")
# In a macro with parameters, a name in angle brackets may be made of them.
_IN_A_MACRO = rf"(?:define[ \t]+\w+\([^)\n]+\)|\)=(?!=)).*{_TEST}\s*\(\s*<"


class Scan(NamedTuple):
    """What one text has, or all the texts of a compile."""

    clock_macros: frozenset[str] = frozenset()
    #: The headers whose existence is tested. An empty name stands for one from a macro.
    tested: frozenset[str] = frozenset()
    #: The words in the tested names that are in angle brackets, each of which can be a macro.
    bracketed_words: frozenset[str] = frozenset()
    # The rest, and the field above, are left empty for the system's headers.
    users_tested: frozenset[str] = frozenset()
    included: frozenset[str] = frozenset()
    macros: frozenset[str] = frozenset()
    #: The base names of the files in ``#line`` directives.
    line_names: frozenset[str] = frozenset()


NOTHING = Scan()


def combine(scans: Iterable[Scan]) -> Scan:
    fields = zip(*(scan for scan in scans if scan is not NOTHING), strict=True)
    return Scan(*(frozenset().union(*field) for field in fields))


def why_uncacheable(scan: Scan) -> str | None:
    """Say why a second compile may differ, although no file that is known here has changed."""
    if "" in scan.tested or scan.macros & scan.bracketed_words:
        return "it uses __has_include with a name that comes from a macro"
    return f"it uses {min(scan.clock_macros)}" if scan.clock_macros else None


def scan_text(data: bytes, is_system: bool = False) -> Scan:
    """Scan a source, a header or the value of an option."""
    # Few of the system's headers have anything, and the others are not even decoded.
    if is_system and not any(
            word in data for word in (b"__DATE__", b"__TIME", b"has_include", b"HAS_INCLUDE")):
        return NOTHING
    text = data.decode("utf-8-sig", "surrogateescape")
    spliced = lexer.spliced(text)
    found = _scan_code(spliced)
    if "" in found.tested or (found.tested and not is_system):
        found = _scan_code(lexer.without_comments(text))  # which is slow, and needless for most
    if found.clock_macros and not lexer.is_ambiguous(text):  # leave out those in strings
        found = found._replace(clock_macros=frozenset(lexer.find_in_code(_CLOCK_MACRO, text)))
    if is_system:
        return Scan(found.clock_macros, found.tested)

    definition = r"define[ \t]+" if "\n" in text else r"(?:define[ \t]+|(?:^|,|-D)\s*)"
    included = re.findall(r'#[ \t]*(?:include|import)\w*[ \t]*[<"]([^">\n]+)', spliced)
    line_paths = re.findall(r'#[ \t]*(?:line)?[ \t]*\d+[ \t]+"([^"\n]+)"', spliced)
    return found._replace(
        users_tested=found.tested, included=frozenset(included),
        macros=frozenset(re.findall(rf"{definition}(\w+)", spliced)),
        line_names=frozenset(re.split(r"[/\\]", path)[-1] for path in line_paths))


def _scan_code(code: str) -> Scan:
    """Find the clock's macros and the tests for headers."""
    names = []
    if "__has_" in code or "HAS_INCLUDE" in code:
        lines = [line for line in code.replace("\r", "\n").split("\n")
                 if "__has_" in line or "HAS_INCLUDE" in line]
        uses = re.sub(_NOT_A_USE, "", "\n".join(lines))
        names = re.findall(rf"{_TEST}(?:\s*\(\s*{_NAME}\s*\))?", uses)
        names += [("", "")]*bool(re.search(_IN_A_MACRO, "\n".join(lines)))
    return Scan(frozenset(re.findall(_CLOCK_MACRO, code)), frozenset(map("".join, names)),
                frozenset(word for name, _ in names for word in re.findall(r"\w+", name)))
