"""Spares a compiler the declarations that a source cannot reach, which changes no code."""
from __future__ import annotations

import re
from typing import TYPE_CHECKING

from pycuda._jit import diagnostics, job


if TYPE_CHECKING:
    from pycuda._errors import CompileError

#: Keeps libstdc++'s <cmath> from including the special functions of C++17, and with them much of
#: the C++ library. nvcc puts that header before every source, and spends a quarter of a small
#: compile on them.
NO_SPECIAL_FUNCTIONS = "-D_GLIBCXX_BITS_SPECFUN_H"

# How far CCCL's macros unroll its type lists. For NVRTC it chooses 16, which doubles the time of
# a compile with CUB. This is its choice for nvcc.
_UNROLL, _AS_FOR_NVCC = "_CCCL_META_UNROLL_LIMIT", 10

#: Leaves out NVRTC's declarations of the runtime and of textures: a fifth of a small compile.
MINIMAL = "-minimal"

_BEYOND_MINIMAL = re.compile(r"(?<!py)cuda|(?<!__)CUDA|RTC_MINIMAL|tex|surf|<\s*<\s*<"
                             r"|include(?!\s*<(pycuda-complex\.hpp|math\.h)>)")
# <=>, typeid and a list in braces give types of the library, and so can find its functions.
_CXX_LIBRARY = re.compile(
    r"std\b|__gnu_|_GLIBCXX|__cpp_lib|__STDCPP|##|%:|<=>|typeid|auto\b[^;(){}]*\{|import|embed"
    r"|include(?!\s*<(assert|float|limits|math|stddef|stdint|stdio|stdlib|string)\.h>)")
_COMMENT_OR_LITERAL = rf"""(?s){job.COMMENT}|("(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\])')"""


def _mentions(pattern: re.Pattern[str], text: str, options: list[str]) -> bool:
    """Whether it is in an option, or in the text outside comments."""
    text = job.spliced(text)
    # A raw string can hold what looks like a comment.
    if ("//" in text or "/*" in text) and pattern.search(text) and 'R"' not in text:
        text = re.sub(_COMMENT_OR_LITERAL, r"\1 ", text)
    return any(map(pattern.search, [text, *options]))


def fits_minimal(text: str, options: list[str]) -> bool:
    return not _mentions(_BEYOND_MINIMAL, text, options)


def may_use_cxx_library(text: str, definitions: list[str]) -> bool:
    return _mentions(_CXX_LIBRARY, text, definitions)


def may_have_caused(error: CompileError) -> bool:
    """Whether the compile was lean, and its front end found fault with more than the linkage."""
    return bool({NO_SPECIAL_FUNCTIONS, MINIMAL} & {*(error.command_line or ())}) and any(
        '"C" linkage' not in message for message in re.findall(
            r"[\d)]: (?:\w+ )?error(.*)", diagnostics.log_of(error)))


def cccl_options(texts: list[str]) -> list[str]:
    """Return NVRTC's options for CUB, Thrust and libcu++, unless the user's *texts* choose."""
    return [] if any(_UNROLL in text for text in texts) else [f"-D{_UNROLL}={_AS_FOR_NVCC}"]
