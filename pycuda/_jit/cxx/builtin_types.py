"""The types whose layout follows from their demangled name, so that no compiler is needed."""
from __future__ import annotations

import platform
import re
import sys
from collections.abc import Mapping

from pycuda._jit.cxx import lexer
from pycuda._jit.cxx.types import (
    POINTER_SIZE,
    Array,
    Complex,
    Field,
    Opaque,
    Pointer,
    Scalar,
    ScalarKind,
    Struct,
    Type,
)


_WINDOWS = sys.platform == "win32"
_CHAR_IS_SIGNED = _WINDOWS or platform.machine() not in ("aarch64", "ppc64le")
_WCHAR_IS_SIGNED = not _WINDOWS and platform.machine() != "aarch64"
_LONG = 4 if _WINDOWS else 8

_SIZES: dict[ScalarKind, dict[str, int]] = {
    "bool": {"bool": 1},
    "signed": {"signed char": 1, "short": 2, "int": 4, "long": _LONG, "long long": 8,
               "__int128": 16},
    "unsigned": {"unsigned char": 1, "unsigned short": 2, "unsigned int": 4, "unsigned long": _LONG,
                 "unsigned long long": 8, "unsigned __int128": 16, "char8_t": 1, "char16_t": 2,
                 "char32_t": 4},
    "float": {"__half": 2, "float": 4, "double": 8},
    "bfloat16": {"__nv_bfloat16": 2},
    "float8_e4m3fn": {"__nv_fp8_e4m3": 1},
    "float8_e5m2": {"__nv_fp8_e5m2": 1},
    "float8_e8m0fnu": {"__nv_fp8_e8m0": 1}}
_SIZES["signed" if _WCHAR_IS_SIGNED else "unsigned"]["wchar_t"] = 2 if _WINDOWS else 4

SCALARS = {"char": Scalar("char", 1, 1, "char", _CHAR_IS_SIGNED)} | {
    name: Scalar(name, size, size, kind, kind not in ("bool", "unsigned"))
    for kind, sizes in _SIZES.items() for name, size in sizes.items()}

_COMPONENTS = {
    "char": "signed char", "uchar": "unsigned char", "short": "short", "ushort": "unsigned short",
    "int": "int", "uint": "unsigned int", "long": "long", "ulong": "unsigned long",
    "longlong": "long long", "ulonglong": "unsigned long long", "float": "float",
    "double": "double", "__half": "__half", "__nv_bfloat16": "__nv_bfloat16"}
_NUMBA = {
    "bool": "bool", "int8": "signed char", "uint8": "unsigned char", "int16": "short",
    "uint16": "unsigned short", "int32": "int", "uint32": "unsigned int", "int64": "long long",
    "uint64": "unsigned long long", "float16": "__half", "float32": "float", "float64": "double",
    "complex64": "float2", "complex128": "double2"}
_VECTOR = rf"({'|'.join(_COMPONENTS)})([1-4])(?:_(16|32)a)?"
_COMPLEX = r"(pycuda|std|cuda::std|thrust)(?:::__\d+|::THRUST_\w+)?::complex<(float|double)>"
_QUALIFIERS = r"(\s*\b(const|volatile|restrict|__restrict(__)?))*$"
_DEPENDENT = r">\s*::|decltype|^typename "


def from_name(name: str, size: int = 0, known: Mapping[str, Type] | None = None) -> Type:
    """Return the type that a demangler calls *name*, with an opaque one for each unknown part.

    *size* is that of the whole, for where the name does not tell. *known* has further types.
    """
    name = re.sub(_QUALIFIERS, "", name)
    if found := (known or {}).get(name) or SCALARS.get(name) or _vector(name) or _complex(name):
        return found
    if (pointee := _pointee(name)) is not None:
        is_const = bool(re.search(rf"\bconst{_QUALIFIERS}", re.sub(r"( ?\[\d*\])+$", "", pointee)))
        return Pointer(name, POINTER_SIZE, POINTER_SIZE, from_name(pointee, 0, known), is_const)
    if array := re.fullmatch(r"(.*?[^)\s]) ?\[(\d+)\]((?:\[\d+\])*)", name):
        element, length = from_name(f"{array[1]} {array[3]}".strip(), 0, known), int(array[2])
        return Array(name, length*element.size, element.alignment, element, length)
    if name == "void":
        return Opaque(name, 0, 1, "void")
    if re.search(_DEPENDENT, name) or name.endswith("]"):
        return Opaque(name, size, 1, "unknown")
    if name.endswith(")"):
        return Opaque(name, 0, 1, "function")
    return Opaque(name, size, 1, "class" if name.endswith(">") else "named")


def unknown_part(whole: Type) -> str:
    """Return the name to ask the compiler about, if a result of :func:`from_name` needs any.

    A template's symbol has ``Traits<float>::type`` where the type itself might be ``const float``.
    """
    part = whole.pointee if isinstance(whole, Pointer) else whole
    while isinstance(part, Array):
        part = part.element
    if not isinstance(part, Opaque) or part.kind not in ("class", "named", "unknown"):
        return ""
    return whole.name if part.kind == "unknown" else part.name


def of_numba(name: str) -> Type:
    """Return a parameter's type in a symbol of Numba's, which spells ``float32*`` as a name."""
    if not name.endswith("_2a"):
        return from_name(name)
    return from_name(_NUMBA.get(name.removesuffix("_2a"), "void") + "*")


def _pointee(name: str) -> str | None:
    """Return ``int`` for ``int*``, and ``int [2]`` for ``int (*) [2]``."""
    if name.endswith(("*", "&")) and not name.endswith("::*"):
        return name.rstrip("&") if name.endswith("&") else name[:-1]
    for brackets in re.finditer(rf"\({lexer.INSIDE}+\)", lexer.outline(name)):
        start, end = brackets.span()
        if re.match(rf"[*&]{_QUALIFIERS}", name[start + 1:end - 1]):
            return name[:start] + name[end:].lstrip()
    return None


def _vector(name: str) -> Struct | None:
    match = re.fullmatch(_VECTOR, "uint3" if name == "dim3" else name)
    if not match:
        return None
    part, count = SCALARS[_COMPONENTS[match[1]]], int(match[2])
    alignment = int(match[3] or (part.size if count == 3 else min(count*part.size, 16)))
    return Struct(name, count*part.size, alignment,
                  tuple(Field("xyzw"[at], at*part.size, part) for at in range(count)))


def _complex(name: str) -> Complex | None:
    match = re.fullmatch(_COMPLEX, name)
    if not match:
        return None
    part = SCALARS[match[2]]
    alignment = part.size if match[1] in ("pycuda", "std") else 2*part.size
    return Complex(name, 2*part.size, alignment,
                   (Field("real", 0, part), Field("imag", part.size, part)))
