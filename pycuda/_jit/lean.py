"""Spares a compiler the declarations that a source cannot reach, which changes no code."""
from __future__ import annotations

import re

from pycuda._jit import job


#: Keeps libstdc++'s <cmath> from including the special functions of C++17, and with them much of
#: the C++ library. nvcc puts that header before every source, and spends a quarter of a small
#: compile on them.
NO_SPECIAL_FUNCTIONS = "-D_GLIBCXX_BITS_SPECFUN_H"

# How far CCCL's macros unroll its type lists. For NVRTC it chooses 16, which doubles the time of
# a compile with CUB. This is its choice for nvcc.
_UNROLL, _AS_FOR_NVCC = "_CCCL_META_UNROLL_LIMIT", 10

# What NVRTC's -minimal leaves out, to save a fifth of a small compile.
_BEYOND_MINIMAL = re.compile(
    r"(?<!py)cuda|(?<!__)CUDA|tex|surf|<<<|include(?!\s*<(pycuda-complex\.hpp|math\.h)>)")
_CXX_LIBRARY = re.compile(
    r"std\b|__gnu_|_GLIBCXX|__cpp_lib|__STDCPP|##|%:|import|embed"
    r"|include(?!\s*<(assert|float|limits|math|stddef|stdint|stdio|stdlib|string)\.h>)")
_COMMENT_OR_LITERAL = rf"""(?s){job.COMMENT}|("(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\])')"""


def _mentions(pattern: re.Pattern[str], text: str, options: list[str]) -> bool:
    """Whether it is in an option, or in the text outside comments."""
    text = text.replace("\\\n", "").replace("\\\r\n", "")
    # A raw string can hold what looks like a comment.
    if ("//" in text or "/*" in text) and pattern.search(text) and 'R"' not in text:
        text = re.sub(_COMMENT_OR_LITERAL, r"\1 ", text)
    return any(map(pattern.search, [text, *options]))


def fits_minimal(text: str, options: list[str]) -> bool:
    return not _mentions(_BEYOND_MINIMAL, text, options)


def may_use_cxx_library(text: str, definitions: list[str]) -> bool:
    return _mentions(_CXX_LIBRARY, text, definitions)


def cccl_options(text: str, options: list[str]) -> list[str]:
    """Return NVRTC's options for CUB, Thrust and libcu++, unless the user has chosen."""
    chosen = any(_UNROLL in each for each in [text, *options])
    return [] if chosen else [f"-D{_UNROLL}={_AS_FOR_NVCC}"]
