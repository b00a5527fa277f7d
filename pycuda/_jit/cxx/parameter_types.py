"""Reads the parameter types in a demangled signature, and says what kind of value each takes."""
from __future__ import annotations

import platform
import re
import sys
from typing import Literal, NamedTuple

from pycuda._jit.cxx import demangle, lexer, names


#: A ``"named"`` type is known only by its name, so it may be an enum or a struct.
#: A ``"dependent"`` one, such as ``Traits<float>::type`` in a template's symbol, may be anything.
#: A ``"pair"`` is ``float2`` or ``double2``.
Kind = Literal["pointer", "bool", "signed", "unsigned", "real", "complex", "pair", "record",
               "named", "dependent"]

_LONG = 4 if sys.platform == "win32" else 8
_CHAR_IS_SIGNED = sys.platform == "win32" or platform.machine() not in ("aarch64", "ppc64le")
_WCHAR = "u2" if sys.platform == "win32" else "u4" if platform.machine() == "aarch64" else "i4"

#: The NumPy kind and size of each arithmetic type.
ARITHMETIC = {
    "bool": "b1", "char": "i1" if _CHAR_IS_SIGNED else "u1", "signed char": "i1",
    "unsigned char": "u1", "short": "i2", "unsigned short": "u2", "int": "i4", "unsigned int": "u4",
    "long": f"i{_LONG}", "unsigned long": f"u{_LONG}", "long long": "i8",
    "unsigned long long": "u8", "__int128": "i16", "unsigned __int128": "u16", "char8_t": "u1",
    "char16_t": "u2", "char32_t": "u4", "wchar_t": _WCHAR, "__half": "f2", "float": "f4",
    "double": "f8"}

_KINDS: dict[str, Kind] = {"b": "bool", "i": "signed", "u": "unsigned", "f": "real"}
_VECTOR = r"(u?(char|short|int|long|longlong)|float|double)[1-4](_\d+a)?|dim3|__half2"
_DEPENDENT = r">\s*::|decltype|^typename "


class Type(NamedTuple):
    text: str
    kind: Kind
    pointee: str = ""  # without its qualifiers


def split(signature: str) -> tuple[str, ...] | None:
    """Return the types in ``f(float*, pair<int, int>)``, or None for a plain symbol.

    A member of a template argument gets back the ``typename`` that a demangler leaves out.
    """
    parameters = demangle.split_parameters(signature)[1]
    if parameters is None:
        return None
    scopes = tuple(f"{argument}::" for argument in template_arguments(signature))
    return tuple(f"typename {text}" if text.startswith(scopes) else text
                 for text in lexer.split_list(parameters))


def template_arguments(name: str) -> tuple[str, ...]:
    """Return ``("float", "2")`` for ``a::b<float, 2>(int)``."""
    return lexer.split_list(names.unqualified(name).partition("<")[2][:-1])


def classify(text: str, stored_as: str | None = None) -> Type:
    """Describe the type *text*.

    *stored_as* is the compiler's word on it: the underlying type of an enum, or else the same.
    """
    name = _unqualified(stored_as or text)
    if name.endswith(("*", "&")):
        return Type(text, "pointer", _unqualified(name[:-1]))
    if not stored_as and re.search(_DEPENDENT, name):
        return Type(text, "dependent")
    if name.endswith((")", "]")):  # to a function or to an array
        return Type(text, "pointer", name)
    if name in ARITHMETIC:
        return Type(text, _KINDS[ARITHMETIC[name][0]])
    if name == "__nv_bfloat16":
        return Type(text, "real")
    if re.fullmatch(r"(\w+::)*complex<(float|double)>", name):
        return Type(text, "complex")
    if name in ("float2", "double2"):
        return Type(text, "pair")
    is_class = stored_as or name.endswith(">") or re.fullmatch(_VECTOR, name)
    return Type(text, "record" if is_class else "named")


def is_certain(text: str) -> bool:
    """Whether :func:`classify` needs no compiler for a type from a symbol.

    A symbol does not say what is an enum, and a template's symbol has ``Traits<float>::type``
    where the type itself might be ``float``.
    """
    return classify(text).kind != "named" and not re.search(_DEPENDENT, text)


def _unqualified(text: str) -> str:
    return re.sub(r"(\s*\b(const|volatile|restrict|__restrict(__)?))+$", "", text.strip())
