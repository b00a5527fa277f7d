"""Brings a C++ name as people write it into the form that a demangler prints."""
from __future__ import annotations

import re
import sys

from pycuda._jit.cxx import demangle, lexer


_LONG = "long long" if sys.platform == "win32" else "long"
_ALIASES = {
    "size_t": f"unsigned {_LONG}", "ptrdiff_t": _LONG, "half": "__half", "half2": "__half2",
    "uint": "unsigned int", "int8_t": "signed char", "uint8_t": "unsigned char",
    "int16_t": "short", "uint16_t": "unsigned short", "int32_t": "int", "uint32_t": "unsigned int",
    "int64_t": _LONG, "uint64_t": f"unsigned {_LONG}"}
_QUALIFIERS = ("const", "volatile")
_KEYWORDS = (*_QUALIFIERS, "int", "char", "short", "long", "double", "unsigned", "__int128")
_MAX_DEPTH = 50


def canonical(text: str) -> tuple[str, str | None]:
    """Return the name, and the parameter types if they are given."""
    text = re.sub(r"\(anonymous namespace\)::|\b__restrict(__)?\b|^\s*::", "", text)
    text = re.sub(r"(?<![\w:])(?:std::)?(\w+)",
                  lambda word: word[0].lower() if word[1][0].isdigit()
                  else _ALIASES.get(word[1], word[0]), text)
    name, parameters = demangle.split_parameters(text.strip())
    if parameters is not None:
        types = [_type(_without_name(item), 0) for item in lexer.split_list(parameters)]
        # A qualifier on the parameter itself is no part of the signature.
        parameters = ",".join(re.sub(r" ?\b(const|volatile)$", "", each) for each in types)
    return _type(name, 0), "" if parameters == "void" else parameters


def has_typedef(text: str) -> bool:
    """Whether :func:`canonical` assumes the usual meaning of a word such as ``int64_t``."""
    return any(word in _ALIASES for word in re.findall(r"\w+", text))


def _without_name(parameter: str) -> str:
    words = re.findall(r"\w+|::|\S", parameter)
    before = [word for word in words[:-1] if word not in _QUALIFIERS]
    named = before and before[-1] != "::" and words[-1].isidentifier()
    return parameter.rpartition(words[-1])[0] if named and words[-1] not in _KEYWORDS else parameter


def _type(text: str, depth: int) -> str:
    head, opens, rest = text.partition("<")
    inside, closes, tail = rest.rpartition(">")
    arguments = ""
    if closes and depth < _MAX_DEPTH:
        items = [_type(item, depth + 1) for item in lexer.split_list(inside)]
        arguments = f"<{','.join(items)}>"
    else:
        head, tail = head + opens + rest, ""

    # The qualifiers of the base type follow it, and come before any pointer.
    base, pointers = re.findall(r"(?s)([^*&(\[]*)(.*)", f"{head}\0{tail}")[0]
    words = base.replace("\0", " \0 ").split()
    base = " ".join([word for word in words if word not in _QUALIFIERS]
                    + [word for word in _QUALIFIERS if word in words])
    base = re.sub(r"\b(unsigned|signed)\b(?! (int|char|short|long|__int128)\b)", r"\1 int", base)
    base = re.sub(r"\b(short|long) int\b", r"\1", base)
    whole = re.sub(r"\s+", " ", (base + pointers).replace("\0", arguments))
    return re.sub(r"(?<!\w) | (?!\w)", "", whole)
